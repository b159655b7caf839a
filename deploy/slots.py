"""A worker's slots: long-lived child processes, so that a crash, a hang or a blow-up costs one task."""

import fcntl
import math
import os
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, Pipe
from multiprocessing.reduction import send_handle

import psutil

from littlebang.deploy.fork_server import kill_slots, offspring, output_tail
from littlebang.deploy.profile import Limits

_MPI_PREFIXES = ("PMI_", "PMIX_", "HYDRA_", "HYDI_", "OMPI_", "MPI_LOCAL")
_THREAD_LIMITS = ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS", "NUMBA_NUM_THREADS")
_MOST_OUTPUT_BYTES = 2**26
_MEMORY_SHARE = 0.9
"""Of a worker's memory, this much is for its tasks."""


class SlotLost(Exception):
    """A slot's process has ended. It was `interrupted` if that came from outside, and not from its task."""

    def __init__(self, cause: str, log: str, *, interrupted: bool, overdue: bool = False) -> None:
        super().__init__(cause)
        self.log, self.interrupted, self.overdue = log, interrupted, overdue


def import_path() -> dict[str, str]:
    """The variable with which a new Python process finds the same modules as this one."""
    return {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


def _environment() -> dict[str, str]:
    """One thread per library, and nothing that would make a model's MPI join ours."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith(_MPI_PREFIXES)}
    return kept | dict.fromkeys(_THREAD_LIMITS, "1") | import_path()


class _ForkServer:
    def __init__(self, preload: Sequence[str]) -> None:
        self._control, theirs = Pipe()
        with theirs:
            self.process = psutil.Popen(
                [
                    sys.executable,
                    "-uP",
                    "-m",
                    "littlebang.deploy.fork_server",
                    str(theirs.fileno()),
                    *preload,
                ],
                stdin=subprocess.DEVNULL,
                pass_fds=[theirs.fileno()],
                env=_environment(),
                start_new_session=True,
            )
        self._lock = threading.Lock()

    def ask(self, pid: int | None, *descriptors: int) -> int:
        with self._lock:
            self._control.send(pid)
            for descriptor in descriptors:
                send_handle(self._control, descriptor, self.process.pid)
            return int(self._control.recv())

    def close(self) -> None:
        with self._lock:
            self._control.close()
        self.process.wait()


class _Slot:
    def __init__(self, server: _ForkServer, handler: bytes) -> None:
        self.server, self.output = server, tempfile.TemporaryFile()  # noqa: SIM115
        fcntl.fcntl(self.output, fcntl.F_SETFL, os.O_APPEND)
        self.channel: Connection
        self.channel, theirs = Pipe()
        with theirs:
            self.process = psutil.Process(server.ask(None, theirs.fileno(), self.output.fileno()))
        self.shared_bytes = server.process.memory_info().rss
        self.channel.send_bytes(handler)
        self.since = math.inf
        """When the task began, if the limits apply to it."""
        self.verdict = ""
        self.overdue = False

    def stop(self, verdict: str) -> None:
        self.verdict = verdict
        kill_slots(self.process.pid)

    def bury(self) -> SlotLost:
        try:
            status = self.server.ask(self.process.pid)
        except (EOFError, OSError):
            kill_slots(self.process.pid)
            status = -signal.SIGKILL
        ending = (
            f"was ended by {signal.Signals(-status).name}" if status < 0 else f"exited with status {status}"
        )
        with self.output, self.channel:
            return SlotLost(
                self.verdict or f"The model's process {ending}.",
                output_tail(self.output.fileno()),
                interrupted=not self.verdict and -status in (signal.SIGKILL, signal.SIGTERM),
                overdue=self.overdue,
            )


def _offspring_bytes(slots: set[int]) -> dict[int, int]:
    """The memory of all that each slot has started. Pages that forks share count once."""
    totals = dict.fromkeys(slots, 0)
    for slot, family in offspring(slots).items():
        for process in family:
            with suppress(psutil.Error):
                memory = process.memory_full_info()
                totals[slot] += getattr(memory, "pss", memory.uss)
    return totals


class Slots:
    """Processes that each hold a `handler`, a pickled function from a request to messages, all bytes.

    A handler's first message says that it is ready. From then on, `limits` apply to the making of each
    message. If all slots together outgrow `memory` bytes, the largest is stopped.
    """

    def __init__(
        self, handler: bytes, *, preload: Sequence[str], limits: Limits, memory: float = math.inf
    ) -> None:
        self._handler, self._preload, self._limits, self._memory = handler, preload, limits, memory
        self._server = _ForkServer(preload)
        self._idle: list[_Slot] = []
        self._busy: set[_Slot] = set()
        self._lock, self._closed = threading.Lock(), threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def _fork(self) -> _Slot:
        for _ in range(5):
            server = self._server
            try:
                return _Slot(server, self._handler)
            except (EOFError, ConnectionError, RuntimeError, psutil.Error):
                with self._lock:
                    if self._closed.is_set():
                        break
                    if self._server is server and server.process.poll() is not None:
                        self._server = _ForkServer(self._preload)
                time.sleep(0.05)
        raise SlotLost("No process could be started for the model.", "", interrupted=True)

    def fill(self, count: int) -> None:
        """Start slots ahead of their first use."""
        self._idle += [self._fork() for _ in range(count)]

    def run(self, request: bytes, *, limited: bool = True) -> Iterator[bytes]:
        """The messages of a free slot, without the first. Raises `SlotLost`. Any thread may call it."""
        with self._lock:
            spare = self._idle.pop() if self._idle else None
        slot, ready, finished = spare or self._fork(), False, False
        with self._lock:
            self._busy.add(slot)
        try:
            slot.channel.send_bytes(request)
            while message := slot.channel.recv_bytes():
                slot.since = math.inf
                if ready:
                    yield message
                slot.since, ready = time.monotonic() if limited else math.inf, True
            finished = True
        except (EOFError, OSError):
            pass
        finally:
            with self._lock:
                slot.since = math.inf
                self._busy.discard(slot)
                if finished := finished and not slot.verdict:
                    self._idle.append(slot)
            lost = None if finished else slot.bury()
        if lost:
            raise lost

    def _check(self, slots: list[_Slot], started: dict[int, int]) -> None:
        time_limit, memory_limit = self._limits.time_limit or math.inf, self._limits.memory_limit or math.inf
        growth = {}
        for slot in slots:
            with suppress(psutil.Error, ValueError, OSError):  # It may just have ended.
                own, age = slot.process.memory_info().rss, time.monotonic() - slot.since
                used = own + started.get(slot.process.pid, 0)
                growth[slot] = used - slot.shared_bytes
                if not own:  # What it has started may hold its channel open.
                    kill_slots(slot.process.pid)
                elif age > time_limit:
                    slot.verdict = f"The task ran past tasks.time_limit, {time_limit:g} s."
                    slot.overdue = True
                    slot.process.send_signal(signal.SIGUSR1)  # It prints where it is.
                    time.sleep(0.05)
                    kill_slots(slot.process.pid)
                elif age >= 0 and used > memory_limit:
                    slot.stop(f"The task took more than tasks.memory_limit, {memory_limit / 1e6:.0f} MB.")
                elif os.fstat(slot.output.fileno()).st_size > _MOST_OUTPUT_BYTES:
                    slot.output.truncate(0)
        if sum(growth.values()) > _MEMORY_SHARE * self._memory:
            largest = max(growth, key=growth.__getitem__)
            largest.stop(
                f"The worker's {self._memory / 1e6:.0f} MB of memory ran out, and this task was its largest, "
                f"with {growth[largest] / 1e6:.0f} MB."
            )

    def _watch(self) -> None:
        """Enforce the limits ten times a second, or as often as 2% of a core allows."""
        pause, next_census, started = 0.1, 0.0, {}
        while not self._closed.wait(pause):
            with self._lock:
                slots = [slot for slot in self._busy if not slot.verdict]
            if slots and time.monotonic() >= next_census:
                began = time.thread_time()
                started = _offspring_bytes({slot.process.pid for slot in slots})
                next_census = time.monotonic() + max(1, 100 * (time.thread_time() - began))
            began = time.thread_time()
            self._check(slots, started)
            pause = max(0.1, 100 * (time.thread_time() - began))

    def close(self) -> None:
        """End all slots, busy or not."""
        with self._lock:
            self._closed.set()
            idle, self._idle = self._idle, []
            kill_slots(*(slot.process.pid for slot in self._busy))
        self._server.close()
        for slot in idle:
            slot.channel.close()
            slot.output.close()
