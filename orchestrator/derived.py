"""Functions of the parameters, such as eta/s(T): their values, and their use as the emulator's inputs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from littlebang.runners.formulas import Formula, Function
from littlebang.runners.model import Array

_AUTOMATIC_POINTS = 4


def evaluate(formula: Formula, variable: str, at: Any, names: Sequence[str], points: Array) -> Array:
    """A row per point, and a column per value of the variable."""
    values = dict(zip(names, points.T[..., None], strict=True)) | {variable: np.asarray(at, float)}
    return np.broadcast_to(formula(values), (len(points), len(at)))


@dataclass(frozen=True)
class DerivedInputs:
    """Takes points to the `kept` parameters, in the logarithm for the `logarithmic`, and then to `columns`.

    Its fields are plain data, so the store can hold them.
    """

    parameters: list[str]
    kept: list[str]
    logarithmic: list[str]
    columns: list[dict[str, Any]]
    """Each has the `name`, `formula` and `variable` of a function, and the values `at` which it is taken."""

    @cached_property
    def _formulas(self) -> list[Formula]:
        return [Formula(column["formula"]) for column in self.columns]

    def __call__(self, points: Array) -> Array:
        kept = points[:, [self.parameters.index(name) for name in self.kept]]
        np.log(kept, out=kept, where=np.isin(self.kept, self.logarithmic))
        pairs = zip(self._formulas, self.columns, strict=True)
        return np.hstack(
            [kept, *(evaluate(f, c["variable"], c["at"], self.parameters, points) for f, c in pairs)]
        )

    def __str__(self) -> str:
        taken = (
            f"{c['name']} at {c['variable']} = {', '.join(f'{x:.3g}' for x in c['at'])}" for c in self.columns
        )
        return "; ".join(taken) or "the parameters"


def derive(
    parameters: Sequence[str],
    logarithmic: Sequence[str],
    functions: Mapping[str, Function],
    at: Mapping[str, list[float]],
) -> DerivedInputs:
    """The functions in `at` replace their parameters, except those that one of them is told to keep."""
    used = [functions[name] for name in at]
    replaced = {name for f in used for name in f.parameters} - {name for f in used for name in f.keep}
    columns = [
        {"name": name, "formula": f.formula, "variable": f.variable, "at": at[name]}
        for name, f in zip(at, used, strict=True)
    ]
    return DerivedInputs(
        list(parameters), [name for name in parameters if name not in replaced], list(logarithmic), columns
    )


def automatic_points(functions: Mapping[str, Function]) -> dict[str, list[float]]:
    """Where to take those of a model's own functions that would replace several parameters."""
    return {
        name: np.geomspace(f.min, f.max, _AUTOMATIC_POINTS, endpoint=False).round(4).tolist()
        for name, f in functions.items()
        if len(f.parameters - set(f.keep)) > 1
    }
