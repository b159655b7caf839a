"""A model whose runs were made elsewhere, and come as tables."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import model_validator

from littlebang.runners.formulas import Function
from littlebang.runners.model import Estimate, ModelInputError, Parameters, Provenance, Request, Summary, Task
from littlebang.runners.settings import Settings, validate
from littlebang.runners.whole_model import refuse_systems

_CANNOT_RUN = 'model.kind: a "table" cannot be simulated. `littlebang predict` gives its emulator\'s values.'


class TableSettings(Settings):
    """The `[model]` table. Each entry is a file with a row per run."""

    kind: Literal["table"]
    design: str
    outputs: str
    errors: str | None = None
    validation_design: str | None = None
    validation_outputs: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.validation_design is None) != (self.validation_outputs is None):
            raise ValueError("give both validation_design and validation_outputs, or neither.")
        return self


class TableModel:
    """It has no tasks. Whoever knows the names of the parameters and observables reads the files."""

    def __init__(
        self,
        table: Mapping[str, Any],
        *,
        systems: Mapping[str, Any],
        requests: Sequence[Request],
        folder: Path,
    ) -> None:
        self.settings = validate(TableSettings, table, "model")
        refuse_systems(systems)

    def placeholders(self) -> None:
        return None

    def functions(self, parameters: Parameters) -> dict[str, Function]:
        return {}

    def provenance(self, parameters: Parameters) -> list[Provenance]:
        return []

    def check(self, parameters: Parameters) -> None:
        """No setting depends on the point."""

    def sources(self, parameters: Parameters) -> list[str]:
        return []

    def shortfalls(self, parameters: Parameters) -> dict[str, bool]:
        return {}

    def freeze(self, folder: Path) -> None:
        """The runs are in memory."""

    def prepare(self) -> None:
        """Nothing will run."""

    def tasks(self, parameters: Parameters) -> list[Task]:
        return []

    def run(self, parameters: Parameters, task: Task, seed: int) -> Summary:
        raise ModelInputError(_CANNOT_RUN)

    def reduce(self, parameters: Parameters, summaries: Sequence[Summary]) -> Estimate:
        raise ModelInputError(_CANNOT_RUN)
