"""Straight tracks, closest approach and phase space. Units are GeV and fm.

Four-vectors are tuples (v+, v-, vx, vy) with v+- = v0 +- vz. A boost along the beam multiplies v+ and divides
v- by exp(rapidity), so nothing here loses precision at large rapidity, and every result is boost invariant.
"""

from math import log, sqrt

from littlebang.runners.cascade.workspace import Record
from littlebang.runners.draws import uniform
from littlebang.runners.jit import inline, leaf
from littlebang.runners.model import Array

Vector = tuple[float, float, float, float]


@inline
def position(track: Record) -> Vector:
    return track.xp, track.xm, track.x, track.y


@inline
def momentum(track: Record) -> Vector:
    return track.pp, track.pm, track.px, track.py


@inline
def dot(a: Vector, b: Vector) -> float:
    return 0.5 * (a[0] * b[1] + a[1] * b[0]) - a[2] * b[2] - a[3] * b[3]


@inline
def add(a: Vector, b: Vector, factor: float) -> Vector:
    """a + factor * b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2], a[3] + factor * b[3]


@inline
def boosted(a: Vector, boost: float) -> Vector:
    """`a` with its rapidity raised by log(boost)."""
    return a[0] * boost, a[1] / boost, a[2], a[3]


@inline
def boost_track(track: Record, boost: float) -> None:
    track.xp, track.xm, _, _ = boosted(position(track), boost)
    track.pp, track.pm, _, _ = boosted(momentum(track), boost)


@inline
def rapidity(a: Vector) -> float:
    return 0.5 * log(a[0] / a[1])


@inline
def advance(x: Vector, p: Vector, tau: float) -> Vector:
    """Where the line through x along p has the proper time sqrt(x+ x-) = tau."""
    mt2, along = p[0] * p[1], 0.5 * (x[0] * p[1] + x[1] * p[0])
    return add(x, p, (sqrt(along * along + mt2 * (tau * tau - x[0] * x[1])) - along) / mt2)


@inline
def position_at(track: Record, tau: float) -> Vector:
    return advance(position(track), momentum(track), tau)


@inline
def _flights(gap: Vector, p1: Vector, mass1: float, p2: Vector, mass2: float) -> tuple[float, float]:
    """The f1 and f2 that make gap + f1 p1 - f2 p2 orthogonal to both momenta."""
    along1, along2, product = dot(gap, p1), dot(gap, p2), dot(p1, p2)
    inverse = 1.0 / (product * product - (mass1 * mass2) ** 2)
    return (along1 * mass2**2 - along2 * product) * inverse, (along1 * product - along2 * mass1**2) * inverse


@inline
def closest_approach(
    x1: Vector, p1: Vector, mass1: float, x2: Vector, p2: Vector, mass2: float
) -> tuple[float, Vector]:
    """The squared impact parameter in the pair's rest frame, and the point midway between the two there."""
    gap = add(x1, x2, -1.0)
    flight1, flight2 = _flights(gap, p1, mass1, p2, mass2)
    middle = add(add(add(x2, gap, 0.5), p1, 0.5 * flight1), p2, 0.5 * flight2)
    return flight2 * dot(gap, p2) - flight1 * dot(gap, p1) - dot(gap, gap), middle


@inline
def pair_momentum(mass: float, mass1: float, mass2: float) -> float:
    """The momentum of either daughter in the rest frame of `mass`; zero below the threshold."""
    s = mass * mass
    return sqrt(max(s - (mass1 + mass2) ** 2, 0.0) * abs(s - (mass1 - mass2) ** 2)) / (2.0 * mass)


@inline
def _emit(state: Record, total: Vector, mass: float, emitted: float, remaining: float) -> Vector:
    """The momentum of the `emitted` mass in an isotropic two-body decay."""
    while True:  # Marsaglia's direction, which needs no sine
        a, b = 2.0 * uniform(state) - 1.0, 2.0 * uniform(state) - 1.0
        disc = a * a + b * b
        if disc < 1.0:
            break
    q = pair_momentum(mass, emitted, remaining)
    across = 2.0 * q * sqrt(1.0 - disc)
    qx, qy, qz = a * across, b * across, q * (1.0 - 2.0 * disc)
    at_rest = (mass * mass + emitted * emitted - remaining * remaining) / (2.0 * mass)
    # First the transverse boost, then the one along the beam.
    mt = sqrt(total[0] * total[1])
    energy = (at_rest * mt + qx * total[2] + qy * total[3]) / mass
    push = (at_rest + energy) / (mass + mt)
    return (
        (energy + qz) * total[0] / mt,
        (energy - qz) * total[1] / mt,
        qx + push * total[2],
        qy + push * total[3],
    )


@inline
def draw_impact_vector(state: Record, one: Record, other: Record, mass: float, disc: float) -> Vector:
    """A point of the disc, of squared radius `disc`, that is normal to two momenta in their rest frame."""
    p1, p2 = momentum(one), momentum(other)
    ray = _emit(state, add(p1, p2, 1.0), mass, 0.0, 0.0)
    flight1, flight2 = _flights(ray, p1, one.mass, p2, other.mass)
    normal = add(add(ray, p1, flight1), p2, -flight2)
    length2, wanted2 = -dot(normal, normal), disc * uniform(state)
    return (
        add((0.0, 0.0, 0.0, 0.0), normal, sqrt(wanted2 / length2)) if length2 > 0.0 else (0.0, 0.0, 0.0, 0.0)
    )


@inline
def _draw_clusters(state: Record, tracks: Array, first: int, count: int, mass: float) -> None:
    """Put into scratch[k] the invariant mass of products 0 to k (F. James, CERN 68-15).

    Sorted uniform shares of the kinetic energy are accepted with the product of the two-body momenta.
    """
    clusters = state.scratch
    kinetic = mass
    for k in range(count):
        kinetic -= tracks[first + k].mass
    while True:
        for k in range(1, count - 1):
            share, place = uniform(state), k
            while place > 1 and clusters[place - 1] > share:
                clusters[place] = clusters[place - 1]
                place -= 1
            clusters[place] = share
        clusters[count - 1] = 1.0
        weight, ceiling, lightest = 1.0, 1.0, clusters[0]
        for k in range(1, count):
            added = tracks[first + k].mass
            clusters[k] = lightest + added + kinetic * clusters[k]
            weight *= pair_momentum(clusters[k], clusters[k - 1], added)
            ceiling *= pair_momentum(lightest + added + kinetic, lightest, added)
            lightest += added
        if weight >= ceiling * uniform(state):
            return


@leaf
def share_momentum(state: Record, tracks: Array, first: int, count: int, total: Vector, mass: float) -> None:
    """Give `count` tracks, whose masses are set, momenta that sum to `total`, uniformly in phase space."""
    clusters = state.scratch
    clusters[0] = tracks[first].mass
    if count > 2:
        _draw_clusters(state, tracks, first, count, mass)
    for k in range(count - 1, 0, -1):
        track = tracks[first + k]
        track.pp, track.pm, track.px, track.py = _emit(state, total, mass, track.mass, clusters[k - 1])
        total, mass = add(total, momentum(track), -1.0), clusters[k - 1]
    track = tracks[first]
    track.pp, track.pm, track.px, track.py = total
