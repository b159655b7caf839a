"""What runs in a Dask worker: it passes batches of jobs to its slots, and logs their records."""

import socket
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from dask.system import CPU_COUNT
from distributed import Worker, get_worker
from distributed.system import MEMORY_LIMIT

from littlebang.deploy.profile import Limits
from littlebang.deploy.slots import SlotLost, Slots
from littlebang.deploy.worker import seconds_left
from littlebang.orchestrator import jobs
from littlebang.orchestrator.errors import CampaignError
from littlebang.orchestrator.jobs import Setback
from littlebang.orchestrator.logs import LogWriter
from littlebang.runners.model import runners_source

_SIGHT_SECONDS = 70
"""A network file system may take a minute to show a new folder."""


@dataclass(frozen=True)
class Brief:
    """What a worker needs to know of a run."""

    logs: Path
    bench: bytes
    modules: list[str]
    """To import once for all slots."""
    limits: Limits
    memory: float | None
    source: str = field(default_factory=runners_source)


class Joined(NamedTuple):
    name: str
    host: str
    slots: int
    seconds_left: float
    log: str


class Report(NamedTuple):
    """What came of a batch. A job that has neither a record nor a setback was not started."""

    log_sizes: dict[str, int]
    """The files that took its records, and their sizes then."""
    setbacks: dict[int, Setback]
    stop: Exception | None


class _Crew:
    def __init__(self, brief: Brief, slots: int) -> None:
        self.logs, self.log = brief.logs, LogWriter(brief.logs)
        memory = brief.memory or MEMORY_LIMIT
        self.slots = Slots(brief.bench, preload=brief.modules, limits=brief.limits, memory=memory)
        self._closed = threading.Event()
        try:
            list(self.slots.run(jobs.request([], 0)))
            self.slots.fill(min(slots, 64 * CPU_COUNT) - 1)
        except SlotLost as lost:
            if not lost.interrupted:
                self.close()
                raise CampaignError(f"A worker could not load the model. {lost}\n{lost.log}") from None
        threading.Thread(target=self._sync_every_second, daemon=True).start()

    def _sync_every_second(self) -> None:
        while not self._closed.wait(1):
            with suppress(OSError):  # The batch then finds its records missing.
                self.log.sync()

    def work(self, request: bytes, limited: bool) -> Report:
        sizes, setbacks, stop = {}, {}, None
        answered, since = 0, time.monotonic()
        try:
            for message in self.slots.run(request, limited=limited):
                answer = jobs.read_answer(message)
                if isinstance(answer, bytes):
                    name, size = self.log.append(answer)
                    sizes[name] = size
                elif isinstance(answer, Setback):
                    setbacks[answered] = answer
                else:
                    stop = answer
                    break
                answered, since = answered + 1, time.monotonic()
        except SlotLost as lost:
            setbacks[answered] = Setback(str(lost), lost.log, time.monotonic() - since, lost.interrupted)
        self.log.sync()
        return Report(sizes, setbacks, stop)

    def close(self) -> None:
        self._closed.set()
        self.slots.close()


def _crews(worker: Worker) -> dict[Path, _Crew]:
    """By the folder of a campaign's logs. A worker of somebody's own cluster may serve several campaigns."""
    crews: dict[Path, _Crew] = vars(worker).setdefault("littlebang_crews", {})
    return crews


def join(brief: Brief) -> Joined:
    """Make this worker ready for a run, in place of any earlier run of the same campaign."""
    worker, host = get_worker(), socket.gethostname()
    if runners_source() != brief.source:
        raise CampaignError(
            f"{host} has another version of littlebang than the driver, at {Path(__file__).parent}."
        )
    deadline = time.monotonic() + _SIGHT_SECONDS
    while not brief.logs.is_dir():
        if time.monotonic() > deadline:
            raise CampaignError(
                f"{host} does not see {brief.logs.parents[1]}. Keep results on a shared disk."
            )
        time.sleep(1)
    if earlier := _crews(worker).pop(brief.logs.parent, None):
        earlier.close()
    crew = _crews(worker)[brief.logs.parent] = _Crew(brief, worker.state.nthreads)
    return Joined(str(worker.name), host, worker.state.nthreads, seconds_left(worker), crew.log.stem)


@dataclass(frozen=True)
class Batch:
    """A Dask task. It is an object, so that Dask neither searches nor shows its contents."""

    logs: Path
    request: bytes = field(repr=False)
    limited: bool

    def __call__(self) -> Report:
        crew = _crews(get_worker()).get(self.logs.parent)
        if not crew or crew.logs != self.logs:
            raise CampaignError("Another run has taken over this worker.")
        return crew.work(self.request, self.limited)


def dismiss(logs: Path, dask_worker: Worker) -> None:
    """End a run's slots, on a worker that outlasts it."""
    if (crew := _crews(dask_worker).get(logs.parent)) and crew.logs == logs:
        _crews(dask_worker).pop(logs.parent).close()
