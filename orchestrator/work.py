"""The jobs of one step, as the dispatcher sees them."""

import time
from collections import deque
from collections.abc import Iterable

from littlebang.orchestrator.jobs import Job, Setback
from littlebang.orchestrator.ledger import Entry

_AHEAD_SECONDS = 0.5
_AHEAD_JOBS = 50_000


class Work:
    """`count` groups of at most `size` jobs. A group is made when its turn is near, so memory stays small."""

    def __init__(self, name: str, groups: Iterable[list[Job]], count: int, size: int = 1) -> None:
        self.name, self.groups_left = name, count
        self.queue: deque[Job] = deque()
        self._groups, self.size = iter(groups), size
        # Most campaigns are seen whole here, so their progress is exact from the start.
        end = time.monotonic() + _AHEAD_SECONDS
        while self.groups_left and len(self.queue) < _AHEAD_JOBS and time.monotonic() < end:
            self._pull()

    def _pull(self) -> None:
        self.groups_left -= 1
        self.queue.extend(next(self._groups))

    def peek(self) -> Job | None:
        """The job at the head of `queue`, or None if all are handed out."""
        while not self.queue and self.groups_left:
            self._pull()
        return self.queue[0] if self.queue else None

    @property
    def waiting(self) -> int:
        """At most this many jobs are not handed out."""
        return len(self.queue) + self.groups_left * self.size

    def demand(self, jobs: int) -> int:
        """The slots that are worth having for so many unfinished jobs."""
        return jobs

    def allowance(self) -> float:
        """The seconds of work that may still be started."""
        return float("inf")

    def on_setback(self, job: Job, setback: Setback, *, final: bool) -> None:
        """Hear of a failed attempt. After a `final` one, the failure is recorded. Raising ends the run."""

    def settle(self, job: Job, entry: Entry) -> None:
        """Hear of a job's record."""

    def report(self) -> None:
        """Show the progress. Raising ends the run."""
