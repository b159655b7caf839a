"""Preconditioned Monte Carlo, by pocoMC (Karamanis et al., arXiv:2207.05660)."""

import numpy as np

from littlebang.analysis.annealing import resample
from littlebang.analysis.arrays import Array
from littlebang.analysis.target import Target

_PARTICLES = 1024
_TRAINING = {"train_frequency": 2, "train_config": {"epochs": 20, "learning_rate": 3e-3}}


def populate(target: Target, stream: list[int]) -> Array:
    """One run's particles at equal weight, as rows of a walk."""
    import pocomc
    import torch
    import zuko
    from scipy.stats import uniform

    rng, size = np.random.default_rng(stream), target.prior.size
    prior, seed = pocomc.Prior([uniform()] * size), int(rng.integers(2**31))
    torch.manual_seed(seed)
    # pocoMC's own flows take a pass per parameter to invert, which is most of its time. Couplings take two.
    flow = zuko.flows.NSF(size, transforms=4, passes=2, randperm=size > 2, hidden_features=[64, 64])
    sampler = pocomc.Sampler(prior, target, vectorize=True, random_state=seed, flow=flow, **_TRAINING)
    # Its own estimate of the evidence is only as good as the flow, and its error does not show that.
    sampler.run(n_total=_PARTICLES, n_evidence=0, progress=False)
    cube, weights, density, _ = sampler.posterior(trim_importance_weights=False)
    return np.column_stack([cube, density])[rng.permutation(resample(weights, _PARTICLES, rng))]
