"""Priors and the Gaussian likelihood, each evaluated for a whole batch of points, shape (n, D)."""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import solve_triangular
from scipy.stats import truncnorm

from littlebang.analysis.arrays import Array
from littlebang.analysis.emulator import Emulator
from littlebang.analysis.settings import Parameter


class Prior:
    """Independent uniform or normal priors, cut off at the ends of the ranges."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.low = np.array([parameter.min for parameter in parameters])
        self.high = np.array([parameter.max for parameter in parameters])
        self.mean = np.array([parameter.mean or 0.0 for parameter in parameters])
        self.sd = np.array([parameter.sd or np.inf for parameter in parameters])

    def log_density(self, points: Array) -> Array:
        """The log prior up to a constant; minus infinity outside the ranges."""
        inside = ((points >= self.low) & (points <= self.high)).all(axis=1)
        return np.where(inside, -0.5 * (((points - self.mean) / self.sd) ** 2).sum(axis=1), -np.inf)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws."""
        quantiles = rng.random((count, len(self.low)))
        points = self.low + quantiles * (self.high - self.low)
        for axis in np.flatnonzero(np.isfinite(self.sd)):
            mean, sd = self.mean[axis], self.sd[axis]
            ends = (self.low[axis] - mean) / sd, (self.high[axis] - mean) / sd
            points[:, axis] = truncnorm.ppf(quantiles[:, axis], *ends, loc=mean, scale=sd)
        return points.clip(self.low, self.high)


class Likelihood:
    """The log density of measured `values` under the emulator's Gaussian prediction.

    `rows` picks the emulator's outputs that were measured. The covariance is C + B^T diag(v(x)) B, where C
    holds the experiment and the discarded components, B is the emulator's basis and v its variances. Whitened
    by C, the basis is Q R. Only the part of the residual in the span of Q depends on x, and its covariance is
    I + R diag(v) R^T. So each point costs one k x k factorisation, however many observables there are.
    """

    def __init__(self, emulator: Emulator, *, values: Array, covariance: Array, rows: Array) -> None:
        self.emulator = emulator
        kept, discarded = (basis[:, rows] for basis in emulator.bases())
        factor = np.linalg.cholesky(covariance + discarded.T @ discarded)
        q, self._r = np.linalg.qr(solve_triangular(factor, kept.T, lower=True))
        whitened = solve_triangular(factor, values - emulator.mean_[rows], lower=True)
        self._target = q.T @ whitened
        unreachable = whitened - q @ self._target
        self._constant = -0.5 * (unreachable @ unreachable + len(values) * np.log(2 * np.pi))
        self._constant -= np.log(factor.diagonal()).sum()

    def __call__(self, points: Array) -> Array:
        means, variances = self.emulator.predict_components(points)
        residual = self._target - means @ self._r.T
        k = len(self._target)
        # numpy has no batched triangular solve. With the residual as a last row of the matrix, the Cholesky
        # factor's last row is that solution. The corner only has to keep the matrix positive definite.
        bordered = np.empty((len(points), k + 1, k + 1))
        bordered[:, :k, :k] = (self._r * variances[:, None, :]) @ self._r.T + np.eye(k)
        bordered[:, k, :k] = bordered[:, :k, k] = residual
        bordered[:, k, k] = 1 + 2 * (residual**2).sum(axis=1)
        factor = np.linalg.cholesky(bordered)
        half_log_determinant = np.log(factor.diagonal(axis1=1, axis2=2)[:, :k]).sum(axis=1)
        return self._constant - 0.5 * (factor[:, k, :k] ** 2).sum(axis=1) - half_log_determinant
