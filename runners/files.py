"""The input files of a model, each read once, so that an edit during a campaign cannot mix results."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar, cast

from littlebang.runners.model import ModelInputError

Content = TypeVar("Content")


class InputFiles:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._read: dict[str, tuple[Any, str]] = {}

    def read(self, name: str, reader: Callable[[Path], Content], place: str) -> Content:
        """What `reader` makes of the file that the setting at `place` names."""
        if name not in self._read:
            path = self._folder / name
            if not path.is_file():
                raise ModelInputError(f"{place}: there is no file {path}.")
            content = reader(path)
            with path.open("rb") as file:
                self._read[name] = content, hashlib.file_digest(file, "sha256").hexdigest()
        return cast(Content, self._read[name][0])

    def by_content(self, settings: Any) -> Any:
        """Nested settings with the hash of each file that has been read in place of its name."""
        if isinstance(settings, dict):
            return {key: self.by_content(value) for key, value in settings.items()}
        return self._read[settings][1] if isinstance(settings, str) and settings in self._read else settings
