"""What follows from a sampled posterior: its evidence and its highest point."""

from concurrent.futures import Executor
from functools import partial

import numpy as np
from scipy.optimize import brentq, minimize
from scipy.special import expit

from littlebang.analysis.arrays import Array, map_on
from littlebang.analysis.diagnostics import effective_size
from littlebang.analysis.mixture import Mixture
from littlebang.analysis.target import ENSEMBLES, Target

_BRIDGE_DRAWS = 4000


def bridge_evidence(
    target: Target, walks: Array, rng: np.random.Generator, executor: Executor | None = None
) -> tuple[float, float]:
    """ln(evidence) and its error, by bridge sampling (Meng and Wong, Stat. Sinica 6, 831).

    Half of the ensembles shape a mixture, and the others are set against draws from it. The error is that of
    Fruehwirth-Schnatter, Econometrics J. 7, 143.
    """
    shaping, compared = walks[: ENSEMBLES // 2], walks[ENSEMBLES // 2 :].reshape(-1, *walks.shape[2:])
    mixture = Mixture.fit(shaping[..., :-1].reshape(-1, target.prior.size))
    fresh = mixture.sample(_BRIDGE_DRAWS, rng)
    of_fresh = np.concatenate(list(map_on(executor, target, np.split(fresh, 2)))) - mixture.log_density(fresh)
    of_walks = np.array([walk[:, -1] - mixture.log_density(walk[:, :-1]) for walk in compared])
    odds = np.log(effective_size(of_walks) / _BRIDGE_DRAWS)

    def terms(evidence: float) -> tuple[Array, Array]:
        return expit(of_fresh - evidence + odds), expit(evidence - of_walks - odds)

    def imbalance(evidence: float) -> float:
        first, second = terms(evidence)
        return float(first.mean() - np.exp(odds) * second.mean())

    evidence = brentq(imbalance, of_walks.min() - 1000, of_walks.max() + 1000)
    first, second = terms(evidence)
    variance = (
        first.var() / first.mean() ** 2 / first.size
        + second.var() / second.mean() ** 2 / effective_size(second)
    )
    return float(evidence), float(np.sqrt(variance))


def _climb(target: Target, spread: Array, start: Array) -> Array:
    def depth(scaled: Array) -> tuple[float, Array]:
        value, gradient = target.gradient(scaled[None] * spread)
        tilt = target.prior.tilt
        return -float(value[0] + tilt @ (scaled * spread)), -(gradient[0] + tilt) * spread

    bounds = np.column_stack([0 * spread, 1 / spread])
    peak = minimize(
        depth, start / spread, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 200}
    )
    return np.append(peak.x * spread, -peak.fun)


def highest_point(target: Target, walks: Array, executor: Executor | None = None) -> Array:
    """The point of the cube where the density of the parameters peaks, from each ensemble's best draw."""
    draws = walks.reshape(ENSEMBLES, -1, walks.shape[-1])
    best = (draws[..., -1] + draws[..., :-1] @ target.prior.tilt).argmax(axis=1)
    climb = partial(_climb, target, draws[..., :-1].std(axis=(0, 1)))
    return max(map_on(executor, climb, draws[np.arange(ENSEMBLES), best, :-1]), key=lambda peak: peak[-1])[
        :-1
    ]
