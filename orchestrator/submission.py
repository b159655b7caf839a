"""`submit`: a chain of batch jobs that each run the driver. This module is also what those jobs run.

    python -m littlebang.orchestrator.submission FOLDER SECONDS

Each job queues its successor as it starts, so the chain outlives a dead node as it does a wall time.
"""

import json
import os
import pickle
import signal
import sys
import time
from dataclasses import dataclass, replace
from pathlib import Path

import psutil

from littlebang.deploy.batch_system import BatchSystem
from littlebang.deploy.profile import BatchProfile
from littlebang.orchestrator import driver
from littlebang.orchestrator.cluster import Cluster, check_fit, load_profile
from littlebang.orchestrator.errors import CampaignError, InputError, OutOfTime, translated
from littlebang.orchestrator.forecast import PATIENT_SECONDS, try_model
from littlebang.orchestrator.journal import repairing
from littlebang.orchestrator.monitor import set_state
from littlebang.orchestrator.order import LastStep, freeze_inputs, make_order, refuse_if_submitted
from littlebang.orchestrator.result_keys import NAMED_RESULTS
from littlebang.orchestrator.status import DRIVER_LOG, JOBS_FOLDER
from littlebang.orchestrator.store import Store

MOST_IDLE_DRIVERS = 5
"""The chain ends after this many jobs in a row have saved nothing."""
_ORDER_FILE = "order.pickle"
_PROGRESS_FILE = "progress.json"


@dataclass(frozen=True)
class Submission:
    folder: Path
    job: str | None
    """None after a dry run."""
    driver_script: str
    worker_script: str
    warnings: list[str]


def _driver_script(system: BatchSystem, profile: BatchProfile) -> str:
    command = system.python_command(profile, "driver", __spec__.name, str(system.folder))
    return system.script(profile, "driver", command, DRIVER_LOG, Path.cwd())


def submit(
    file: Path | str,
    cluster: Cluster,
    *,
    out: Path | str | None = None,
    until: LastStep | None = None,
    retry_failed: bool = False,
    dry_run: bool = False,
) -> Submission:
    """Queue a campaign as its files are now. A dry run only returns the scripts, and writes nothing."""
    from littlebang.deploy.batch import WorkerJobs

    profile = load_profile(cluster)
    if not isinstance(profile, BatchProfile):
        raise InputError(
            f"{cluster}: kind: submit needs slurm or pbs. Use `littlebang run` with this profile."
        )
    order = make_order(file, out, profile, until)
    order = replace(order, folder=order.folder.resolve())
    store, jobs = Store(order.folder), order.folder / JOBS_FOLDER
    check_fit(order.campaign, profile, None, submitted=True)
    system = BatchSystem(profile.kind, jobs)
    scripts = _driver_script(system, profile), WorkerJobs(profile, jobs).script("worker-1")
    if dry_run:
        return Submission(order.folder, None, *scripts, [])

    seconds, warnings = (None, []) if store.root.exists() else try_model(order.campaign, PATIENT_SECONDS)
    check_fit(order.campaign, profile, seconds, submitted=True)
    with translated():
        refuse_if_submitted(order.folder)
        with store.driving():
            freeze_inputs(order)
            plan = repairing(
                store, warnings.append, lambda: driver.open_plan(order.campaign, store, retry_failed)
            )
            check_fit(order.campaign, profile, plan.measured_seconds(), submitted=True)
            jobs.mkdir(exist_ok=True)
            for name in (_ORDER_FILE, _PROGRESS_FILE):
                (jobs / name).unlink(missing_ok=True)
            with open(
                os.open(jobs / _ORDER_FILE, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb"
            ) as saved:
                pickle.dump((order, Path.cwd()), saved)
            with (jobs / DRIVER_LOG).open("a") as log:
                print(f"Submitted at {time.strftime('%Y-%m-%d %H:%M:%S')}.", file=log)
            set_state(store, "queued", "The driver's job waits in the queue.")
        # The lease is free again before the job can start.
        try:
            job = system.submit("driver", scripts[0])
        except Exception as error:
            with store.driving():
                set_state(store, "failed", str(error))
            raise
    return Submission(order.folder, job, *scripts, warnings + plan.design.warnings)


def _count_idle(store: Store, jobs: Path) -> int:
    """How many of the jobs before this one have saved nothing, in a row."""
    saved = [store.children(kind)[-1:] for kind in ("tasks", "points", "checkpoints", *NAMED_RESULTS)]
    file = jobs / _PROGRESS_FILE
    before, idle = json.loads(file.read_bytes()) if file.exists() else (None, 0)
    idle = idle + 1 if before == saved else 0
    file.with_suffix(".partial").write_text(json.dumps([saved, idle]))
    file.with_suffix(".partial").replace(file)
    return idle


def _relay(jobs: Path, deadline: float) -> None:
    with (jobs / _ORDER_FILE).open("rb") as file:
        if os.fstat(file.fileno()).st_uid != os.getuid():
            raise CampaignError(f"{file.name} is somebody else's file. Submit the campaign again.")
        order, directory = pickle.load(file)
    profile = order.profile
    store, system = Store(order.folder), BatchSystem(profile.kind, jobs)
    os.chdir(directory)  # Every job's set-up lines start from the same folder.
    successors: list[str] = []

    def queue_successor() -> None:
        if _count_idle(store, jobs) >= MOST_IDLE_DRIVERS:
            raise CampaignError(
                f"{MOST_IDLE_DRIVERS} driver jobs in a row ended with nothing saved. If their workers wait "
                "in the queue for longer than they last, raise driver_walltime. "
                f"Their log is {jobs / DRIVER_LOG}."
            )
        successors.append(system.queue_successor(_driver_script(system, profile)))

    try:
        driver.drive(order, deadline=deadline, begin=lambda _: queue_successor())
    except OutOfTime:
        with store.driving():
            set_state(store, "queued", f"The driver's next job, {successors[0]}, waits in the queue.")
        return
    except Exception:
        system.cancel(successors)
        raise
    system.cancel(successors)
    (jobs / _ORDER_FILE).unlink()


def main() -> None:
    """A signal, as for pre-emption, leaves the campaign to the successor."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    age = max(time.time() - psutil.Process().create_time(), 0)
    try:
        with translated():
            _relay(Path(sys.argv[1]), time.monotonic() + float(sys.argv[2]) - min(age, 60))
    except (CampaignError, InputError) as error:
        sys.exit(f"Error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
