"""What runs in a worker's slot: a task of the model, the reduction of a point, or a piece of inference."""

import os
import pickle
import socket
import sys
import time
import traceback
import uuid
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from littlebang.deploy.fork_server import output_tail
from littlebang.orchestrator import records
from littlebang.orchestrator.errors import CampaignError, InputError, is_disk_full
from littlebang.runners import clock
from littlebang.runners.model import Array, InputChanged, Model, Parameters, SimulationError, Summary, Task

if TYPE_CHECKING:
    from littlebang.orchestrator.blocks import BlockReader, Location
    from littlebang.orchestrator.campaign import Campaign

_RECORDS, _PICKLE = b"R", b"P"
"""The first byte of a slot's message."""


def _cpu_clock() -> float:
    """CPU seconds of this process and of the programs that it has run."""
    times = os.times()
    return time.process_time() + times.children_user + times.children_system


def explain(error: BaseException) -> str:
    """The cause of a failure in a line. Our own errors need no class name."""
    ours = isinstance(error, SimulationError | InputError | InputChanged)
    return str(error) if ours else f"{type(error).__name__}: {error}"


class Setback(NamedTuple):
    """Why an attempt at a job gave no record."""

    cause: str
    log: str = ""
    seconds: float = 0.0
    interrupted: bool = False
    """The cause lies outside the job."""
    refused: bool = False
    """The model finds fault with the campaign."""


class Job(NamedTuple):
    """Work that leaves a record in the ledger `kind`."""

    kind: str
    key: str
    label: str
    point: int = -1
    parameters: Parameters = {}  # noqa: RUF012  (Nothing changes it.)
    task: Task | None = None
    point_key: str = ""
    """Given with a point's only task, which then reduces the point as well."""
    summaries: Sequence["Location"] = ()
    """Those that a task starts from, or else those that are to be reduced."""
    call: Callable[[], Array] | None = None

    @property
    def needs(self) -> tuple[str, ...]:
        return self.task.needs if self.task else ()

    def record(self, arrays: Summary, cpu_seconds: float, wall_seconds: float, **more: Any) -> bytes:
        header = {
            "kind": self.kind,
            "key": self.key,
            "label": self.label,
            "parameters": self.parameters,
            "time": round(time.time(), 3),
            "cpu_seconds": round(cpu_seconds, 6),
            "wall_seconds": round(wall_seconds, 6),
        }
        return records.encode(header | more, arrays)

    def attempt(self, setback: Setback, *, host: str) -> bytes:
        """The record of the time that a setback has cost."""
        own = self._replace(kind="attempts", key=uuid.uuid4().hex)
        return own.record({}, 0.0, setback.seconds, host=host, task=self.key, cause=setback.cause)

    def failure(self, setback: Setback, *, host: str, attempts: int) -> bytes:
        """The record that says why this job has no result."""
        facts = {"error": setback.cause, "log": setback.log, "attempts": attempts, "needs": self.needs}
        return self.record({}, 0.0, 0.0, host=host, **facts)


def request(jobs: Sequence[Job], seconds: float) -> bytes:
    """Asks a `Bench` to do these jobs in order, and to start none after so many seconds."""
    return pickle.dumps((jobs, seconds), pickle.HIGHEST_PROTOCOL)


def read_answer(message: bytes) -> bytes | Setback | CampaignError:
    """What a `Bench` says of a job: its records, a failed attempt, or an error that ends the run."""
    return message[1:] if message.startswith(_RECORDS) else pickle.loads(message[1:])


class Bench:
    """The handler of a slot (see `littlebang.deploy.slots`). It answers each job with one message."""

    def __init__(self, model: Model, names: Sequence[str], seed: int, folder: Path) -> None:
        self._model, self._names, self._seed, self._folder = model, names, seed, folder
        self._host = ""

    @cached_property
    def _blocks(self) -> "BlockReader":
        from littlebang.orchestrator.blocks import BlockReader
        from littlebang.orchestrator.store import Store

        return BlockReader(Store(self._folder))

    def _reduce(self, job: Job, summaries: Sequence[Summary]) -> tuple[Summary, dict[str, Any]]:
        estimate = self._model.reduce(job.parameters, summaries)
        arrays = {"values": np.asarray(estimate.values, "<f8"), "errors": np.asarray(estimate.errors, "<f8")}
        notes: dict[str, Any] = {"warnings": estimate.warnings}
        if not (finite := np.isfinite(arrays["values"])).all():
            lacking = ", ".join(self._names[row] for row in np.flatnonzero(~finite)[:5])
            notes |= {"error": " ".join([f"No value for {lacking}.", *estimate.warnings[-1:]]), "needs": []}
        return arrays, notes

    def _perform(self, job: Job) -> bytes:
        cpu, wall = _cpu_clock(), time.perf_counter()
        notes: dict[str, Any] = {}
        summaries = [records.decode(self._blocks.read(at))[1] for at in job.summaries]
        if job.call:
            arrays = {"result": job.call()}
        elif job.task:
            task = replace(job.task, given=summaries) if summaries else job.task
            clock.take()
            arrays, notes = self._model.run(job.parameters, task, self._seed), {"seed": self._seed}
            notes |= {"stages": stages} if (stages := clock.take()) else {}
            if lacking := [name for name in job.needs if name not in arrays]:
                raise SimulationError(f"The task's result lacks {', '.join(lacking)}.")
        else:
            arrays, notes = self._reduce(job, summaries)
        saved = job.record(arrays, _cpu_clock() - cpu, time.perf_counter() - wall, host=self._host, **notes)
        if not job.point_key:
            return saved
        try:
            arrays, notes = self._reduce(job, [arrays])
        except Exception:  # The task is saved, and the reduction gets a job of its own.
            return saved
        return saved + Job("points", job.point_key, "observables", -1, job.parameters).record(
            arrays, 0, 0, **notes
        )

    def _attempt(self, job: Job) -> bytes:
        began = time.perf_counter()
        try:
            return _RECORDS + self._perform(job)
        except InputChanged as error:
            return _PICKLE + pickle.dumps(CampaignError(str(error)))
        except CampaignError as error:  # The store is at fault, not the job.
            return _PICKLE + pickle.dumps(error)
        except Exception as error:
            if is_disk_full(error):
                cause = (
                    f"A disk or a quota of {self._host} is full: {explain(error)}. Make room and run again."
                )
                return _PICKLE + pickle.dumps(CampaignError(cause))
            traceback.print_exc()
            sys.stdout.flush()
            seconds, refused = time.perf_counter() - began, isinstance(error, InputError)
            return _PICKLE + pickle.dumps(Setback(explain(error), output_tail(), seconds, refused=refused))

    def __call__(self, asked: bytes) -> Iterator[bytes]:
        jobs, seconds = pickle.loads(asked)
        try:
            if not self._host and jobs and not jobs[0].call:
                np.random.seed()  # noqa: NPY002  (All slots are forks of one process, with its generator.)
                self._model.prepare()
                self._host = socket.gethostname()
        except Exception as error:
            yield b"ready"
            yield _PICKLE + pickle.dumps(
                CampaignError(f"A worker could not start the model: {explain(error)}")
            )
            return
        yield b"ready"
        end = time.monotonic() + seconds
        for job in jobs:
            yield self._attempt(job)
            if time.monotonic() > end:
                return


def bench_for(campaign: "Campaign", folder: Path) -> bytes:
    """The pickled handler of a campaign's slots."""
    return pickle.dumps(Bench(campaign.model, campaign.names, campaign.settings.seed, folder))
