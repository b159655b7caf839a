"""Preconditioned Monte Carlo, by pocoMC (Karamanis et al., arXiv:2207.05660)."""

import numpy as np
from scipy.stats import uniform

from littlebang.analysis.arrays import Array
from littlebang.analysis.ensemble import resample
from littlebang.analysis.target import Target

_LIGHT_FLOW = "nsf3"


def run(target: Target, effective: int, stream: list[int]) -> Array:
    """One run, to `effective` weighted particles. Returns as many rows of equal weight, as in a walk.

    A last row starts with ln(evidence) and ends with its error. Copies of one particle stand together, in the
    order in which the particles were made, so the chains' diagnostics see them as correlated.
    """
    import pocomc

    rng = np.random.default_rng(stream)
    prior = pocomc.Prior([uniform()] * target.prior.size)
    sampler = pocomc.Sampler(
        prior, target, vectorize=True, flow=_LIGHT_FLOW, random_state=int(rng.integers(2**31))
    )
    sampler.run(n_total=effective, progress=False)
    cube, weights, density, _ = sampler.posterior(trim_importance_weights=False)
    chosen = resample(weights, effective, rng)
    evidence, error = sampler.evidence()
    return np.vstack([np.column_stack([cube, density])[chosen], [evidence] * cube.shape[1] + [error]])
