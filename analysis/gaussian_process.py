"""A Gaussian process with a squared-exponential kernel and fitted noise.

    k(x, x') = a exp(-sum_d (x_d - x'_d)^2 / (2 l_d^2)) + n delta(x, x')

The hyperparameters theta = log(a, l_1 ... l_D, n) maximise the marginal likelihood (Rasmussen and Williams,
Gaussian Processes for Machine Learning, eqs. 5.8 and 5.9). Their bounds suit inputs in the unit cube and
outputs of unit variance.
"""

from functools import cached_property
from typing import Any, Self

import numpy as np
from scipy.linalg import blas, lapack
from scipy.optimize import minimize
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import validate_data

from littlebang.analysis.arrays import Array

_AMPLITUDE, _LENGTH, _NOISE = (1e-4, 1e3), (0.03, 100.0), (1e-7, 2.0)
# (length, noise): one start expects a smooth and noisy function, the other a wiggly and exact one.
_STARTS = ((1.5, 0.1), (0.4, 0.003))


def _kernel(theta: Array, left: Array, right: Array) -> Array:
    """The kernel without its noise, of shape (len(left), len(right))."""
    scale = np.exp(-theta[1:-1])
    left, right = left * scale, right * scale
    exponent = left @ right.T
    exponent += (theta[0] - 0.5 * np.einsum("nd,nd->n", left, left))[:, None]
    exponent -= 0.5 * np.einsum("nd,nd->n", right, right)
    # The floor keeps subnormal numbers, which are slow, out of the products that follow.
    return np.exp(np.maximum(exponent, -200.0, out=exponent), out=exponent)


def _cholesky(signal: Array, theta: Array) -> Array:
    covariance = signal.copy().T
    covariance[np.diag_indices(len(signal))] += np.exp(theta[-1])
    factor, info = lapack.dpotrf(covariance, lower=True, overwrite_a=True)
    if info:
        raise np.linalg.LinAlgError("The Gaussian process's covariance is not positive definite.")
    return factor


def negative_log_evidence(theta: Array, x: Array, y: Array) -> tuple[float, Array]:
    """Minus the log marginal likelihood, and its gradient in theta.

    The gradient is tr(W dK) / 2 with W = K^-1 - alpha alpha^T. Expanding the squared distance turns the
    traces for all lengths into one matrix product, so no array of shape (n, n, D) is ever built.
    """
    signal = _kernel(theta, x, x)
    factor = _cholesky(signal, theta)
    alpha = lapack.dpotrs(factor, y, lower=True)[0]
    value = 0.5 * y @ alpha + np.log(factor.diagonal()).sum() + 0.5 * len(y) * np.log(2 * np.pi)

    # Only the lower triangle of W is formed and read.
    weights = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    weights = blas.dsyr(-1.0, alpha, lower=True, a=weights, overwrite_a=True)
    by_noise = 0.5 * np.exp(theta[-1]) * np.trace(weights)
    weights *= signal.T
    scaled = x * np.exp(-theta[1:-1])
    products = blas.dsymm(1.0, weights, np.column_stack([np.ones(len(y)), scaled]), lower=True)
    by_length = products[:, 0] @ scaled**2 - np.einsum("nd,nd->d", scaled, products[:, 1:])
    return float(value), np.concatenate([[0.5 * products[:, 0].sum()], by_length, [by_noise]])


def _optimise(x: Array, y: Array) -> Array:
    def pack(amplitude: Any, length: Any, noise: Any) -> Array:
        return np.log([amplitude, *[length] * x.shape[1], noise])

    def per_point(theta: Array) -> tuple[float, Array]:
        # L-BFGS first steps by the gradient itself, which would otherwise grow with the data.
        value, gradient = negative_log_evidence(theta, x, y)
        return value / len(y), gradient / len(y)

    bounds = pack(_AMPLITUDE, _LENGTH, _NOISE)
    options = {"ftol": 1e-6, "gtol": 1e-4, "maxiter": 200}
    fits = [
        minimize(per_point, pack(1.0, *start), jac=True, method="L-BFGS-B", bounds=bounds, options=options)
        for start in _STARTS
    ]
    return min(fits, key=lambda fit: fit.fun).x


class GaussianProcess(RegressorMixin, BaseEstimator):
    """A zero-mean Gaussian process. Give `theta` to fix the hyperparameters instead of fitting them."""

    def __init__(self, *, theta: Array | None = None) -> None:
        self.theta = theta

    def fit(self, X: Array, y: Array) -> Self:
        """Learn from inputs of shape (n, D) and outputs of shape (n,)."""
        X, y = validate_data(self, X, y, dtype=float, order="C", y_numeric=True)
        self.x_, self.y_ = X, y.astype(float)
        self.theta_ = _optimise(self.x_, self.y_) if self.theta is None else np.asarray(self.theta)
        self.__dict__.pop("_solution", None)
        return self

    @cached_property
    def _solution(self) -> tuple[Array, Array]:
        """K^-1 y, and the inverse of K's Cholesky factor."""
        factor = _cholesky(_kernel(self.theta_, self.x_, self.x_), self.theta_)
        alpha = lapack.dpotrs(factor, self.y_, lower=True)[0]
        return alpha, lapack.dtrtri(factor, lower=True, overwrite_c=True)[0]

    def __getstate__(self) -> dict[str, Any]:
        # The n x n factor is quicker to compute again than to send to a worker.
        return {name: value for name, value in super().__getstate__().items() if name != "_solution"}

    def moments(self, X: Array) -> tuple[Array, Array]:
        """The mean and variance of a new run at each row of X, noise included. X is not checked."""
        alpha, inverse_factor = self._solution
        cross = _kernel(self.theta_, X, self.x_)
        mean = cross @ alpha
        explained = blas.dtrmm(1.0, inverse_factor, cross.T, lower=True, overwrite_b=True)
        variance = np.exp(self.theta_[0]) - np.einsum("nm,nm->m", explained, explained)
        return mean, np.maximum(variance, 0.0) + np.exp(self.theta_[-1])

    def predict(self, X: Array, return_std: bool = False) -> Array | tuple[Array, Array]:
        """The mean at each row of X, and on request the standard deviation."""
        mean, variance = self.moments(validate_data(self, X, dtype=float, reset=False))
        return (mean, np.sqrt(variance)) if return_std else mean
