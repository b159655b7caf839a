"""Events with a known flow, and their observables."""

import numpy as np

from littlebang.runners.model import Request
from littlebang.runners.observables.catalog import Method, resolve
from littlebang.runners.observables.tally import Jackknife, summarise
from littlebang.runners.particles import Particles

MASS = 0.13957


def flowing(rng, sizes, flows):
    """Angles with the harmonics {n: v_n}, each v_n a number or one per event, about random planes."""
    event = np.repeat(np.arange(len(sizes)), sizes)
    terms = [
        (n, np.broadcast_to(v, len(sizes)), rng.uniform(0, 2 * np.pi, len(sizes))) for n, v in flows.items()
    ]
    top = 1 + 2 * sum(np.abs(v).max() for _, v, _ in terms)
    phi, left = np.empty(len(event)), np.arange(len(event))
    while len(left):
        phi[left] = trial = rng.uniform(-np.pi, np.pi, len(left))
        density = 1 + sum(2 * v[event[left]] * np.cos(n * (trial - psi[event[left]])) for n, v, psi in terms)
        left = left[top * rng.random(len(left)) > density]
    return phi


def hadrons(sizes, pt, phi, y, pdg=211, period=None):
    mt = np.hypot(pt, MASS)
    return Particles(
        offsets=np.concatenate([[0], np.cumsum(sizes)]),
        pdg=np.broadcast_to(pdg, len(pt)).astype(np.int32),
        position=np.zeros((len(pt), 4)),
        momentum=np.column_stack([mt * np.cosh(y), pt * np.cos(phi), pt * np.sin(phi), mt * np.sinh(y)]),
        period=period,
    )


def toy_events(rng, sizes, flows, period=None):
    """Pions that are flat in |y| < 1, or over the period."""
    count, half = np.sum(sizes), (period or 2) / 2
    pt, y = rng.gamma(2, 0.25, count), rng.uniform(-half, half, count)
    return hadrons(sizes, pt, flowing(rng, sizes, flows), y, rng.choice([211, -211], count), period)


def measure(groups, rows, method=Method()):  # noqa: B008
    """(rows, 2): values and errors."""
    observables = [resolve(Request(**row), method) for row in rows]
    sums = Jackknife.of_groups([summarise(groups, list({one for row in observables for one in row.bins}))])
    return np.array([row.estimate(sums) for row in observables])
