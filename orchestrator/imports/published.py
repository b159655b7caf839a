"""Rows of the data table, and their covariance, from the variables of a HEPData table."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from littlebang.orchestrator.covariance import Block
from littlebang.orchestrator.data import REQUEST_COLUMNS
from littlebang.orchestrator.errors import InputError
from littlebang.orchestrator.imports.hepdata import Point, Variable
from littlebang.orchestrator.imports.matrices import read_blocks
from littlebang.orchestrator.imports.meaning import (
    MISSING,
    Reader,
    Row,
    axis_of,
    gap_in,
    is_absolute,
    parse_range,
    range_columns,
)
from littlebang.orchestrator.imports.source import Source


@dataclass
class Published:
    rows: list[Row]
    places: list[str]
    blocks: list[Block]
    vague: list[str]
    """What a chain would have to know of the points, and does not."""


def _rows(reader: Reader, variable: Variable, source: Source) -> Iterator[tuple[Point, Row, str]]:
    """With what is left vague."""
    shared: Row = {"observable": variable.name, **gap_in(variable.name)}
    for name, text in variable.qualifiers:
        shared |= gap_in(f"{name} {text}")
        if (
            (axis := axis_of(name))
            and (ends := parse_range(text))
            and (not text.startswith("<") or axis == "pt" or is_absolute(name))
        ):
            shared |= range_columns(name, axis, *ends)
    if source.edges and len(source.edges) != len(variable.points) + 1:
        raise InputError(
            f"{reader.path}: {variable.name!r} has {len(variable.points)} points, so give one more edge."
        )
    axes = [source.bins if source.bins and not at else axis_of(name) for at, name in enumerate(variable.axes)]
    for number, point in enumerate(variable.points):
        if point.value.lower() in MISSING:
            continue
        ranges: Row = {}
        others: Row = {}
        for at, (name, axis, own) in enumerate(zip(variable.axes, axes, point.bins, strict=True)):
            ends = (
                (source.edges[number], source.edges[number + 1])
                if source.edges and not at
                else axis and reader.ends(point, own)
            )
            if not (found := range_columns(name, axis, *ends) if axis and ends else {}):
                others[name] = own.value or f"{own.low}-{own.high}"
            ranges |= found
        value = reader.number(point, point.value)
        errors = {
            "error" if part == "total" else f"{part}_err": abs(source.scale) * size
            for part, size in reader.errors(point, value).items()
        }
        measured = {"value": source.scale * value, **errors}
        row, vague = others | shared | ranges | (source.model_extra or {}) | measured, ""
        for name, given in [*variable.qualifiers, *others.items()]:
            if (axis := axis_of(name, loosely=True)) and not {f"{axis}_min", f"{axis}_max"} & row.keys():
                vague = f"{name}, {given!r}, is no plain range. Give {axis}_min and {axis}_max, or edges,"
        if not ranges and len(variable.points) > 1:
            vague = f"{variable.name!r} has no ranges of centrality, pT, y or eta. Give bins and edges"
        yield point, row, vague


def read_published(source: Source, folder: Path) -> Published:
    reader, found = Reader(folder / source.file), Published([], [], [], [])
    variables = [reader.chosen(wanted) for wanted in source.variable] or reader.variables
    owners: dict[tuple[Any, ...], int] = {}
    for number, variable in enumerate(variables):
        for point, row, vague in _rows(reader, variable, source):
            what = tuple((key, value) for key, value in row.items() if key in REQUEST_COLUMNS)
            if owners.setdefault(what, number) != number and "observable" in (source.model_extra or {}):
                raise InputError(
                    f"{reader.path}: several variables would be the same observable. "
                    f"Choose with variable:{reader.listing()}"
                )
            if len(variables) > 1:
                row["variable"] = reader.variables.index(variable) + 1
            found.rows.append(row)
            found.places.append(f"{reader.path}, line {point.line}")
            found.vague += [vague] * bool(vague)
    if not found.rows:
        raise InputError(f"{reader.path}: every value is missing.")
    if source.correlation or source.covariance:
        if len(variables) > 1:
            raise InputError(
                f"{reader.path}: a matrix is for one variable. Choose with variable:{reader.listing()}"
            )
        found.blocks += read_blocks(folder, reader, variables[0], source, found.rows)
    return found
