"""Credible bands for a function of the parameters."""

from collections.abc import Callable, Mapping

import numpy as np
import xarray as xr

from littlebang.analysis.arrays import Array, stacked
from littlebang.analysis.calibration import QUANTILES, quantiles
from littlebang.analysis.priors import Prior
from littlebang.analysis.settings import Parameter

_PRIOR_DRAWS, _MOST_DRAWS = 4000, 40_000


def band(
    function: Callable[[Array], Array],
    parameters: Mapping[str, Parameter],
    posterior: xr.Dataset,
    peak: Array,
) -> xr.Dataset:
    """By `x`: the quantiles of the prior and of the posterior, and the curve at the `peak`.

    `function` takes points, shape (m, parameters), to curves, shape (m, x).
    """
    rng = np.random.default_rng(0)
    draws = rng.permutation(stacked(posterior, parameters))
    prior = Prior(list(parameters.values())).sample(_PRIOR_DRAWS, rng)
    return xr.Dataset(
        quantiles(function(draws[:_MOST_DRAWS]), "x", levels=QUANTILES | {"q20": 0.2, "q80": 0.8})
        | {"map": ("x", function(peak[None])[0])}
        | quantiles(function(prior), "x", "prior_")
    )
