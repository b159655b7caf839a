"""From an emulator and measurements to a labelled posterior, its summary and its predictions."""

from collections.abc import Mapping
from concurrent.futures import Executor

import numpy as np
import xarray as xr

from littlebang.analysis.arrays import Array, Progress
from littlebang.analysis.evidence import bridge_evidence, highest_point
from littlebang.analysis.predictor import Predictor
from littlebang.analysis.problem import Problem
from littlebang.analysis.sampling import Sampling

QUANTILES = {"median": 0.5, "q05": 0.05, "q95": 0.95}
_PREDICTED_DRAWS = 2000
_DRAWS_FOR_SD = 200


def quantiles(
    draws: Array, dimension: str, prefix: str = "", levels: Mapping[str, float] = QUANTILES
) -> dict[str, tuple[str, Array]]:
    """Variables of a dataset, from draws along the first axis."""
    found = np.quantile(draws, list(levels.values()), axis=0)
    return {prefix + name: (dimension, values) for name, values in zip(levels, found, strict=True)}


def _predictions(
    predictor: Predictor, data: xr.Dataset, prior: Array, posterior: Array, peak: Array
) -> xr.Dataset:
    """The data, with quantiles of the emulator's mean over the prior and the posterior, and the pulls."""
    table = data.assign(
        quantiles(predictor.means(prior), "observable", "prior_")
        | quantiles(predictor.means(posterior), "observable")
    )
    sd = predictor.moments(posterior[:_DRAWS_FOR_SD])[1]
    return table.assign(
        map=("observable", predictor.means(peak)[0]),
        emulator_sd=("observable", np.sqrt((sd**2).mean(axis=0))),
        pull=(table["median"] - table["value"]) / table["error"],
    )


def calibrate(
    problem: Problem,
    values: xr.DataArray,
    *,
    seed: int,
    executor: Executor | None = None,
    progress: Progress = lambda done, total: None,
) -> xr.DataTree:
    """Fit the measured `values`.

    The tree always has `diagnostics`. Only a converged run has `posterior`, `summary`, `predictions` and an
    evidence; the draws of any other are under `unconverged`.
    """
    settings, target, prior = problem.settings, problem.target(values.values), problem.prior
    samples = Sampling(
        target=target,
        stream=(seed, 3),
        effective_samples=settings.effective_samples,
        max_steps=settings.max_steps,
        executor=executor,
    ).run(settings.sampler, progress)
    chains, length, _ = samples.cube.shape
    flat = prior.values(samples.cube.reshape(chains * length, -1))
    draws = xr.Dataset(
        {
            name: (("chain", "draw"), column.reshape(chains, length))
            for name, column in zip(problem.names, flat.T, strict=True)
        },
        coords={"chain": np.arange(chains), "draw": np.arange(length)},
    )
    diagnostics = xr.Dataset(
        {"ess": ("parameter", samples.ess), "r_hat": ("parameter", samples.r_hat)},
        coords={"parameter": problem.free_names},
    )
    facts = {
        "converged": samples.converged,
        "steps": samples.steps,
        "ess": float(samples.ess.min()),
        "r_hat": float(np.nan_to_num(samples.r_hat.max())),
        "settings": settings.model_dump(),
    }
    if not samples.converged:
        return xr.DataTree.from_dict(
            {"/": xr.Dataset(attrs=facts), "diagnostics": diagnostics, "unconverged": draws}
        )

    rng = np.random.default_rng([seed, 4])
    evidence = bridge_evidence(target, samples.walks, rng, executor)
    peak = prior.values(highest_point(target, samples.walks, executor)[None])
    errors = values.copy(data=np.sqrt(problem.covariance.diagonal()))
    data = xr.Dataset({"value": values, "error": errors, "used": values.copy(data=problem.used)})
    points = prior.sample(_PREDICTED_DRAWS, rng), rng.choice(flat, _PREDICTED_DRAWS), peak
    summary = diagnostics.assign(
        quantiles(flat[:, prior.free], "parameter") | {"map": ("parameter", peak[0, prior.free])}
    )
    groups = {
        "/": xr.Dataset(attrs=facts | {"log_evidence": evidence[0], "log_evidence_error": evidence[1]}),
        "diagnostics": diagnostics,
        "posterior": draws,
        "summary": summary,
        "predictions": _predictions(problem.predictor, data, *map(problem.model_part, points)),
    }
    return xr.DataTree.from_dict(groups)
