"""A worker on this machine, supervised like a batch job."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from dask.system import CPU_COUNT

from littlebang.deploy.job_logs import tail
from littlebang.deploy.pool import LOOPBACK, Job, Pool, new_credentials, own_scheduler
from littlebang.deploy.profile import LocalProfile
from littlebang.deploy.slots import import_path
from littlebang.deploy.supervisor import Supervisor, connection_line


class _Processes:
    """Each worker has a session of its own, which leaves Ctrl-C to the driver, and ends with its input."""

    def __init__(self, logs: Path) -> None:
        self.connection = ""
        self._logs = logs
        self._processes: dict[str, subprocess.Popen[str]] = {}
        self._early: subprocess.Popen[str] | None = self._spawn("worker-1")
        """The first does its imports while the scheduler starts."""

    def _spawn(self, worker: str) -> subprocess.Popen[str]:
        with (self._logs / worker).open("w") as log:
            process = subprocess.Popen(
                [sys.executable, "-P", "-m", "littlebang.deploy.worker", worker],
                stdin=subprocess.PIPE,
                stdout=log,
                stderr=log,
                text=True,
                env=os.environ | import_path(),
                start_new_session=True,
            )
        self._processes[str(process.pid)] = process
        return process

    def start(self, worker: str) -> str:
        process, self._early = self._early or self._spawn(worker), None
        with suppress(BrokenPipeError):
            print(self.connection, file=process.stdin, flush=True)
        return str(process.pid)

    def running(self) -> dict[str, bool]:
        return {id: True for id, process in self._processes.items() if process.poll() is None}

    def cancel(self, ids: Iterable[str]) -> None:
        for process in filter(None, (self._processes.pop(id, None) for id in ids)):
            with suppress(BrokenPipeError), process:
                process.kill()

    def log(self, job: Job) -> str:
        return tail(self._logs / job.name)

    def close(self) -> None:
        self.cancel(list(self._processes))


@contextmanager
def local_pool(profile: LocalProfile) -> Iterator[Pool]:
    """By default a slot per available core. Every port is on loopback, and the keys stay in memory."""
    with ExitStack() as stack:
        processes = _Processes(Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="littlebang-"))))
        stack.callback(processes.close)
        tls, cores = new_credentials(), profile.cores or CPU_COUNT
        client = stack.enter_context(own_scheduler(LOOPBACK, tls))
        processes.connection = connection_line(client, tls, cores, host=LOOPBACK)
        pool = Supervisor(
            client, processes, cores=cores, most_jobs=1, memory=profile.memory, start_timeout=600
        )
        stack.callback(pool.close)
        pool.tend(cores)
        yield pool
