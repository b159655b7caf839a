"""The hadrons that a campaign has kept: where they are in its store, and how they are read back."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from littlebang.orchestrator.errors import CampaignError, InputError
from littlebang.orchestrator.journal import Journal
from littlebang.orchestrator.plan import Plan
from littlebang.orchestrator.store import Store
from littlebang.runners.events import kept
from littlebang.runners.model import Array, Summary
from littlebang.runners.particles import Particles
from littlebang.runners.settings import suggest

if TYPE_CHECKING:
    import xarray as xr

Class = tuple[float, float]


def indexed(simulations: "xr.Dataset", plan: Plan) -> "xr.Dataset":
    """With `kept`, the keys of each point's tasks that keep hadrons, if there are any."""
    tasks = {number: task for number, task in enumerate(plan.design.tasks) if kept.SAMPLES in task.needs}
    if not tasks:
        return simulations
    surveys = map(plan.survey, range(len(plan.points)))
    digits = "".join(survey[number][0].key for survey in surveys for number in tasks)
    keys = np.frombuffer(bytes.fromhex(digits), ">u8").astype(np.uint64).reshape(len(plan.points), -1, 2)
    needs = {task.system: [name for name in task.needs if name.startswith("kept")] for task in tasks.values()}
    return simulations.assign(kept=(("point", "kept_task", "key_half"), keys)).assign_attrs(
        kept_systems=[task.system for task in tasks.values()], kept_needs=needs
    )


def _describe(centrality: Class) -> str:
    return "{:g}-{:g}%".format(*centrality)


class KeptEvents:
    """Those of one point and system. One task's hadrons are in memory at a time."""

    def __init__(self, folder: Path, simulations: "xr.Dataset", point: int, system: str | None) -> None:
        if "kept" not in simulations:
            raise InputError(
                f"{folder} has kept no hadrons. Set keep_samples under [model], and run the campaign again."
            )
        if not 0 <= point < simulations.sizes["point"]:
            raise InputError(f"{folder}: the points are 0 to {simulations.sizes['point'] - 1}, not {point}.")
        known = list(simulations.attrs["kept_needs"])
        if system not in known and (system is not None or len(known) > 1):
            problem = "name a system" if system is None else f"no hadrons of the system {system!r} are kept"
            raise InputError(f"{folder}: {problem}. {suggest(system or '', filter(None, known))}")
        system = known[0] if system is None else system
        self._folder, self._ledger = folder, Journal(Store(folder)).tasks
        keys = simulations["kept"].values[point, np.array(simulations.attrs["kept_systems"]) == system]
        needs = simulations.attrs["kept_needs"][system]
        found = [self._ledger.find("{:016x}{:016x}".format(*key), needs) for key in keys.tolist()]
        self._entries = [entry for entry in found if entry and not entry.failed]
        if len(self._entries) < len(found):
            raise CampaignError(f"{folder}: tasks of point {point} have failed or are lost. Choose another.")

    def _summary(self, number: int) -> Summary:
        return self._ledger.read(self._entries[number])[1]

    def _choose(self, centrality: Class | None) -> dict[int, Array]:
        """By task, a mask of its hydro events."""
        classes: dict[Class, dict[int, Array]] = defaultdict(dict)
        for number in range(len(self._entries)):
            summary = self._summary(number)
            classes[tuple(summary["kept_centrality"].tolist())][number] = summary["kept_activity"]

        def serves(own: Class) -> bool:
            ranked = not np.isnan(next(iter(classes[own].values()))[0])
            if centrality is None:
                return len(classes) == 1
            return own == centrality or (ranked and own[0] <= centrality[0] and centrality[1] <= own[1])

        if not (able := sorted(filter(serves, classes), key=np.ptp)):
            wanted = f"no events of {_describe(centrality)} are kept" if centrality else "name a centrality"
            raise InputError(f"{self._folder}: {wanted}. Choose from: {', '.join(map(_describe, classes))}.")
        own, tasks = able[0], classes[able[0]]
        activity = np.concatenate(list(tasks.values()))
        ranks = (np.argsort(np.argsort(-activity, kind="stable")) + 0.5) / len(activity)
        percentiles, (low, high) = own[0] + (own[1] - own[0]) * ranks, centrality or own
        ends = np.cumsum([len(each) for each in tasks.values()])[:-1]
        return dict(zip(tasks, np.split((low <= percentiles) & (percentiles < high), ends), strict=True))

    def batches(self, centrality: Class | None, eta: Class | None = None) -> Iterator[tuple[Particles, int]]:
        """The samples of a class, each batch with the number of them in a row that are not independent."""
        try:
            if eta:
                kept.check_window(self._summary(0), eta)
        except ValueError as cause:
            raise InputError(
                f"{self._folder}: {cause} Narrow the range of eta, or raise model.particlization.half_width."
            ) from None
        for number, chosen in self._choose(centrality and (centrality[0], centrality[1])).items():
            if chosen.any():
                summary = self._summary(number)
                alike = np.isnan(summary["kept_activity"][0])
                yield kept.unpack(summary, chosen), 1 if alike else int(summary[kept.SAMPLES])
