"""An emulator of many outputs: principal components, each with a Gaussian process.

    y(x) = mean + z(x) basis + e

The z are the leading principal components of (y - mean) / scale, brought to unit variance. The discarded
components make up e, whose constant covariance stays in every prediction.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from itertools import repeat
from typing import Self

import numpy as np
import xarray as xr
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.utils.validation import validate_data

from littlebang.analysis.arrays import Array, Progress, map_on
from littlebang.analysis.gaussian_process import GaussianProcess

DEFAULT_SHARE = 0.9999
DEFAULT_MOST_COMPONENTS = 10
_ROWS_AT_ONCE = 1024


def _fit_hyperparameters(x: Array, z: Array) -> Array:
    return GaussianProcess().fit(x, z).theta_


class Emulator(MultiOutputMixin, RegressorMixin, BaseEstimator):
    """A scikit-learn regressor from parameters, shape (n, D), to observables, shape (n, M).

    `scale` divides each output before the decomposition; by default it is the output's spread. `components`
    is the number kept; by default enough for `DEFAULT_SHARE` of the variance, up to
    `DEFAULT_MOST_COMPONENTS`.

    After `fit`, `eigenvalues_` holds the variance of every component of (y - mean) / scale, and the rows of
    `loadings_` are their unit vectors, each with its largest entry positive.
    """

    def __init__(self, *, components: int | None = None, scale: Array | None = None) -> None:
        self.components = components
        self.scale = scale

    def fit(
        self,
        X: Array,
        y: Array,
        *,
        executor: Executor | None = None,
        progress: Progress = lambda done, total: None,
    ) -> Self:
        """Decompose the outputs, and fit the components' processes on `executor`."""
        X, y = validate_data(self, X, y, dtype=float, order="C", multi_output=True, ensure_min_samples=2)
        y = np.ascontiguousarray(y, dtype=float).reshape(len(X), -1)
        self.x_, self.mean_ = X, y.mean(axis=0)
        spread = y.std(axis=0, ddof=1)
        varies = spread > 1e-12 * np.abs(self.mean_)
        if not varies.any():
            raise ValueError("No output changes from point to point, so there is nothing to emulate.")
        self.scale_ = np.where(varies, spread, 1.0) if self.scale is None else np.asarray(self.scale, float)

        scaled = varies * (y - self.mean_) / self.scale_
        _, singular, loadings = np.linalg.svd(scaled, full_matrices=False)
        largest = np.take_along_axis(loadings, np.abs(loadings).argmax(axis=1)[:, None], axis=1)
        self.loadings_ = loadings * np.sign(largest)
        self.eigenvalues_ = singular**2 / (len(X) - 1)

        kept = self._count_components()
        scores = self.loadings_[:kept] @ scaled.T / np.sqrt(self.eigenvalues_[:kept, None])
        self.processes_: list[GaussianProcess] = []
        progress(0, kept)
        unit = self._to_unit(X)
        thetas = map_on(executor, _fit_hyperparameters, repeat(unit, kept), scores)
        for theta, score in zip(thetas, scores, strict=True):
            self.processes_.append(GaussianProcess(theta=theta).fit(unit, score))
            progress(len(self.processes_), kept)
        return self

    def _count_components(self) -> int:
        rank = int(np.sum(self.eigenvalues_ > 1e-20 * self.eigenvalues_[0]))
        enough = int(np.searchsorted(self.eigenvalues_.cumsum(), DEFAULT_SHARE * self.eigenvalues_.sum())) + 1
        return min(rank, self.components or min(enough, DEFAULT_MOST_COMPONENTS))

    def _to_unit(self, X: Array) -> Array:
        """Inputs in a cube of side one around the origin, which keeps the kernel's rounding small."""
        low, high = self.x_.min(axis=0), self.x_.max(axis=0)
        return (X - (low + high) / 2) / np.where(high > low, high - low, 1.0)

    def bases(self) -> tuple[Array, Array]:
        """The change in the outputs per standard deviation of each kept and each discarded component."""
        basis = np.sqrt(self.eigenvalues_)[:, None] * self.loadings_ * self.scale_
        return basis[: len(self.processes_)], basis[len(self.processes_) :]

    def predict_components(self, X: Array) -> tuple[Array, Array]:
        """Means and variances of the kept components, each of shape (len(X), k). X is not checked."""
        unit = self._to_unit(X)
        moments = np.empty((2, len(X), len(self.processes_)))
        for start in range(0, len(X), _ROWS_AT_ONCE):
            rows = slice(start, start + _ROWS_AT_ONCE)
            for index, process in enumerate(self.processes_):
                moments[0, rows, index], moments[1, rows, index] = process.moments(unit[rows])
        return moments[0], moments[1]

    def moments(self, X: Array) -> tuple[Array, Array]:
        """The outputs' means and standard deviations, which include the noise of a training run."""
        means, variances = self.predict_components(validate_data(self, X, dtype=float, reset=False))
        kept, discarded = self.bases()
        return self.mean_ + means @ kept, np.sqrt(variances @ kept**2 + (discarded**2).sum(axis=0))

    def predict(self, X: Array, return_std: bool = False) -> Array | tuple[Array, Array]:
        """`moments`, as scikit-learn calls for them."""
        mean, sd = self.moments(X)
        return (mean, sd) if return_std else mean

    def to_dataset(self, *, parameters: Sequence[str], observables: Sequence[str]) -> xr.Dataset:
        """The fitted emulator as plain labelled arrays."""
        return xr.Dataset(
            {
                "inputs": (("point", "parameter"), self.x_),
                "mean": ("observable", self.mean_),
                "scale": ("observable", self.scale_),
                "eigenvalue": ("component", self.eigenvalues_),
                "loading": (("component", "observable"), self.loadings_),
                "score": (("kept", "point"), [process.y_ for process in self.processes_]),
                "theta": (("kept", "hyperparameter"), [process.theta_ for process in self.processes_]),
            },
            coords={
                "parameter": list(parameters),
                "observable": list(observables),
                "component": 1 + np.arange(len(self.eigenvalues_)),
            },
        )

    @classmethod
    def from_dataset(cls, dataset: xr.Dataset) -> Self:
        """The inverse of `to_dataset`."""
        self = cls(components=dataset.sizes["kept"], scale=dataset["scale"].values)
        self.x_, self.mean_, self.scale_, self.eigenvalues_, self.loadings_ = (
            dataset[name].values for name in ("inputs", "mean", "scale", "eigenvalue", "loading")
        )
        self.n_features_in_ = dataset.sizes["parameter"]
        self.processes_ = [
            GaussianProcess(theta=theta).fit(self._to_unit(self.x_), score)
            for theta, score in zip(dataset["theta"].values, dataset["score"].values, strict=True)
        ]
        return self
