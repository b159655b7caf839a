"""An executor whose results are records, so that inference resumes as simulation does."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from functools import partial
from typing import Any

from littlebang.orchestrator.errors import CampaignError
from littlebang.orchestrator.jobs import Job, Setback
from littlebang.orchestrator.ledger import Ledger
from littlebang.orchestrator.monitor import Monitor
from littlebang.orchestrator.work import Work
from littlebang.runners.model import fingerprint


class _Calls(Work):
    def __init__(self, name: str, jobs: list[Job], width: int, monitor: Monitor) -> None:
        super().__init__(name, [jobs], 1)
        self._width, self._monitor = width, monitor

    def demand(self, jobs: int) -> int:
        return self._width  # The next round will be as wide.

    def on_setback(self, job: Job, setback: Setback, *, final: bool) -> None:
        if final:
            raise CampaignError(f"The step {self.name} failed: {setback.cause}\n{setback.log}".strip())

    def report(self) -> None:
        self._monitor.keep_fresh()


class Checkpoints(Executor):
    """Serves one computation, whose `key` fixes all of its calls of `map`. `turns` does the missing work."""

    def __init__(
        self, name: str, key: str, ledger: Ledger, monitor: Monitor, turns: Callable[[Work], Iterator[None]]
    ) -> None:
        self._name, self._key, self._ledger, self._monitor, self._turns = name, key, ledger, monitor, turns
        self._rounds = itertools.count()

    def map(self, fn: Callable[..., Any], *iterables: Iterable[Any], **_: Any) -> Iterator[Any]:
        number = next(self._rounds)
        jobs = [
            Job(
                self._ledger.name,
                fingerprint(self._key, number, part),
                f"round {number} part {part}",
                call=partial(fn, *arguments),
            )
            for part, arguments in enumerate(zip(*iterables, strict=True))
        ]
        missing = [job for job in jobs if not self._ledger.find(job.key)]
        turns = self._turns(_Calls(self._name, missing, len(jobs), self._monitor)) if missing else iter(())
        for job in jobs:
            while not (entry := self._ledger.find(job.key)):
                next(turns)
            if job is jobs[-1]:
                list(turns)
            yield self._ledger.read(entry)[1]["result"]
