"""Independent initial states in order of centrality, and the sums of any class among them."""

from collections.abc import Callable
from itertools import pairwise

import numpy as np

from littlebang.runners.model import Array
from littlebang.runners.observables.centrality import Pool, class_weights, equal_weights
from littlebang.runners.observables.tally import Jackknife

_EVENTS_PER_PART = 12


class Ensemble:
    """`column` gives a named entry for each event, and `groups` its group in the jackknife.

    Events are ranked by the last of `activity`, and by the earlier ones where that is equal. With `sizes`,
    each entry is the mean of so many events.
    """

    def __init__(
        self,
        column: Callable[[str], Array],
        groups: Array,
        activity: tuple[Array, ...],
        pool: Pool | None = None,
        sizes: Array | None = None,
    ) -> None:
        self._column, self._sizes, self._order = (
            column,
            np.bincount(groups, sizes),
            np.lexsort(activity)[::-1],
        )
        self._pool, self._equal = (
            pool,
            equal_weights(groups[self._order], 1 if sizes is None else sizes[self._order]),
        )

    def between(self, low: float, high: float, most_parts: int = 1) -> Jackknife:
        """The class between two percentiles. It divides into as many parts as its events allow."""

        def divide() -> list[Jackknife]:
            parts = min(most_parts, int(self._sizes.sum() * (high - low) / 100 / _EVENTS_PER_PART + 1e-9))
            return [self.between(*ends) for ends in pairwise(np.linspace(low, high, parts + 1))]

        edges = low / 100, high / 100
        weights = self._pool.weights(*edges)[:, self._order] if self._pool else self._equal
        span, weights = class_weights(weights, *edges)
        return Jackknife(lambda name: weights @ self._column(name)[self._order[span]], self._sizes, divide)
