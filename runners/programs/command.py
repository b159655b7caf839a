"""A program that littlebang has no adapter for."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from littlebang.runners.programs.program import Program, ScratchPath
from littlebang.runners.programs.run import Run, draw_seed
from littlebang.runners.programs.templates import Value, names_in

STDOUT = "stdout"


class Command(Program):
    """Any program that writes the file `output`."""

    provides: ClassVar[tuple[str, ...]] = ("seed",)

    kind: Literal["command"] = "command"
    output: ScratchPath
    exit_codes: tuple[int, ...] = Field(default=(0,), min_length=1, exclude=True)

    @model_validator(mode="after")
    def _output_known(self) -> Self:
        for name in set(names_in(self.output)) - {*self.values, *self.provides}:
            raise ValueError(f"output has {{{name}}}, which the program is not given.")
        return self

    def outputs(self) -> tuple[str, ...]:
        return (self.output,)

    def perform(self, run: Run, rng: np.random.Generator, **values: Value) -> None:
        run.provide(values | {"seed": draw_seed(rng)})
        (output := run.folder / run.filled(self.output)).parent.mkdir(parents=True, exist_ok=True)
        if output.is_symlink():  # It leads to the user's own file.
            output.unlink()
        run.call(exit_codes=self.exit_codes, stdout=STDOUT if self.output == STDOUT else None)
