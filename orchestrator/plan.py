"""The work that a campaign calls for, set against the work that its store holds."""

import math
import time
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path

import numpy as np

from littlebang import runners
from littlebang.analysis.design import draw_design
from littlebang.orchestrator import ledger
from littlebang.orchestrator.campaign import Campaign, describe_point, load_campaign, located
from littlebang.orchestrator.errors import InputError
from littlebang.orchestrator.jobs import Job, explain
from littlebang.orchestrator.ledger import Entry, Ledger
from littlebang.orchestrator.store import Store
from littlebang.runners.model import fingerprint


@dataclass(frozen=True, slots=True)
class Point:
    """A point of the design, with a job per task. `key` names its observables."""

    name: str
    parameters: dict[str, float]
    jobs: list[Job]
    key: str


@cache
def _runners_source() -> str:
    """Reducing is cheap beside simulating, so any change to the models' code does it again."""
    files = sorted(Path(runners.__file__).parent.rglob("*.py"))
    return fingerprint([file.read_text(encoding="utf-8") for file in files])


def _points(campaign: Campaign) -> Iterator[Point]:
    seed, names = campaign.settings.seed, sorted(campaign.parameters)
    low, high = np.transpose(
        [(campaign.parameters[name].min, campaign.parameters[name].max) for name in names]
    )
    # Axes go by sorted name, so that reordering [parameters] moves no point.
    axes = {name: names.index(name) for name in campaign.parameters}
    asked = [asdict(request) | {"place": None} for request in campaign.requests]
    reduction = fingerprint(_runners_source(), asked, campaign.settings.model, campaign.settings.systems)
    for role, unit in zip(
        ("training", "validation"), draw_design(campaign.design, len(names), seed), strict=True
    ):
        for number, row in enumerate((low + unit * (high - low)).tolist()):
            parameters = {name: row[axis] for name, axis in axes.items()}
            jobs = [
                Job(key=fingerprint(seed, task.key), parameters=parameters, task=task)
                for task in campaign.model.tasks(parameters)
            ]
            key = fingerprint(reduction, parameters, [job.key for job in jobs])
            yield Point(f"{role} point {number}", parameters, jobs, key)


class Plan:
    """A campaign's points, the training points first."""

    def __init__(self, campaign: Campaign, store: Store) -> None:
        self.campaign = campaign
        with located(campaign.path):
            self.points = list(_points(campaign))
        self.tasks, self.reductions = Ledger(store, "tasks"), Ledger(store, "points")

    def entries(self, point: Point) -> list[Entry | None]:
        """The record of each of a point's tasks, if it has one."""
        return [self.tasks.find(job.key, job.needs) for job in point.jobs]

    def unique_jobs(self) -> list[list[Job]]:
        """Each point's tasks, without those that an earlier point shares."""
        seen: dict[tuple[str, tuple[str, ...]], Job] = {}
        return [
            [job for job in point.jobs if seen.setdefault((job.key, job.needs), job) is job]
            for point in self.points
        ]

    def tasks_to_run(self) -> list[list[Job]]:
        """The tasks without a record, grouped by point."""
        groups = (
            [job for job in jobs if not self.tasks.find(job.key, job.needs)] for jobs in self.unique_jobs()
        )
        return [group for group in groups if group]

    def points_to_reduce(self) -> list[list[Job]]:
        """A job for each point that has all of its tasks, but no observables yet."""
        jobs = []
        for point in self.points:
            if not self.reductions.find(point.key):
                found = [e.location for e in self.entries(point) if e and e.location and not e.failed]
                if len(found) == len(point.jobs):
                    jobs.append([Job(key=point.key, parameters=point.parameters, summaries=found)])
        return jobs

    def cpu_seconds(self) -> list[float]:
        """The cost of each task that has succeeded."""
        entries = (self.tasks.find(job.key, job.needs) for jobs in self.unique_jobs() for job in jobs)
        return [entry.cpu_seconds for entry in entries if entry and not entry.failed]

    def probe(self) -> tuple[float | None, list[str]]:
        """Try a model whose observables only a run can tell, unless the store shows that it gives them.

        Returns the seconds per task, if it ran, and warnings. Raises `InputError` if it lacks one.
        """
        campaign = self.campaign
        if campaign.model.placeholders() is not None or self.cpu_seconds():
            return None, []
        start = time.perf_counter()
        try:
            with located(campaign.path):
                task = campaign.model.tasks(campaign.middle)[0]
                campaign.model.run(campaign.middle, task, campaign.settings.seed)
        except InputError:
            raise
        except Exception as error:
            return None, [f"The model fails at {describe_point(campaign.middle)}: {explain(error)}"]
        return time.perf_counter() - start, []


@dataclass(frozen=True)
class Forecast:
    """What is left of a campaign. Costs are rough; disk and files are those still to be added."""

    folder: Path
    points: int
    tasks: int
    tasks_to_run: int
    tasks_failed: int
    tasks_to_repeat: int
    """Those of `tasks_to_run` that have run before, but kept too little for today's observables."""
    cpu_hours: float | None
    disk_bytes: int
    files: int
    warnings: list[str]


def check(file: Path | str, *, out: Path | str | None = None) -> Forecast:
    """Validate a campaign, and estimate the work that `run` would do. Writes nothing."""
    campaign = load_campaign(file)
    store = Store(out or campaign.default_folder)
    plan = Plan(campaign, store)
    plan.tasks.refresh()
    probed, warnings = plan.probe()
    jobs = [job for group in plan.tasks_to_run() for job in group]
    tasks = [job.task for job in jobs if job.task]
    total, measured = sum(map(len, plan.unique_jobs())), plan.cpu_seconds()

    each = float(np.mean(measured)) if measured else probed
    costs = [task.cpu_seconds if each is None else each for task in tasks]
    header_bytes = 200 + 30 * len(campaign.parameters)
    disk = sum(task.summary_bytes + header_bytes for task in tasks)
    blocks = math.ceil(max(disk / ledger.BLOCK_BYTES, len(tasks) / ledger.BLOCK_RECORDS))
    files = 5 * blocks + disk // ledger.CHUNK_BYTES
    if tasks:  # The results: two files per array, and some 20,000 draws per posterior.
        files += 80 + len(campaign.calibrations) * (2 * len(campaign.parameters) + 50)
        disk += 32 * len(plan.points) * len(campaign.names)
        disk += len(campaign.calibrations) * (160_000 * len(campaign.parameters) + 500_000)
    return Forecast(
        folder=store.folder,
        points=len(plan.points),
        tasks=total,
        tasks_to_run=len(tasks),
        tasks_failed=total - len(tasks) - len(measured),
        tasks_to_repeat=sum(plan.tasks.find(job.key) is not None for job in jobs),
        cpu_hours=None if None in costs else sum(filter(None, costs)) / 3600,
        disk_bytes=disk,
        files=files,
        warnings=warnings,
    )
