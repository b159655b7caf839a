"""The settings that every outside program has, and what its results depend on."""

import os
import shutil
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path, PurePath
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import AfterValidator, Field, PositiveFloat, field_validator

from littlebang.runners.files import InputFiles, Pinned
from littlebang.runners.model import ModelInputError, Provenance, fingerprint
from littlebang.runners.programs.templates import as_text, names_in
from littlebang.runners.settings import validate
from littlebang.runners.stage import Stage
from littlebang.runners.tables import read_text
from littlebang.runners.user_code import local_sources

LAUNCHERS = {"mpiexec", "mpirun", "srun", "aprun", "env", "nice", "taskset", "numactl", "time", "timeout"}
"""Programs that run another, which is named among their arguments."""
_SCRIPTS = (".py", ".sh", ".jl", ".R", ".pl")


def _inside(name: str) -> bool:
    return (
        bool(PurePath(name).parts) and not PurePath(name).is_absolute() and ".." not in PurePath(name).parts
    )


def _within_scratch(name: str) -> str:
    if not _inside(name):
        raise ValueError(f"{name!r} should be a path within the folder that the program runs in.")
    return name


def _imported(script: Path) -> list[Path]:
    return [*local_sources(script, script.parent, {})]


ScratchPath = Annotated[str, AfterValidator(_within_scratch)]


class Word(NamedTuple):
    """An argument. If it names a file, `text` is what comes before that name."""

    text: str
    file: Pinned | None = None
    local: str = ""
    """The file's name in the scratch folder. Without one, it is used where it is."""
    runs: bool = False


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

    @field_validator("time_limit", mode="before")
    @classmethod
    def _seconds(cls, limit: Any) -> Any:
        if isinstance(limit, str) and not limit.replace(".", "").isdigit():
            from pandas import Timedelta

            return Timedelta(limit).total_seconds()
        return limit

    @classmethod
    def bind(cls, table: Mapping[str, Any], files: InputFiles) -> tuple[dict[str, Any], dict[str, str]]:
        """The table with its parameters as whole placeholders under `values`, and the place of each."""
        if "values" in table:
            raise ModelInputError(f"{cls.place}.values: unknown key. Write numbers in the command itself.")
        own = {"command": cls.model_fields["command"].default} | {
            key: table[key] for key in ("command", "templates") if key in table
        }
        if not isinstance(own["command"], tuple) and "command" not in table:
            raise ModelInputError(f"{cls.place}.command: is missing.")
        bare = validate(Program, own, cls.place)
        places = {
            name: place for name, place in bare._placeholders(files, cls.place) if name not in cls.provides
        }
        return {**table, "command": bare.command, "values": {name: f"{{{name}}}" for name in places}}, places

    def _placeholders(self, files: InputFiles, place: str) -> Iterator[tuple[str, str]]:
        for number, word in enumerate(self.command):
            yield from ((name, f"{place}.command.{number}") for name in names_in(word))
        for file in self.templates.values():
            for number, line in enumerate(files.read(file, read_text, f"{place}.templates").splitlines(), 1):
                yield from ((name, f"{files.folder / file}, line {number}") for name in names_in(line))

    def uses(self, name: str, files: InputFiles) -> bool:
        return name in dict(self._placeholders(files, self.place))

    def outputs(self) -> tuple[str, ...]:
        """Names in the command that are the program's to write, whether or not the user has such files."""
        return ()

    def _executable(self, name: str, files: InputFiles) -> str | None:
        if "/" in name:
            return shutil.which(files.folder / os.path.expanduser(name))
        return shutil.which(name, path=self.environment.get("PATH"))

    def _missing(self, name: str, files: InputFiles) -> ModelInputError:
        cause = f"{name!r} is not on the PATH. Install it, or give its path in command."
        if (path := files.folder / name).is_file():
            cause = (
                f"{path} is not executable."
                if "/" in name
                else f"{cause} For the file here, write './{name}'."
            )
        elif "/" in name:
            cause = f"there is no program {os.path.normpath(path)}."
        return ModelInputError(f"{self.place}.command: {cause}")

    def _resolve(self, files: InputFiles) -> Iterator[Word]:
        place, launching = f"{self.place}.command", True
        written = {os.path.normpath(name) for name in (*self.templates, *self.outputs())}
        for number, word in enumerate(self.command):
            flag, equals, name = word.partition("=") if word.startswith("-") else ("", "", word)
            path = files.folder / name
            if launching and not flag and (found := self._executable(word, files)):
                launching = Path(found).name.partition(".")[0] in LAUNCHERS
                yield Word("", files.pinned(os.path.abspath(found), place), runs=True)
            elif not number or (
                launching and word.startswith("./") and not self.command[number - 1].startswith("--")
            ):
                raise self._missing(word, files)
            elif os.path.normpath(name) in written or not os.path.isfile(path):
                if (
                    name.endswith(_SCRIPTS)
                    and not names_in(name)
                    and os.path.normpath(name) not in written
                    and not any(map(str.isspace, name))
                ):
                    raise ModelInputError(f"{place}: there is no file {os.path.normpath(path)}.")
                yield Word(word)
            else:
                runs = name.endswith(_SCRIPTS) or (os.access(path, os.X_OK) and not path.suffix)
                yield Word(
                    flag + equals, files.pinned(name, place), name * (_inside(name) and not runs), runs
                )
        if launching:
            raise ModelInputError(
                f"{place}: none of the arguments of {self.command[0]} is a program on the PATH."
            )

    def words(self, files: InputFiles) -> list[Word]:
        """Raises `ModelInputError` if a program is missing."""
        question = (self.place, self.command, *self.templates, *self.outputs(), self.environment.get("PATH"))
        return files.once(question, lambda: list(self._resolve(files)))

    def data(self, files: InputFiles) -> dict[str, Pinned]:
        """What the scratch folder starts with, by name, the templates apart."""
        place = f"{self.place}.inputs"
        listed = {
            name if _inside(name) else PurePath(name).name: files.pinned(name, place) for name in self.inputs
        }
        return listed | {word.local: word.file for word in self.words(files) if word.file and word.local}

    def pins(self, files: InputFiles) -> list[Pinned]:
        """All files that the results depend on, with what a Python script imports from its folder."""
        named = [word.file for word in self.words(files) if word.file]
        scripts = [pin.path for pin in named if pin.path.suffix == ".py"]
        sources = [path for own in scripts for path in files.once(own, partial(_imported, own))]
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
