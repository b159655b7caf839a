"""Independent Gaussian processes over the same runs: their fit, predictions and derivatives."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from littlebang.analysis.arrays import Array
from littlebang.analysis.hyperparameters import (
    LENGTHS,
    NUGGET,
    STATED,
    TREND,
    Family,
    factorise,
    fit_hyperparameters,
)

_ROWS_AT_ONCE = 128
_CACHED_BYTES = 400_000
"""Of kernel values that are computed at once."""

Linearised = tuple[Array, Array, Array, Array]
"""Means and variances, shape (m, k), and their derivatives, shape (m, k, D)."""


def _inverse_factor(family: Family, theta: Array, x: Array, stated: Array) -> Array:
    return np.asarray(lapack.dtrtri(factorise(family, theta, x, stated)[0], lower=True, overwrite_c=True)[0])


def train(family: Family, x: Array, y: Array, stated: Array) -> Array:
    """Fit one process. Returns K^-1 y, the diagonal of K^-1 and theta, joined into one array."""
    theta = fit_hyperparameters(family, x, y, stated)
    inverse = _inverse_factor(family, theta, x, stated)
    return np.concatenate([inverse.T @ (inverse @ y), np.einsum("ij,ij->j", inverse, inverse), theta])


@dataclass
class Processes:
    """k processes over n runs. Variances include the noise of a new run."""

    family: Family
    x: Array
    """Shape (n, D)."""
    stated: Array
    """The variance that each run states for each process, shape (k, n)."""
    trained: Array
    """A result of `train` per process."""
    dtype: Any = np.float64
    """The precision of the kernels."""
    theta: Array = field(init=False)
    weights: Array = field(init=False)
    precision: Array = field(init=False)

    def __post_init__(self) -> None:
        parts = np.split(self.trained, [len(self.x), 2 * len(self.x)], axis=1)
        self.weights, self.precision, self.theta = map(np.ascontiguousarray, parts)
        self._values, self._weights = np.exp(self.theta), self.weights.astype(self.dtype)

    def __len__(self) -> int:
        return len(self.theta)

    def __reduce__(self) -> tuple[Any, ...]:
        # The n x n factors are quicker to compute again than to send to a worker.
        return type(self), (self.family, self.x, self.stated, self.trained, self.dtype)

    def leave_one_out(self) -> tuple[Array, Array]:
        """Each run's value less its prediction from the other runs, and the variance of that; (n, k)."""
        return (self.weights / self.precision).T, 1 / self.precision.T

    @cached_property
    def _scaled(self) -> Array:
        return (self.x / self._values[:, None, LENGTHS]).astype(self.dtype)

    @cached_property
    def _prepared(self) -> Array:
        return self.family.correlation.prepare(self._scaled)

    @cached_property
    def _inverse_factors(self) -> list[Array]:
        return [
            _inverse_factor(self.family, theta, self.x, stated)
            for theta, stated in zip(self.theta, self.stated, strict=True)
        ]

    @cached_property
    def _noise_law(self) -> tuple[Array, Array]:
        """(c, b), so that c exp(b x) is the noise that a new run would add to the nugget."""
        centred = self.x - self.x.mean(axis=0)
        logs = np.log(self.stated + 1e-3 * self.stated.mean(axis=1, keepdims=True) + 1e-300)
        slopes = np.linalg.solve(centred.T @ centred + np.eye(self.x.shape[1]), centred.T @ logs.T)
        return self._values[:, STATED] * (self.stated.T / np.exp(self.x @ slopes)).mean(axis=0), slopes

    def _prior(self, x: Array) -> tuple[Array, Array]:
        """The variance before any run is seen, and the part of it that follows the stated noise; (m, k)."""
        noise = self._noise_law[0] * np.exp(x @ self._noise_law[1])
        variance = self._values[:, 0] + noise
        if self.family.degree is not None:
            variance += self._values[:, TREND] * (1 + (x**2).sum(axis=1, keepdims=True)) ** self.family.degree
        return variance + self._values[:, NUGGET], noise

    def _cross(self, x: Array, some: slice, *, slope: bool = False) -> tuple[Array, Array]:
        """Covariances with the runs in units of each amplitude, and the kernel's slope; (processes, m, n)."""
        values = self._values[some, None]
        scaled = (x / values[..., LENGTHS]).astype(self.dtype)
        cross, slopes = self.family.correlation.correlate(scaled, self._prepared[some], slope=slope)
        if self.family.degree is not None:
            cross += values[..., TREND, None] / values[..., :1] * (1 + x @ self.x.T) ** self.family.degree
        return cross, slopes

    def _blocks(self, x: Array) -> Iterator[tuple[slice, slice]]:
        """Some rows and some processes."""
        height = min(max(len(x), 1), _ROWS_AT_ONCE)
        width = max(_CACHED_BYTES // (self._weights.itemsize * height * len(self.x)), 1)
        for some in (slice(start, start + width) for start in range(0, len(self), width)):
            for start in range(0, len(x), height):
                yield slice(start, start + height), some

    def _mean(self, cross: Array, some: slice) -> Array:
        return np.asarray((cross @ self._weights[some, :, None])[..., 0].T * self._values[some, 0])

    def _derivative(self, x: Array, some: slice, slope: Array, weights: Array) -> Array:
        """d/dx of the covariances with the runs, summed with `weights`; (m, processes, D)."""
        values, degree = self._values[some, None], self.family.degree
        scaled = (x / values[..., LENGTHS]).astype(self.dtype)
        derivative = self.family.correlation.by_inputs(scaled, self._scaled[some], weights * slope)
        derivative = derivative * (values[..., :1] / values[..., LENGTHS])
        if degree:
            trend = (weights * (1 + x @ self.x.T) ** (degree - 1)) @ self.x
            derivative += degree * values[..., TREND, None] * trend
        return derivative.swapaxes(0, 1)

    def _solve(self, cross: Array, some: slice, *, transposed: bool = False) -> Array:
        """Overwrite each row of `cross` with L^-1 or L^-T times it."""
        for inverse, block in zip(self._inverse_factors[some], cross, strict=True):
            blas.dtrmm(1.0, inverse, block.T, lower=True, trans_a=transposed, overwrite_b=True)
        return cross

    def _variances(self, prior: Array, explained: Array) -> Array:
        floor = np.maximum(self._values[:, NUGGET], 1e-14 * self._values[:, 0])
        return np.asarray(np.maximum(prior - self._values[:, 0] ** 2 * explained, floor))

    def means(self, x: Array) -> Array:
        """Shape (m, k). It takes no factorisation, and a small part of the time of `moments`."""
        means = np.empty((len(x), len(self)))
        for rows, some in self._blocks(x):
            means[rows, some] = self._mean(self._cross(x[rows], some)[0], some)
        return means

    def moments(self, x: Array) -> tuple[Array, Array]:
        """Means and variances, each of shape (m, k)."""
        means, explained = np.empty((2, len(x), len(self)))
        for rows, some in self._blocks(x):
            means[rows, some] = self._mean(cross := self._cross(x[rows], some)[0], some)
            solved = self._solve(cross, some)
            explained[rows, some] = np.vecdot(solved, solved).T
        return means, self._variances(self._prior(x)[0], explained)

    def linearise(self, x: Array) -> Linearised:
        means, explained = np.empty((2, len(x), len(self)))
        by_means, by_explained = np.empty((2, *means.shape, x.shape[1]))
        for rows, some in self._blocks(x):
            cross, slope = self._cross(x[rows], some, slope=True)
            means[rows, some] = self._mean(cross, some)
            by_means[rows, some] = self._derivative(x[rows], some, slope, self._weights[some, None])
            solved = self._solve(cross, some)
            explained[rows, some] = np.vecdot(solved, solved).T
            solved = self._solve(solved, some, transposed=True)
            by_explained[rows, some] = self._derivative(x[rows], some, slope, solved)
        prior, noise = self._prior(x)
        by_variances = noise[..., None] * self._noise_law[1].T - 2 * self._values[:, :1] * by_explained
        if degree := self.family.degree:
            own = 2 * degree * (1 + (x**2).sum(axis=1, keepdims=True)) ** (degree - 1) * x
            by_variances += self._values[:, TREND, None] * own[:, None]
        return means, self._variances(prior, explained), by_means, by_variances


class RoughProcesses(Processes):
    """The same means, with variances that cost next to nothing: ln v = sum_d (b_d x_d + c_d x_d^2) + offset.

    b and c are fitted to the variances of leave-one-out.
    """

    @cached_property
    def _law(self) -> list[Array]:
        terms, logs = np.hstack([self.x, self.x**2]), np.log(self.leave_one_out()[1])
        centred = terms - terms.mean(axis=0)
        slopes = np.linalg.solve(centred.T @ centred + 0.05 * np.eye(terms.shape[1]), centred.T @ logs)
        return [*np.split(slopes, 2), (logs - terms @ slopes).mean(axis=0)]

    def _lawful(self, x: Array) -> Array:
        linear, square, offset = self._law
        return np.asarray(np.exp(np.minimum(offset + x @ linear + x**2 @ square, 10)))

    def match(self, x: Array, variances: Array) -> None:
        """Move the offset to fit the true variances at some points."""
        self._law[2] += np.log(variances / self._lawful(x)).mean(axis=0)

    def moments(self, x: Array) -> tuple[Array, Array]:
        return self.means(x), self._lawful(x)

    def linearise(self, x: Array) -> Linearised:
        means, by_means = np.empty((len(x), len(self))), np.empty((len(x), len(self), x.shape[1]))
        for rows, some in self._blocks(x):
            cross, slope = self._cross(x[rows], some, slope=True)
            means[rows, some] = self._mean(cross, some)
            by_means[rows, some] = self._derivative(x[rows], some, slope, self._weights[some, None])
        variances, (linear, square, _) = self._lawful(x), self._law
        return means, variances, by_means, variances[..., None] * (linear.T + 2 * x[:, None] * square.T)
