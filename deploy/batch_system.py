"""SLURM's and PBS's commands, and job scripts for them."""

import getpass
import hashlib
import math
import os
import re
import shlex
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal

from littlebang.deploy.errors import ClusterError, Rejected
from littlebang.deploy.job_logs import ENDED
from littlebang.deploy.profile import BatchProfile, usable_seconds

Role = Literal["worker", "driver"]
_COMMAND_SECONDS = 120
_CANCEL_SECONDS = 120
_PASSING = re.compile(
    r"timed out|unable to contact|cannot connect|connection refused|temporarily|try again|zero bytes were"
    r"|MaxSubmitJob|would exceed|maximum number of jobs",
    re.IGNORECASE,
)
"""What a scheduler says when it is busy or down, or when a user has too many jobs for now."""
_PAUSES = (2, 4, 8, 16, 32, 64)


def _call(command: Sequence[str], folder: Path | None = None) -> str:
    # What describes the job that we run in must not describe the jobs that it submits, and a user's
    # defaults for squeue and scancel must not hide any of them.
    kept = ("SLURM_CONF", "SLURM_CONF_SERVER", "SLURM_CLUSTERS", "SLURM_JWT")
    environment = {
        k: v
        for k, v in os.environ.items()
        if k in kept or not k.startswith(("SLURM_", "SQUEUE_", "SCANCEL_"))
    }
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env=environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
            timeout=_COMMAND_SECONDS,
        )
    except FileNotFoundError:
        raise Rejected(f"There is no {command[0]} on this machine's PATH.") from None
    except subprocess.TimeoutExpired:
        raise ClusterError(f"{command[0]} gave no answer in {_COMMAND_SECONDS} s.") from None
    if done.returncode:
        answer = (done.stderr + done.stdout).strip()
        raise (ClusterError if _PASSING.search(answer) else Rejected)(f"{command[0]} says: {answer}")
    return done.stdout


def _jobqueue_header(kind: str, **settings: Any) -> list[str]:
    """dask-jobqueue's directives for a job. Importing it takes over Ctrl-C, which is undone here."""
    handler = signal.getsignal(signal.SIGINT)
    from dask_jobqueue.pbs import PBSJob
    from dask_jobqueue.slurm import SLURMJob

    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGINT, handler)
    job = {"slurm": SLURMJob, "pbs": PBSJob}[kind](processes=1, **settings)
    return list(job.job_header.splitlines())


class BatchSystem:
    """The jobs of one campaign, whose scripts and logs are in `folder`.

    Jobs are named after the folder, so the scheduler itself is the record of them, and none can be forgotten.
    """

    def __init__(self, kind: str, folder: Path) -> None:
        self.kind, self.folder = kind, folder.resolve()

    def name(self, role: Role) -> str:
        """Short enough for the table of qstat."""
        return f"lb-{role[0]}-{hashlib.blake2b(os.fsencode(self.folder), digest_size=5).hexdigest()}"

    def script(self, profile: BatchProfile, role: Role, command: str, log: str, directory: Path) -> str:
        """A job that runs a shell `command` in `directory`, and appends its output to the file `log`."""
        driver = role == "driver"
        minutes, seconds = divmod(math.ceil(self._walltime(profile, role)), 60)
        header = _jobqueue_header(
            self.kind,
            job_name=self.name(role),
            queue=(driver and profile.driver_queue) or profile.queue,
            account=profile.account,
            cores=1 if driver else profile.cores,
            memory=int(profile.driver_memory if driver else profile.memory),
            walltime=f"{minutes // 60:02d}:{minutes % 60:02d}:{seconds:02d}",
        )
        skipped = [line for line in header[1:] if any(text in line for text in profile.skip_directives)]
        marker = header[0].split()[0]
        return "\n".join(
            [
                "#!/usr/bin/env bash",
                *(line for line in header if line not in skipped),
                *(f"{marker} {directive}" for directive in profile.directives),
                f"exec >> {shlex.quote(str(self.folder / log))} 2>&1",
                'echo "The job starts on $HOSTNAME."',
                f"trap 'echo \"{ENDED} $?.\"' EXIT",
                "set -e",
                f"cd {shlex.quote(str(directory))}",
                *profile.setup,
                command,
                "",
            ]
        )

    @staticmethod
    def _walltime(profile: BatchProfile, role: Role) -> float:
        return (role == "driver" and profile.driver_walltime) or profile.walltime

    def python_command(self, profile: BatchProfile, role: Role, module: str, argument: str) -> str:
        """Shell text that runs a module with an argument, and then the seconds that it may work."""
        python = (role == "worker" and profile.python) or [sys.executable]
        usable = int(usable_seconds(self._walltime(profile, role)))
        return f"{shlex.join([*python, '-P', '-m', module, argument])} $(({usable} - SECONDS))"

    def submit(self, role: Role, script: str, after: str | None = None) -> str:
        """Submit a script, to start once the job `after` has ended. Returns the job's id."""
        file = f"{role}.sh"
        (self.folder / file).write_text(script, encoding="utf-8")
        (self.folder / f"{self.name(role)}.{self.kind}.used").write_bytes(os.fsencode(self.folder))
        if self.kind == "slurm":
            command = [
                "sbatch",
                "--parsable",
                "-J",
                self.name(role),
                *([f"--dependency=afterany:{after}"] if after else []),
            ]
        else:
            command = ["qsub", "-N", self.name(role), *(["-W", f"depend=afterany:{after}"] if after else [])]
        try:
            answer = _call([*command, file], self.folder)
        except Rejected as error:
            raise Rejected(f"The job was rejected. {error}\nIts script is {self.folder / file}") from None
        if not (ids := re.findall(r"^\d+", answer, re.MULTILINE)):
            raise ClusterError(f"{command[0]} gave no job id. It says: {answer.strip()}")
        return str(ids[-1])

    def queue_successor(self, script: str) -> str:
        """From within a driver's job, submit the one job that follows it. A busy scheduler is asked again."""
        own = (self.kind == "pbs" and os.environ.get("PBS_JOBID")) or os.environ["SLURM_JOB_ID"]
        for pause in (*_PAUSES, None):
            try:
                successor = self.submit("driver", script, after=own)
                # A job that was requeued has a successor already.
                self.cancel(self.running("driver").keys() - {own.partition(".")[0], successor})
                break
            except ClusterError as error:
                if isinstance(error, Rejected) or pause is None:
                    raise
                time.sleep(pause)
        return successor

    def running(self, role: Role) -> dict[str, bool]:
        """The jobs that have not ended, and whether each has begun."""
        name = self.name(role)
        if self.kind == "slurm":
            listing = _call(["squeue", "-h", "-u", getpass.getuser(), "-n", name, "-o", "%i %t"])
            return {id: state not in ("PD", "CF") for id, state in map(str.split, listing.splitlines())}
        rows = (row for row in map(str.split, _call(["qstat"]).splitlines()) if row[1:2] == [name])
        return {row[0].partition(".")[0]: row[-2] in "RE" for row in rows if row[-2] not in "CF"}

    def cancel(self, ids: Iterable[str]) -> None:
        """Ask for the end of jobs. Both systems complain of those that have ended already."""
        if listed := list(ids):
            with suppress(ClusterError):
                _call(["scancel" if self.kind == "slurm" else "qdel", *listed])

    def cancel_all(self, *roles: Role) -> int:
        """End the jobs of these roles, and wait until they are gone. Returns their number."""
        seen: set[str] = set()
        deadline = time.monotonic() + _CANCEL_SECONDS
        while jobs := {id: begun for role in roles for id, begun in self.running(role).items()}:
            if time.monotonic() > deadline:
                raise ClusterError(f"These jobs were cancelled, but are still listed: {', '.join(jobs)}.")
            # Waiting jobs go first, since the end of a driver would start its successor.
            self.cancel(sorted(jobs, key=jobs.__getitem__))
            seen.update(jobs)
            time.sleep(1)
        return len(seen)


def systems_used(folder: Path) -> list[BatchSystem]:
    """Those that may hold jobs of `folder`, also from before a move. A copy has none of its original's."""
    found = set()
    for marker in folder.glob("*.used"):
        origin = Path(os.fsdecode(marker.read_bytes()))
        if origin == folder.resolve() or not (origin / marker.name).exists():
            found.add((marker.name.split(".")[1], origin))
    return [BatchSystem(*each) for each in sorted(found)]


def sweep(folder: Path, *roles: Role, wait: bool) -> int:
    """Cancel the jobs that were submitted from `folder`, and delete their keys. Returns their number."""
    for keys in folder.glob("keys-*"):
        shutil.rmtree(keys, ignore_errors=True)
    count = 0
    for system in systems_used(folder):
        if wait:
            count += system.cancel_all(*roles)
        else:
            system.cancel(ids := [id for role in roles for id in system.running(role)])
            count += len(ids)
    return count
