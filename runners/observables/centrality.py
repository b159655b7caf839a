"""Centrality classes among independent hydro events, as weights on those events.

Each set of weights comes as rows for a jackknife: all events, and then each group of them left out.
"""

import numpy as np
from scipy.special import softmax

from littlebang.runners.model import Array

_SLACK = 2.0
"""Events. A class with no more than these matches its pool halfway."""
_ITERATIONS = 10
_SAMPLE = 2**17


def equal_weights(groups: Array, sizes: Array | int = 1) -> Array:
    """[replicate, event], for events in the groups 0, 1, ... A single group cannot be left out."""
    kept = sizes * (groups != np.arange(-1, groups.max() + 1 if groups.any() else 0)[:, None])
    return kept / kept.sum(axis=1, keepdims=True)


class Pool:
    """The many initial states that the hydro events were chosen from, as rows of entropy, ecc2 and ecc3.

    `events` has the same columns. Both come with the group of each row.
    """

    def __init__(self, rows: Array, groups: Array, events: Array, event_groups: Array) -> None:
        order = np.argsort(rows[:, 0].astype(np.float32), kind="stable")[::-1]
        self._rows, self._groups, self._events = rows[order], groups[order], events.astype(float)
        self._kept = equal_weights(event_groups) > 0

    def _features(self, low: float, high: float) -> tuple[Array, Array]:
        """What a class's sums mostly depend on: for the events, and its mean in each replicate of the pool.

        They are scaled to be uncorrelated and of unit variance in the pool.
        """
        half, size = (high - low) / 2, len(self._rows)
        places = (np.clip([low - half, low, high, high + half], 0, 1) * (size - 1)).astype(int)
        knots = self._rows[places, 0].astype(float)
        typical = np.mean(self._rows[places[1] : places[2] + 1, 1:].astype(float) ** 2, axis=0)

        def of(rows: Array) -> Array:
            ramps = np.clip(rows[:, :1], knots[1:], knots[:-1]) - knots[1:]
            within = (knots[2] <= rows[:, :1]) & (rows[:, :1] <= knots[1])
            return np.hstack([ramps, within * (rows[:, 1:] ** 2 - typical)])

        # The features are constant beyond the outer knots, so a sample of the pool will do for their scale.
        sample = of(self._rows[:: 1 + size // _SAMPLE].astype(float))
        variances, axes = np.linalg.eigh(np.cov(sample.T))
        axes = axes[:, variances > 1e-14] / np.sqrt(variances[variances > 1e-14])
        sums = np.zeros((len(self._kept) - 1, axes.shape[1] + 1))
        for start in range(0, size, _SAMPLE):
            rows, groups = (each[start : start + _SAMPLE] for each in (self._rows, self._groups))
            for column, values in enumerate([None, *(of(rows.astype(float)) @ axes).T]):
                sums[:, column] += np.bincount(groups, values, len(sums))
        sums = sums.sum(axis=0) - np.pad(sums, [(1, 0), (0, 0)])
        return of(self._events) @ axes, sums[:, 1:] / sums[:, :1]

    def weights(self, low: float, high: float) -> Array:
        """`equal_weights`, tilted as little as it takes for a class to have the moments that the pool has.

        This is the calibration of survey sampling (Deville and Sarndal, J. Am. Stat. Assoc. 87, 376). It
        removes the noise that the initial states explain. Few events match loosely, so no weight runs away.
        """
        own, targets = self._features(low, high)
        slack = _SLACK / (len(own) * (high - low)) * np.eye(own.shape[1])

        def newton(shares: Array, target: Array) -> Array:
            mean = shares @ own
            curvature = (own.T * shares) @ own - np.outer(mean, mean) + slack
            return np.linalg.solve(curvature, mean - target + slack @ tilt)

        tilt = np.zeros(own.shape[1])
        for _ in range(_ITERATIONS):
            step = newton(softmax(own @ tilt), targets[0])
            tilt -= step / max(1, np.ptp(own @ step) / 3)
        weights = self._kept * softmax(own @ tilt)
        weights /= weights.sum(axis=1, keepdims=True)
        # The replicates lie close by, so one linear step matches each.
        for shares, target in zip(weights[1:], targets[1:], strict=True):
            shares *= 1 - (own - shares @ own) @ newton(shares, target)
        return weights


class ClassPool(Pool):
    """A minimum-bias pool, for events that are all of one class, between the fractions `edges`.

    They are matched to the class's mean entropy, whose replicates carry the noise of its edges.
    """

    def __init__(self, rows: Array, groups: Array, events: Array, event_groups: Array, edges: Array) -> None:
        super().__init__(rows, groups, events, event_groups)
        self._edges = edges

    def _features(self, low: float, high: float) -> tuple[Array, Array]:
        span, weights = class_weights(equal_weights(self._groups), *self._edges)
        means, own = weights @ self._rows[span, :1].astype(float), self._events[:, :1]
        scale = own.std() or 1.0
        return (own - means[0]) / scale, (means - means[0]) / scale


def class_weights(weights: Array, low: float, high: float) -> tuple[slice, Array]:
    """The part of `weights` between two fractions of events that are in order of centrality.

    Leaving a group out moves the edges. The weight that crosses one is spread over the events around it:
    otherwise the scatter of the one or two events right at the edge would count once for every group.
    """
    ends = weights[0].cumsum()
    spreads = [min((high - low) / 2, edge, 1 - edge) for edge in (low, high)]
    first, last = np.searchsorted(ends, [low - spreads[0], high + spreads[1]])
    span = slice(first, last + 1)
    own, ends, before = weights[:, span], ends[span], weights[:, :first].sum(axis=1)

    def below(edge: float) -> Array:
        """The share of each event that lies before an edge."""
        return np.clip((edge - ends) / own[0] + 1, 0, 1)

    found = own * (below(high) - below(low))
    for edge, spread, sign in zip((low, high), spreads, (1, -1), strict=True):
        if spread > 0:
            around = own[0] * (below(edge + spread) - below(edge - spread)) / (2 * spread)
            found += sign * np.outer(before + own @ below(edge) - edge, around)
    return span, found / (high - low)
