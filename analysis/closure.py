"""Closure tests: calibrations to made-up data, whose intervals should hold the truth at their rate."""

from concurrent.futures import Executor
from functools import partial

import numpy as np
import xarray as xr

from littlebang.analysis.arrays import Array, Progress, map_on
from littlebang.analysis.calibration import QUANTILES
from littlebang.analysis.problem import Problem
from littlebang.analysis.sampling import FEWEST_EFFECTIVE, Sampling


class NoRuns(ValueError):
    """No held-out run can serve as a test."""


def _one_test(problem: Problem, seed: int, number: int, truth: Array, values: Array) -> Array:
    """The share of the posterior below the truth, then `QUANTILES`, by free parameter. NaN if unconverged."""
    prior = problem.prior
    samples = Sampling(
        target=problem.target(values),
        stream=(seed, 6, number),
        effective_samples=FEWEST_EFFECTIVE,
        max_steps=problem.settings.max_steps,
        quick=True,
    ).run()
    draws, truth = prior.values(samples.cube.reshape(-1, prior.size))[:, prior.free], truth[prior.free]
    rank = np.where(np.isnan(truth), np.nan, (draws < truth).mean(axis=0))
    found = np.vstack([rank, np.quantile(draws, list(QUANTILES.values()), axis=0)])
    return found if samples.converged else found * np.nan


def _from_emulator(problem: Problem, seed: int) -> tuple[Array, Array]:
    rng = np.random.default_rng([seed, 5])
    truths = problem.prior.sample(problem.settings.closure, rng)
    outputs = problem.predictor.draw(problem.model_part(truths), rng)
    if problem.settings.discrepancy:
        outputs *= 1 + truths[:, -1:] * rng.normal(size=outputs.shape)
    return truths, outputs


def _from_runs(problem: Problem, design: Array, outputs: Array) -> tuple[Array, Array]:
    """The runs that the prior allows and that have every fitted observable. They have no discrepancy."""
    allowed = np.isfinite(outputs[:, problem.used]).all(axis=1)
    for column, prior in zip(design.T, problem.settings.priors(problem.parameters).values(), strict=False):
        allowed &= prior.allows(column)
    if not allowed.any():
        raise NoRuns("No held-out run lies within the prior and has all of the fitted observables.")
    truths = np.full((allowed.sum(), len(problem.names)), np.nan)
    truths[:, : design.shape[1]] = design[allowed]
    return truths[: problem.settings.closure], np.nan_to_num(outputs[allowed])[: problem.settings.closure]


def run_closure(
    problem: Problem,
    *,
    held_out: tuple[Array, Array],
    seed: int,
    executor: Executor | None = None,
    progress: Progress = lambda done, total: None,
) -> xr.Dataset:
    """Each test's `truth`, `rank` and quantiles, and by parameter the `coverage` of the 90% intervals.

    The data are a draw from the emulator or one of the `held_out` (design, outputs), plus measurement noise.
    `shrinkage` is the mean width of those intervals, over that of the prior's.
    """
    from_runs = problem.settings.closure_data == "runs"
    truths, outputs = _from_runs(problem, *held_out) if from_runs else _from_emulator(problem, seed)
    noise = np.random.default_rng([seed, 7]).normal(size=outputs.shape)
    values, prior = outputs + noise @ np.linalg.cholesky(problem.covariance).T, problem.prior
    results: list[Array] = []
    progress(0, len(truths))
    for result in map_on(executor, partial(_one_test, problem, seed), range(len(truths)), truths, values):
        results.append(result)
        progress(len(results), len(truths))
    columns = dict(zip(("rank", *QUANTILES), np.swapaxes(results, 0, 1), strict=True))
    tests = xr.Dataset(
        {
            name: (("test", "parameter"), table)
            for name, table in {"truth": truths[:, prior.free], **columns}.items()
        },
        coords={"parameter": problem.free_names},
    )
    inside = (abs(tests["rank"] - 0.5) < 0.45).where(tests["rank"].notnull())
    low, high = prior.quantiles(np.outer([0.05, 0.95], np.ones(prior.size)))[:, prior.free]
    unconverged = int(tests["median"].isnull().any("parameter").sum())
    return tests.assign(
        coverage=inside.mean("test"), shrinkage=(tests["q95"] - tests["q05"]).mean("test") / (high - low)
    ).assign_attrs(
        data=problem.settings.closure_data,
        tests=len(truths),
        unconverged=unconverged,
        coverage=float(inside.mean()) if unconverged < len(truths) else None,
    )
