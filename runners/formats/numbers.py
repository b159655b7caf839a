"""Rows of numbers as text, at the speed of a compiled JSON writer."""

from collections.abc import Iterator, Sequence

from pydantic_core import to_json

from littlebang.runners.model import Array

_NUMBERS_AT_ONCE = 100_000


def number_lines(columns: Sequence[Array], separator: str) -> Iterator[str]:
    """Whole lines, in pieces. The numbers must be finite, and get the fewest digits that restore them."""
    step = 1 + _NUMBERS_AT_ONCE // len(columns)
    for first in range(0, len(columns[0]), step):
        rows = list(zip(*(column[first : first + step].tolist() for column in columns), strict=True))
        yield to_json(rows)[2:-2].decode().replace("],[", "\n").replace(",", separator) + "\n"
