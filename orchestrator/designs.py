"""A campaign's design as it grows. Each state is stored, so no change moves a point that has been run."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from littlebang.analysis.arrays import stacked
from littlebang.analysis.design import Series, empty_design, inside
from littlebang.orchestrator.campaign import Campaign
from littlebang.orchestrator.errors import InputError
from littlebang.orchestrator.journal import Journal
from littlebang.orchestrator.store import Store, digest
from littlebang.runners.model import Array, Task, fingerprint

_ROLES = ("training", "validation")
_WITNESS_KEYS = 64
_SHORTFALLS_SHOWN = 5


def task_key(campaign: Campaign, task: Task) -> str:
    return fingerprint(campaign.settings.seed, task.key)


@dataclass
class Design:
    """Axes go by sorted name, so that reordering [parameters] moves no point."""

    series: list[Series]
    box: Array
    witness: dict[str, float]
    """A fixed point. A stored design belongs to a model as long as they agree on a task there."""
    tasks: list[Task]
    """Those of the witness."""
    stored_key: str = ""
    warnings: list[str] = field(default_factory=list)

    @property
    def witness_keys(self) -> list[str]:
        return [task.key for task in self.tasks[:: 1 + len(self.tasks) // _WITNESS_KEYS]]


def _agree(tasks: list[Task], facts: dict[str, Any]) -> bool:
    return not {task.key for task in tasks}.isdisjoint(facts.get("witness_keys", ()))


def _family(campaign: Campaign) -> str:
    return fingerprint(campaign.settings.seed, sorted(campaign.parameters), campaign.design.method)


def _tasks_at(campaign: Campaign, point: dict[str, float]) -> list[Task]:
    """None where the model is not valid, as it may not be outside today's ranges."""
    try:
        return campaign.model.tasks(point)
    except InputError:
        return []


def _recall(campaign: Campaign, store: Store, box: Array) -> Design | None:
    """This model's latest design that is large enough for these ranges, or else its latest design."""

    def fits(facts: dict[str, Any]) -> bool:
        return bool(facts["box"] == box.tolist() and facts["training_points"] >= campaign.design.points)

    stored = {name: store.attributes(f"designs/{name}") for name in reversed(store.children("designs"))}
    for name, facts in sorted(stored.items(), key=lambda item: not fits(item[1])):
        if facts["family"] != _family(campaign):
            continue
        tasks = _tasks_at(campaign, facts["witness"])
        if _agree(tasks, facts):
            arrays = store.load(f"designs/{name}").to_dataset()
            empty = empty_design(campaign.design.method, box.shape[1], campaign.settings.seed)
            series = [
                replace(each, points=arrays[role].values, drawn=drawn)
                for each, role, drawn in zip(empty, _ROLES, facts["drawn"], strict=True)
            ]
            return Design(series, np.array(facts["box"]), facts["witness"], tasks, facts["key"])
    return None


def _worth_keeping(campaign: Campaign, journal: Journal, points: Array, box: Array) -> Array:
    """The points that have been run. Outside the box, only those where nothing has failed."""
    keep, names = np.zeros(len(points), bool), sorted(campaign.parameters)
    for number, (row, within) in enumerate(zip(points.tolist(), inside(points, box), strict=True)):
        keys = [
            (task_key(campaign, t), t.needs) for t in _tasks_at(campaign, dict(zip(names, row, strict=True)))
        ]
        found = (journal.tasks.find(key, needs) or journal.tasks.find(key) for key, needs in keys)
        failed = [entry.failed for entry in found if entry]
        keep[number] = bool(failed) and (within or not any(failed))
    return keep


def _from_posterior(campaign: Campaign, store: Store, design: Design) -> Series:
    series, box = design.series[0], design.box
    name, names = campaign.design.from_posterior, sorted(campaign.parameters)
    place = f"{campaign.path}: design.from_posterior"
    known = name in store.children("calibrations") and store.attributes(f"calibrations/{name}")["converged"]
    if not known or not len(series.points) or not _agree(design.tasks, store.attributes("simulations")):
        raise InputError(
            f"{place}: {store.folder} holds no converged posterior {name!r} of this model. Run the campaign "
            "to its end without this key. Then add the key, and raise design.points."
        )
    posterior = store.load(f"calibrations/{name}")["posterior"].to_dataset()
    try:
        draws = stacked(posterior, names)
        return series.filled_from(campaign.design.points, draws[inside(draws, box)])
    except (KeyError, ValueError) as error:
        raise InputError(f"{place}: the posterior {name!r} cannot give the new points: {error}.") from None


def find_design(campaign: Campaign, journal: Journal) -> Design:
    """The design for the campaign as it is now, with as many finished runs as fit it. Writes nothing."""
    settings, names = campaign.design, sorted(campaign.parameters)
    box = np.transpose([(campaign.parameters[name].min, campaign.parameters[name].max) for name in names])
    counts = settings.points, settings.validation
    logarithmic = tuple(campaign.parameters[name].prior == "log-uniform" for name in names)
    design = _recall(campaign, journal.store, box) or Design(
        empty_design(settings.method, len(names), campaign.settings.seed),
        box,
        campaign.middle,
        campaign.model.tasks(campaign.middle),
    )
    design.series = [replace(each, logarithmic=logarithmic) for each in design.series]
    if (design.box != box).any():
        design.series = [
            each.moved(_worth_keeping(campaign, journal, each.points, box), design.box, box, count)
            for each, count in zip(design.series, counts, strict=True)
        ]
        design.box = box
        if (size := len(design.series[0].points)) > settings.points:
            design.warnings.append(
                f"With the new ranges, {size - settings.points} finished runs have no place in the design. "
                f"Raise design.points to {size} to train on them too."
            )
    if settings.from_posterior and len(design.series[0].points) < settings.points:
        design.series[0] = _from_posterior(campaign, journal.store, design)
    design.series = [each.filled(count, box) for each, count in zip(design.series, counts, strict=True)]
    within = np.count_nonzero(inside(design.series[0].points[: settings.points], box))
    if within < min(settings.points, 2 * len(names) + 2):
        design.warnings.append(
            f"Only {within} of the {settings.points} training points lie within the narrowed ranges. "
            "Raise design.points to add points there."
        )
    design.warnings += list(campaign.model.shortfalls(campaign.middle))[:_SHORTFALLS_SHOWN]
    return design


def save_design(campaign: Campaign, store: Store, design: Design) -> None:
    """Store the design, unless it came from the store as it is."""
    import xarray as xr

    facts: dict[str, Any] = {
        "family": _family(campaign),
        "parameters": sorted(campaign.parameters),
        "box": design.box.tolist(),
        "training_points": len(design.series[0].points),
        "drawn": [each.drawn for each in design.series],
        "witness": design.witness,
        "witness_keys": design.witness_keys,
    }
    key = fingerprint(facts, [digest(each.points) for each in design.series])
    if key != design.stored_key:
        arrays = {
            role: ((f"{role}_point", "axis"), s.points) for role, s in zip(_ROLES, design.series, strict=True)
        }
        store.save(store.next_child("designs"), key, xr.Dataset(arrays, attrs=facts))
