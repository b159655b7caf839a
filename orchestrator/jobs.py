"""What runs on a worker: simulating a task, reducing a point, and logging either."""

import os
import socket
import time
import traceback
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from littlebang.orchestrator.errors import CampaignError, InputError
from littlebang.orchestrator.ledger import BlockReader, Location
from littlebang.orchestrator.records import Header, LogWriter, encode
from littlebang.orchestrator.store import Store
from littlebang.runners.model import Model, Parameters, SimulationError, Summary, Task


def _cpu_clock() -> float:
    """CPU seconds of this process and of the programs that it has run."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def explain(error: BaseException) -> str:
    """The cause of a failure in a line. Our own errors need no class name."""
    ours = isinstance(error, SimulationError | InputError)
    return str(error) if ours else f"{type(error).__name__}: {error}"


@dataclass(frozen=True, kw_only=True, slots=True)
class Job:
    """Work that leaves one record: a task of the model, or without one, the reduction of a point's tasks."""

    key: str
    parameters: Parameters
    task: Task | None = None
    summaries: Sequence[Location] = ()

    @property
    def needs(self) -> tuple[str, ...]:
        return self.task.needs if self.task else ()

    def header(self, cpu_seconds: float, **more: Any) -> Header:
        return {
            "key": self.key,
            "label": self.task.label if self.task else "observables",
            "parameters": dict(self.parameters),
            "host": socket.gethostname(),
            "time": round(time.time(), 3),
            "cpu_seconds": round(cpu_seconds, 6),
            **more,
        }

    def failure(self, cause: str, *, cpu_seconds: float = 0.0, details: str = "") -> bytes:
        """The record that says why this job gave no result."""
        return encode(self.header(cpu_seconds, error=cause, traceback=details, needs=self.needs), {})


class Bench:
    """One process's model and logs. It is sent to each worker once, before it has been used."""

    def __init__(self, model: Model, seed: int, folder: Path) -> None:
        self._model, self._seed, self._folder = model, seed, folder
        self._prepared = False
        self._logs: dict[Path, LogWriter] = {}
        self._blocks: BlockReader | None = None

    def _perform(self, job: Job) -> tuple[Summary, Header]:
        if job.task:
            summary = self._model.run(job.parameters, job.task, self._seed)
            if lacking := [name for name in job.needs if name not in summary]:
                raise SimulationError(f"The task's result lacks {', '.join(lacking)}.")
            return summary, {"seed": self._seed}
        self._blocks = self._blocks or BlockReader(Store(self._folder))
        estimate = self._model.reduce(job.parameters, [self._blocks.read(at)[1] for at in job.summaries])
        return {"values": estimate.values, "errors": estimate.errors}, {"warnings": estimate.warnings}

    def work(self, jobs: Sequence[Job], logs: Path) -> float:
        """Do the jobs in order, logging each result or failure. Returns the seconds that they took."""
        if not self._prepared:
            self._model.prepare()
            self._prepared = True
        if logs not in self._logs:
            self._logs[logs] = LogWriter(logs)
        began = time.perf_counter()
        for job in jobs:
            start = _cpu_clock()
            try:
                arrays, notes = self._perform(job)
                record = encode(job.header(_cpu_clock() - start, **notes), arrays)
            except CampaignError:  # The store is at fault, not the job.
                raise
            except Exception as error:
                used = _cpu_clock() - start
                record = job.failure(explain(error), cpu_seconds=used, details=traceback.format_exc())
            self._logs[logs].append(record)
        seconds = time.perf_counter() - began
        self._logs[logs].close()
        return seconds
