"""How well an emulator predicts runs that it has not seen."""

import numpy as np
import xarray as xr

from littlebang.analysis.arrays import Array, some
from littlebang.analysis.components import Components
from littlebang.analysis.transforms import Transform

SCORES = ("rms_error", "r2", "rms_pull", "coverage", "E", "H", "B")
OUTLYING_PULL, OUTLYING_RMS_PULL = 6.0, 3.0
"""A run is outlying if it passes the first in one observable, or the second in all together."""
LEAST_COVERAGE, LEAST_R2, _FEWEST_FOR_R2 = 0.85, 0.3, 10
_FAILED_MISS = 0.75


def score(outputs: xr.DataArray, predicted: Array, sd: Array, transform: Transform) -> xr.Dataset:
    """Predictions of `outputs`, by point and observable; `SCORES` per observable; outlying points.

    `r2` is the share of the variance that is explained. A pull is the miss in predicted standard deviations.
    For honest error bars `rms_pull` is near 1, and `coverage`, the share inside the 95% interval, near 0.95.
    `E`, `H` and `B` are the rms relative miss, ln(rms_pull) and the mean pull (Goetz et al. 2025,
    eqs. 13-15). Outputs that are NaN are left out, and from `E` those that are zero.
    """
    runs = xr.Dataset(
        {"simulated": outputs, "predicted": outputs.copy(data=predicted), "sd": outputs.copy(data=sd)}
    )
    miss, variance = runs["predicted"] - outputs, ((outputs - outputs.mean("point")) ** 2).mean("point")
    pull = miss / runs["sd"].where(runs["sd"] > 0)
    square_error, rms_pull = (miss**2).mean("point"), (pull**2).mean("point") ** 0.5
    # Outlying runs are judged where the emulator's errors are normal.
    centre = transform.forward(predicted)
    stretched = (transform.measured(outputs.values, centre)[0] - centre) * transform.slope(centre)
    own_pull = outputs.copy(data=stretched) / runs["sd"].where(runs["sd"] > 0)
    run_pull, worst_pull = (
        (own_pull**2).mean("observable") ** 0.5,
        abs(own_pull).fillna(0.0).max("observable"),
    )
    return runs.assign(
        rms_error=np.sqrt(square_error),
        r2=1 - square_error / variance.where(rms_pull.notnull() & (variance > 0)),
        rms_pull=rms_pull,
        coverage=(abs(pull) < 1.96).where(pull.notnull()).mean("point"),
        E=np.sqrt(((miss / outputs.where(outputs != 0)) ** 2).mean("point")),
        H=np.log(rms_pull.where(rms_pull > 0)),
        B=pull.mean("point"),
        run_pull=run_pull,
        worst_pull=worst_pull,
        outlying=(run_pull > OUTLYING_RMS_PULL) | (worst_pull > OUTLYING_PULL),
    )


def far_off(outputs: Array, predicted: Array, transform: Transform) -> Array:
    """A mask of the runs that miss an output by much of its whole range."""
    simulated = transform.measured(outputs, centre := transform.forward(predicted))[0]
    low, high = np.quantile(simulated, [0.05, 0.95], axis=0)
    return np.asarray(((np.abs(centre - simulated) > _FAILED_MISS * (high - low)) & (high > low)).any(axis=1))


def scored_runs(emulator: xr.DataTree) -> dict[str, xr.Dataset]:
    """The scores that a stored emulator has, by the runs that they are of."""
    parts = {"training runs": "leave_one_out", "validation runs": "validation"}
    return {runs: emulator[part].to_dataset() for runs, part in parts.items() if part in emulator}


def faults(scores: xr.Dataset, runs: str, *, spread_out: bool = True) -> list[str]:
    """What speaks against the emulator at these `runs`. Unless they are `spread_out`, R^2 says little."""
    found, count = [], scores.sizes["point"]
    # Observables can be fully correlated, so only the runs count as independent.
    if (coverage := float(scores["coverage"].mean())) < min(LEAST_COVERAGE, 0.95 - 2.5 * 0.218 / count**0.5):
        found.append(
            f"The emulator's 95% intervals hold only {coverage:.0%} of the outputs of the {runs}, so "
            "posteriors may be too narrow. Add training runs."
        )
    if (explained := scores["r2"].to_series().median()) < LEAST_R2 and spread_out and count >= _FEWEST_FOR_R2:
        found.append(
            f"The emulator explains only {max(explained, 0):.0%} of a typical output's variance over "
            f"the {runs}. The runs may be noisy or too few, or not belong to their design points."
        )
    return found


def outliers(scores: xr.Dataset, runs: str) -> list[str]:
    """A warning, or none."""
    outlying = scores["point"].values[scores["outlying"].values].tolist()
    return [
        f"{len(outlying)} of the {scores.sizes['point']} {runs} lie far from the emulator, at point "
        f"{some(outlying, 8)}. They are kept; check whether they failed."
    ] * bool(outlying)


def doubts(scores: xr.Dataset, runs: str, *, spread_out: bool = True) -> list[str]:
    return faults(scores, runs, spread_out=spread_out) + outliers(scores, runs)


def novak_error(components: Components, scores: xr.Dataset, errors: Array) -> Array:
    """Each run's squared miss within the kept components, in measured errors (arXiv:1303.5769, eq. 33)."""
    basis = components.basis * components.transform.slope(components.mean) / errors
    misses = (scores["predicted"] - scores["simulated"]).fillna(0.0).values / errors
    return np.asarray(((misses @ np.linalg.qr(basis.T)[0]) ** 2).sum(axis=1))
