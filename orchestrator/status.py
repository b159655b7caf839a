"""Where a campaign stands, read from its folder alone. Quick to import."""

import shlex
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Any

from littlebang.deploy.job_logs import failed_ending
from littlebang.orchestrator import lease
from littlebang.orchestrator.store import Store

MOST_FAILURES_LISTED = 200
JOBS_FOLDER = "jobs"
PROBE_FOLDER = "probe"
DRIVER_LOG = "driver.log"


@dataclass
class Step:
    done: int
    total: int
    seconds_left: float | None = None

    def time_left(self) -> str:
        known = self.seconds_left is not None and self.done < self.total
        return f"{timedelta(seconds=round(self.seconds_left or 0))} left" if known else ""

    def __str__(self) -> str:
        return f"{self.done}/{self.total}  {self.time_left()}".strip()


@dataclass
class Failure:
    point: str
    task: str
    cause: str
    parameters: dict[str, float]
    log: str
    """The end of what the last attempt printed."""
    command: str
    """Shell text that repeats it."""


@dataclass
class Status:
    """Where a campaign stands.

    `state` is queued, running, done, stopped, cancelled, failed, interrupted or killed (its driver vanished).
    """

    state: str = "running"
    message: str = ""
    dashboard: str | None = None
    tunnel: str | None = None
    """The command that brings the dashboard to another machine."""
    steps: dict[str, Step] = field(default_factory=dict)
    systems: dict[str, Step] = field(default_factory=dict)
    """The tasks of each collision system."""
    cpu_hours: float = 0.0
    slots: int = 0
    jobs: list[dict[str, str]] = field(default_factory=list)
    """Each with its `id`, `name` and `state`."""
    failure_count: int = 0
    failures: list[Failure] = field(default_factory=list)
    """The first of them."""
    warnings: list[str] = field(default_factory=list)

    def show_dashboard(self, host: str, port: int, user: str) -> None:
        self.dashboard = f"http://127.0.0.1:{port}/campaign"
        self.tunnel = shlex.join(["ssh", "-N", "-L", f"{port}:127.0.0.1:{port}", f"{user}@{host}"])

    def end(self, state: str, message: str = "") -> None:
        """Drop all that lasts only as long as a driver."""
        self.state, self.message = state, message
        self.dashboard, self.tunnel, self.slots, self.jobs = None, None, 0, []
        for step in (*self.steps.values(), *self.systems.values()):
            step.seconds_left = None


def saved_status(store: Store) -> Status | None:
    """What the last driver has left in the store."""
    saved: dict[str, Any] = store.attributes("status")
    if not saved:
        return None
    for name in ("steps", "systems"):
        saved[name] = {key: Step(**step) for key, step in saved[name].items()}
    saved["failures"] = [Failure(**failure) for failure in saved["failures"]]
    return Status(**saved)


def status(folder: Path | str) -> Status:
    """The progress of the campaign whose results are in `folder`, running or not."""
    store = Store(folder)
    held_before = lease.is_held(store.folder)
    if not held_before and not store.root.exists():
        raise store.absent()
    found = saved_status(store) or Status()
    if held_before or lease.is_held(store.folder):
        if found.state != "running" and lease.is_held(store.folder):
            found.end("running")
    elif found.state == "running":
        found.end("killed", "Run the campaign again to continue.")
    elif found.state == "queued" and (log := failed_ending(store.folder / JOBS_FOLDER / DRIVER_LOG)):
        found.end("failed", f"The driver's job failed to start. Its log ends:\n{log}")
    return found
