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


class _PointWork(Work, ABC):
    """A group of jobs for each point that has no observables yet."""

    def __init__(self, name: str, plan: Plan, monitor: Monitor, size: int) -> None:
        self.plan, self._journal, self._monitor = plan, plan.journal, monitor
        self.failures = Failures(plan)
        self._open: Counter[str] = Counter()
        """The jobs that have been made and are not settled, by system."""
        self._settled = 0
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
        jobs = []
        for job, entry in self.plan.survey(point):
            if entry and entry.failed:
                self.failures.add(point, self._journal.tasks, entry)
            elif entry:
                self._proven = True
            elif job.task and (job.key, job.needs) not in self._underway:
                self._underway.add((job.key, job.needs))
                self._open[job.task.system] += 1
                jobs.append(job)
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
        self._proven |= not entry.failed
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
        entries = [entry for _, entry in self.plan.survey(point)]
        for entry in entries:
            if entry and entry.failed:
                self.failures.add(point, self._journal.tasks, entry)
        places = [e.place for e in entries if e and not e.failed and isinstance(e.place, Location)]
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
