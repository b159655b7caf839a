"""The workers of a run: who has joined, who is gone, and the tasks that they hold."""

import itertools
import math
import re
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue
from typing import Any

from distributed import Future, KilledWorker

from littlebang.deploy.pool import Pool
from littlebang.orchestrator import crew
from littlebang.orchestrator.errors import CampaignError
from littlebang.orchestrator.jobs import explain

_FRESH_SHARE = 0.1
_ODD_CHARACTERS = re.compile(r"[^\w %.+-]")


@dataclass(eq=False)
class Member:
    """A worker. It has slots once it has joined."""

    address: str
    facts: crew.Joined = field(default_factory=lambda: crew.Joined("", "", 0, math.inf, ""))
    joined: float = 0.0
    last_busy: float = 0.0
    tasks: dict[Future, Any] = field(default_factory=dict)
    """Each with the caller's note on it."""

    @property
    def deadline(self) -> float:
        return self.joined + self.facts.seconds_left

    def is_fresh(self, now: float) -> bool:
        """Whether no job of the same kind would have much more time."""
        return now - self.joined <= _FRESH_SHARE * self.facts.seconds_left


class Roster:
    """Each task is bound to one worker and released when it ends, so Dask never runs anything twice."""

    def __init__(self, pool: Pool, brief: crew.Brief) -> None:
        self.pool, self.brief = pool, brief
        self.members: dict[str, Member] = {}
        self._gone: set[str] = set()
        self._ended: SimpleQueue[tuple[Member, Future]] = SimpleQueue()
        self._numbers = itertools.count(1)

    @property
    def slots(self) -> int:
        return sum(member.facts.slots for member in self.members.values())

    def send(
        self, member: Member, task: Callable[..., Any], names: tuple[str, str], note: Any, *more: Any
    ) -> None:
        """Start a task. The dashboard groups tasks by the first of their `names`."""
        group, name = (_ODD_CHARACTERS.sub("_", text) for text in names)
        key = (group.replace("-", " "), f"{name} #{next(self._numbers)} {self.brief.logs.name}")
        future = self.pool.client.submit(task, *more, key=key, workers=[member.address])
        member.tasks[future] = note
        future.add_done_callback(lambda ended: self._ended.put((member, ended)))

    def drop(self, member: Member) -> None:
        """Give up a worker and its job. Its tasks end without a result."""
        if self.members.pop(member.address, None):
            self._gone.add(member.address)
            self.pool.release(member.facts.name)
            for future in member.tasks:
                self._ended.put((member, future))

    def call_roll(self) -> None:
        try:
            present = self.pool.client.nthreads()
        except OSError as error:
            raise CampaignError(f"The Dask scheduler is gone: {error}") from None
        self._gone.intersection_update(present)
        for member in [member for address, member in self.members.items() if address not in present]:
            self.drop(member)
        for address in present.keys() - self.members.keys() - self._gone:
            self.members[address] = Member(address)
            self.send(self.members[address], crew.join, ("join", "worker"), None, self.brief)

    def _result(self, member: Member, future: Future) -> Any:
        """None if the worker is lost."""
        try:
            # Dask would wait for ever for a result whose worker has just died.
            while self.members.get(member.address) is member:
                with suppress(TimeoutError):
                    return future.result(timeout=2)
                self.call_roll()
        except (KilledWorker, CancelledError):
            self.drop(member)
        except (CampaignError, OSError):
            raise
        except Exception as error:
            raise CampaignError(f"A worker failed: {explain(error)}") from error
        finally:
            future.release()
        return None

    def collect(self, timeout: float) -> Iterator[tuple[Member, Any, Any]]:
        """Wait for tasks to end, and give each one's worker, note and result."""
        with suppress(Empty):
            for _ in range(max(1, self._ended.qsize())):
                member, future = self._ended.get(timeout=timeout)
                if future not in member.tasks:
                    continue
                note = member.tasks.pop(future)
                result, member.last_busy = self._result(member, future), time.monotonic()
                if note is not None:
                    yield member, note, result
                elif result:
                    member.facts, member.joined = result, member.last_busy
                    self.pool.arrived(member.facts.name, member.facts.seconds_left)

    def close(self) -> None:
        """End the slots of all workers, without waiting long for one that hangs."""

        def dismiss() -> None:
            with suppress(Exception):
                self.pool.client.run(
                    crew.dismiss, self.brief.logs, workers=[*self.members], on_error="ignore"
                )

        if self.members:
            thread = threading.Thread(target=dismiss, daemon=True)
            thread.start()
            thread.join(timeout=5)
