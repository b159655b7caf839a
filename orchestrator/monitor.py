"""A campaign's progress: bars for whoever runs it, and a small file for whoever asks later."""

import json
import os
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from datetime import timedelta
from pathlib import Path
from types import TracebackType
from typing import Self

from filelock import FileLock, Timeout
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from littlebang.orchestrator.errors import InputError

STATUS_FILE = "status.json"
LOCK_FILE = "driver.lock"
_PLAIN_LINE_SECONDS = 30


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


@dataclass
class Status:
    """Where a campaign stands.

    `state` is running, done, stopped (at `until`), failed, interrupted, or killed (its driver vanished).
    """

    state: str = "running"
    message: str = ""
    dashboard: str | None = None
    steps: dict[str, Step] = field(default_factory=dict)
    cpu_hours: float = 0.0
    failure_count: int = 0
    failures: list[Failure] = field(default_factory=list)
    """The first of them."""
    warnings: list[str] = field(default_factory=list)


def _driver_alive(folder: Path) -> bool:
    try:
        with FileLock(folder / LOCK_FILE, timeout=0):
            return False
    except (Timeout, PermissionError):  # Someone else's lock cannot be tried, so their word stands.
        return True


def status(folder: Path | str) -> Status:
    """The progress of the campaign whose results are in `folder`, running or not."""
    folder = Path(folder)
    try:
        saved = json.loads((folder / STATUS_FILE).read_bytes())
    except (OSError, ValueError):
        raise InputError(f"{folder}: no campaign has run here. Give the folder of its results.") from None
    saved["steps"] = {name: Step(**step) for name, step in saved["steps"].items()}
    saved["failures"] = [Failure(**failure) for failure in saved["failures"]]
    found = Status(**saved)
    if found.state == "running" and not _driver_alive(folder):
        found.state, found.dashboard, found.message = "killed", None, "Run the campaign again to continue."
    return found


class Monitor:
    """The driver's side. As a context, it records how the run ended."""

    def __init__(self, folder: Path, *, quiet: bool) -> None:
        self.status = Status()
        self._path = folder / STATUS_FILE
        self._console = Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False)
        self._bars = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[left]}"),
            console=self._console,
            refresh_per_second=2,
            disable=quiet or not self._console.is_terminal,
        )
        self._saved = self._printed = time.monotonic()

    def __enter__(self) -> Self:
        self.save()
        self._bars.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if not self._bars.disable:
            self._bars.stop()
        if error is not None:
            self.status.state = "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"
            self.status.message = str(error)
        self.status.dashboard = None
        for step in self.status.steps.values():
            step.seconds_left = None
        self.save()

    def save(self) -> None:
        draft = self._path.with_suffix(".partial")
        draft.write_text(json.dumps(asdict(self.status), indent=1))
        os.replace(draft, self._path)
        self._saved = time.monotonic()

    def say(self, message: str) -> None:
        self._console.print(message, soft_wrap=True)

    def warn(self, message: str) -> None:
        self.status.warnings.append(message)
        self.say(f"Warning: {message}")

    def step(self, name: str) -> Callable[[int, int], None]:
        """Open a bar. Returns the function to call with the work done and the work in all."""
        bar = self._bars.add_task(name, total=None, left="")
        first: list[tuple[float, int]] = []

        def update(done: int, total: int) -> None:
            now, before = time.monotonic(), self.status.steps.get(name)
            if not first:
                first.append((now, done))
            began, at_start = first[0]
            left = (now - began) * (total - done) / (done - at_start) if done > at_start else None
            step = self.status.steps[name] = Step(done, total, left)
            self._bars.update(bar, completed=done, total=total, left=step.time_left())
            ended = done == total and (before is None or before.done < total)
            if ended or now - self._saved >= 0.5:
                self.save()
            if self._bars.disable and (ended or now - self._printed >= _PLAIN_LINE_SECONDS):
                self.say(f"{name}: {step}")
                self._printed = now

        return update
