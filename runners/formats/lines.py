"""Text that is mostly rows of numbers, read at the speed of a disk."""

import re
from collections.abc import Iterator, Sequence
from typing import IO

import numpy as np

from littlebang.runners.formats.listed import WHOLE_COLUMNS
from littlebang.runners.jit import inline, leaf
from littlebang.runners.model import Array

LONGEST_LINE = 2**16
_CHUNK_BYTES = 2**20
_NEWLINE, _SPACE, _PLUS, _MINUS, _POINT, _ZERO, _SMALL_D, _SMALL_E = b"\n +-.0de"
_POWERS = 10.0 ** np.arange(309)
_MOST_DIGITS = 18
_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([de][+-]?\d+)?", re.ASCII | re.IGNORECASE)


@inline
def _at(text: Array, index: int) -> int:
    return np.int64(text[np.uint64(index)])  # type: ignore[return-value]


@inline
def _digits(text: Array, index: int, number: int) -> tuple[int, int, int]:
    """Append the digits at `index` to `number`. Returns the end, the number, and how many found no room."""
    dropped = 0
    while np.uint64(_at(text, index) - _ZERO) < 10:
        if number < 10**_MOST_DIGITS // 10:
            number = 10 * number + _at(text, index) - _ZERO
        else:
            dropped += 1
        index += 1
    return index, number, dropped


@inline
def _number(text: Array, index: int) -> tuple[int, float]:
    """The end of a number and its value, or NaN. Up to 15 digits and powers of 22, it is rounded exactly."""
    negative = _at(text, index) == _MINUS
    start = index + (negative | (_at(text, index) == _PLUS))
    index, mantissa, power = _digits(text, start, 0)
    count = index - start
    if _at(text, index) == _POINT:
        end, mantissa, dropped = _digits(text, index + 1, mantissa)
        count, power, index = count + end - index - 1, power + dropped - (end - index - 1), end
    if _SMALL_D <= _at(text, index) | 32 <= _SMALL_E:
        sign = _at(text, index + 1)
        start = index + 1 + ((sign == _MINUS) | (sign == _PLUS))
        index, exponent, _ = _digits(text, start, 0)
        count *= index > start
        power += -exponent if sign == _MINUS else exponent
    if count == 0 or _at(text, index) > _SPACE or power >= len(_POWERS):
        return index, np.nan
    value = float(mantissa)
    while power < 1 - len(_POWERS) and value > 0:
        value, power = value / _POWERS[-1], power + len(_POWERS) - 1
    scale = _POWERS[np.uint64(min(abs(power), len(_POWERS) - 1))]
    return index, (value * scale if power > 0 else value / scale) * (1 - 2 * negative)


@inline
def _skip_spaces(text: Array, index: int) -> int:
    while 0 < _at(text, index) <= _SPACE and _at(text, index) != _NEWLINE:
        index += 1
    return index


@leaf
def _scan(text: Array, whole: Array, values: Array, others: Array) -> tuple[int, int, int]:
    """Fill `values` with the rows, and `others` with the start, end, row and line of each other line.

    `text` ends with a newline. Returns the numbers of rows, of other lines, and of all lines.
    """
    index = rows = found = lines = 0
    while index < len(text):
        start = index = _skip_spaces(text, index)
        valid = True
        for column in range(len(whole)):
            index, value = _number(text, index)
            values[np.uint64(rows), np.uint64(column)] = value
            if not (
                abs(value) < 2**31 and value == np.floor(value) if whole[column] else abs(value) < np.inf
            ):
                valid = False
                break
            index = _skip_spaces(text, index)
        if valid and _at(text, index) == _NEWLINE:
            rows += 1
        elif _at(text, start) != _NEWLINE:
            while _at(text, index) != _NEWLINE:
                index += 1
            others[found, 0], others[found, 1], others[found, 2], others[found, 3] = start, index, rows, lines
            found += 1
        index, lines = index + 1, lines + 1
    return rows, found, lines


class Lines:
    """The rest of a file, which starts on line `number`. Empty lines are skipped.

    It gives, in order, runs of rows as the bytes of float64 `columns`, and each other line as text. `number`
    follows along, and stands at the end of a run.
    """

    def __init__(self, file: IO[bytes], columns: Sequence[str], number: int) -> None:
        self._file, self._columns, self.number = file, columns, number
        self.dtype = np.dtype([(name, "f8") for name in columns])
        self.unended = b""
        """A last line without a newline. It is not given."""

    def __iter__(self) -> Iterator[memoryview | str]:
        whole, first = np.array([name in WHOLE_COLUMNS for name in self._columns]), self.number
        others, size = np.empty((_CHUNK_BYTES // 2 + 1, 4), np.int32), self.dtype.itemsize
        values = np.empty(((_CHUNK_BYTES + LONGEST_LINE) // (2 * len(whole)) + 1, len(whole)))
        while fresh := self._file.read(_CHUNK_BYTES):
            text = self.unended + fresh
            end = text.rfind(b"\n") + 1
            rows, found, lines = _scan(np.frombuffer(text, np.uint8, end), whole, values, others)
            records, done = memoryview(values[:rows].tobytes()), 0
            for start, stop, row, line in [*others[:found].tolist(), (0, 0, rows, lines)]:
                if row > done:
                    self.number = first + line - 1
                    yield records[done * size : row * size]
                self.number, done = first + line, row
                if stop:
                    yield text[start:stop].decode(errors="replace").rstrip()
            first, self.unended = first + lines, text[end:]
            if len(self.unended) > LONGEST_LINE:
                raise ValueError(f"the line is longer than the limit of {LONGEST_LINE} characters.")

    def fault(self, line: str) -> str:
        """Why a line is no row."""
        words = line.split()
        for word, name in zip(words, self._columns, strict=False):
            if not _NUMBER.fullmatch(word) or not np.isfinite(value := float(word.lower().replace("d", "e"))):
                return f"{name} is {word[:30]!r}, which is not a finite number."
            if name in WHOLE_COLUMNS and not (value.is_integer() and abs(value) < 2**31):
                return f"{name} is {word[:30]!r}, which is not a whole number of 32 bits."
        return f"there are {len(words)} values, but a particle has {len(self._columns)}."
