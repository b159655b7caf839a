"""A program that littlebang has no adapter for."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from littlebang.runners.programs.program import Program, ScratchPath
from littlebang.runners.programs.run import Run, draw_seed
from littlebang.runners.programs.templates import Value

STDOUT = "stdout"


class Command(Program):
    """Any program that writes the file `output`."""

    provides: ClassVar[tuple[str, ...]] = ("seed",)

    kind: Literal["command"] = "command"
    output: ScratchPath
    exit_codes: tuple[int, ...] = Field(default=(0,), min_length=1, exclude=True)

    def outputs(self) -> tuple[str, ...]:
        return (self.output,)

    def perform(self, run: Run, rng: np.random.Generator, **values: Value) -> None:
        for stale in run.folder.glob(self.output):  # An input must not pass for the output.
            stale.unlink()
        run.path(self.output)
        stdout = STDOUT if self.output == STDOUT else None
        run.call(values=values | {"seed": draw_seed(rng)}, exit_codes=self.exit_codes, stdout=stdout)
