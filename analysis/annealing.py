"""Where the chains start: a population that is annealed from the prior, and the peaks that it has missed.

Walkers started in the prior get stuck far from a narrow posterior, and ones started at a peak miss the other
peaks. Populations have the rows of a walk (see `ensemble`).
"""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit, logsumexp, softmax

from littlebang.analysis.arrays import Array
from littlebang.analysis.ensemble import Guide, default_proposals, run_moves
from littlebang.analysis.mixture import Mixture
from littlebang.analysis.stand_ins import TRIAL_POINTS
from littlebang.analysis.target import Target, from_probit, in_probits

_MISSED = 3.0
"""A peak is new if its log density is this far above that of the population's mixture."""
_LEAST_SHARE = 1e-3
_DRAWS_PER_PEAK = 512
_SCOUTS_PER_CLIMB, _SCOUTING_STEPS = 40, 25


def resample(weights: Array, count: int, rng: np.random.Generator) -> Array:
    """Rising indices, each as often as its weight calls for, to within one."""
    return np.searchsorted(weights.cumsum()[:-1] / weights.sum(), (rng.random() + np.arange(count)) / count)


def _weight_surplus(log_rise: float, density: Array) -> float:
    """The effective share of a population that is reweighted by exp(rise density), less one half."""
    return float(1 / (softmax(np.exp(log_rise) * density) ** 2).sum() / len(density) - 0.5)


def _anneal(target: Target, count: int, rng: np.random.Generator) -> tuple[Array, float]:
    """Sequential Monte Carlo. Returns the population, and a rough ln(evidence)."""
    points, power, evidence = rng.random((count, target.prior.size)), 0.0, 0.0
    density = target(points).clip(min=-1e200)
    while power < 1:
        rise = 1 - power
        if _weight_surplus(np.log(rise), density) < 0:
            rise = np.exp(brentq(_weight_surplus, -600, np.log(rise), (density,), xtol=1e-3))
        power, evidence = min(power + rise, 1.0), evidence + logsumexp(rise * density) - np.log(count)
        chosen = rng.permutation(resample(softmax(rise * density), count, rng))
        tempered, start = replace(target, power=power), np.column_stack([points, power * density])[chosen]
        screened = default_proposals(tempered, Guide.fit(start[:, :-1], 3), start, rng)[:1]
        end = run_moves(tempered, start, screened, rng)[:, 0]
        points, density = end[:, :-1], end[:, -1] / power
    return np.column_stack([points, density]), evidence


def _spread_out_starts(target: Target, count: int, rng: np.random.Generator) -> Array:
    """Many points of the prior go uphill together, by Rprop. Returns the probits of those furthest apart."""
    probit = rng.normal(size=(_SCOUTS_PER_CLIMB * count, target.prior.size))
    steps, before = np.full_like(probit, 0.1), np.zeros_like(probit)
    for _ in range(_SCOUTING_STEPS):
        signs = np.sign(np.nan_to_num(in_probits(target.gradient, probit)[1]))
        steps *= np.where(signs * before < 0, 0.5, 1.2)
        probit, before = probit + signs * steps.clip(max=0.5, out=steps), signs
    chosen, distance = [0], np.full(len(probit), np.inf)
    while len(chosen) < count:
        distance = np.minimum(distance, np.linalg.norm(probit - probit[chosen[-1]], axis=1))
        chosen.append(int(distance.argmax()))
    return probit[chosen]


def _peaks(target: Target, count: int, rng: np.random.Generator) -> Iterator[Mixture]:
    """Normal approximations, in probits, at the ends of climbs from the prior."""
    size = target.prior.size

    def depth(probit: Array) -> tuple[float, Array]:
        value, gradient = in_probits(target.gradient, probit[None])
        return -value[0], -gradient[0]

    for start in _spread_out_starts(target, count, rng):
        top = minimize(depth, start, jac=True, method="L-BFGS-B", options={"maxfun": 100, "ftol": 1e-6}).x
        slopes = in_probits(target.gradient, top + 1e-3 * np.vstack([-np.eye(size), np.eye(size)]))[1]
        curvature = (slopes[:size] - slopes[size:]) / 2e-3
        if np.isfinite(curvature).all():
            values, axes = np.linalg.eigh((curvature + curvature.T) / 2)
            factor = np.linalg.cholesky(axes / values.clip(1, 1e14) @ axes.T)
            yield Mixture(True, np.ones(1), top[None], factor[None])


def populate(target: Target, count: int, climbs: int, stream: list[int]) -> Array:
    """`count` rough draws of the posterior in random order, and after them draws of each peak that was added.

    Annealing loses a peak that holds little of the mass on the way, as a narrow one does. A climb finds it by
    the size of its basin instead.
    """
    rng = np.random.default_rng(stream)
    population, evidence = _anneal(target, count, rng)
    rough, known = target.rough(population[:TRIAL_POINTS, :-1]), Mixture.fit(population[:, :-1], 3)
    added: list[tuple[Mixture, Array]] = []
    for peak in _peaks(rough, climbs, rng):
        top = from_probit(peak.means)
        if any(other.log_density(top) > peak.log_density(top) - target.prior.size for other, _ in added):
            continue
        if rough(top) - evidence < known.log_density(top) + _MISSED:
            continue
        draws = peak.sample(_DRAWS_PER_PEAK, rng)
        weights = rough(draws) - peak.log_density(draws)
        mass = logsumexp(weights) - np.log(len(draws))
        if (share := expit(mass - evidence)) > _LEAST_SHARE:
            draws = draws[rng.permutation(resample(softmax(weights), count // 4, rng))]
            added.append((peak, rows := np.column_stack([draws, target(draws)])))
            moved = np.flatnonzero(rng.random(count) < share)
            population[moved], evidence = (
                rows[np.arange(len(moved)) % len(rows)],
                np.logaddexp(evidence, mass),
            )
    return np.vstack([population, *(rows for _, rows in added)])
