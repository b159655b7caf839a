"""A model that is the user's own Python function."""

import ast
import hashlib
import inspect
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any, Literal

import numpy as np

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
from littlebang.runners.tables import read_text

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


def _local_sources(path: Path, folder: Path, sources: dict[Path, str]) -> dict[Path, str]:
    """Add to `sources` the file at `path`, and all that it imports from `folder`, directly or not."""
    sources[path] = read_text(path)
    try:
        tree = ast.parse(sources[path])
    except SyntaxError as error:
        raise ModelInputError(f"{path}, line {error.lineno}: {error.msg}.") from None
    for node in ast.walk(tree):
        names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
        if isinstance(node, ast.ImportFrom) and node.module and not node.level:
            names = [node.module]
        for top in (folder / name.partition(".")[0] for name in names):
            for module in [top.with_suffix(".py"), *sorted(top.glob("**/*.py"))]:
                if module.is_file() and module not in sources:
                    _local_sources(module, folder, sources)
    return sources


def _describe(error: BaseException, path: Path) -> str:
    """An exception, with the last line of the user's file that it passed through."""
    lines = [
        frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)
    ]
    return f"{path.name}{f', line {lines[-1]}' if lines else ''}: {type(error).__name__}: {error}"


@cache
def _load(path: Path, source: str, identity: str) -> ModuleType:
    """Run the source as it was when the campaign was read, whatever the file holds by now."""
    module = ModuleType(f"littlebang_model_{identity}")
    module.__file__ = str(path)
    sys.modules[module.__name__] = module
    if str(path.parent) not in sys.path:
        sys.path.insert(0, str(path.parent))
    try:
        exec(compile(source, path, "exec"), module.__dict__)
    except (Exception, SystemExit) as error:
        raise ModelInputError(f"model.function: cannot load {_describe(error, path)}") from error
    return module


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
        self._path = (folder / file).absolute()
        try:
            sources = _local_sources(self._path, self._path.parent, {})
        except ModelInputError as error:
            raise ModelInputError(f"model.function: {error}") from None
        try:
            inputs = [hashlib.blake2b((folder / name).read_bytes()).hexdigest() for name in settings.inputs]
        except OSError as error:
            raise ModelInputError(f"model.inputs: {error.filename}: {error.strerror}.") from None
        self._source = sources[self._path]
        self._identity = fingerprint("python", VERSION, self._name, list(sources.values()), inputs)
        self._requests = list(requests)
        self._needs = tuple(dict.fromkeys(request.observable for request in requests))

    def _function(self) -> Callable[[dict[str, float], np.random.Generator], object]:
        members = vars(_load(self._path, self._source, self._identity))
        functions = {name: member for name, member in members.items() if callable(member)}
        if self._name not in functions:
            raise ModelInputError(
                f"model.function: {self._path.name} has no function {self._name!r}. "
                + suggest(self._name, functions)
            )
        return functions[self._name]

    def placeholders(self) -> None:
        return None

    def check(self, parameters: Parameters) -> None:
        self.prepare()

    def prepare(self) -> None:
        function = self._function()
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
        function = self._function()
        try:
            results = function(_Point(parameters), random_stream(seed, task.key))
        except _UnknownParameter as error:
            name = str(error.args[0])
            raise ModelInputError(
                f"model.function: {self._name} uses {name!r}, which is not under [parameters]. "
                + suggest(name, parameters)
            ) from error
        except (Exception, SystemExit) as error:
            raise SimulationError(_describe(error, self._path)) from error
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
