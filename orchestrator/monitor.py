"""A run's progress: bars for whoever started it, and the store's group `status` for whoever asks later."""

import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from types import TracebackType
from typing import Self

from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TextColumn

from littlebang.orchestrator.errors import Damaged, Halted
from littlebang.orchestrator.status import Status, Step, saved_status
from littlebang.orchestrator.store import Store

_PLAIN_LINE_SECONDS = 30
_MOST_WARNINGS = 100


def speaker(*, quiet: bool) -> Console:
    return Console(stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True)


def last_status(store: Store) -> Status | None:
    """For those who are about to replace it, so damage does not matter."""
    with suppress(Damaged):
        return saved_status(store)
    return None


def set_state(store: Store, state: str, message: str) -> None:
    """Change the saved state between runs, and keep the figures."""
    status = last_status(store) or Status()
    status.end(state, message)
    store.rewrite_group("status", asdict(status))


class Monitor:
    """As a context, it records how the run ended. A run with nothing to do leaves the store as it is."""

    def __init__(self, store: Store, console: Console) -> None:
        self.status = Status()
        self._store, self._console = store, console
        self._before = last_status(store)
        self._written: dict[str, object] | None = None
        self._bars = Progress(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TextColumn("{task.fields[left]}"),
            console=console,
            refresh_per_second=2,
            disable=console.quiet or not console.is_terminal,
        )
        self._saved = self._printed = time.monotonic()

    def __enter__(self) -> Self:
        if self._before and self._before.state == "running":  # Its dashboard and jobs are gone.
            set_state(self._store, "running", "")
        self._bars.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if not self._bars.disable:
            self._bars.stop()
        status, before = self.status, self._before
        if isinstance(error, KeyboardInterrupt):
            status.end("interrupted", "Run the campaign again to continue.")
        elif error is not None:
            status.end(error.state if isinstance(error, Halted) else "failed", str(error))
        if before and not status.steps:
            before.end(status.state, status.message)
            self.status, before = before, None
        if not before or self._written or _outline(before) != _outline(status):
            self._store.lease.make_room()
            with suppress(*[OSError] * bool(error)):  # The first error is the one to tell.
                self.save()

    def save(self) -> None:
        if (facts := asdict(self.status)) != self._written:
            self._store.rewrite_group("status", facts)
        self._written, self._saved = facts, time.monotonic()

    def keep_fresh(self) -> None:
        """Save, at most twice a second."""
        if time.monotonic() - self._saved >= 0.5:
            self.save()

    def say(self, message: str) -> None:
        self._console.print(message)

    def warn(self, *messages: str) -> None:
        for message in messages:
            if message not in self.status.warnings:
                self.status.warnings = [*self.status.warnings[1 - _MOST_WARNINGS :], message]
                self.say(f"Warning: {message}")

    def step(self, name: str) -> Callable[..., None]:
        """Open a bar. Returns the function to call with the work done and the work in all.

        Its third argument is the part of the work done that this run did not do, if that becomes known late.
        """
        bar = self._bars.add_task(name, total=None, left="")
        first: list[tuple[float, int]] = []

        def update(done: int, total: int, found: int = 0) -> None:
            now, before = time.monotonic(), self.status.steps.get(name)
            if not first or (done - found == first[0][1] and not self.status.slots):
                first[:] = [(now, done - found)]  # Waiting for workers says nothing of the pace.
            began, gained = first[0][0], done - found - first[0][1]
            left = (now - began) * (total - done) / gained if gained > 0 else None
            step = self.status.steps[name] = Step(done, total, left)
            self._bars.update(bar, completed=done, total=total, left=step.time_left())
            ended = done == total and (before is None or before.done < total)
            self.save() if ended else self.keep_fresh()
            if self._bars.disable and (ended or now - self._printed >= _PLAIN_LINE_SECONDS):
                self.say(f"{name}: {step}")
                self._printed = now

        return update


def _outline(status: Status) -> object:
    sizes = [status.steps.get(name) for name in ("simulate", "observables")]
    return status.state, status.message, status.failure_count, list(status.steps), sizes
