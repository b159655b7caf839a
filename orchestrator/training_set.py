"""Runs that were made elsewhere: read from a table model's files, matched by name, and screened."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from littlebang.analysis.arrays import some
from littlebang.analysis.components import varies
from littlebang.analysis.screening import screen
from littlebang.analysis.settings import Parameter
from littlebang.orchestrator.errors import InputError
from littlebang.orchestrator.run_matching import RUN_COLUMNS, match_runs
from littlebang.orchestrator.status import MOST_FAILURES_LISTED
from littlebang.orchestrator.store import digest
from littlebang.runners.model import Array, fingerprint
from littlebang.runners.table_model import TableSettings
from littlebang.runners.tables import Table, read_table

if TYPE_CHECKING:
    import xarray as xr


@dataclass(frozen=True)
class _Part:
    """The training runs, or the validation runs. Whatever a file lacks is NaN."""

    design: Array
    outputs: Array
    errors: Array
    places: list[str]
    causes: list[str]
    notes: list[str]


def _read_part(
    files: list[Path | None], parameters: Mapping[str, Parameter], names: list[str], *, training: bool
) -> _Part:
    """`files` are the design, the outputs and the errors. Validation runs may lack observables."""
    assert files[0] and files[1]
    needed = [name for name, parameter in parameters.items() if parameter.value is None]
    table = read_table(files[0], required=needed, expected=list(parameters))
    design = table.matrix(list(parameters))
    for axis, (name, parameter) in enumerate(parameters.items()):
        if name not in table:
            design[:, axis] = parameter.value

    def read(path: Path) -> tuple[Table, Array, Array]:
        other = read_table(path, required=names if training else (), expected=names)
        other, rows = match_runs(table, other, [*parameters, *names])
        return other, rows, np.where(rows[:, None] < 0, np.nan, other.matrix(names)[rows])

    source, rows, outputs = read(files[1])
    errors = read(files[2])[2] if files[2] else np.zeros_like(outputs)
    there = np.array([name in source for name in names])
    if not there.any():
        raise InputError(f"{source.path}: no column is named after an observable, such as {names[0]!r}.")
    given = [name for name, present in zip(names, there, strict=True) if present]
    causes = screen(
        design, outputs[:, there], errors[:, there], parameters=list(parameters), observables=given
    )
    places = [
        table.place(run) if row < 0 or np.isnan(design[run]).any() else source.place(row)
        for run, row in enumerate(rows.tolist())
    ]

    notes, usable = [], np.array([not cause for cause in causes])
    if not there.all():
        notes.append(
            f"{source.path.name} has only {there.sum()} of the {len(names)} observables, and tests those."
        )
    known = {table.index(name) for name in (*parameters, *names, *RUN_COLUMNS) if name in table}
    extra = [
        name
        for index, (name, cells) in enumerate(table.items())
        if index not in known and len(set(cells)) > 1
    ]
    if extra:
        notes.append(
            f"In {table.path.name}, {some(extra)} changes from run to run but is not under [parameters]. "
            "If it acts on the outputs, the emulator takes that for noise."
        )
    if files[2] and (bad := np.count_nonzero(~(errors[usable] >= 0))):
        notes.append(
            f"In {files[2].name}, {bad} errors are missing or negative. Each takes its column's median."
        )
    return _Part(design, outputs, errors, places, causes, notes)


def _remarks(
    design: Array, outputs: Array, parameters: Mapping[str, Parameter], names: list[str]
) -> list[str]:
    """What is odd about the usable training runs, and what becomes of it."""
    notes, outside = [], np.zeros(len(design), bool)
    for column, changes, (name, parameter) in zip(design.T, varies(design), parameters.items(), strict=True):
        low, high, reach = column.min(), column.max(), 0.1 + 3 / len(column)
        if parameter.value is None:
            outside |= ~parameter.allows(column)
        if not changes and (parameter.value is None or not np.isclose(parameter.value, low)):
            notes.append(f"{name} is {low:g} in every run, so the emulator does not depend on it.")
        elif changes and max(low - parameter.min, parameter.max - high) > reach * (high - low):
            notes.append(f"The runs cover {name} from {low:g} to {high:g}. The rest is extrapolated.")
    if outside.any():
        notes.append(
            f"{outside.sum()} training runs lie outside the prior. They are kept, and help near its edges."
        )
    changing = varies(outputs)
    columns = {
        "are the same in every run, and are predicted as constants": ~changing,
        "hold zeros, which are kept as values": changing & (outputs == 0).any(axis=0),
        "hold both signs, which are kept as they are": (outputs < 0).any(axis=0) & (outputs > 0).any(axis=0),
    }
    for words, mask in columns.items():
        if mask.any():
            notes.append(f"These outputs {words}: {some(np.array(names)[mask].tolist())}.")
    return notes


@dataclass(frozen=True)
class TrainingSet:
    """All runs, the training runs first."""

    design: Array
    outputs: Array
    errors: Array
    training: Array
    usable: Array
    failures: list[dict[str, object]]
    warnings: list[str]

    @property
    def key(self) -> str:
        return fingerprint(
            digest(self.design, self.outputs, self.errors, self.training, self.usable),
            self.failures,
            self.warnings,
        )

    def to_dataset(self, parameters: list[str], observables: list[str]) -> "xr.Dataset":
        from littlebang.orchestrator.outcomes import tabulate

        arrays = self.design, self.outputs, self.errors, self.training, self.usable
        facts = {
            "failure_count": int((~self.usable).sum()),
            "failures": self.failures,
            "warnings": self.warnings,
        }
        return tabulate(*arrays, parameters=parameters, observables=observables).assign_attrs(facts)


def read_training_set(
    settings: TableSettings,
    folder: Path,
    parameters: Mapping[str, Parameter],
    names: list[str],
    max_failed: float,
) -> TrainingSet:
    """Raises `InputError` if the files do not fit together, or more than `max_failed` of the runs fail."""

    def read(*files: str | None, training: bool) -> _Part:
        return _read_part(
            [folder / file if file else None for file in files], parameters, names, training=training
        )

    parts = [first := read(settings.design, settings.outputs, settings.errors, training=True)]
    if settings.validation_design:
        parts.append(read(settings.validation_design, settings.validation_outputs, None, training=False))
    design, outputs, errors = (
        np.concatenate([getattr(p, name) for p in parts]) for name in ("design", "outputs", "errors")
    )
    places, causes, notes = (
        [item for p in parts for item in getattr(p, name)] for name in ("places", "causes", "notes")
    )
    training = np.arange(len(design)) < len(first.design)

    trained = {
        (design[run].tobytes(), outputs[run].tobytes()) for run, cause in enumerate(first.causes) if not cause
    }
    for run in np.flatnonzero(~training):
        if (design[run].tobytes(), outputs[run].tobytes()) in trained:
            causes[run] = "it is also a training run"
    usable = np.array([not cause for cause in causes])
    lost = np.flatnonzero(~usable).tolist()
    failed = [run for run in lost if training[run] and "repeats" not in causes[run]]
    if len(failed) > max_failed * training.sum() or not usable[training].any():
        worst = np.isnan(first.outputs).sum(axis=0)
        hint = f" {names[worst.argmax()]!r} is missing in {worst.max()} of them." * bool(worst.max())
        raise InputError(
            f"{places[failed[0]]}: {causes[failed[0]]}. {len(failed)} of {training.sum()} training runs "
            f"cannot be used.{hint} Mend the runs, or remove an observable that fails from the data table."
        )

    for kind, count in Counter(causes[run].partition(":")[0] for run in lost).items():
        example = next(run for run in lost if causes[run].startswith(kind))
        notes.append(
            f"{count} runs are left out, as at {Path(places[example]).name}, where {causes[example]}."
        )
    failures: list[dict[str, object]] = [
        {
            "point": f"point {run}",
            "task": Path(places[run]).name,
            "cause": causes[run],
            "parameters": {
                name: x for name, x in zip(parameters, design[run].tolist(), strict=True) if np.isfinite(x)
            },
        }
        for run in lost[:MOST_FAILURES_LISTED]
    ]
    notes += _remarks(design[usable & training], outputs[usable & training], parameters, names)
    return TrainingSet(design, outputs, errors, training, usable, failures, notes)
