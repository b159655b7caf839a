"""What the emulator predicts over the prior: its range, its slopes, and the share of each parameter."""

from collections.abc import Mapping

import numpy as np
import scipy  # Its slow modules load when they are first used.
import xarray as xr

from littlebang.analysis.arrays import Array, some
from littlebang.analysis.predictor import Predictor
from littlebang.analysis.priors import Prior
from littlebang.analysis.settings import Parameter

POINTS = 1024
BEYOND_REACH = 2.0
"""Data count as out of reach this many errors beyond the range of the predictions."""
_POINTS_FOR_SLOPES = 128
_COLUMNS_AT_ONCE = 64


def _indices(predictor: Predictor, prior: Prior, first: Array, second: Array) -> tuple[Array, Array]:
    """First-order and total Sobol indices, shape (M, free parameters), by Saltelli's scheme."""
    designs = [
        first,
        second,
        *(np.where(np.arange(prior.size) == axis, second, first) for axis in range(prior.size)),
    ]
    scores = np.array([predictor.component_means(prior.quantiles(design)) for design in designs])
    parts = []
    for start in range(0, len(predictor.components.mean), _COLUMNS_AT_ONCE):
        outputs = predictor.components.outputs(scores, slice(start, start + _COLUMNS_AT_ONCE)).swapaxes(1, 2)
        outputs -= outputs[0, :, :1].copy()  # A constant becomes exactly zero.
        shape = outputs.shape[1], prior.size
        # scipy drops axes of length one, and then fails. So it gets every observable twice.
        doubled = np.tile(outputs, (1, 2, 1))
        with np.errstate(invalid="ignore"):
            given = {"f_A": doubled[0], "f_B": doubled[1], "f_AB": doubled[2:]}
            found = scipy.stats.sobol_indices(func=given, n=len(first))
        parts.append(
            [np.reshape(each, (-1, shape[1]))[: shape[0]] for each in (found.first_order, found.total_order)]
        )
    first_order, total = np.concatenate(parts, axis=1)
    return first_order, total


def _response(predictor: Predictor, prior: Prior, shares: Array) -> Array:
    """The mean slope of each output by each parameter, times the parameter's standard deviation."""
    points, step = prior.quantiles(shares), 1e-4
    slopes = []
    for axis in np.flatnonzero(prior.free):
        shift = step * points[:, axis].std() * (np.arange(points.shape[1]) == axis)
        shift = shift * (points[:, axis] - shift[axis] > points[:, axis].min())[:, None]
        moved = np.count_nonzero(shift[:, axis])
        slopes.append((predictor.means(points + shift) - predictor.means(points - shift)).sum(axis=0) / moved)
    return np.transpose(slopes) / (2 * step)


def survey(
    predictor: Predictor, parameters: Mapping[str, Parameter], data: xr.Dataset, runs: Array, seed: int
) -> xr.Dataset:
    """By observable and free parameter: the `response`, and the Sobol indices `first_order` and `total`.

    The response is the mean change of an output, in its own standard deviations over the prior, per standard
    deviation of a parameter. By observable: the `lowest` and `highest` output, among predictions and the
    outputs of `runs`; the share of the predictions `below` the data; and the errors by which the data lie
    `beyond` that range.
    """
    prior = Prior(list(parameters.values()))
    shares = scipy.stats.qmc.Sobol(2 * prior.size, rng=np.random.default_rng([seed, 8])).random(POINTS)
    first, second = np.hsplit(shares, 2)
    outputs, values = predictor.means(prior.quantiles(first)), data["value"].values
    spread = (outputs - outputs[0]).std(axis=0)[:, None]
    response = _response(predictor, prior, first[:_POINTS_FOR_SLOPES]) / np.where(spread > 0, spread, np.inf)
    lowest, highest = np.quantile(np.vstack([outputs, runs]), [0, 1], axis=0)
    matrices = dict(zip(("first_order", "total"), _indices(predictor, prior, first, second), strict=True))
    by_observable = {
        "lowest": lowest,
        "highest": highest,
        "below": np.where(np.isnan(values), np.nan, (outputs < values).mean(axis=0)),
        "beyond": (values - values.clip(lowest, highest)) / data["error"].values,
    }
    return (
        data[["value", "error"]]
        .drop_attrs()
        .assign(
            {
                name: (("observable", "parameter"), table)
                for name, table in {"response": response, **matrices}.items()
            }
            | {name: ("observable", column) for name, column in by_observable.items()}
        )
        .assign_coords(parameter=[name for name, parameter in parameters.items() if parameter.value is None])
    )


def correlations(runs: xr.Dataset, data: xr.Dataset) -> xr.DataArray:
    """Pearson's, over the usable training runs, of each `observable` with each that is `unmeasured`."""
    outputs = runs["outputs"][(runs["usable"] & runs["training"]).values]
    unmeasured = outputs[:, data["value"].isnull().values].rename(observable="unmeasured")
    with np.errstate(invalid="ignore", divide="ignore"):
        return xr.corr(outputs, unmeasured, dim=outputs.dims[:1]).rename("correlation")


def beyond_reach(surveyed: xr.Dataset) -> str:
    """The measurements that the prior cannot explain, in a sentence; or nothing."""
    names = surveyed["observable"].values[np.abs(surveyed["beyond"].values) > BEYOND_REACH].tolist()
    text = f"No point of the prior comes within {BEYOND_REACH:g} errors of {len(names)} measurements"
    return f"{text}: {some(names)}." if names else ""


def doubts(surveyed: xr.Dataset) -> list[str]:
    return [f"{text} Check their units, or widen the ranges."] if (text := beyond_reach(surveyed)) else []
