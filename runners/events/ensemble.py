"""Independent initial states in order of centrality, and the sums of any class among them."""

from collections.abc import Callable

import numpy as np

from littlebang.runners.model import Array
from littlebang.runners.observables.centrality import class_weights
from littlebang.runners.observables.tally import Jackknife


class Ensemble:
    """`column` gives a named entry for each event, and `weights` is [replicate, event].

    Events are ranked by the last of `activity`, and by the earlier ones where that is equal.
    """

    def __init__(
        self, column: Callable[[str], Array], weights: Array, groups: Array, activity: tuple[Array, ...]
    ) -> None:
        self._column, self._sizes = column, np.bincount(groups)
        self._order = np.lexsort(activity)[::-1]
        self._weights = weights[:, self._order]

    def between(self, low: float, high: float) -> Jackknife:
        """The class between two percentiles."""
        span, weights = class_weights(self._weights, low / 100, high / 100)
        return Jackknife(lambda name: weights @ self._column(name)[self._order[span]], self._sizes)
