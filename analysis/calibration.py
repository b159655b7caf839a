"""From an emulator and measurements to a labelled posterior, its summary and its predictions."""

from collections.abc import Mapping
from concurrent.futures import Executor

import numpy as np
import xarray as xr

from littlebang.analysis.arrays import Array, Progress
from littlebang.analysis.emulator import Emulator
from littlebang.analysis.likelihood import Likelihood, Prior
from littlebang.analysis.sampling import sample_posterior
from littlebang.analysis.settings import CalibrationSettings, Parameter

QUANTILES = {"median": 0.5, "q05": 0.05, "q95": 0.95}
_PREDICTED_DRAWS = 2000


def _quantiles(draws: Array, dimension: str, prefix: str = "") -> dict[str, tuple[str, Array]]:
    return {
        prefix + name: (dimension, np.quantile(draws, level, axis=0)) for name, level in QUANTILES.items()
    }


def _predictions(
    emulator: Emulator, data: xr.Dataset, prior_draws: Array, posterior_draws: Array
) -> xr.Dataset:
    """The data, with quantiles of the emulator's mean over the prior and the posterior, and the pulls."""
    mean, sd = emulator.moments(posterior_draws)
    table = data.assign(
        _quantiles(emulator.moments(prior_draws)[0], "observable", "prior_") | _quantiles(mean, "observable")
    )
    return table.assign(
        emulator_sd=("observable", np.sqrt((sd**2).mean(axis=0))),
        pull=(table["median"] - table["value"]) / table["error"],
    )


def calibrate(
    emulator: Emulator,
    parameters: Mapping[str, Parameter],
    settings: CalibrationSettings,
    *,
    values: xr.DataArray,
    covariance: Array,
    used: Array,
    seed: int,
    executor: Executor | None = None,
    progress: Progress = lambda done, total: None,
) -> xr.DataTree:
    """Fit the `values` that the mask `used` picks, with `covariance` scaled by the settings.

    The tree always has `diagnostics`. Only a converged run has `posterior`, `summary` and `predictions`;
    the draws of any other are under `unconverged`.
    """
    prior = Prior(list(parameters.values()))
    covariance = covariance * settings.error_scale**2
    likelihood = Likelihood(
        emulator, values=values.values[used], covariance=covariance[used][:, used], rows=used
    )
    samples = sample_posterior(
        prior,
        likelihood,
        seed=seed,
        effective_samples=settings.effective_samples,
        max_steps=settings.max_steps,
        executor=executor,
        progress=progress,
    )
    chains, length, _ = samples.draws.shape
    draws = xr.Dataset(
        {name: (("chain", "draw"), samples.draws[..., axis]) for axis, name in enumerate(parameters)},
        coords={"chain": np.arange(chains), "draw": np.arange(length)},
    )
    diagnostics = xr.Dataset(
        {"ess": ("parameter", samples.ess), "r_hat": ("parameter", samples.r_hat)},
        coords={"parameter": list(parameters)},
    )
    facts = {
        "converged": samples.converged,
        "steps": samples.steps,
        "ess": float(samples.ess.min()),
        "r_hat": float(np.nan_to_num(samples.r_hat.max())),
        "settings": settings.model_dump(),
    }
    groups = {"/": xr.Dataset(attrs=facts), "diagnostics": diagnostics}
    if not samples.converged:
        return xr.DataTree.from_dict(groups | {"unconverged": draws})

    rng = np.random.default_rng([seed, 4])
    flat = samples.draws.reshape(chains * length, -1)
    errors = np.sqrt(covariance.diagonal())
    data = xr.Dataset({"value": values, "error": values.copy(data=errors), "used": values.copy(data=used)})
    groups["posterior"] = draws
    groups["summary"] = diagnostics.assign(_quantiles(flat, "parameter"))
    groups["predictions"] = _predictions(
        emulator, data, prior.sample(_PREDICTED_DRAWS, rng), rng.choice(flat, _PREDICTED_DRAWS)
    )
    return xr.DataTree.from_dict(groups)
