"""Which of a command's arguments are programs, and which are files that it reads."""

import os
import re
import shutil
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path, PurePath
from typing import NamedTuple

from littlebang.runners.files import InputFiles, Pinned
from littlebang.runners.model import ModelInputError
from littlebang.runners.user_code import local_sources

LAUNCHERS = {"mpiexec", "mpirun", "srun", "aprun", "env", "nice", "taskset", "numactl", "time", "timeout"}
"""Programs that run another, which is named among their arguments."""
_SHELLS = {"sh", "bash", "dash", "zsh", "ksh"}
_SCRIPT = re.compile(r"[^\s{}]+\.(py|sh|jl|R|pl)")
_IN_SHELL = re.compile(r"""[^\s;&|<>()'"`=]+""")


class Word(NamedTuple):
    """An argument is `text`, followed by the path of `file` unless that is only `watched`."""

    text: str | None
    """None for a file that is needed, but is no argument by itself."""
    file: Pinned | None = None
    local: str = ""
    """The name of its copy in the scratch folder. Without one, it is used where it is."""
    runs: bool = False
    watched: bool = False


def is_inside(name: str) -> bool:
    return bool(parts := PurePath(name).parts) and not PurePath(name).is_absolute() and ".." not in parts


def imported_by(script: Path) -> list[Path]:
    """A Python script, and what it imports from its folder. Nothing for another file."""
    with script.open("rb") as file:
        first = file.readline(200)
    if script.suffix != ".py" and not (first.startswith(b"#!") and b"python" in first):
        return []
    try:
        return [*local_sources(script, script.parent, {})]
    except ModelInputError:  # It is for another version of Python, so any module beside it may count.
        return sorted(script.parent.glob("*.py"))


class Resolver:
    """Files that are `written` in the scratch folder are not the user's, even if named alike."""

    def __init__(
        self, files: InputFiles, place: str, written: Collection[str], search_path: str | None
    ) -> None:
        self._files, self._place, self._search_path = files, place, search_path
        self._written = set(map(os.path.normpath, written))

    def _executable(self, name: str) -> Pinned | None:
        path = str(self._files.folder / os.path.expanduser(name)) if "/" in name else name
        found = shutil.which(path, path=self._search_path)
        return self._files.pinned(os.path.abspath(found), self._place) if found else None

    def _missing(self, name: str) -> ModelInputError:
        cause = f"{name!r} is not on the PATH. Install it, or give its path in command."
        if (path := self._files.folder / name).is_file():
            cause = (
                f"{path} is not executable."
                if "/" in name
                else f"{cause} For the file here, write './{name}'."
            )
        elif "/" in name:
            cause = f"there is no program {os.path.normpath(path)}."
        return ModelInputError(f"{self._place}: {cause}")

    def _launched(self, launcher: str, words: Sequence[str]) -> list[int]:
        """The program among a launcher's arguments, after any others that may be it."""
        doubtful = []
        for number, word in enumerate(words):
            after_flag = number > 0 and words[number - 1].startswith("-") and "=" not in words[number - 1]
            if not word.startswith("-") and self._executable(word):
                if "/" in word:
                    return [number]
                doubtful.append(number)
                if not after_flag:
                    break
            elif word.startswith("./") and not (after_flag or doubtful):
                raise self._missing(word)
        if not doubtful:
            raise ModelInputError(
                f"{self._place}: none of the arguments of {launcher} is a program that can be run."
            )
        return doubtful

    def _argument(self, word: str) -> Word:
        key, equals, name = word.partition("=") if re.match(r"[-\w.]+=", word) else ("", "", word)
        path = self._files.folder / name
        if os.path.normpath(name) in self._written:
            return Word(word)
        if not os.path.isfile(path):
            if _SCRIPT.fullmatch(word):
                raise ModelInputError(f"{self._place}: there is no file {os.path.normpath(path)}.")
            return Word(word)
        runs = bool(_SCRIPT.fullmatch(name)) or (os.access(path, os.X_OK) and not path.suffix)
        return Word(
            key + equals, self._files.pinned(name, self._place), name * (is_inside(name) and not runs), runs
        )

    def _mentioned(self, names: Sequence[str], *, runs: bool) -> Iterator[Word]:
        for name in names:
            if os.path.normpath(name) not in self._written and os.path.isfile(
                path := self._files.folder / name
            ):
                pin = self._files.pinned(name, self._place)
                yield Word(None, pin, name * is_inside(name), runs and os.access(path, os.X_OK))
                inside = [
                    own.relative_to(self._files.folder)
                    for own in imported_by(pin.path)
                    if own.is_relative_to(self._files.folder)
                ]
                yield from (Word(None, self._files.pinned(own, self._place), str(own)) for own in inside)

    def _within(self, program: str, flag: str, word: str) -> Iterator[Word]:
        """What a shell's line of code names, or a module that Python is to run."""
        if flag == "-c" and program in _SHELLS:
            names = _IN_SHELL.findall(word)
            for start in filter(None, map(_IN_SHELL.search, re.split("[;&|]", word))):
                if "/" not in start[0] and (found := self._executable(start[0])):
                    yield Word(None, found, runs=True)
            yield from self._mentioned(names, runs=True)
        elif flag == "-m" and program.startswith("python"):
            top = self._files.folder / word.partition(".")[0]
            modules = [top.with_suffix(".py"), *top.glob("**/*.py")]
            yield from self._mentioned(
                [str(own.relative_to(self._files.folder)) for own in modules], runs=False
            )

    def resolve(self, words: Sequence[str], *, launched: bool = False) -> Iterator[Word]:
        """A launcher finds a bare name by itself, so that stays as it is."""
        if not (program := self._executable(words[0])):
            raise self._missing(words[0])
        bare = launched and "/" not in words[0]
        yield Word(words[0] * bare, program, runs=True, watched=bare)
        name, rest = program.path.name.partition(".")[0], words[1:]
        if name in LAUNCHERS:
            *doubtful, last = self._launched(name, rest)
            for number, word in enumerate(rest[:last]):
                yield (
                    Word(word, self._executable(word), watched=True)
                    if number in doubtful
                    else self._argument(word)
                )
            yield from self.resolve(rest[last:], launched=True)
            return
        for flag, word in zip(words, rest, strict=False):
            yield self._argument(word)
            yield from self._within(name, flag, word)
