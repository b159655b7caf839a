"""A program at work in its scratch folder, and the account of its failure."""

import re
import shlex
import shutil
import signal
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from littlebang.runners.files import InputFiles, Pinned, stamp
from littlebang.runners.model import ModelInputError, SimulationError
from littlebang.runners.programs.processes import execute
from littlebang.runners.programs.program import Program
from littlebang.runners.programs.scratch import keep_remains, scratch_folder
from littlebang.runners.programs.templates import Value, filled
from littlebang.runners.tables import read_text

LOG = "program.log"
_LARGEST_COPY = 2**23
_LINES_SHOWN = 4
_TERMINAL_CODES = re.compile(r"\x1b\[[0-9;]*[A-Za-z]|[\x00-\x08\x0b-\x1f\x7f]")


class Refusal(ModelInputError):
    """A run shows that the campaign is at fault, at every point."""


def draw_seed(rng: np.random.Generator) -> int:
    """One that fits a signed integer of 32 bits, and is not zero."""
    return int(rng.integers(1, 2**31))


class Run:
    def __init__(self, program: Program, files: InputFiles, folder: Path) -> None:
        self._program, self._files, self.folder = program, files, folder
        self._values: dict[str, Value] = {**program.values}
        self._given: dict[Path, tuple[int, int] | None] = {}
        """What was there before the run, which must not pass for its output."""
        self.name = [word.file.path.name for word in program.words(files) if word.file and word.runs][-1]

    def path(self, name: str) -> Path:
        """For a file that is to be written. It replaces an input of that name, and never writes through."""
        (path := self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        path.unlink(missing_ok=True)
        self._given[path] = None
        return path

    def fill(self, inputs: Mapping[str, Pinned]) -> None:
        """Large inputs are linked. An argument may name a file that the program writes, so that is copied."""
        for name, pin in inputs.items():
            for file in pin.files():
                place = self.path(str(name / file.relative_to(pin.path)))
                shutil.copy(file, place) if file.stat().st_size <= _LARGEST_COPY else place.symlink_to(file)

        for word in self._program.words(self._files):
            if word.file and word.local and self.folder / word.local not in self._given:
                shutil.copy(word.file.path, self.path(word.local))

    def provide(self, values: Mapping[str, Value]) -> None:
        """Give the placeholders that are not parameters their values."""
        self._values |= values

    def filled(self, text: str) -> str:
        return filled(text, self._values)

    def call(
        self,
        *arguments: str,
        environment: Mapping[str, str] | None = None,
        exit_codes: tuple[int, ...] = (0,),
        stdout: str | None = None,
        until: str | None = None,
    ) -> None:
        """Run the command with more arguments."""
        program, files = self._program, self._files
        for name, file in program.templates.items():
            self.path(name).write_text(self.filled(files.read(file, read_text, "")), encoding="utf-8")
        words = [
            word.text + (word.local or str(word.file.path))
            if word.file and not word.watched
            else self.filled(word.text)
            for word in program.words(files)
            if word.text is not None
        ]
        self.path("command.log").write_text(shlex.join([*words, *arguments]) + "\n", encoding="utf-8")
        self._given = {path: stamp(path) for path in self._given}
        try:
            ending = execute(
                [*words, *arguments],
                self.folder,
                self.folder / LOG,
                environment={
                    **(environment or {}),
                    **{name: self.filled(text) for name, text in program.environment.items()},
                },
                stdout=self.folder / stdout if stdout else None,
                time_limit=program.time_limit,
                until=until.encode() if until else None,
                echo=files.failures is not None,
            )
        except (OSError, ValueError) as error:
            raise Refusal(f"{program.place}.command: {words[0]} cannot be started: {error}.") from None
        if ending.overdue:
            raise SimulationError(f"It ran past {program.place}.time_limit, {program.time_limit:g} s.")
        if ending.status < 0 and not ending.cut_short:
            raise SimulationError(f"It was ended by a signal: {signal.strsignal(-ending.status)}.")
        if ending.status not in exit_codes and not ending.cut_short:
            raise SimulationError(f"It exited with status {ending.status}.")

    def log(self) -> str:
        text = (self.folder / LOG).read_text(errors="replace") if (self.folder / LOG).exists() else ""
        return _TERMINAL_CODES.sub("", text)

    def output(self, pattern: str) -> Path:
        """The one file that the program should have written."""
        if len(found := self.outputs(pattern)) > 1:
            raise SimulationError(f"It wrote {len(found)} files {pattern}, in place of one.")
        return found[0]

    def outputs(self, pattern: str) -> list[Path]:
        pattern = self.filled(pattern)
        matches = (
            [self.folder / pattern] if (self.folder / pattern).exists() else sorted(self.folder.glob(pattern))
        )
        if not (
            found := [path for path in matches if path.is_file() and self._given.get(path) != stamp(path)]
        ):
            raise SimulationError(f"It wrote no {pattern}.")
        return found


@contextmanager
def running(program: Program, files: InputFiles, inputs: Mapping[str, Pinned] | None = None) -> Iterator[Run]:
    """A fault in reading the program's output counts as its failure. A failure keeps the logs."""

    def verify() -> None:
        for pin in [*program.pins(files), *(inputs or {}).values()]:
            pin.verify()

    verify()
    with scratch_folder() as folder:
        run = Run(program, files, folder)
        try:
            run.fill({**program.data(files), **(inputs or {})})
            yield run
        except Refusal as refusal:
            raise ModelInputError(str(refusal)) from None
        except (SimulationError, ModelInputError) as error:
            verify()
            lines = [line.strip()[:200] for line in run.log().splitlines() if line.strip()][-_LINES_SHOWN:]
            printed = f" It last printed: {' | '.join(lines)}" * bool(lines)
            cause = str(error).replace(f"{folder}/", "")
            kept = keep_remains(folder, files.failures, run.name)
            raise SimulationError(f"{run.name} failed. {cause} Its logs are in {kept}.{printed}") from None
        verify()


@contextmanager
def probing(program: Program, files: InputFiles) -> Iterator[Run]:
    """A short run that tries the settings before any job starts."""
    try:
        with running(program, files) as run:
            yield run
    except SimulationError as error:
        raise ModelInputError(f"{program.place}: in a trial of these settings, {error}") from None
