"""A model that is the user's own Python function."""

import inspect
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Literal

import numpy as np

from littlebang.runners.formulas import Function
from littlebang.runners.model import (
    Array,
    Estimate,
    ModelInputError,
    Parameters,
    Request,
    SimulationError,
    Summary,
    Task,
    fingerprint,
    random_stream,
)
from littlebang.runners.settings import Settings, suggest, validate
from littlebang.runners.user_code import UserCode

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


class PythonModel:
    """One call of the function per point. All that it returns is kept, asked for or not."""

    def __init__(
        self,
        table: Mapping[str, Any],
        *,
        systems: Mapping[str, Any],
        requests: Sequence[Request],
        folder: Path,
    ) -> None:
        settings = validate(PythonSettings, table, "model")
        if systems:
            raise ModelInputError('systems: only a model of kind "chain" has systems. Remove the table.')
        file, _, self._name = settings.function.rpartition(":")
        if not file or not self._name.isidentifier():
            raise ModelInputError(
                f'model.function: {settings.function!r} is not of the form "model.py:simulate".'
            )
        self._code = UserCode(folder / file, [folder / name for name in settings.inputs])
        self._identity = fingerprint("python", VERSION, self._name, self._code.identity)
        self._requests = list(requests)
        self._needs = tuple(dict.fromkeys(request.observable for request in requests))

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

    def functions(self, parameters: Parameters) -> dict[str, Function]:
        return {}

    def check(self, parameters: Parameters) -> None:
        self.prepare()

    def shortfalls(self, parameters: Parameters) -> dict[str, bool]:
        return {}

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

    def tasks(self, parameters: Parameters) -> list[Task]:
        key = fingerprint(self._identity, {name: float(value) for name, value in parameters.items()})
        return [Task(key=key, label=self._name, needs=self._needs, summary_bytes=16 * len(self._needs))]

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
        for request in self._requests:
            if request.observable not in pairs:
                raise ModelInputError(
                    f"{request.place}: {self._name} gives no observable {request.observable!r}. "
                    + suggest(request.observable, pairs)
                )
            if pairs[request.observable] is None:
                raise ModelInputError(
                    f"model.function: what {self._name} gives for {request.observable!r} is neither a number "
                    "nor a pair (value, error)."
                )
        return {name: pair for name, pair in pairs.items() if pair is not None}

    def reduce(self, parameters: Parameters, summaries: Sequence[Summary]) -> Estimate:
        values, errors = np.transpose([summaries[0][request.observable] for request in self._requests])
        warnings = [
            f"{request.place}: {self._name} gave {value} for {request.observable}."
            for request, value in zip(self._requests, values, strict=True)
            if not np.isfinite(value)
        ]
        return Estimate(np.where(np.isfinite(values), values, np.nan), errors, warnings)
