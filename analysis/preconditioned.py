"""Preconditioned Monte Carlo, by pocoMC (Karamanis et al., arXiv:2207.05660)."""

import numpy as np

from littlebang.analysis.annealing import resample
from littlebang.analysis.arrays import Array
from littlebang.analysis.target import Target

_PARTICLES = 1024
_TRAINING = {"epochs": 30, "learning_rate": 3e-3}


def populate(target: Target, stream: list[int]) -> Array:
    """One run's particles at equal weight, as rows of a walk. A last row has ln(evidence) and its error."""
    import pocomc
    import torch
    import zuko
    from scipy.stats import uniform

    rng, size = np.random.default_rng(stream), target.prior.size
    prior, seed = pocomc.Prior([uniform()] * size), int(rng.integers(2**31))
    torch.manual_seed(seed)
    # pocoMC's own flows take a pass per parameter to invert, which is most of its time. Couplings take two.
    flow = zuko.flows.NSF(size, transforms=4, passes=2, randperm=size > 2, hidden_features=[64, 64])
    sampler = pocomc.Sampler(
        prior, target, vectorize=True, random_state=seed, flow=flow, train_config=_TRAINING
    )
    sampler.run(n_total=_PARTICLES, progress=False)
    cube, weights, density, _ = sampler.posterior(trim_importance_weights=False)
    chosen, (evidence, error) = rng.permutation(resample(weights, _PARTICLES, rng)), sampler.evidence()
    return np.vstack([np.column_stack([cube, density])[chosen], [evidence] * size + [error]])


def pooled_evidence(last_rows: Array) -> tuple[float, float]:
    """The runs' mean. Its error comes from their own errors, or from their scatter if that is larger."""
    logs, errors = last_rows[:, 0], last_rows[:, -1]
    error = max(np.sqrt(np.mean(errors**2)), logs.std(ddof=1)) / np.sqrt(len(logs))
    return float(np.logaddexp.reduce(logs) - np.log(len(logs))), float(error)
