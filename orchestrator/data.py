"""The data table: what to compute, under which names, and what was measured."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args, get_type_hints

import numpy as np

from littlebang.orchestrator.covariance import (
    ERROR_COLUMNS,
    Block,
    Systematics,
    from_errors,
    from_file,
    with_blocks,
)
from littlebang.orchestrator.errors import InputError
from littlebang.runners.model import Array, Estimate, Request
from littlebang.runners.tables import Table

if TYPE_CHECKING:
    import pandas as pd

MOST_MEASUREMENTS = 10_000
MEASURED_COLUMNS = ("value", *(name for spellings in ERROR_COLUMNS.values() for name in spellings))
REQUEST_COLUMNS = tuple(field.name for field in fields(Request) if field.name != "place")


@dataclass(frozen=True)
class Measurements:
    """The measured values of the data table's rows, their covariance and their groups.

    A row that is only predicted has NaN as its value and its variance.
    """

    values: Array
    covariance: Array
    groups: list[str]

    @property
    def errors(self) -> Array:
        return np.sqrt(self.covariance.diagonal())

    @property
    def measured(self) -> Array:
        return ~np.isnan(self.values)

    def completed(self, outputs: Array) -> "Measurements":
        """With stand-ins from the runs' `outputs`, which give the other rows a typical weight."""
        if (known := self.measured).all():
            return self
        spread, covariance = np.nanstd(outputs, axis=0), self.covariance.copy()

        def typical(own: Array) -> Array:
            ratios = np.abs(own[known & (spread > 0)]) / spread[known & (spread > 0)]
            found = spread * (np.median(ratios) if ratios.size else 1)
            return np.where(known, own, np.where(found > 0, found, 1))

        np.fill_diagonal(covariance, np.where(known, covariance.diagonal(), typical(self.errors) ** 2))
        return Measurements(typical(self.values), covariance, self.groups)


def _request_column(table: Table, name: str, annotation: Any) -> list[Any]:
    """A column in the type of the `Request` field of that name, with None for empty cells."""
    kinds = {annotation, *get_args(annotation)}
    if not kinds & {float, int}:
        return [text or None for text in table.texts(name)]
    numbers = [None if np.isnan(x) else x for x in table.numbers(name, optional=True).tolist()]
    if float in kinds:
        return numbers
    for row, number in enumerate(numbers):
        if number is not None and not number.is_integer():
            raise InputError(f"{table.place(row)}, column {name!r}: {number:g} is not a whole number.")
    return [None if number is None else int(number) for number in numbers]


def read_requests(table: Table) -> list[Request]:
    """One request per row, from the columns that are named after fields of `Request`."""
    types = get_type_hints(Request)
    columns = {name: _request_column(table, name, types[name]) for name in REQUEST_COLUMNS if name in table}
    requests = []
    for row in range(len(table)):
        given = {name: column[row] for name, column in columns.items() if column[row] is not None}
        if "observable" not in given:
            raise InputError(f"{table.place(row)}, column 'observable': the cell is empty.")
        requests.append(Request(place=table.place(row), **given))
    return requests


def _tags(request: Request) -> dict[str, str]:
    """Short texts for a request's fields, with the two ends of a range in one: "pi+", "cent=0-5"."""
    ends = defaultdict(list)
    for name in REQUEST_COLUMNS:
        if (value := getattr(request, name)) is not None:
            stem = name.removesuffix("_min").removesuffix("_max")
            ends[stem].append(value if isinstance(value, str) else f"{value:g}")
    bare = ("system", "species")
    return {stem: ("" if stem in bare else f"{stem}=") + "-".join(texts) for stem, texts in ends.items()}


def _tell_apart(tags: list[dict[str, str]]) -> list[str]:
    """For each row, those of its tags that the rows do not all share."""
    shared = set.intersection(*(set(row.items()) for row in tags))
    return [" ".join(text for key, text in row.items() if (key, text) not in shared) for row in tags]


def name_rows(table: Table, requests: list[Request]) -> list[str]:
    """A unique name per row: its `name`, or its observable with whatever tells it from its namesakes."""
    names = table.texts("name") if "name" in table else [""] * len(table)
    namesakes = defaultdict(list)
    for row, request in enumerate(requests):
        if not names[row]:
            namesakes[request.observable].append(row)
    known = {table.index(name) for name in (*MEASURED_COLUMNS, *REQUEST_COLUMNS) if name in table}
    carried = {name: cells for index, (name, cells) in enumerate(table.items()) if index not in known}

    for observable, rows in namesakes.items():
        tags = [_tags(requests[row]) for row in rows]
        for column, cells in carried.items():
            so_far = _tell_apart(tags)
            if len({(text, cells[row]) for text, row in zip(so_far, rows, strict=True)}) > len(set(so_far)):
                for row, own in zip(rows, tags, strict=True):
                    own[column] = f"{column}={cells[row]}"
        seen: Counter[str] = Counter()
        for row, suffix in zip(rows, _tell_apart(tags), strict=True):
            seen[suffix] += 1
            suffix = f"{suffix} #{seen[suffix]}".strip() if seen[suffix] > 1 else suffix
            names[row] = f"{observable}[{suffix}]" if suffix else observable

    taken: dict[str, int] = {}
    for row, name in enumerate(names):
        for claim in (name, f"{name}_sd"):
            if (other := taken.setdefault(claim, row)) != row:
                raise InputError(
                    f"{table.place(row)}: the name {name!r} clashes with {names[other]!r} on line "
                    f"{table.rows[other][0]}. Give each row a name of its own in the column 'name'."
                )
    return names


def with_estimate(table: Table, estimate: Estimate) -> "pd.DataFrame":
    """The rows, with a computed `value` and `error` in place of the measured ones."""
    import pandas as pd

    measured = {table.index(name) for name in MEASURED_COLUMNS if name in table}
    carried = {name: cells for index, (name, cells) in enumerate(table.items()) if index not in measured}
    return pd.DataFrame(carried | {"value": estimate.values, "error": estimate.errors})


def read_measurements(
    table: Table,
    names: list[str],
    covariance: Path | None,
    systematics: Systematics | None,
    blocks: Sequence[Block],
    unmeasured: Sequence[str] = (),
) -> Measurements:
    """The measured columns. A covariance file takes the place of the error columns."""
    if len(table) > MOST_MEASUREMENTS:
        raise InputError(
            f"{table.path}: {len(table)} rows, but a campaign takes at most {MOST_MEASUREMENTS}."
        )
    groups = table.texts("group") if "group" in table else [""] * len(table)
    labels = np.array([table.texts("observable"), groups])
    for name in set(unmeasured) - set(labels.flat):
        raise InputError(
            f"data.unmeasured: no row of {table.path.name} has the observable or group {name!r}."
        )
    spared = np.isin(labels, unmeasured).any(axis=0) & np.isnan(table.numbers("value", optional=True))
    if not (kept := np.flatnonzero(~spared).tolist()):
        raise InputError(f"{table.path}: no row has a measured value.")
    places = tuple(table.places[row] for row in kept) if table.places else ()
    own, names = (
        replace(table, rows=[table.rows[row] for row in kept], places=places),
        [names[row] for row in kept],
    )
    blocks = [block._replace(first=kept.index(block.first)) for block in blocks]
    values = np.full(len(table), np.nan)
    values[kept], matrix = own.numbers("value"), np.diag(values)
    matrix[np.ix_(kept, kept)] = (
        from_file(covariance, names)
        if covariance
        else with_blocks(from_errors(own, names, systematics), blocks, names, table.path)
    )
    return Measurements(values, matrix, groups)
