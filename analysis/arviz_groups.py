"""A calibration's draws in the groups that ArviZ knows."""

from collections.abc import Mapping

import numpy as np
import xarray as xr

from littlebang.analysis.arrays import Array, stacked
from littlebang.analysis.predictor import Predictor
from littlebang.analysis.priors import Prior
from littlebang.analysis.settings import DISCREPANCY, Parameter

_PREDICTED = 1000


def draw_groups(
    predictor: Predictor,
    priors: Mapping[str, Parameter],
    posterior: xr.Dataset,
    data: xr.Dataset,
    fitted: Array,
    error_scale: float,
    seed: int,
) -> xr.DataTree:
    """`posterior_predictive` has the fitted rows at some of the draws, with the measurements' noise."""
    rng, count = np.random.default_rng([seed, 10]), predictor.design.shape[1]
    prior = Prior(list(priors.values())).sample(_PREDICTED, rng)
    some = posterior.isel(
        draw=slice(None, None, 1 + posterior.sizes["chain"] * posterior.sizes["draw"] // _PREDICTED)
    )
    points = stacked(some, priors)
    values, factor = (
        data["value"][fitted],
        np.linalg.cholesky(data["covariance"].values[np.ix_(fitted, fitted)]),
    )
    outputs = predictor.draw(points[:, :count], rng)[:, fitted]
    outputs += error_scale * rng.normal(size=outputs.shape) @ factor.T
    if len(priors) > count:
        outputs += some[DISCREPANCY].values.reshape(-1, 1) * values.values * rng.normal(size=outputs.shape)
    shaped = ("chain", "draw", "observable"), outputs.reshape(some.sizes["chain"], some.sizes["draw"], -1)
    drawn = {name: (("chain", "draw"), column[None]) for name, column in zip(priors, prior.T, strict=True)}
    groups = {
        "posterior": posterior,
        "prior": xr.Dataset(drawn, coords={"chain": [0], "draw": np.arange(_PREDICTED)}),
        "posterior_predictive": xr.Dataset({"value": shaped}, coords={**some.coords, **values.coords}),
        "observed_data": values.to_dataset(),
    }
    return xr.DataTree.from_dict(groups)
