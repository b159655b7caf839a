"""The two steps of simulating: a plan's tasks, and then the reduction of each point to its observables."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Callable
from functools import cached_property

from littlebang.orchestrator.blocks import Location
from littlebang.orchestrator.campaign import located
from littlebang.orchestrator.errors import InputError
from littlebang.orchestrator.failures import Failures
from littlebang.orchestrator.jobs import Job, Setback
from littlebang.orchestrator.ledger import Entry
from littlebang.orchestrator.monitor import Monitor
from littlebang.orchestrator.plan import Plan
from littlebang.orchestrator.status import Step
from littlebang.orchestrator.work import Work


def _stored(entries: list[Entry | None]) -> list[Location]:
    """Where those are that have succeeded and stand in a block."""
    return [
        entry.place for entry in entries if entry and not entry.failed and isinstance(entry.place, Location)
    ]


class _PointWork(Work, ABC):
    """A group of jobs for each point that has no observables yet."""

    def __init__(self, name: str, plan: Plan, monitor: Monitor, size: int) -> None:
        self.plan, self._journal, self._monitor = plan, plan.journal, monitor
        self.failures = Failures(plan)
        self._open: Counter[str] = Counter()
        """The jobs that have been made and are not settled, by system."""
        self._settled = 0
        self.deferred = 0
        """Those of the open jobs that wait for another pass, since they start from results not yet stored."""
        name = f"{plan.study} {name}".strip()
        super().__init__(name, map(self._jobs_of, map(int, plan.pending)), len(plan.pending), size)

    @abstractmethod
    def _jobs_of(self, point: int) -> list[Job]:
        """The point's jobs that have yet to run."""

    def progress(self) -> Step:
        total = len(self.plan.points) * self.size
        return Step(total - self._open.total() - self.groups_left * self.size, total)

    def settle(self, job: Job, entry: Entry) -> None:
        self._open[job.task.system if job.task else ""] -= 1
        self._settled += 1
        if entry.failed:
            self.failures.add(job.point, self._journal.ledgers[job.kind], entry)

    def publish(self) -> None:
        """Put the figures into the status."""
        status = self._monitor.status
        status.steps.setdefault(self.name, self.progress())
        status.cpu_hours = self._journal.hours
        if not self.plan.study:
            status.failure_count, status.failures = self.failures.count, self.failures.listed

    @cached_property
    def _bar(self) -> Callable[..., None]:
        return self._monitor.step(self.name)

    def report(self) -> None:
        self.publish()
        step = self.progress()
        self._bar(step.done, step.total, step.done - self._settled)


class Tasks(_PointWork):
    def __init__(self, plan: Plan, monitor: Monitor) -> None:
        self._underway: set[tuple[str, tuple[str, ...]]] = set()
        """Points can share a task, if it depends on no parameter in which they differ."""
        self._proven = len(plan.pending) < len(plan.points) or bool(plan.study)
        super().__init__("simulate", plan, monitor, len(plan.design.tasks))

    def _jobs_of(self, point: int) -> list[Job]:
        jobs, survey = [], self.plan.survey(point)
        known, doomed = {job.task.key: entry for job, entry in survey if job.task}, set()
        for job, entry in survey:
            assert job.task
            if entry and entry.failed:
                self.failures.add(point, self._journal.tasks, entry)
                doomed.add(job.task.key)
            elif entry:
                self._proven |= not job.task.interim
            elif doomed.intersection(job.task.after):
                doomed.add(job.task.key)
            elif len(places := _stored([known[key] for key in job.task.after])) < len(job.task.after):
                self._open[job.task.system] += 1
                self.deferred += 1
            elif (job.key, job.needs) not in self._underway:
                self._underway.add((job.key, job.needs))
                self._open[job.task.system] += 1
                jobs.append(job._replace(summaries=places) if places else job)
        return jobs

    def allowance(self) -> float:
        return 3600 * ((self.plan.campaign.settings.max_cpu_hours or math.inf) - self._journal.hours)

    def on_setback(self, job: Job, setback: Setback, *, final: bool) -> None:
        if setback.refused and not self._proven:
            with located(self.plan.campaign.path):
                raise InputError(setback.cause)

    def settle(self, job: Job, entry: Entry) -> None:
        super().settle(job, entry)
        self._underway.discard((job.key, job.needs))
        self._proven |= not (entry.failed or (job.task and job.task.interim))
        points = self._journal.points
        if (
            job.point_key
            and points.new_failures
            and (reduced := points.find(job.point_key))
            and reduced.failed
        ):
            self.failures.add(job.point, points, reduced)

    def publish(self) -> None:
        super().publish()
        if self.plan.study:
            return
        points, systems = len(self.plan.points), self.plan.tasks_per_point.items()
        self._monitor.status.systems = {
            system: Step((points - self.groups_left) * count - self._open[system], points * count)
            for system, count in systems
            if system
        }

    def check(self) -> None:
        """Stop a campaign whose failures are too many. A failure is known sooner than a success."""
        self.failures.check(tried=(len(self.plan.points) * self.size - self.waiting) / self.size)

    def report(self) -> None:
        super().report()
        self.check()


class Reductions(_PointWork):
    def __init__(self, plan: Plan, monitor: Monitor) -> None:
        super().__init__("observables", plan, monitor, 1)

    def _jobs_of(self, point: int) -> list[Job]:
        survey = self.plan.survey(point)
        for _, entry in survey:
            if entry and entry.failed:
                self.failures.add(point, self._journal.tasks, entry)
        places = _stored(entries := [entry for job, entry in survey if job.task and not job.task.interim])
        if len(places) < len(entries):
            return []
        self._open[""] += 1
        return [
            Job(
                "points",
                self.plan.key(point),
                "observables",
                point,
                self.plan.parameters(point),
                summaries=places,
            )
        ]
