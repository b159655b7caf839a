"""One run of an outside program, which leaves no process behind."""

import os
import subprocess
import sys
import threading
import time
import uuid
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from pathlib import Path
from typing import IO, NamedTuple

import psutil

MARK = "LITTLEBANG_RUN"
"""The variable by which a run's processes are known, even after they have left its tree and its session."""
MOST_LOG_BYTES = 2**26
_GRACE_SECONDS = 2
"""A launcher such as mpiexec gets so long to end its ranks on other hosts."""
_WATCH_SECONDS = 0.1


class Ending(NamedTuple):
    status: int
    """Minus the signal, if one ended it."""
    overdue: bool = False
    cut_short: bool = False
    """It has printed what it was run for."""


def _family(leader: int | None, mark: str, older: set[int]) -> list[psutil.Process]:
    found = []
    for pid in set(psutil.pids()) - older:
        with suppress(psutil.Error):
            process = psutil.Process(pid)
            if pid == leader or process.environ().get(MARK) == mark:
                found += [process, *process.children(recursive=True)]
    return found


def _is_alive(process: psutil.Process) -> bool:
    with suppress(psutil.Error):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


def _end_all(leader: int | None, mark: str, older: set[int]) -> None:
    """The leader is asked to end the others. Without one, they are killed at once."""
    family, deadline = _family(leader, mark, older), time.monotonic() + _GRACE_SECONDS
    for process in (process for process in family if process.pid == leader):
        with suppress(psutil.Error):
            process.terminate()
        while _is_alive(process) and time.monotonic() < deadline:
            time.sleep(0.01)
    while (family := list(filter(_is_alive, family))) and time.monotonic() < deadline + _GRACE_SECONDS:
        for process in family:
            with suppress(psutil.Error):
                process.kill()
        time.sleep(0.005)
        family += _family(None, mark, older)


def execute(
    words: Sequence[str],
    folder: Path,
    log: Path,
    *,
    environment: Mapping[str, str],
    stdout: Path | None = None,
    time_limit: float | None = None,
    until: bytes | None = None,
    echo: bool = False,
) -> Ending:
    """Run without a shell, until the end, the limit, or the text `until`. `echo` prints the log too."""
    mark, older, over = uuid.uuid4().hex, set(psutil.pids()), threading.Event()
    deadline = time.monotonic() + (time_limit or float("inf"))
    reasons: set[str] = set()

    def watch(process: subprocess.Popen[bytes], reader: IO[bytes]) -> None:
        recent = b""
        while not (reasons or over.wait(_WATCH_SECONDS)):
            fresh = reader.read()
            recent = recent[-1000:] + fresh
            if echo and fresh:
                sys.stdout.write(fresh[-10_000:].decode(errors="replace"))
                sys.stdout.flush()
            if reader.tell() > MOST_LOG_BYTES:
                os.truncate(log, reader.seek(0))
            if time.monotonic() > deadline:
                reasons.add("overdue")
            elif until and until in recent:
                reasons.add("cut_short")
        if reasons:
            _end_all(process.pid, mark, older)

    with ExitStack() as stack:
        log.unlink(missing_ok=True)
        errors, reader = stack.enter_context(log.open("ab")), stack.enter_context(log.open("rb"))
        process = subprocess.Popen(
            words,
            cwd=folder,
            env={**os.environ, **environment, "PWD": str(folder), MARK: mark},
            stdin=subprocess.DEVNULL,
            stdout=stack.enter_context(stdout.open("wb")) if stdout else errors,
            stderr=errors,
        )
        watcher = threading.Thread(target=watch, args=(process, reader), daemon=True)
        try:
            watcher.start()
            process.wait()
        finally:
            over.set()
            _end_all(process.pid if process.poll() is None else None, mark, older)
            process.wait()
            watcher.join()
    return Ending(process.returncode, **dict.fromkeys(reasons, True))
