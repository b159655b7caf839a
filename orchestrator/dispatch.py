"""Hands jobs to workers in batches. The logs say what is done, and Dask only says when a slot is free."""

import math
import time
from collections import Counter, deque
from collections.abc import Iterator
from dataclasses import asdict, dataclass, field

from littlebang.deploy.profile import Limits
from littlebang.orchestrator import crew, jobs
from littlebang.orchestrator.errors import CampaignError, OutOfTime
from littlebang.orchestrator.jobs import Job, Setback
from littlebang.orchestrator.journal import Journal
from littlebang.orchestrator.monitor import Monitor
from littlebang.orchestrator.roster import Member, Roster
from littlebang.orchestrator.work import Work

BATCH_SECONDS = 2.0
BATCHES_PER_SECOND = 50
"""With many slots, batches grow until the driver has no more than these to handle."""
MOST_JOBS_PER_BATCH = 4000
MOST_INTERRUPTIONS = 20
"""A job that is killed this often in one run probably brings it about, by taking all memory."""
IDLE_SECONDS = 5
LAG_SECONDS = 600


@dataclass
class _Sent:
    jobs: list[Job]
    seconds: float
    """As estimated."""
    fresh: bool
    time: float = field(default_factory=time.monotonic)


class _Pace:
    """How long jobs take, from the last few hundred, in proportion to the model's own estimates."""

    def __init__(self) -> None:
        self._ratios: deque[float] = deque(maxlen=256)
        self.seen = 0
        self.mean = self.high = 0.0

    @staticmethod
    def weight(job: Job) -> float:
        return (job.task and job.task.cpu_seconds) or 1.0

    def add(self, job: Job, seconds: float) -> None:
        self._ratios.append(seconds / self.weight(job))
        self.seen += 1

    def update(self) -> None:
        if ratios := sorted(self._ratios):
            self.mean, self.high = sum(ratios) / len(ratios), 1.1 * ratios[len(ratios) * 9 // 10]


class Dispatcher:
    """Keeps one batch running in each slot. `deadline` is the driver's own, by `time.monotonic`."""

    def __init__(
        self, roster: Roster, journal: Journal, monitor: Monitor, limits: Limits, deadline: float
    ) -> None:
        self._roster, self._journal, self._monitor = roster, journal, monitor
        self._limits, self._deadline = limits, deadline
        self._next_roll = 0.0
        self._has_settled = False
        self._slots = 0
        self._start(Work("", [], 0))

    def _start(self, work: Work) -> None:
        self._work, self._pace = work, _Pace()
        self._long: deque[Job] = deque()
        """Jobs that a wall time has cut short. They wait for a fresh worker."""
        self._unseen: list[tuple[Member, _Sent, crew.Report, float]] = []
        """Batches that have ended, but whose records the driver's host does not see yet."""
        self._out = 0
        self._promised = 0.0
        self._setbacks: Counter[tuple[str, str]] = Counter()

    def _take(self, member: Member, now: float, seconds: float) -> _Sent | None:
        """The jobs for a slot: about so many seconds' worth, and only what will end in time."""
        work, pace, fresh = self._work, self._pace, member.is_fresh(now)
        if self._long and fresh:
            return _Sent([self._long.popleft()], 0.0, fresh)
        left = (
            min(math.inf if fresh else member.deadline, self._deadline if self._has_settled else math.inf)
            - now
        )
        most = min(1 + 3 * pace.seen, MOST_JOBS_PER_BATCH, 1 + work.waiting // (2 * self._slots))
        allowance, weight = work.allowance() - self._promised, 0.0
        taken: list[Job] = []
        while len(taken) < most and (job := work.peek()) and weight * pace.mean < min(seconds, allowance):
            if (weight + pace.weight(job)) * pace.high >= left or (taken and job.call):
                break
            taken.append(work.queue.popleft())
            weight += pace.weight(job)
        return _Sent(taken, weight * pace.mean, fresh) if taken else None

    def _feed(self) -> None:
        self._slots = self._roster.slots
        seconds = max(BATCH_SECONDS, self._slots / BATCHES_PER_SECOND)
        for member in self._roster.members.values():
            while len(member.tasks) < member.facts.slots and (
                sent := self._take(member, time.monotonic(), seconds)
            ):
                first = sent.jobs[0]
                batch = crew.Batch(
                    self._roster.brief.logs, jobs.request(sent.jobs, 2 * seconds), not first.call
                )
                group = f"{self._work.name} {first.task.system if first.task else ''}".strip()
                name = f"point {first.point} " * (first.point >= 0) + first.label
                self._roster.send(
                    member, batch, (group, name + f" +{len(sent.jobs) - 1}" * (len(sent.jobs) > 1)), sent
                )
                self._out += len(sent.jobs)
                self._promised += sent.seconds

    def _count(self, job: Job, what: str) -> int:
        self._setbacks[job.key, what] += 1
        return self._setbacks[job.key, what]

    def _after_setback(self, member: Member, job: Job, setback: Setback, *, fresh: bool) -> deque[Job] | None:
        """The queue in which the job waits for its next attempt; None if its failure has been recorded."""
        if job.task:
            self._journal.note(job.attempt(setback, host=member.facts.host))
        if setback.interrupted and time.monotonic() >= member.deadline:
            if not fresh or (attempts := self._count(job, "cut")) < 2:
                return self._long
            setback = Setback("The task outlasted two whole jobs. Raise the profile's walltime.")
        elif setback.interrupted:
            if (attempts := self._count(job, "interrupted")) < MOST_INTERRUPTIONS:
                return self._work.queue
            cause = f"The task was killed {attempts} times, perhaps for lack of memory. {setback.cause}"
            setback = Setback(cause, setback.log)
        elif (attempts := self._count(job, "failed")) <= self._limits.retries:
            self._work.on_setback(job, setback, final=False)
            return self._work.queue
        self._work.on_setback(job, setback, final=True)
        self._journal.note(job.failure(setback, host=member.facts.host, attempts=attempts))
        return None

    def _account(self, member: Member, sent: _Sent, setbacks: dict[int, Setback] | None) -> None:
        """Settle the jobs that have a record, and queue the others. Without `setbacks`, the worker died."""
        self._out -= len(sent.jobs)
        self._promised -= sent.seconds
        again, unexplained = [], time.monotonic() - sent.time
        for number, job in enumerate(sent.jobs):
            ledger = self._journal.ledgers[job.kind]
            entry = ledger.find(job.key, job.needs)
            if not entry and setbacks is None:
                setbacks = {
                    number: Setback("Its worker died.", seconds=max(unexplained, 0), interrupted=True)
                }
            queue: deque[Job] | None = self._work.queue
            if not entry and setbacks and number in setbacks:
                queue = self._after_setback(member, job, setbacks[number], fresh=sent.fresh)
                entry = ledger.find(job.key, job.needs)
            if not entry:
                again.append((self._work.queue if queue is None else queue, job))
                continue
            if not entry.failed:
                self._pace.add(job, entry.seconds)
            unexplained -= entry.seconds
            self._has_settled = True
            self._work.settle(job, entry)
        for queue, job in reversed(again):
            queue.appendleft(job)
        self._pace.update()

    def _collect(self, timeout: float) -> None:
        for member, sent, report in self._roster.collect(timeout):
            if report:
                self._unseen.append((member, sent, report, time.monotonic()))
            else:
                self._journal.read_writer(member.facts.log)
                self._account(member, sent, None)
        ended, self._unseen = self._unseen, []
        for member, sent, report, since in ended:
            if report.stop:
                raise report.stop
            if self._journal.read_up_to(report.log_sizes):
                self._account(member, sent, report.setbacks)
            elif time.monotonic() - since < LAG_SECONDS:
                self._unseen.append((member, sent, report, since))
            else:
                raise CampaignError(f"What {member.facts.host} wrote {LAG_SECONDS} s ago is not on the disk.")

    def _next_seconds(self) -> float | None:
        """The time to allow for the next job, if there is one."""
        job = self._work.peek()
        return self._pace.weight(job) * self._pace.high if job else None

    def _tend(self) -> None:
        """Ask for the jobs that the work needs, and give back those that are drained or idle."""
        roster, pool, now = self._roster, self._roster.pool, time.monotonic()
        self._journal.store.lease.check()
        roster.call_roll()
        needed, out_of_money = self._next_seconds(), self._work.allowance() <= self._promised
        unfinished = self._out + (0 if out_of_money else self._work.waiting + len(self._long))
        demand = self._work.demand(unfinished)
        for member in [
            member for member in roster.members.values() if member.facts.slots and not member.tasks
        ]:
            drained = now + (needed or 0) >= member.deadline or bool(self._long)
            idle = now - member.last_busy > IDLE_SECONDS and pool.is_surplus(demand)
            if idle or (drained and not member.is_fresh(now)):
                roster.drop(member)
        self._monitor.warn(*pool.tend(demand))
        status = self._monitor.status
        status.slots, status.jobs = roster.slots, [asdict(job) for job in pool.jobs()]
        status.message = "Dispatch waits for storage." if self._unseen else ""
        self._next_roll = time.monotonic() + (1 if roster.members else 0.05)

    def turns(self, work: Work) -> Iterator[None]:
        """Settle all jobs, or as many as the work's allowance covers. Yields at least once a second."""
        self._start(work)
        while self._out or ((work.peek() or self._long) and work.allowance() > 0):
            if not self._unseen:
                self._feed()
            now = time.monotonic()
            in_vain = (
                not self._out and self._has_settled and now + (self._next_seconds() or 0) >= self._deadline
            )
            if in_vain or now >= self._deadline:
                raise OutOfTime("The wall time is over. Run the campaign again to continue.")
            if now >= self._next_roll:
                self._tend()
            self._collect(0.05 if self._unseen else max(self._next_roll - time.monotonic(), 0.001))
            self._promised *= bool(self._out)  # Rounding leaves no debt.
            work.report()
            yield
