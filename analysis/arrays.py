"""What the analysis modules share: the array type, lists in messages, and the way to work in parallel."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

if TYPE_CHECKING:
    import xarray as xr

Array = NDArray[Any]
Progress = Callable[[int, int], None]
"""Is told the work done and the work in all."""


def some(items: Sequence[object], most: int = 5) -> str:
    """The first items, for a message."""
    return ", ".join(map(str, items[:most])) + f" and {len(items) - most} more" * (len(items) > most)


def stacked(posterior: "xr.Dataset", names: Iterable[str]) -> Array:
    """The draws of all chains, as [draw, parameter]."""
    return np.column_stack([posterior[name].values.ravel() for name in names])


def map_on(
    executor: Executor | None, function: Callable[..., Array], *items: Iterable[Any]
) -> Iterator[Array]:
    """`map`, on an executor if there is one.

    Results are arrays, and the same input gives the same calls in the same order. So an executor can store
    the results, and replay them after an interruption.
    """
    return executor.map(function, *map(list, items)) if executor else map(function, *items)
