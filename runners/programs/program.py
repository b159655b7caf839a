"""The settings that every outside program has, and what its results depend on."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import PurePath
from typing import Annotated, Any, ClassVar

from pydantic import AfterValidator, Field, PositiveFloat, field_validator

from littlebang.runners.files import InputFiles, Pinned
from littlebang.runners.model import ModelInputError, Provenance, fingerprint
from littlebang.runners.programs.templates import as_text, names_in
from littlebang.runners.programs.words import Resolver, Word, imported_by, is_inside
from littlebang.runners.settings import validate
from littlebang.runners.stage import Stage
from littlebang.runners.tables import read_text

_DURATION = re.compile(r"\d+(\.\d+)? ?[A-Za-z]+|\d+:\d\d:\d\d")


def _within_scratch(name: str) -> str:
    if not is_inside(name):
        raise ValueError(f"{name!r} should be a path within the folder that the program runs in.")
    return name


ScratchPath = Annotated[str, AfterValidator(_within_scratch)]


class Program(Stage):
    """Fields that are excluded from a dump count through `identity`, if at all."""

    place: ClassVar[str] = "model"
    provides: ClassVar[tuple[str, ...]] = ()
    """The placeholders that are not parameters."""
    seeding: ClassVar[str] = "seeded"
    """For the provenance."""
    version: ClassVar[int] = 1
    """Rises when an adapter changes what its program computes."""

    command: tuple[str, ...] = Field(min_length=1, max_length=1000, exclude=True)
    inputs: tuple[str, ...] = Field(default=(), exclude=True)
    templates: dict[ScratchPath, str] = Field(default_factory=dict, exclude=True)
    """By their names in the scratch folder."""
    environment: dict[str, str] = Field(default_factory=dict)
    time_limit: PositiveFloat | None = Field(default=None, exclude=True)
    values: dict[str, float] = Field(default_factory=dict)
    """Of the parameters in the command and the templates."""

    def sources(self) -> list[str]:
        return [f"The program {PurePath(self.command[0]).name}: as its authors ask", *super().sources()]

    @field_validator("command", mode="before")
    @classmethod
    def _words(cls, words: Any) -> Any:
        if not isinstance(words, list | tuple):
            raise ValueError(
                'should be a list of arguments, such as ["./sim", "--seed", "{seed}"]. No shell is used.'
            )
        return [as_text(word) if isinstance(word, int | float) else word for word in words]

    @field_validator("templates", mode="before")
    @classmethod
    def _named(cls, names: Any) -> Any:
        return {PurePath(str(name)).name: name for name in names} if isinstance(names, list) else names

    @field_validator("environment", mode="before")
    @classmethod
    def _texts(cls, given: Any) -> Any:
        if not isinstance(given, Mapping | tuple):
            return given
        return {
            name: as_text(value) if isinstance(value, int | float) else value
            for name, value in dict(given).items()
        }

    @field_validator("time_limit", mode="before")
    @classmethod
    def _seconds(cls, limit: Any) -> Any:
        if isinstance(limit, str) and not limit.replace(".", "").isdigit():
            if not _DURATION.fullmatch(limit):
                raise ValueError(f"{limit!r} should be seconds, or such as '1.5 h' or '01:30:00'.")
            from pandas import Timedelta

            return Timedelta(limit).total_seconds()
        return limit

    @classmethod
    def bind(cls, table: Mapping[str, Any], files: InputFiles) -> tuple[dict[str, Any], dict[str, str]]:
        """The table with its parameters as whole placeholders under `values`, and the place of each."""
        if "values" in table:
            raise ModelInputError(f"{cls.place}.values: unknown key. Write numbers in the command itself.")
        own = {"command": cls.model_fields["command"].default} | {
            key: table[key] for key in ("command", "templates", "environment") if key in table
        }
        if not isinstance(own["command"], tuple) and "command" not in table:
            raise ModelInputError(f"{cls.place}.command: is missing.")
        bare = validate(Program, own, cls.place)
        places = {
            name: place for name, place in bare._placeholders(files, cls.place) if name not in cls.provides
        }
        # Tuples hide the placeholders that are filled only when the program runs.
        own = {"command": bare.command, "environment": tuple(bare.environment.items())}
        return {**table, **own, "values": {name: f"{{{name}}}" for name in places}}, places

    def _placeholders(self, files: InputFiles, place: str) -> Iterator[tuple[str, str]]:
        for number, word in enumerate(self.command):
            yield from ((name, f"{place}.command.{number}") for name in names_in(word))
        for key, text in self.environment.items():
            yield from ((name, f"{place}.environment.{key}") for name in names_in(text))
        for file in self.templates.values():
            for number, line in enumerate(files.read(file, read_text, f"{place}.templates").splitlines(), 1):
                yield from ((name, f"{files.folder / file}, line {number}") for name in names_in(line))

    def uses(self, name: str, files: InputFiles) -> bool:
        return name in dict(self._placeholders(files, self.place))

    def outputs(self) -> tuple[str, ...]:
        """Names in the command that are the program's to write, whether or not the user has such files."""
        return ()

    def words(self, files: InputFiles) -> list[Word]:
        """Raises `ModelInputError` if a program is missing."""
        written, search_path = (*self.templates, *self.outputs()), self.environment.get("PATH")
        resolver = Resolver(files, f"{self.place}.command", written, search_path)
        return files.once(
            (self.place, self.command, written, search_path), lambda: list(resolver.resolve(self.command))
        )

    def data(self, files: InputFiles) -> dict[str, Pinned]:
        """What the program is known to read and not to write, by its name in the scratch folder."""
        place = f"{self.place}.inputs"
        paths = map(os.path.expanduser, self.inputs)
        return {name if is_inside(name) else PurePath(name).name: files.pinned(name, place) for name in paths}

    def pins(self, files: InputFiles) -> list[Pinned]:
        """All files that the results depend on, with what a Python script imports from its folder."""
        named = [word.file for word in self.words(files) if word.file]
        scripts = [word.file.path for word in self.words(files) if word.file and word.runs]
        sources = [path for own in scripts for path in files.once(own, partial(imported_by, own))]
        return [*named, *self.data(files).values(), *(files.pinned(path, self.place) for path in sources)]

    def identity(self, files: InputFiles) -> list[Any]:
        """With the dump of the settings, all that a result depends on. No path on this machine is in it."""
        texts = {
            name: files.read(file, read_text, f"{self.place}.templates")
            for name, file in self.templates.items()
        }
        words = [(word.text, word.local) for word in self.words(files)]
        return [
            self.version,
            words,
            [*self.data(files)],
            [pin.digest for pin in self.pins(files)],
            fingerprint(texts),
        ]

    def provenance(self, files: InputFiles) -> list[Provenance]:
        seeding = self.seeding
        if "seed" in self.provides and not self.uses("seed", files):
            seeding = "not seeded, since {seed} is not used"
        runnable = [word.file for word in self.words(files) if word.file and word.runs]
        return [
            {"place": self.place, "path": str(pin.path), "sha256": pin.digest, "random": seeding}
            for pin in runnable
        ]
