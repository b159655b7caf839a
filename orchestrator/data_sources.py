"""`[data]`: one data table from the user's own file and from HEPData's."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from pydantic import model_validator

from littlebang.orchestrator.covariance import ERROR_COLUMNS, Block, Systematics
from littlebang.orchestrator.data import read_requests
from littlebang.orchestrator.errors import InputError
from littlebang.orchestrator.imports.meaning import Row
from littlebang.orchestrator.imports.published import read_published
from littlebang.orchestrator.imports.source import Source
from littlebang.runners.settings import Settings, validate
from littlebang.runners.tables import Table, read_table, read_text

if TYPE_CHECKING:
    import pandas as pd


class DataSettings(Settings):
    file: str | None = None
    hepdata: tuple[Source, ...] = ()
    covariance: str | None = None
    systematics: Systematics | None = None
    unmeasured: tuple[str, ...] = ()
    """Observables or groups whose rows may lack a value. Such rows are only predicted."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.file or self.hepdata):
            raise ValueError('file is missing. Name the data table, as in file = "measurements.csv".')
        matrices = any(source.correlation or source.covariance for source in self.hepdata)
        if self.covariance and (self.systematics or matrices):
            other = "systematics" if self.systematics else "the other matrices"
            raise ValueError(f"a covariance file holds all correlations. Remove it, or remove {other}.")
        return self


@dataclass(frozen=True)
class Data:
    table: Table
    blocks: Sequence[Block] = ()


def _is_download(path: Path) -> bool:
    return path.suffix.lower() in (".yaml", ".yml") or read_text(path).lstrip('"').startswith("#: table_doi")


def _own_rows(table: Table) -> list[Row]:
    """With the columns that we know under our spelling, and their numbers free of the file's conventions."""
    known: dict[str, Sequence[Any]] = {name: table.texts(name) for name in ("name", "group") if name in table}
    taken = [*known]
    for name, spellings in (ERROR_COLUMNS | {"value": ("value",)}).items():
        for spelt in [each for each in spellings if each in table][:1]:
            known[name] = ["" if np.isnan(x) else x for x in table.numbers(spelt, optional=True).tolist()]
            taken.append(spelt)
    requests = [vars(request) for request in read_requests(table)]
    for name in (name for name in requests[0] if name != "place" and name in table):
        known[name] = ["" if own[name] is None else own[name] for own in requests]
        taken.append(name)
    used = set(map(table.index, taken))
    columns = known | {name: cells for at, (name, cells) in enumerate(table.items()) if at not in used}
    return [dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True)]


def _table(path: Path, rows: list[Row], places: list[str]) -> Table:
    columns = tuple(dict.fromkeys(name for row in rows for name in row))
    cells = [
        (int(place.rpartition(" ")[2]), [str(row.get(name, "")) for name in columns])
        for row, place in zip(rows, places, strict=True)
    ]
    return Table(path, columns, cells, ",", places=tuple(places))


def read_data(settings: DataSettings, folder: Path, *, binned: bool) -> Data:
    """With `binned`, a published point needs the range that it was measured in."""
    rows: list[Row] = []
    sources, places, blocks = list(settings.hepdata), [], []
    if settings.file and _is_download(folder / settings.file):
        sources.insert(0, Source(file=settings.file))
    elif settings.file:
        table = read_table(folder / settings.file, required=["observable"])
        if not sources:
            return Data(table)
        rows, places = _own_rows(table), list(map(table.place, range(len(table))))
    for source in sources:
        found = read_published(source, folder)
        if binned and found.vague:
            raise InputError(f"{folder / source.file}: {found.vague[0]} under [[data.hepdata]].")
        if settings.systematics and any(block.systematic for block in found.blocks):
            raise InputError(
                f"{folder / source.file}: its matrix and data.systematics would correlate the same errors."
            )
        blocks += [block._replace(first=len(rows)) for block in found.blocks]
        rows, places = rows + found.rows, places + found.places
    return Data(_table(folder / (settings.file or sources[0].file), rows, places), blocks)


def read_hepdata(file: Path | str, **keys: Any) -> "pd.DataFrame":
    """A HEPData table as rows of a data table. The keys are those of `[[data.hepdata]]`."""
    import pandas as pd

    return pd.DataFrame(read_published(validate(Source, {"file": str(file), **keys}, str(file)), Path()).rows)
