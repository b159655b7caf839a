"""Private folders for the runs of programs. Those that a killed process has left are swept away."""

import fcntl
import os
import shutil
import socket
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

from littlebang.runners.files import private_folder

_KEPT_BYTES = 2**20


@cache
def _root(pid: int) -> Path:
    """Once in each process. A folder is locked while it is in use, and the lock ends with its holder."""
    root = private_folder(f"scratch-{socket.gethostname()}")
    for folder in root.glob("run-*"):
        with suppress(OSError), _locked(folder):
            shutil.rmtree(folder)
    return root


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch_folder() -> Iterator[Path]:
    root = _root(os.getpid())
    root.mkdir(mode=0o700, exist_ok=True)
    new = Path(tempfile.mkdtemp(dir=root))
    with _locked(new):
        folder = new.rename(root / f"run-{new.name}")
        try:
            yield folder
        finally:
            shutil.rmtree(folder, ignore_errors=True)


def keep_remains(folder: Path, home: Path | None, name: str) -> Path:
    """Copy the small files of a failed run, and the end of its large logs, to a new folder within `home`."""
    home = home or private_folder("failed")
    home.mkdir(parents=True, exist_ok=True)
    kept = Path(tempfile.mkdtemp(prefix=f"{name}-", dir=home))
    files = (Path(top, name) for top, _, names in os.walk(folder) for name in names)
    for file in sorted(files, key=lambda file: (file.suffix != ".log", len(file.parts)))[:100]:
        if file.is_symlink() or not file.is_file():
            continue
        if (size := file.stat().st_size) <= _KEPT_BYTES or file.suffix == ".log":
            (copy := kept / file.relative_to(folder)).parent.mkdir(parents=True, exist_ok=True)
            with file.open("rb") as original:
                original.seek(max(size - _KEPT_BYTES, 0))
                copy.write_bytes(original.read())
    return kept
