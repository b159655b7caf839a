"""What the analysis modules share: the array type and the way to work in parallel."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from typing import Any, TypeVar

from numpy.typing import NDArray

Array = NDArray[Any]
Result = TypeVar("Result")
Progress = Callable[[int, int], None]
"""Is told the work done and the work in all."""


def map_on(
    executor: Executor | None, function: Callable[..., Result], *items: Iterable[Any]
) -> Iterator[Result]:
    """`map`, on an executor if there is one."""
    return executor.map(function, *map(list, items)) if executor else map(function, *items)
