"""What came of a plan's simulations: a table of outputs, and an account of the points that were lost."""

from collections import Counter
from dataclasses import asdict
from typing import TYPE_CHECKING

import numpy as np

from littlebang.orchestrator.failures import Failures
from littlebang.orchestrator.ledger import FAILED, OUTCOME, WARNED
from littlebang.orchestrator.plan import Plan
from littlebang.orchestrator.store import digest
from littlebang.runners.model import Array, fingerprint

if TYPE_CHECKING:
    import xarray as xr

_MOST_WARNINGS_READ = 2000
_MOST_WARNINGS_KEPT = 10
_POINTS_TIMED, _TASKS_TIMED = 12, 40


def simulations_key(plan: Plan) -> str:
    """A hash of all that the table of outputs depends on, given the records that exist now."""
    campaign, journal = plan.campaign, plan.journal
    with_failures = len(plan.pending) + len(plan.spoilt) > 0
    return fingerprint(
        digest(plan.keys),
        [digest(plan.pending), digest(plan.spoilt)],
        with_failures and [journal.tasks.last_block, journal.points.last_block],
        campaign.design.points,
        [*campaign.parameters],
        campaign.names,
    )


def _warnings(plan: Plan) -> list[str]:
    """What the model has to say of the points that did not fail."""
    ledger, rows = plan.journal.points, plan.rows[plan.rows >= 0]
    warned = rows[ledger.rows[rows, OUTCOME] == WARNED]
    read = warned[:_MOST_WARNINGS_READ].tolist()
    counts = Counter(text for row in read for text in set(ledger.read(ledger.entry(row))[0]["warnings"]))
    least = "at least " * (len(warned) > len(read))
    common = sorted(counts.items(), key=lambda item: (-item[1], item[0]))[:_MOST_WARNINGS_KEPT]
    return [f"At {least}{count} of {len(plan.points)} points: {text}" for text, count in common]


def _stage_shares(plan: Plan) -> dict[str, float]:
    """Of the tasks' time, from those of a few points."""
    if not plan.campaign.settings.chain:
        return {}
    done, seconds = np.flatnonzero(plan.rows >= 0), Counter[str]()
    for point in done[:: 1 + len(done) // _POINTS_TIMED].tolist():
        entries = [entry for _, entry in plan.survey(point) if entry and not entry.failed]
        for entry in np.random.default_rng(point).permutation(len(entries))[:_TASKS_TIMED].tolist():
            seconds.update(plan.journal.tasks.read(entries[entry])[0].get("stages", {}))
    return {stage: own / seconds.total() for stage, own in seconds.most_common() if own}


def tabulate(
    design: Array,
    outputs: Array,
    errors: Array,
    training: Array,
    usable: Array,
    *,
    parameters: list[str],
    observables: list[str],
) -> "xr.Dataset":
    """A row per point, as the store keeps them."""
    import xarray as xr

    return xr.Dataset(
        {
            "design": (("point", "parameter"), design),
            "outputs": (("point", "observable"), outputs),
            "errors": (("point", "observable"), errors),
            "training": ("point", training),
            "usable": ("point", usable),
        },
        coords={"parameter": parameters, "observable": observables},
        attrs={
            "usable_training_points": int(usable[training].sum()),
            "usable_validation_points": int(usable[~training].sum()),
        },
    )


def gather(plan: Plan, failures: Failures) -> "xr.Dataset":
    """`usable` marks the points with every task and a value for every observable."""
    campaign, ledger = plan.campaign, plan.journal.points
    usable, width = plan.rows >= 0, len(campaign.names)
    usable[usable] = ledger.rows[plan.rows[usable], OUTCOME] != FAILED
    # A point's record ends with its values and its errors.
    table = np.full((len(usable), 2, width), np.nan)
    table[usable] = ledger.tails(plan.rows[usable], 16 * width).view("<f8").reshape(-1, 2, width)
    for point in plan.spoilt.tolist():
        if arrays := ledger.read(ledger.entry(plan.rows[point]))[1]:
            table[point] = arrays["values"], arrays["errors"]
    training = np.arange(len(usable)) < plan.training
    listed = sorted(
        failures.listed, key=lambda failure: (failure.point[0], len(failure.point), failure.point)
    )
    columns = plan.points, table[:, 0], table[:, 1], training, usable
    return tabulate(*columns, parameters=list(campaign.parameters), observables=campaign.names).assign_attrs(
        cpu_hours=plan.journal.hours,
        stage_shares=_stage_shares(plan),
        failure_count=failures.count,
        failures=[asdict(failure) for failure in listed],
        witness_keys=plan.design.witness_keys,
        warnings=_warnings(plan),
    )
