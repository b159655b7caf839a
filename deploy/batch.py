"""Workers in SLURM or PBS jobs."""

import os
import shlex
import shutil
import uuid
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from distributed.utils import get_ip

from littlebang.deploy.batch_system import BatchSystem
from littlebang.deploy.errors import ClusterError
from littlebang.deploy.job_logs import tail
from littlebang.deploy.pool import Job, Pool, interface_address, new_credentials, own_scheduler
from littlebang.deploy.profile import BatchProfile
from littlebang.deploy.supervisor import Supervisor, connection_line


class WorkerJobs:
    """One driver's jobs. Their keys are in a private folder, which ends with it."""

    def __init__(self, profile: BatchProfile, folder: Path) -> None:
        self._profile, self._system = profile, BatchSystem(profile.kind, folder)
        self._unanswered = 0
        self._run = uuid.uuid4().hex[:8]
        self.keys = self._system.folder / f"keys-{self._run}"

    def _log_name(self, worker: str) -> str:
        return f"{self._run}-{worker}.log"

    def script(self, worker: str) -> str:
        command = self._system.python_command(self._profile, "worker", "littlebang.deploy.worker", worker)
        command += f" < {shlex.quote(str(self.keys / 'connection.json'))}"
        return self._system.script(self._profile, "worker", command, self._log_name(worker), Path.cwd())

    def start(self, worker: str) -> str:
        self._unanswered += 1
        job = self._system.submit("worker", self.script(worker))
        self._unanswered -= 1
        return job

    def close(self) -> None:
        """A submission that was cut short or timed out may have made a job all the same."""
        shutil.rmtree(self.keys, ignore_errors=True)
        if self._unanswered:
            with suppress(ClusterError):
                self.cancel(self.running())

    def running(self) -> dict[str, bool]:
        return self._system.running("worker")

    def cancel(self, ids: Iterable[str]) -> None:
        self._system.cancel(ids)

    def log(self, job: Job) -> str:
        """Ours, and then the scheduler's own."""
        folder = self._system.folder
        return tail(
            folder / self._log_name(job.name), folder / f"slurm-{job.id}.out", *folder.glob(f"*.[oe]{job.id}")
        )


@contextmanager
def batch_pool(profile: BatchProfile, folder: Path, *, failed_starts: int) -> Iterator[Pool]:
    """Jobs whose files are in `folder`, which the compute nodes must see."""
    host = interface_address(profile.interface) if profile.interface else get_ip()
    jobs, tls = WorkerJobs(profile, folder), new_credentials()
    with ExitStack() as stack:
        client = stack.enter_context(own_scheduler(host, tls))
        folder.mkdir(exist_ok=True)
        jobs.keys.mkdir(mode=0o700)
        stack.callback(jobs.close)
        with open(os.open(jobs.keys / "connection.json", os.O_WRONLY | os.O_CREAT, 0o600), "w") as file:
            print(connection_line(client, tls, profile.cores, interface=profile.interface), file=file)
        pool = Supervisor(
            client,
            jobs,
            cores=profile.cores,
            most_jobs=profile.jobs,
            memory=profile.memory,
            start_timeout=profile.start_timeout,
            failed_starts=failed_starts,
        )
        stack.callback(pool.close)
        yield pool
