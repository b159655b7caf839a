"""A model that is the user's own Python function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from littlebang.runners.model import (
    Array,
    ModelInputError,
    Parameters,
    Provenance,
    Request,
    SimulationError,
    Summary,
    Task,
    fingerprint,
    random_stream,
)
from littlebang.runners.settings import Settings, suggest, validate
from littlebang.runners.user_code import UserCode
from littlebang.runners.whole_model import WholeModel, refuse_systems

VERSION = 1


class PythonSettings(Settings):
    """The `[model]` table."""

    kind: Literal["python"]
    function: str
    """FILE:NAME of f(parameters, rng) -> {observable: value or (value, error)}."""
    inputs: list[str] = []  # noqa: RUF012  (pydantic copies defaults)
    """Files that the function reads. Changing one runs the model again."""


class _UnknownParameter(KeyError):
    """Tells a misspelt parameter from the function's other key errors."""


class _Point(dict[str, float]):
    def __missing__(self, name: str) -> float:
        raise _UnknownParameter(name)


def _value_and_error(result: Any) -> Array | None:
    """[value, error] of a number or a pair of numbers; None for anything else."""
    try:
        numbers = np.asarray(result)
    except ValueError:
        return None
    if numbers.dtype.kind not in "biuf" or numbers.shape not in ((), (2,)):
        return None
    return np.array(numbers if numbers.ndim else (numbers, 0.0), dtype=float)


class PythonModel(WholeModel):
    """One call of the function per point."""

    def __init__(
        self,
        table: Mapping[str, Any],
        *,
        systems: Mapping[str, Any],
        requests: Sequence[Request],
        folder: Path,
    ) -> None:
        settings = validate(PythonSettings, table, "model")
        refuse_systems(systems)
        file, _, name = settings.function.rpartition(":")
        if not file or not name.isidentifier():
            raise ModelInputError(
                f'model.function: {settings.function!r} is not of the form "model.py:simulate".'
            )
        self._code = UserCode(folder / file, [folder / name for name in settings.inputs])
        super().__init__(name, fingerprint("python", VERSION, name, self._code.identity), requests)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name != "_function"}

    @cached_property
    def _function(self) -> Callable[[dict[str, float], np.random.Generator], object]:
        members = vars(self._code.load())
        functions = {name: member for name, member in members.items() if callable(member)}
        if self._name not in functions:
            raise ModelInputError(
                f"model.function: {self._code.path.name} has no function {self._name!r}. "
                + suggest(self._name, functions)
            )
        return functions[self._name]

    def placeholders(self) -> None:
        return None

    def provenance(self, parameters: Parameters) -> list[Provenance]:
        return []

    def check(self, parameters: Parameters) -> None:
        self.prepare()

    def freeze(self, folder: Path) -> None:
        self._code.freeze(folder)

    def prepare(self) -> None:
        function = self._function
        try:
            inspect.signature(function).bind({}, None)
        except TypeError:
            raise ModelInputError(
                f"model.function: {self._name} must take two arguments, as in {self._name}(parameters, rng)."
            ) from None
        except ValueError:
            pass  # Compiled functions may have no signature to inspect.

    def run(self, parameters: Parameters, task: Task, seed: int) -> Summary:
        function = self._function
        try:
            results = function(_Point(parameters), random_stream(seed, task.key))
        except _UnknownParameter as error:
            name = str(error.args[0])
            raise ModelInputError(
                f"model.function: {self._name} uses {name!r}, which is not under [parameters]. "
                + suggest(name, parameters)
            ) from error
        except (Exception, SystemExit) as error:
            raise SimulationError(self._code.describe(error)) from error
        if not isinstance(results, Mapping):
            raise ModelInputError(
                f"model.function: {self._name} returned {type(results).__name__}, but must return a dict "
                "of observable: value or (value, error)."
            )
        pairs = {str(name): _value_and_error(result) for name, result in results.items()}
        if lacking := self._lacking(pairs):
            raise ModelInputError(lacking)
        for request in self._requests:
            if pairs[request.observable] is None:
                raise ModelInputError(
                    f"model.function: what {self._name} gives for {request.observable!r} is neither a number "
                    "nor a pair (value, error)."
                )
        return {name: pair for name, pair in pairs.items() if pair is not None}
