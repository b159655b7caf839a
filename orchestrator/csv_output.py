"""Tables written for other programs."""

import re
from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from littlebang.orchestrator.errors import InputError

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
    safe = table.apply(lambda column: column if column.dtype.kind in "biuf" else column.map(_defuse))
    safe.rename(columns=_defuse).to_csv(path, index=False, na_rep=missing)
