"""HEPData's matrices of correlations and covariances."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np

from littlebang.orchestrator.covariance import Block
from littlebang.orchestrator.errors import InputError
from littlebang.orchestrator.imports.hepdata import Bin, Point, Variable
from littlebang.orchestrator.imports.meaning import (
    MISSING,
    Reader,
    Row,
)
from littlebang.orchestrator.imports.source import Source
from littlebang.runners.model import Array


def _matrix(path: Path, reader: Reader, variable: Variable, kept: list[int]) -> Array:
    """The two axes of a matrix name the bins as the data do, or count them from 0 or from 1."""
    own = Reader(path)
    if len(own.variables) != 1 or len((table := own.variables[0]).axes) != 2:
        raise InputError(f"{path}: a matrix has one variable and two axes, but the file has:{own.listing()}")

    def label(of: Reader, point: Point, bin_: Bin) -> tuple[float, ...]:
        return tuple(np.round(of.ends(point, bin_) or [of.number(point, bin_.value)], 9).tolist())

    pairs = [[label(own, point, each) for each in point.bins] for point in table.points]
    used, count = {each for pair in pairs for each in pair}, len(variable.points)
    namings = [[label(reader, point, point.bins[0]) for point in variable.points if point.bins]]
    namings += [
        [
            (reader.number(point, point.bins[0].value),)
            for point in variable.points
            if point.bins and point.bins[0].low and point.bins[0].value
        ]
    ]
    namings += [[(float(start + at),) for at in range(count)] for start in (1, 0)]
    naming = next(
        (
            each
            for each in namings
            if len(set(each)) == count and {each[at] for at in kept} <= used <= set(each)
        ),
        None,
    )
    if naming is None:
        raise InputError(f"{path}: its bins are not those of {variable.name!r} in {reader.path.name}.")
    matrix, place = np.full((count, count), np.nan), {name: at for at, name in enumerate(naming)}
    for (first, second), point in zip(pairs, table.points, strict=True):
        if point.value.lower() not in MISSING:
            matrix[place[first], place[second]] = own.number(point, point.value.removesuffix("%"))
    matrix = np.where(np.isnan(matrix), matrix.T, matrix)[np.ix_(kept, kept)]
    for i, j in np.argwhere(
        ~(np.abs(matrix - matrix.T) <= 1e-3 * np.sqrt(np.abs(np.outer(*[matrix.diagonal()] * 2))))
    ):
        raise InputError(
            f"{path}: the entry for bins {kept[i] + 1} and {kept[j] + 1} is missing, or not symmetric."
        )
    return (matrix + matrix.T) / 2


def read_blocks(
    folder: Path, reader: Reader, variable: Variable, source: Source, rows: list[Row]
) -> Iterator[Block]:
    kept = [at for at, point in enumerate(variable.points) if point.value.lower() not in MISSING]
    stat, systematic = (
        np.array([row.get(name, 0) for row in rows], float) for name in ("stat_err", "sys_err")
    )
    total = np.array(
        [row.get("error", both) for row, both in zip(rows, np.hypot(stat, systematic), strict=True)], float
    )
    for part, file in (source.correlation | source.covariance).items():
        errors, matrix = (
            {"stat": stat, "sys": systematic, "total": total}[part],
            _matrix(folder / file, reader, variable, kept),
        )
        if part in source.covariance:
            matrix = matrix * source.scale**2
            if not total.any():  # The matrix is all that the table says of its errors.
                errors = np.sqrt(matrix.diagonal())
                for row, error in zip(rows, errors.tolist(), strict=True):
                    row["error"] = error
        elif not any(np.allclose(matrix.diagonal(), one, rtol=1e-3) for one in (1, 100)):
            raise InputError(f"{folder / file}: the diagonal is neither 1 nor 100. Is this a covariance?")
        else:
            matrix = matrix / matrix.diagonal().mean() * np.outer(errors, errors)
        yield Block(0, matrix - np.diag(errors**2), part != "stat")
