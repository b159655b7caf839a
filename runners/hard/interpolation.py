"""Cubic interpolation on even grids, and quadrature, as weights of the nodes."""

from functools import cache

import numpy as np

from littlebang.runners.jit import inline, kernel
from littlebang.runners.model import Array

_legendre = cache(np.polynomial.legendre.leggauss)


@inline
def stencil(place: float, count: int) -> tuple[int, tuple[float, float, float, float]]:
    """The first of four among the nodes 0 to `count` - 1, and their weights at `place`."""
    first = min(max(int(place) - 1, 0), count - 4)
    a = place - first
    b, c, d = a - 1, a - 2, a - 3
    return first, (-b * c * d / 6, a * c * d / 2, -a * b * d / 2, a * b * c / 6)


@kernel
def _weights(places: Array, count: int) -> Array:
    weights = np.zeros((len(places), count))
    for row, place in enumerate(places):
        first, own = stencil(place, count)
        for node in range(4):
            weights[row, first + node] = own[node]
    return weights


def basis(nodes: Array, points: Array) -> Array:
    """[..., node]: the weights at `points`."""
    places = (np.ravel(points) - nodes[0]) / (nodes[1] - nodes[0])
    return _weights(places, len(nodes)).reshape(*np.shape(points), len(nodes))


def gauss(low: Array | float, high: Array | float, count: int) -> tuple[Array, Array]:
    """Gauss-Legendre nodes and weights, along a new last axis."""
    nodes, weights = _legendre(count)
    half = np.subtract(high, low)[..., None] / 2
    return np.asarray(low)[..., None] + half * (nodes + 1), half * weights
