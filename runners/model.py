"""What every kind of model offers to its caller."""

import hashlib
import json
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    from littlebang.runners.formulas import Function

Array = NDArray[Any]
Parameters = Mapping[str, float]
Summary = dict[str, Array]
"""What a task leaves behind: named numeric arrays of any shape."""
Provenance = dict[str, str]
"""Outside code: its `place` in the campaign, its `path` and `sha256`, and what makes it `random`."""


class ModelInputError(ValueError):
    """The model cannot run as described. The message names the place and the cause."""


class SimulationError(RuntimeError):
    """A run went wrong, so it gives no numbers. The message names the cause."""


class InputChanged(BaseException):
    """An input is no longer what the keys stand for. No `except Exception` of a model may swallow this."""


@dataclass(frozen=True, kw_only=True)
class Request:
    """One row of the data table: a quantity to compute. Units are GeV, fm and percent."""

    observable: str
    place: str = "the data table"
    """Where the row stands, for messages, such as "data.csv, line 4"."""
    system: str | None = None
    species: str | None = None
    cent_min: float | None = None
    cent_max: float | None = None
    pt_min: float | None = None
    pt_max: float | None = None
    y_min: float | None = None
    y_max: float | None = None
    eta_min: float | None = None
    eta_max: float | None = None
    pt_edges: str | None = None
    """Bin edges, separated by spaces, for observables that average over bins."""
    eta_gap: float | None = None
    """The least distance in pseudorapidity between the two sides of a correlation."""
    ref_pt_min: float | None = None
    ref_pt_max: float | None = None
    ref_eta_min: float | None = None
    ref_eta_max: float | None = None
    """The ranges of the charged hadrons against which a flow is measured."""


@dataclass(frozen=True, kw_only=True)
class Task:
    """One independent piece of the work at a parameter point."""

    key: str
    """Hash of all that the result depends on, the random stream apart."""
    label: str
    """Readable name within the point, such as "AuAu200 0-5% event 0 samples 0-249"."""
    needs: tuple[str, ...]
    """Entries that a stored summary must hold to stand for this task."""
    system: str = ""
    cpu_seconds: float | None = None
    """A rough estimate, where the model has one."""
    summary_bytes: int = 0
    """A rough estimate."""
    spec: Any = None
    """The model's own description of the piece."""
    after: tuple[str, ...] = ()
    """The keys of earlier tasks of the point, whose summaries this one starts from."""
    given: Sequence[Summary] = ()
    """Those summaries. Whoever runs the task puts them in."""
    interim: bool = False
    """Whether its summary serves later tasks alone."""


@dataclass(frozen=True)
class Estimate:
    """Values and statistical errors, one per request. NaN marks statistics too thin for a value."""

    values: Array
    errors: Array
    warnings: list[str] = field(default_factory=list)


class Model(Protocol):
    """A model bound to its requests. It can be sent to another process, and building it runs nothing."""

    def placeholders(self) -> Mapping[str, str] | None:
        """Each parameter that the settings use, with its place; None if the model takes any."""

    def functions(self, parameters: Parameters) -> Mapping[str, "Function"]:
        """Functions such as eta/s(T) through which parameters act. The point gives their ranges."""

    def provenance(self, parameters: Parameters) -> list[Provenance]:
        """The programs and plug-ins that it runs."""

    def sources(self, parameters: Parameters) -> list[str]:
        """The methods that it uses, each with where it was published."""

    def check(self, parameters: Parameters) -> None:
        """Raise `ModelInputError` unless the settings are valid at this point. Simulates nothing."""

    def shortfalls(self, parameters: Parameters) -> dict[str, bool]:
        """What is known beforehand to have too few events, each with whether it can have no value at all."""

    def freeze(self, folder: Path) -> None:
        """Copy into `folder` whatever `run` would otherwise read from the user's files."""

    def prepare(self) -> None:
        """Compile or load whatever `run` needs. Safe to call from many processes at once."""

    def tasks(self, parameters: Parameters) -> list[Task]:
        """The pieces of work at one point."""

    def run(self, parameters: Parameters, task: Task, seed: int) -> Summary:
        """Do one piece. The result depends on `task.key` and the campaign's `seed` alone."""

    def reduce(self, parameters: Parameters, summaries: Sequence[Summary]) -> Estimate:
        """Combine the summaries of `tasks(parameters)` but the interim ones, given in that order."""


def run_tasks(model: Model, parameters: Parameters, seed: int, wanted: Sequence[Task] = ()) -> list[Summary]:
    """In this process, the summaries of the `wanted` tasks, or else those that `reduce` takes."""
    tasks = model.tasks(parameters)
    by_key, held = {task.key: task for task in tasks}, {}
    users = Counter(key for task in tasks for key in task.after)

    def given(key: str) -> Summary:
        if key not in held:
            held[key] = run(by_key[key])
        users[key] -= 1
        return held[key] if users[key] else held.pop(key)

    def run(task: Task) -> Summary:
        return model.run(parameters, replace(task, given=[*map(given, task.after)]), seed)

    return [run(task) for task in wanted or tasks if wanted or not task.interim]


_canonical = json.JSONEncoder(sort_keys=True).encode


def fingerprint(*parts: object) -> str:
    """A 128-bit hash of JSON-like values, as 32 hexadecimal digits."""
    return hashlib.blake2b(_canonical(parts).encode(), digest_size=16).hexdigest()


@cache
def runners_source() -> str:
    """A hash of the code of all models."""
    files = sorted(Path(__file__).parent.rglob("*.py"))
    return fingerprint([file.read_text(encoding="utf-8") for file in files])


def random_stream(seed: int, identity: str) -> np.random.Generator:
    """The generator that belongs to a campaign seed and a `fingerprint`."""
    return np.random.default_rng([seed, int(identity, 16)])
