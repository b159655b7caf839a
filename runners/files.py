"""The input files of a model, each read once, so that an edit during a campaign cannot mix results."""

import hashlib
import os
import tempfile
from collections.abc import Callable, Hashable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

from littlebang.runners.model import InputChanged, ModelInputError, fingerprint

MOST_FILES = 10_000
"""In a folder that is an input."""
Content = TypeVar("Content")


def private_folder(name: str) -> Path:
    """One on node-local disk, where nobody else may read or write."""
    folder = Path(tempfile.gettempdir()) / f"littlebang-{name}-{os.getuid()}"
    folder.mkdir(mode=0o700, exist_ok=True)
    status = folder.lstat()
    if status.st_uid != os.getuid() or status.st_mode & 0o077:
        raise PermissionError(f"{folder} is not private to you. Remove it, or set TMPDIR to another folder.")
    return folder


def _sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp(path: str | Path) -> tuple[int, int] | None:
    with suppress(OSError):
        status = os.stat(path)
        return status.st_size, status.st_mtime_ns
    return None


class Pinned:
    """A file or a folder that a program reads where it is, and that must stay as it was."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._stamps = self._look()
        self.digest = self._hash(self._stamps)

    def _look(self) -> dict[str, tuple[int, int]]:
        files = [] if self.path.is_dir() else [self.path]
        for top, folders, names in os.walk(self.path, followlinks=True):
            folders[:] = [name for name in folders if name not in ("__pycache__", ".git")]
            files += [Path(top, name) for name in names]
            if len(files) > MOST_FILES:
                raise ModelInputError(f"{self.path} holds more files than the limit of {MOST_FILES:,}.")
        found = {str(file.relative_to(self.path)): file.stat() for file in sorted(files)}
        return {name: (status.st_size, status.st_mtime_ns) for name, status in found.items()}

    def _hash(self, stamps: dict[str, Any]) -> str:
        digests = {name: _sha256(self.path / name) for name in stamps}
        return digests.get(".") or fingerprint(digests)

    def files(self) -> list[Path]:
        return [self.path / name for name in self._stamps]

    def verify(self) -> None:
        try:
            if (stamps := self._look()) == self._stamps or self._hash(stamps) == self.digest:
                self._stamps = stamps
                return
            cause = "has changed during the run"
        except OSError as error:
            cause = f"cannot be read on this host ({error.strerror})"
        raise InputChanged(f"{self.path} {cause}, so the run stops and no results are mixed.")


class InputFiles:
    def __init__(self, folder: Path) -> None:
        self.folder = folder.absolute()
        self.failures: Path | None = None
        """Where a campaign keeps the logs of programs that fail."""
        self._read: dict[str, tuple[Any, str]] = {}
        self._known: dict[Hashable, Any] = {}

    def keep_failures_beside(self, folder: Path) -> None:
        self.failures = folder.absolute().with_name("failed")

    def read(self, name: str, reader: Callable[[Path], Content], place: str) -> Content:
        """What `reader` makes of the file that the setting at `place` names."""
        if name not in self._read:
            path = self.folder / name
            if not path.is_file():
                raise ModelInputError(f"{place}: there is no file {path}.")
            self._read[name] = reader(path), _sha256(path)
        return cast(Content, self._read[name][0])

    def once(self, question: Hashable, answer: Callable[[], Content]) -> Content:
        """An answer that depends on files. Workers get the one that was found when the campaign was read."""
        if question not in self._known:
            self._known[question] = answer()
        return cast(Content, self._known[question])

    def pinned(self, name: str | Path, place: str) -> Pinned:
        try:
            return self.once(("pin", name), lambda: Pinned(Path(os.path.abspath(self.folder / name))))
        except OSError as error:
            raise ModelInputError(f"{place}: {error.filename}: {error.strerror}.") from None

    def by_content(self, settings: Any) -> Any:
        """Nested settings with the hash of each file that has been read in place of its name."""
        if isinstance(settings, dict):
            return {key: self.by_content(value) for key, value in settings.items()}
        return self._read[settings][1] if isinstance(settings, str) and settings in self._read else settings
