"""`cancel`: end a campaign's driver, wherever it runs, and all of its jobs."""

import time
from pathlib import Path

from littlebang.deploy.batch_system import sweep, systems_used
from littlebang.orchestrator import lease
from littlebang.orchestrator.errors import CampaignError, translated
from littlebang.orchestrator.monitor import last_status, set_state
from littlebang.orchestrator.status import JOBS_FOLDER, PROBE_FOLDER
from littlebang.orchestrator.store import Store

_WAIT_SECONDS = 120


def cancel(folder: Path | str) -> int:
    """Return once nothing of the campaign is left running, with the number of jobs that were cancelled."""
    store = Store(folder)
    if not store.root.exists() and not (store.folder / PROBE_FOLDER).exists():
        raise store.absent()

    def end_jobs() -> int:
        return sum(
            sweep(store.folder / name, "driver", "worker", wait=True) for name in (JOBS_FOLDER, PROBE_FOLDER)
        )

    with translated():
        active = lease.is_held(store.folder)
        # A driver that is asked to stop may cancel its workers before they are counted below.
        systems = systems_used(store.folder / JOBS_FOLDER)
        seen = sum(len(system.running("driver")) + len(system.running("worker")) for system in systems)
        lease.request_stop(store.folder)
        count, deadline = end_jobs(), time.monotonic() + _WAIT_SECONDS
        while lease.is_held(store.folder):
            if time.monotonic() > deadline:
                raise CampaignError(
                    f"The driver has been asked to stop, but still runs after {_WAIT_SECONDS} s."
                )
            lease.request_stop(store.folder)
            time.sleep(0.2)
        count += end_jobs()
        state = getattr(last_status(store), "state", None)
        if state in ("queued", "running") or (active and state in ("interrupted", "failed")):
            with store.driving():
                set_state(store, "cancelled", "Run or submit the campaign again to continue.")
    return max(count, seen)
