"""The nucleons of two nuclei, and which of them collide (Moreland et al., arXiv:1412.4708)."""

from functools import cache, lru_cache
from math import cos, exp, log, pi, sin, sqrt
from typing import Any, NamedTuple

import numpy as np
import scipy  # Its slow modules load when they are first used.
from scipy.special import exp1

from littlebang.runners.draws import uniform
from littlebang.runners.initial.nuclei import Nucleus
from littlebang.runners.jit import inline, kernel, leaf
from littlebang.runners.model import Array

STATE = np.dtype([("random", np.uint64), ("collisions", np.int64)])
X, Y, Z, WEIGHT = range(4)
"""The rows of an array of nucleons. A spectator has no weight."""
_ROWS = 4096
_STRIPS = 128
_MOST_TRIES = 1000


class Shape(NamedTuple):
    """A nucleus as the kernels see it. Radii are drawn from a sphere that envelops any deformation."""

    nucleons: int
    radii: Array
    """Quantiles, closer together towards both ends."""
    radius: float
    skin: float
    beta2: float
    beta4: float
    envelope: float


class Rules(NamedTuple):
    shapes: tuple[Shape, Shape]
    min_distance: float
    reach: float
    """No two nucleons collide from further apart."""
    chances: Array
    """That two nucleons collide, at evenly spaced squares of their distance up to `reach`."""
    k: float


@cache
def shape_of(nucleus: Nucleus) -> Shape:
    r = np.linspace(0, nucleus.extent + 7 * nucleus.skin, 20_000)
    within = scipy.integrate.cumulative_trapezoid(nucleus.radial(r), r, initial=0)
    t = np.linspace(0, 1, _ROWS + 1)
    radii = np.interp(np.where(t < 0.5, 2 * t**2, 1 - 2 * (1 - t) ** 2), within / within[-1], r)
    facts = nucleus.radius, nucleus.skin, nucleus.beta2, nucleus.beta4, nucleus.envelope
    return Shape(nucleus.nucleons, radii, *facts)


@lru_cache(maxsize=64)
def chances(sigma_nn: float, width: float) -> tuple[float, Array]:
    """The reach, and 1 - exp(-c exp(-d^2 / 4 w^2)) with the c that integrates to `sigma_nn`, in fm^2."""
    reach = max(6 * width, sqrt(sigma_nn / pi) + 2 * width)
    depth = reach**2 / (4 * width**2)

    def excess(log_c: float) -> float:
        return float(4 * pi * width**2 * (depth + exp1(exp(log_c)) - exp1(exp(log_c - depth))) - sigma_nn)

    log_c = scipy.optimize.brentq(excess, -30, depth + 30, xtol=1e-13)
    return reach, -np.expm1(-np.exp(log_c - depth * (np.arange(_ROWS + 1) + 0.5) / _ROWS))


@inline
def _disc(state: Any) -> tuple[float, float, float]:
    """A point in the unit disc, and its squared radius."""
    while True:
        a, b = 2 * uniform(state) - 1, 2 * uniform(state) - 1
        if a * a + b * b < 1:
            return a, b, a * a + b * b


@inline
def _on_sphere(state: Any, r: float) -> tuple[float, float, float]:
    a, b, square = _disc(state)
    across = 2 * r * sqrt(1 - square)
    return a * across, b * across, r * (1 - 2 * square)


@inline
def _radius(state: Any, radii: Array) -> float:
    u = uniform(state)
    t = sqrt(min(u, 1 - u) / 2)
    place = _ROWS * (t if u < 0.5 else 1 - t)
    row = np.uint64(place)
    return radii[row] + (place - row) * (radii[row + np.uint64(1)] - radii[row])


@inline
def _inside(state: Any, shape: Shape, r: float, z: float) -> bool:
    """Thins the envelope down to the deformed density."""
    if shape.envelope == shape.radius:
        return True
    c2 = (z / r) ** 2
    y20, y40 = sqrt(5 / pi) / 4 * (3 * c2 - 1), 3 / (16 * sqrt(pi)) * (35 * c2 * c2 - 30 * c2 + 3)
    surface = shape.radius * (1 + shape.beta2 * y20 + shape.beta4 * y40)
    return uniform(state) * (1 + exp((r - surface) / shape.skin)) < 1 + exp((r - shape.envelope) / shape.skin)


@leaf
def _crowded(own: Array, count: int, x: float, y: float, z: float, distance: float) -> bool:
    xs, ys, zs, near = own[X], own[Y], own[Z], 0
    for j in range(count):
        near += (xs[j] - x) ** 2 + (ys[j] - y) ** 2 + (zs[j] - z) ** 2 < distance * distance
    return near > 0


@kernel
def _spread(state: Any, shape: Shape, own: Array, distance: float) -> None:
    """From the inside out, turn each nucleon until it has room. It keeps its radius."""
    radii = np.sqrt(own[X] ** 2 + own[Y] ** 2 + own[Z] ** 2)
    before = own.copy()
    for i, source in enumerate(np.argsort(radii)):
        x, y, z = before[X, source], before[Y, source], before[Z, source]
        for _ in range(_MOST_TRIES):
            if not _crowded(own, i, x, y, z, distance):
                break
            x, y, z = _on_sphere(state, radii[source])
            while not _inside(state, shape, radii[source], z):
                x, y, z = _on_sphere(state, radii[source])
        own[X, i], own[Y, i], own[Z, i] = x, y, z


@kernel
def place(state: Any, shape: Shape, min_distance: float, centre: float, own: Array) -> None:
    """Draw the nucleons of a randomly oriented nucleus at x = `centre`."""
    deformed = shape.envelope > shape.radius
    for i in range(shape.nucleons):
        while True:
            r = _radius(state, shape.radii)
            x, y, z = _on_sphere(state, r)
            if _inside(state, shape, r, z):
                break
        own[X, i], own[Y, i], own[Z, i], own[WEIGHT, i] = x, y, z, 0.0
    if shape.nucleons == 2:
        own[X, 1], own[Y, 1], own[Z, 1] = -own[X, 0], -own[Y, 0], -own[Z, 0]
    elif min_distance > 0:
        _spread(state, shape, own, min_distance)
    tilt, azimuth = (2 * uniform(state) - 1, 2 * pi * uniform(state)) if deformed else (1.0, 0.0)
    lean, c, s = sqrt(1 - tilt * tilt), cos(azimuth), sin(azimuth)
    for i in range(shape.nucleons):
        x, y, z = tilt * own[X, i] + lean * own[Z, i], own[Y, i], tilt * own[Z, i] - lean * own[X, i]
        own[X, i], own[Y, i], own[Z, i] = centre + c * x - s * y, s * x + c * y, z


@leaf
def _gamma(state: Any, k: float) -> float:
    """With shape k and mean 1, by the method of Marsaglia and Tsang."""
    d = k + (k < 1) - 1 / 3
    while True:
        a, _, square = _disc(state)
        normal = a * sqrt(-2 * log(square) / square)
        v, u = (1 + normal / sqrt(9 * d)) ** 3, uniform(state)
        if v > 0 and (u < 1 - 0.0331 * normal**4 or log(u) < normal**2 / 2 + d * (1 - v + log(v))):
            return d * v / k * (uniform(state) ** (1 / k) if k < 1 else 1.0)


class Event(NamedTuple):
    """Room for one event."""

    state: Array
    nucleons: tuple[Array, Array]
    collisions: Array
    """x and y, midway between each two nucleons that collide."""
    pairs: Array
    """The numbers of those two."""
    starts: Array
    order: Array
    near: Array


def room(rules: Rules) -> Event:
    first, second = (shape.nucleons for shape in rules.shapes)
    nucleons = np.zeros((4, first)), np.zeros((4, second))
    indices = np.zeros(_STRIPS + 2, np.uint32), np.zeros(second, np.uint32), np.zeros(second + 1, np.uint32)
    collisions = np.zeros((2, first * second + 1))
    return Event(np.zeros(1, STATE), nucleons, collisions, collisions.astype(np.uint8), *indices)


@inline
def _strip(x: float, reach: float) -> int:
    return int(min(max(4 * x / reach + _STRIPS / 2, 0.0), _STRIPS - 1.0))


@leaf
def _collide(state: Any, rules: Rules, event: Event) -> None:
    """Mark the participants. The second nucleus is sorted into strips of x, so few pairs are looked at."""
    (first, second), starts, order, near = event.nucleons, event.starts, event.order, event.near
    xs, ys, struck, reach = second[X], second[Y], second[WEIGHT], rules.reach
    for strip in range(len(starts)):
        starts[strip] = 0
    for x in xs:
        starts[_strip(x, reach) + 2] += 1
    for strip in range(2, len(starts)):
        starts[strip] += starts[strip - 1]
    for j, x in enumerate(xs):
        order[starts[_strip(x, reach) + 1]] = j
        starts[_strip(x, reach) + 1] += 1

    total = np.uint64(0)
    for i in range(first.shape[1]):
        x, y, found, before = first[X, i], first[Y, i], np.uint64(0), total
        for other in order[starts[_strip(x - reach, reach)] : starts[_strip(x + reach, reach) + 1]]:
            near[found] = other
            found += np.uint64((xs[other] - x) ** 2 + (ys[other] - y) ** 2 < reach * reach)
        for other in near[:found]:
            row = np.uint64(((xs[other] - x) ** 2 + (ys[other] - y) ** 2) * (_ROWS / reach**2))
            hit = uniform(state) < rules.chances[row]
            event.collisions[X, total], event.collisions[Y, total] = (x + xs[other]) / 2, (y + ys[other]) / 2
            event.pairs[0, total], event.pairs[1, total] = i, other
            struck[other] += hit
            total += np.uint64(hit)
        first[WEIGHT, i] = total - before
    state.collisions = total


@kernel
def generate(rules: Rules, seed: np.uint64, b: float, event: Event) -> int:
    """One encounter at the impact parameter b, which lies along x. Returns the number of participants."""
    state, participants = event.state[0], 0
    state.random = seed
    for side in range(2):
        place(state, rules.shapes[side], rules.min_distance, (side - 0.5) * b, event.nucleons[side])
    _collide(state, rules, event)
    for own in event.nucleons:
        for i in range(own.shape[1]):
            if own[WEIGHT, i]:
                own[WEIGHT, i] = max(_gamma(state, rules.k), 1e-10)
                participants += 1
    return participants
