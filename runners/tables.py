"""The one reader of users' tables: delimited text, as people and spreadsheets save it."""

import csv
import io
import math
import re
from collections import defaultdict
from collections.abc import Container, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import islice
from operator import itemgetter
from pathlib import Path

import charset_normalizer
import numpy as np

from littlebang.runners.model import Array, ModelInputError
from littlebang.runners.settings import suggest

MAX_BYTES = 256 * 2**20
HEADER_SEARCH_ROWS = 200
_HEADER_SEARCH_BYTES = 2**20
DELIMITERS = ",;\t| "

_ABSENT = {"", "nan", "na", "n/a", "#n/a", "null", "none", "-"}
_FAILED = _ABSENT | {sign + word for sign in ("", "+", "-") for word in ("nan", "inf", "infinity")}
_PLAIN_NUMBERS = re.compile(r"[0-9.eE+\- ]*")
_SPREADSHEET_ERROR = re.compile(r"#N/A|#[A-Z/0]+[!?]")
_NUMBER = re.compile(r"[+-]?(\d+[.,]?\d*|[.,]\d+)([dDeE][+-]?\d+)?")
_MAYBE_THOUSANDS = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")

Row = tuple[int, list[str]]
"""A line number and the cells that start on that line."""


@lru_cache(maxsize=2**15)
def _plain(name: str) -> str:
    return re.sub(r"[\s_]+", "_", name.strip()).casefold()


def _only_numbers(cells: Sequence[str]) -> bool:
    return bool(_PLAIN_NUMBERS.fullmatch("".join(cells)))


@dataclass(frozen=True)
class Table:
    """Named columns of text. `name in table` tells whether a column is there."""

    path: Path
    columns: tuple[str, ...]
    """The names as the file spells them."""
    rows: list[Row]
    delimiter: str
    gaps: tuple[int, ...] = ()
    """The lines below the header that hold separators alone. They are not among the rows."""
    places: tuple[str, ...] = ()
    """Of the rows, if they come from several files."""

    @cached_property
    def _alike(self) -> dict[str, list[int]]:
        alike = defaultdict(list)
        for index, column in enumerate(self.columns):
            alike[_plain(column)].append(index)
        return alike

    def _matches(self, name: str) -> list[int]:
        """Columns called `name`. Case and spacing count only where they tell two columns apart."""
        alike = self._alike.get(_plain(name), [])
        return [index for index in alike if self.columns[index] == name] or alike

    def __len__(self) -> int:
        return len(self.rows)

    def __contains__(self, name: str) -> bool:
        return bool(self._matches(name))

    def only(self, rows: Sequence[int]) -> "Table":
        return replace(self, rows=[self.rows[row] for row in rows], places=tuple(map(self.place, rows)))

    def place(self, row: int) -> str:
        """Where a row stands, such as "data.csv, line 4"."""
        return self.places[row] if self.places else f"{self.path}, line {self.rows[row][0]}"

    def index(self, name: str) -> int:
        """The position of a column."""
        found = self._matches(name)
        if not found:
            listed = f"The columns are: {', '.join(self.columns[:30])}{', ...' * (len(self.columns) > 30)}."
            near = suggest(name, self.columns) if len(self.columns) > 30 else ""
            hint = near if near.startswith("Did") else listed
            raise ModelInputError(f"{self.path}: no column is called {name!r}. {hint}")
        if len(found) > 1:
            raise ModelInputError(f"{self.path}: {len(found)} columns are called {name!r}. Keep one.")
        return found[0]

    def texts(self, name: str) -> list[str]:
        """A column's cells, without surrounding spaces."""
        index = self.index(name)
        return [cells[index] for _, cells in self.rows]

    def items(self) -> Iterator[tuple[str, list[str]]]:
        """Every column's name and cells, with decimal commas turned into points."""
        for index, name in enumerate(self.columns):
            cells = [cells[index] for _, cells in self.rows]
            numeric = self.delimiter != "," and all(_NUMBER.fullmatch(cell) for cell in cells if cell)
            yield name, [cell.replace(",", ".") for cell in cells] if numeric else cells

    @property
    def is_bare(self) -> bool:
        """Whether the row that was taken for the header holds only numbers."""
        return all(_NUMBER.fullmatch(name) for name in self.columns)

    def _at_once(self, rows: Sequence[Sequence[str]]) -> Array | None:
        """Cells that are all plain numbers, as most are."""
        if self.delimiter == "," and all(_only_numbers(cells) for cells in rows):
            with suppress(ValueError):
                if np.isfinite(values := np.array(rows, float)).all():
                    return values
        return None

    def _column(self, name: str, absent: Container[str]) -> Array:
        if (plain := self._at_once([cells := self.texts(name)])) is not None:
            return np.asarray(plain[0])
        values = np.empty(len(self))
        for row, cell in enumerate(cells):
            try:
                values[row] = math.nan if cell.lower() in absent else self._number(cell)
            except ValueError as cause:
                raise ModelInputError(f"{self.place(row)}, column {name!r}: {cause}") from None
        return values

    def numbers(self, name: str, *, optional: bool = False) -> Array:
        """A column as finite floats. If `optional`, an empty cell gives NaN."""
        return self._column(name, _ABSENT if optional else ())

    def matrix(self, names: Sequence[str]) -> Array:
        """These columns of a program's output, with NaN for an absent column, an empty cell and infinity."""
        if len(names) > 1 and all(name in self for name in names):
            pick = itemgetter(*map(self.index, names))
            if (plain := self._at_once([pick(cells) for _, cells in self.rows])) is not None:
                return plain
        missing = np.full(len(self), np.nan)
        return np.column_stack([self._column(name, _FAILED) if name in self else missing for name in names])

    @cached_property
    def _decimal_marks(self) -> set[str]:
        """The marks that some cell uses in a way that cannot be a thousands separator."""
        numbers = (cell for _, cells in self.rows for cell in cells if _NUMBER.fullmatch(cell))
        sure = "".join(cell for cell in numbers if not _MAYBE_THOUSANDS.fullmatch(cell))
        return {mark for mark in ".," if mark in sure}

    def _number(self, cell: str) -> float:
        text = cell.replace("\N{MINUS SIGN}", "-")
        if not _NUMBER.fullmatch(text):
            raise ValueError(f"{cell!r} is not a number." if cell else "the cell is empty.")
        if _MAYBE_THOUSANDS.fullmatch(text):
            marks = self._decimal_marks or ({",", "."} if self.delimiter == ";" else {"."})
            mark = text[-4]
            if mark not in marks or (mark == "," and self._decimal_marks == {",", "."}):
                raise ValueError(
                    f"the {mark!r} in {cell!r} could mark decimals or thousands. "
                    "Use one decimal mark throughout, and no thousands separators."
                )
        if math.isinf(value := float(text.replace(",", ".").lower().replace("d", "e"))):
            raise ValueError(f"{cell!r} is too large.")
        return value


def _split(path: Path, text: str, delimiter: str) -> Iterator[Row]:
    """The rows that hold anything, if only a separator, each without its empty last cells."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    line, unbroken = 1, "\N{NO-BREAK SPACE}" in text
    try:
        for raw in reader:
            cells = list(
                map(str.strip, (cell.replace("\N{NO-BREAK SPACE}", " ") for cell in raw) if unbroken else raw)
            )
            while cells and not cells[-1]:
                cells.pop()
            if cells or (len(raw) > 1 and delimiter != " "):
                yield line, cells
            line = reader.line_num + 1
    except csv.Error as cause:
        raise ModelInputError(f"{path}, line {line}: {cause}. Is a quotation mark left open?") from None


def _is_comment(cells: list[str]) -> bool:
    return cells[0].startswith("#") and not _SPREADSHEET_ERROR.fullmatch(cells[0])


def _names(cells: list[str], delimiter: str) -> list[str]:
    """A row read as a header, which numpy and gnuplot write as a comment."""
    names = [cells[0].lstrip("# "), *cells[1:]]
    return names[1:] if delimiter == " " and not names[0] else names


def _find_header(path: Path, text: str, required: Sequence[str]) -> tuple[str, Row]:
    """The delimiter and row that give most of the required names; then the first row as wide as the data."""
    candidates, wanted = [], set(map(_plain, required))
    csv.field_size_limit(
        max(csv.field_size_limit(), _HEADER_SEARCH_BYTES)
    )  # A wide line is one cell to most delimiters.
    for delimiter in DELIMITERS:
        start = text[: text.find("\n", _HEADER_SEARCH_BYTES) + 1 or None]
        rows = list(islice((row for row in _split(path, start, delimiter) if row[1]), HEADER_SEARCH_ROWS))
        data_width = max((len(cells) for _, cells in rows[len(rows) // 2 :]), default=0)
        for line, cells in rows:
            names = _names(cells, delimiter)
            plain = set(map(str.casefold if _only_numbers(names) else _plain, names))
            found = len(plain & wanted)
            wide = len(names) >= max(data_width, 2)
            # Spaces also split titles, so they separate columns only where nothing else does.
            rank = (found, wide, delimiter != " ", not _is_comment(cells), -line, len(names))
            candidates.append((rank, delimiter, (line, names)))
    if not candidates:
        raise ModelInputError(f"{path}: the file is empty.")
    _, delimiter, header = max(candidates, key=lambda candidate: candidate[0])
    return delimiter, header


def read_text(path: Path, limit: int | None = None) -> str:
    """A user's text file, in UTF-8, UTF-16 or Windows-1252."""
    limit = limit or MAX_BYTES
    try:
        if path.stat().st_size > limit:
            raise ModelInputError(f"{path}: the file is larger than the limit of {limit >> 20} MiB.")
        raw = path.read_bytes()
    except FileNotFoundError:
        near = [other.name for other in path.parent.glob(f"*{path.suffix}")]
        hint = f" {suggest(path.name, near)}" if near else ""
        raise ModelInputError(f"{path}: no such file.{hint}") from None
    except OSError as cause:
        raise ModelInputError(f"{path}: {cause.strerror}.") from None
    readings = charset_normalizer.from_bytes(raw, cp_isolation=["utf_8", "utf_16", "cp1252"])
    # Valid UTF-8 is hardly ever meant otherwise, though another reading may look more like words.
    decoded = min(readings, key=lambda reading: reading.encoding != "utf_8", default=None)
    if decoded is None or "\0" in (text := str(decoded)):
        raise ModelInputError(f"{path}: this is not a text file. Save it as plain text (CSV) in UTF-8.")
    return text


def read_table(
    path: Path | str,
    *,
    required: Sequence[str] = (),
    expected: Sequence[str] = (),
    unnamed: Sequence[str] = (),
) -> Table:
    """Read a table of at least one row that has the `required` columns, or raise `ModelInputError`.

    Commas, semicolons, tabs, bars or spaces separate the cells. Lines above the header, empty rows and rows
    that start with "#" are skipped. The file may hold up to `MAX_BYTES`. Names that are `expected` help to
    find the header. If the file has none, its columns are called `unnamed`, where that is given.
    """
    path = Path(path)
    text = read_text(path)
    delimiter, (header_line, names) = _find_header(path, text, [*required, *expected])
    if unnamed and not set(map(_plain, names)) & set(map(_plain, [*required, *expected])):
        header_line, names = 0, list(unnamed)
    rows, gaps = [], []
    for line, cells in _split(path, text, delimiter):
        if line > header_line and not cells:
            gaps.append(line)
        if line <= header_line or not cells or _is_comment(cells) or cells == names:
            continue
        if len(cells) > len(names):
            header = f"the header on line {header_line} names" if header_line else "there should be"
            raise ModelInputError(
                f"{path}, line {line}: {len(cells)} cells, but {header} "
                f"{len(names)} columns. Put quotation marks around a cell that holds {delimiter!r}."
            )
        rows.append((line, cells + [""] * (len(names) - len(cells))))
    table = Table(path, tuple(names), rows, delimiter, tuple(gaps))
    for name in required:
        table.index(name)
    if not rows:
        raise ModelInputError(f"{path}: there are no rows below the header on line {header_line}.")
    return table
