"""Keeps as many jobs in a queue as the work needs, and notices those that never become workers."""

import itertools
import json
import math
import time
from collections.abc import Iterable
from typing import Any, Protocol

from distributed import Client

from littlebang.deploy.errors import ClusterError, Rejected
from littlebang.deploy.pool import Job, Pool

FAILED_STARTS = 5
"""After this many in a row, with no worker at work, the run stops."""
_RETRY_SECONDS = 60
_LONGEST_POLL = 60


class Queue(Protocol):
    """Starts and ends worker jobs. Each call may raise `ClusterError`."""

    def start(self, worker: str) -> str:
        """Submit a job for a worker of this name, and return the job's id."""

    def running(self) -> dict[str, bool]:
        """The jobs that have not ended, and whether each has begun."""

    def cancel(self, ids: Iterable[str]) -> None: ...

    def log(self, job: Job) -> str:
        """The end of a job's output."""


def connection_line(client: Client, tls: dict[str, Any], slots: int, **network: str | None) -> str:
    """What `littlebang.deploy.worker` reads."""
    address = client.scheduler.address  # type: ignore[union-attr]
    return json.dumps(
        {"address": address, "tls": tls, "slots": slots, "host": None, "interface": None} | network
    )


class Supervisor(Pool):
    """Up to `most_jobs` jobs of `cores` slots each. A job that has begun has `start_timeout` s to connect."""

    def __init__(
        self,
        client: Client,
        queue: Queue,
        *,
        cores: int,
        most_jobs: int,
        memory: float | None,
        start_timeout: float,
        failed_starts: int = FAILED_STARTS,
    ) -> None:
        super().__init__(client, memory=memory)
        self._queue, self._cores, self._most_jobs = queue, cores, most_jobs
        self._start_timeout, self._patience = start_timeout, failed_starts
        self._jobs: dict[str, Job] = {}
        self._began: dict[str, float] = {}
        self._numbers = itertools.count(1)
        self._failures = 0
        self._ever_accepted = False
        self._changed = self._polled = time.monotonic()
        self._paused_until, self._pause = 0.0, 1.0

    def _in(self, *states: str) -> list[Job]:
        return [job for job in self._jobs.values() if job.state in states]

    def _needed(self, slots: int) -> int:
        return min(max(1, math.ceil(slots / self._cores)), self._most_jobs)

    def _end(self, jobs: list[Job]) -> None:
        for job in jobs:
            job.state, self._changed = "ending", time.monotonic()
        if jobs:
            self._queue.cancel(job.id for job in jobs)

    def _failed(self, account: str) -> str:
        self._failures += 1
        if self._failures >= self._patience:
            if not self._in("working"):
                count = f"{self._failures} jobs in a row failed to start. " * (self._failures > 1)
                raise ClusterError(count + account)
            self._paused_until = time.monotonic() + _RETRY_SECONDS
        return account

    def _poll(self) -> list[str]:
        try:
            running = self._queue.running()
        except ClusterError as error:  # A busy scheduler says nothing about our jobs.
            return [str(error)]
        now, warnings = time.monotonic(), []
        self._end([job for job in self._in("ending") if job.id in running and now - self._changed > 30])
        for job in list(self._jobs.values()):
            unconnected, fault = job.state in ("queued", "starting"), ""
            if job.id not in running:
                del self._jobs[job.name]
                self._began.pop(job.name, None)
                fault = "ended before its worker connected" * unconnected
            elif unconnected and running[job.id]:
                job.state = "starting"
                if now - self._began.setdefault(job.name, now) > self._start_timeout:
                    self._end([job])
                    fault = (
                        f"ran for start_timeout, {self._start_timeout:g} s, and its worker did not connect"
                    )
            if fault:
                self._changed, log = now, self._queue.log(job)
                ending = f"Its log ends:\n{log}" if log else "It left no log."
                warnings.append(self._failed(f"Job {job.id} {fault}. {ending}"))
        return warnings

    def _submit(self) -> list[str]:
        name = f"worker-{next(self._numbers)}"
        try:
            self._jobs[name] = Job(self._queue.start(name), name)
        except ClusterError as error:
            rejected = isinstance(error, Rejected)
            if rejected and not self._ever_accepted:
                raise
            self._pause = min(2 * self._pause, _RETRY_SECONDS)
            self._paused_until = time.monotonic() + self._pause
            hopeless = (rejected or self._patience == 1) and not self._in("queued", "starting", "working")
            return [self._failed(str(error)) if hopeless else str(error)]
        self._pause = 1.0
        self._ever_accepted, self._changed = True, time.monotonic()
        return []

    def tend(self, slots: int) -> list[str]:
        now, warnings = time.monotonic(), []
        # Soon after a change the queue is asked every second, and later ever more rarely.
        if now - self._polled >= min(max((now - self._changed) / 10, 1), _LONGEST_POLL):
            self._polled, warnings = now, self._poll()
        lacking = self._needed(slots) - len(self._in("queued", "starting", "working"))
        self._end(self._in("queued")[::-1][: max(-lacking, 0)])
        for _ in range(lacking):
            if not self._paused_until <= time.monotonic() < now + 2:
                break
            warnings += self._submit()
        return warnings

    def arrived(self, worker: str, seconds_left: float) -> None:
        if not (job := self._jobs.get(worker)) or job.state == "ending":
            return
        if seconds_left > 0:
            job.state, self._failures = "working", 0
        else:
            self._end([job])
            self._failed(f"Job {job.id} had used up its time when its worker connected. Raise walltime.")

    def is_surplus(self, slots: int) -> bool:
        return len(self._in("working")) > self._needed(slots)

    def release(self, worker: str) -> None:
        self._end([job for job in self._in("working") if job.name == worker])

    def jobs(self) -> list[Job]:
        return list(self._jobs.values())

    def close(self) -> None:
        """End all jobs."""
        self._end(self.jobs())
