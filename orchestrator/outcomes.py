"""What came of a plan's simulations: a table of outputs, and an account of the points that were lost."""

from collections.abc import Iterator
from dataclasses import asdict
from itertools import islice
from typing import TYPE_CHECKING

import numpy as np

from littlebang.orchestrator.ledger import Entry, Ledger
from littlebang.orchestrator.monitor import Failure
from littlebang.orchestrator.plan import Plan, Point

if TYPE_CHECKING:
    import xarray as xr

MOST_FAILURES_LISTED = 200


def _failed_entries(plan: Plan) -> Iterator[tuple[Point, Ledger, Entry]]:
    for point in plan.points:
        for ledger, entry in [
            *((plan.tasks, entry) for entry in plan.entries(point)),
            (plan.reductions, plan.reductions.find(point.key)),
        ]:
            if entry and entry.failed:
                yield point, ledger, entry


def list_failures(plan: Plan) -> tuple[int, list[Failure]]:
    """The number of failed jobs, and the first of them."""
    failed = list(_failed_entries(plan))
    headers = ((point, ledger.header(entry)) for point, ledger, entry in islice(failed, MOST_FAILURES_LISTED))
    return len(failed), [Failure(p.name, h["label"], h["error"], p.parameters) for p, h in headers]


def gather(plan: Plan) -> "xr.Dataset":
    """A row per point. `usable` marks those with every task and a value for every observable."""
    import xarray as xr

    campaign = plan.campaign
    outputs, errors = np.full((2, len(plan.points), len(campaign.names)), np.nan)
    count, failures = list_failures(plan)
    for row, point in enumerate(plan.points):
        entry = plan.reductions.find(point.key)
        if entry and entry.location and not entry.failed:
            header, arrays = plan.reductions.read(entry.location)
            outputs[row], errors[row] = arrays["values"], arrays["errors"]
            if lacking := [campaign.names[i] for i in np.flatnonzero(~np.isfinite(outputs[row]))]:
                count += 1
                cause = " ".join([f"No value for {', '.join(lacking[:5])}.", *header["warnings"][:1]])
                failures.append(Failure(point.name, header["label"], cause, point.parameters))
    usable = np.isfinite(outputs).all(axis=1)
    training = np.arange(len(plan.points)) < campaign.design.points
    return xr.Dataset(
        {
            "design": (("point", "parameter"), [list(point.parameters.values()) for point in plan.points]),
            "outputs": (("point", "observable"), outputs),
            "errors": (("point", "observable"), errors),
            "training": ("point", training),
            "usable": ("point", usable),
        },
        coords={"parameter": list(campaign.parameters), "observable": campaign.names},
        attrs={
            "usable_training_points": int(usable[training].sum()),
            "usable_validation_points": int(usable[~training].sum()),
            "cpu_hours": sum(plan.cpu_seconds()) / 3600,
            "failure_count": count,
            "failures": [asdict(failure) for failure in failures[:MOST_FAILURES_LISTED]],
        },
    )
