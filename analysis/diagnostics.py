"""Rank-normalised R-hat and bulk effective sample size (Vehtari et al., arXiv:1903.08008).

Both take the draws of one parameter, of shape (chains, draws).
"""

import numpy as np
from scipy import fft, special, stats

from littlebang.analysis.arrays import Array


def _halves(draws: Array) -> Array:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def _normal_scores(draws: Array) -> Array:
    return special.ndtri((stats.rankdata(draws).reshape(draws.shape) - 0.375) / (draws.size + 0.25))


def _variances(chains: Array) -> tuple[float, float]:
    """The variance within chains, and the estimate of the posterior's variance from all of them."""
    return chains.var(axis=1, ddof=1).mean(), chains.var(axis=1).mean() + chains.mean(axis=1).var(ddof=1)


def r_hat(draws: Array) -> float:
    """How much the halves of the chains differ in location or in width. It tends to 1 as they mix."""
    halves = _halves(draws)
    variances = [_variances(_normal_scores(x)) for x in (halves, np.abs(halves - np.median(halves)))]
    return max(float(np.sqrt(pooled / within)) if within else np.inf for within, pooled in variances)


def effective_size(draws: Array) -> float:
    """The number of independent draws that would locate the posterior as well."""
    chains = _normal_scores(_halves(draws))
    length = chains.shape[1]
    within, pooled = _variances(chains)
    if not within:
        return 0.0
    padded = fft.next_fast_len(2 * length)
    power = np.abs(fft.rfft(chains - chains.mean(axis=1, keepdims=True), padded)) ** 2
    correlation = 1 - (within - fft.irfft(power.mean(axis=0), padded)[:length] / length) / pooled
    correlation[0] = 1.0
    # Geyer's estimator: sums of neighbouring lags are positive and falling until noise takes over.
    pairs = correlation[: length // 2 * 2].reshape(-1, 2).sum(axis=1)
    time = 2 * np.minimum.accumulate(pairs).clip(min=0).sum() - 1
    return float(chains.size / max(time, 1.0))
