"""Centrality classes among independent hydro events, as weights on those events.

Each set of weights comes as rows for a jackknife: all events, and then each group of them left out.
"""

from collections.abc import Sequence

import numpy as np
from scipy.interpolate import BSpline
from scipy.special import softmax

from littlebang.runners.model import Array

_EVENTS_PER_KNOT = (12, 32)
"""For the dependence on the entropy, and for that of the response to the eccentricities."""
_MOST_INTERVALS = (20, 10)
_SLACK = 0.25
_ITERATIONS = 8


def equal_weights(groups: Array) -> Array:
    """[replicate, event], for events in the groups 0, 1, ... A single group cannot be left out."""
    kept = groups != np.arange(-1, groups.max() + 1 if groups.any() else 0)[:, None]
    return kept / kept.sum(axis=1, keepdims=True)


def _knots(pool: Array, intervals: int) -> Array:
    cells = pool[np.argsort(pool[:, 1])]
    quantiles = np.interp(np.linspace(0, cells[:, 0].sum(), intervals + 1), cells[:, 0].cumsum(), cells[:, 1])
    knots = np.unique([*quantiles, cells[0, 1] * (1 - 1e-6)] if quantiles[0] == quantiles[-1] else quantiles)
    return np.pad(knots, 1, mode="edge")


def _features(predictors: Array, knots: Sequence[Array]) -> Array:
    """Broken lines in the entropy, alone and times each squared eccentricity."""
    fine, coarse = (BSpline.design_matrix(predictors[:, 0], own, 1, True).toarray() for own in knots)
    return np.hstack([fine[:, 1:], *(coarse * column[:, None] for column in predictors.T[1:])])


def matched_weights(groups: Array, predictors: Array, pool: Array, pool_groups: Array) -> Array:
    """`equal_weights`, tilted as little as it takes for the events to have the moments of their pool.

    This is the calibration of survey sampling (Deville and Sarndal, J. Am. Stat. Assoc. 87, 376). It removes
    the noise that the `predictors` explain. Few events match the moments loosely, so no weight runs away.
    `pool` has rows of a count and of the means of the predictors.
    """
    events = len(groups)
    intervals = np.clip(events // np.array(_EVENTS_PER_KNOT), 1, _MOST_INTERVALS)
    knots = [_knots(pool, count) for count in intervals]
    own, wanted = _features(predictors, knots), _features(pool[:, 1:], knots)
    centre = np.average(wanted, axis=0, weights=pool[:, 0])
    # Whiten the features, so that the slack is the same in every direction.
    variances, axes = np.linalg.eigh((own - centre).T @ (own - centre) / events)
    axes = axes[:, variances > 1e-12] / np.sqrt(variances[variances > 1e-12])
    own, wanted = (own - centre) @ axes, (wanted - centre) @ axes
    slack = _SLACK * own.shape[1] / events * np.eye(own.shape[1])

    weights = equal_weights(groups)
    for row, start in enumerate(weights > 0):
        target = np.average(wanted, axis=0, weights=pool[:, 0] * (pool_groups != row - 1))
        offsets, tilt = own[start] - target, np.zeros(own.shape[1])
        for _ in range(_ITERATIONS):
            shares = softmax(offsets @ tilt)
            mean = shares @ offsets
            curvature = (offsets.T * shares) @ offsets - np.outer(mean, mean) + slack
            step = np.linalg.solve(curvature, mean + slack @ tilt)
            tilt -= step / max(1, np.abs(offsets @ step).max() / 2)
        weights[row, start] = softmax(offsets @ tilt)
    return weights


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
