"""Which row of one table belongs to which run of another. Where that is in doubt, nothing is guessed."""

import re
from bisect import bisect
from collections import Counter
from dataclasses import replace

import numpy as np

from littlebang.orchestrator.errors import InputError
from littlebang.runners.model import Array
from littlebang.runners.tables import Table

_NAMES = ("run", "run_id", "id", "idx", "point", "design_point")
_INDICES = ("index", "")
"""What pandas adds by itself. These count only where the runs have no names."""
RUN_COLUMNS = (*_NAMES, *_INDICES)


def _labels(table: Table, column: str) -> list[str]:
    return [re.sub(r"^0*(\d+)([.,]0+)?$", r"\1", label) for label in table.texts(column)]


def _by_label(design: Table, other: Table, columns: list[str]) -> Array:
    runs, rows = (_labels(table, column) for table, column in zip((design, other), columns, strict=True))
    if runs == rows:
        return np.arange(len(runs))
    for table, labels, column in zip((design, other), (runs, rows), columns, strict=True):
        label, count = Counter(labels).most_common(1)[0]
        if count > 1:
            raise InputError(
                f"{table.place(labels.index(label))}: {count} runs have {label!r} in the column {column!r}, "
                "but the files list different runs, so each needs a name of its own."
            )
    found = {label: row for row, label in enumerate(rows)}
    for label in sorted(found.keys() - set(runs), key=found.__getitem__):
        raise InputError(f"{other.place(found[label])}: {design.path.name} has no run {label!r}.")
    return np.array([found.get(label, -1) for label in runs])


def _require_order(table: Table, column: str, partner: Table) -> None:
    """Runs such as 1, 10, 2 have been sorted as text, and the other file's probably have not."""
    numbers = [[*map(float, re.findall(r"\d+", label))] for label in table.texts(column)]
    for row in range(1, len(numbers)):
        if numbers[row] < numbers[row - 1]:
            raise InputError(
                f"{table.place(row)}: the column {column!r} is out of order, and {partner.path.name} has "
                "none to match it by. Give both files a column 'run'."
            )


def _gaps(table: Table) -> list[int]:
    """The number of rows before each row of separators alone."""
    lines = [line for line, _ in table.rows]
    return [bisect(lines, line) for line in table.gaps]


def match_runs(design: Table, other: Table, taken: list[str]) -> tuple[Table, Array]:
    """The other table, and its row for each run of the design; -1 where it has none.

    Columns whose names are `taken` hold values, so they name no runs.
    """

    def first_of(names: tuple[str, ...], table: Table) -> str | None:
        return next((name for name in names if name in table and name not in taken), None)

    for names in (_NAMES, _INDICES):
        columns = [name for table in (design, other) if (name := first_of(names, table)) is not None]
        if len(columns) == 2:
            return other, _by_label(design, other, columns)
    for table, partner in ((design, other), (other, design)):
        if (column := first_of(RUN_COLUMNS, table)) is not None:
            _require_order(table, column, partner)

    if len(other) == len(design) and len(other.gaps) == len(design.gaps) and _gaps(other) != _gaps(design):
        raise InputError(
            f"{other.path}, line {other.gaps[0]}: this file and {design.path.name} have empty rows in "
            "different places. Write NaN for a failed run, and remove other empty rows."
        )
    if len(other) < len(design) == len(other) + len(other.gaps):  # Failed runs, saved as separators alone.
        other = replace(
            other, rows=sorted(other.rows + [(line, [""] * len(other.columns)) for line in other.gaps])
        )
    if len(other) != len(design):
        other.matrix(taken)  # A stray line of text is the more telling fault.
        raise InputError(
            f"{other.path}: {len(other)} runs, but {design.path.name} has {len(design)}. Give both the same "
            "runs in one order, with NaN for a failed one, or a column 'run' to match them by."
        )
    return other, np.arange(len(design))
