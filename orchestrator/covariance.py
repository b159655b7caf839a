"""The covariance of the measurements: from their errors and correlations, or from a file."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat, model_validator
from scipy.linalg import lapack, solve_triangular

from littlebang.analysis.settings import Names
from littlebang.orchestrator.errors import InputError
from littlebang.runners.model import Array
from littlebang.runners.settings import Settings
from littlebang.runners.tables import Table, read_table

ERROR_COLUMNS = {"error": ("error",), "stat_err": ("stat_err", "stat"), "sys_err": ("sys_err", "sys")}
"""With the names that each may go by."""
_SINGULAR = 1e-12
"""A row is refused if the rows before it leave less than this share of its variance."""


class Systematics(Settings):
    """Rows with the same `by` are correlated by strength exp(-(d / length)^2 / 2), d in `over`."""

    by: Names | None = None
    over: str | None = None
    length: PositiveFloat | None = None
    strength: float = Field(default=1.0, ge=0, le=1)

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.over is None) != (self.length is None):
            raise ValueError("give both over and length, or neither.")
        return self


class Block(NamedTuple):
    """What a published matrix adds to the covariance of the rows from `first` on."""

    first: int
    addition: Array
    systematic: bool


def _error_columns(table: Table) -> list[Array]:
    """The total, statistical and systematic errors; NaN where they are not given."""
    names = [
        next((name for name in spellings if name in table), None) for spellings in ERROR_COLUMNS.values()
    ]
    if not any(names):
        raise InputError(
            f"{table.path}: there is no column 'error', 'stat_err' or 'sys_err'. "
            f"The columns are: {', '.join(table.columns)}."
        )
    columns = [table.numbers(name, optional=True) if name else np.full(len(table), np.nan) for name in names]
    for name, column in zip(names, columns, strict=True):
        for row in np.flatnonzero(column < 0).tolist():
            raise InputError(f"{table.place(row)}, column {name!r}: an error cannot be negative.")
    return columns


def _correlation(table: Table, systematics: Systematics) -> Array:
    correlation = np.full((len(table), len(table)), systematics.strength)
    for column in systematics.by or ():
        labels = np.unique([text.casefold() for text in table.texts(column)], return_inverse=True)[1]
        correlation *= labels[:, None] == labels
    if (over := systematics.over) and systematics.length:
        ends = [over] if over in table or f"{over}_min" not in table else [f"{over}_min", f"{over}_max"]
        place = np.mean([table.numbers(end, optional=True) for end in ends], axis=0)
        correlation *= np.nan_to_num(np.exp(-0.5 * ((place[:, None] - place) / systematics.length) ** 2))
    return correlation


def require_positive_definite(matrix: Array, names: list[str], place: object, hint: str) -> Array:
    """The matrix, or an `InputError` that names the first rows that are too strongly correlated."""
    factor, failed = lapack.dpotrf(matrix, lower=True)
    weak = np.flatnonzero(factor.diagonal() ** 2 <= _SINGULAR * matrix.diagonal())
    if not failed and not weak.size:
        return matrix
    row = min(weak.min(initial=len(names)), failed - 1 if failed else len(names))
    cause = f"the variance of {names[row]!r} is not positive"
    if matrix[row, row] > 0:
        lower = factor[:row, :row]
        shares = solve_triangular(
            lower, solve_triangular(lower, matrix[:row, row], lower=True), lower=True, trans=1
        )
        shares = np.abs(shares) * np.sqrt(matrix.diagonal()[:row])
        partners = [
            repr(names[other]) for other in np.argsort(-shares)[:4] if shares[other] > 0.1 * shares.max()
        ]
        cause = f"{names[row]!r} is too strongly correlated with {', '.join(partners)}"
    raise InputError(f"{place}: the covariance is not positive definite: {cause}. {hint}")


def from_errors(table: Table, names: list[str], systematics: Systematics | None) -> Array:
    """The variance is `error` squared, or else that of the statistical and systematic errors together."""
    total, statistical, systematic = _error_columns(table)
    errors = np.where(np.isnan(total), np.hypot(np.nan_to_num(statistical), np.nan_to_num(systematic)), total)
    for row in np.flatnonzero(errors**2 == 0).tolist():
        raise InputError(f"{table.place(row)}: the error is zero or missing. Give a positive error.")
    if systematics is None:
        return np.diag(errors**2)
    if np.isnan(systematic).all():
        raise InputError(f"{table.path}: data.systematics needs a column 'sys_err'.")
    covariance = _correlation(table, systematics) * np.outer(*[np.nan_to_num(systematic)] * 2)
    np.fill_diagonal(covariance, errors**2)
    hint = "Give these rows statistical errors, or lower data.systematics.strength."
    return require_positive_definite(covariance, names, table.path, hint)


def with_blocks(covariance: Array, blocks: Sequence[Block], names: list[str], place: Path) -> Array:
    for first, addition, _ in blocks:
        covariance[first : first + len(addition), first : first + len(addition)] += addition
    return require_positive_definite(covariance, names, place, "Check its matrix.") if blocks else covariance


def from_file(path: Path, names: list[str]) -> Array:
    """A matrix with the rows' names above its columns and, optionally, before its rows; or bare numbers."""
    table = read_table(path)
    if table.is_bare:
        table = replace(table, rows=[(table.rows[0][0] - 1, list(table.columns)), *table.rows])
        if len(table.columns) != len(names):
            raise InputError(
                f"{path}: {len(table.columns)} columns, but the data table has {len(names)} measured rows."
            )
        table = replace(table, columns=tuple(names))
    labels = [cells[0] for _, cells in table.rows]
    if not set(names) <= set(labels):
        labels = list(table.columns)
    columns = [table.index(name) for name in names]
    if len(labels) != len(table):
        raise InputError(f"{path}: {len(table)} rows and {len(labels)} columns do not make a square matrix.")
    rows = [labels.index(name) for name in names] if set(names) <= set(labels) else columns
    matrix = np.column_stack([table.numbers(name) for name in names])[rows]

    scale = np.sqrt(np.abs(np.outer(matrix.diagonal(), matrix.diagonal())))
    for i, j in np.argwhere(np.abs(matrix - matrix.T) > 1e-6 * scale):
        raise InputError(f"{path}: the matrix is not symmetric between {names[i]!r} and {names[j]!r}.")
    return require_positive_definite((matrix + matrix.T) / 2, names, path, "Check these entries.")
