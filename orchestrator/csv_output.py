"""Tables written for other programs."""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from littlebang.orchestrator.errors import InputError
from littlebang.runners.formats.numbers import number_lines

_FORMULA = re.compile(r"(?![+-]?[\d.]*([eE][+-]?\d+)?\Z)\s*[=+@-]")


def _defuse(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell


def check_destination(path: Path, inputs: Iterable[Path] = ()) -> None:
    """Refuse a path that cannot be written, before the work that would fill it."""
    if path.resolve() in (each.resolve() for each in inputs):
        raise InputError(f"{path}: this is an input, which would be lost. Give the name of another file.")
    if path.is_dir():
        raise InputError(f"{path}: this is a folder. Give the name of a file.")
    if not path.parent.is_dir():
        raise InputError(f"{path}: there is no folder {path.parent}.")


def write_csv(table: pd.DataFrame, path: Path | str, *, missing: str = "nan") -> None:
    """Write numbers in full, and put an apostrophe before text that a spreadsheet would run as a formula."""
    table = table.rename(columns=_defuse)
    plain = Path(path).suffix == ".csv" and table.size and (table.dtypes == np.float64).all()
    if plain and np.isfinite(values := table.to_numpy()).all():
        with Path(path).open("w", encoding="utf-8", newline="") as file:
            table[:0].to_csv(file, index=False)
            file.writelines(number_lines(list(values.T), ","))
    else:
        safe = table.apply(lambda column: column if column.dtype.kind in "biuf" else column.map(_defuse))
        safe.to_csv(path, index=False, na_rep=missing)
