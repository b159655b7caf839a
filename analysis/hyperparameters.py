"""The covariance of one Gaussian process, and the fit of its hyperparameters.

    K(x, x') = a k(x / l, x' / l) + t (1 + x.x')^degree + (n + c s(x)) delta(x, x')

k is one of `kernels`, the second term is a polynomial trend with random coefficients, and s is the variance
that a run states for itself. theta = ln(a, l_1 ... l_D, n, c, t), with minus infinity for an absent term. The
fit maximises the marginal likelihood (Rasmussen and Williams, Gaussian Processes for Machine Learning, eqs.
5.8 and 5.9) times a weak prior. Its bounds suit inputs in a cube of side one and outputs of unit variance.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import scipy  # Its slow modules load when they are first used.
from scipy.linalg import blas, lapack

from littlebang.analysis.arrays import Array
from littlebang.analysis.kernels import Kernel, make_kernel

LENGTHS, NUGGET, STATED, TREND = slice(1, -3), -3, -2, -1
"""Places in theta. The amplitude comes first."""
DEGREES = {"constant": 0, "linear": 1, "quadratic": 2}
_JITTER = 1e-13
"""Times the amplitude. It is added to the diagonal, so that a nugget of zero can be factorised."""

_BOUNDS = (1e-4, 1e3), (0.03, 100.0), (1e-7, 2.0), (1e-3, 1e3), (1e-6, 1e3)
_STARTS = (2.0, 0.1), (0.6, 0.01), (0.15, 0.01), (0.05, 0.01)
"""(length, nugget), from a smooth and noisy function to a wiggly and exact one."""
_LENGTH_SCATTER = 1.0
"""The prior's standard deviation of ln l_d around their mean. It keeps few runs from overfitting them."""
_BLOCK = 64
"""Rows of a covariance that are built at once, so that they stay in the cache."""
_FIRST_RUNS, _MOST_RUNS = 500, 2000
"""A large fit starts from the result of a small one, and takes no more runs than this."""


@dataclass(frozen=True, kw_only=True)
class Family:
    """The form of a process. A hyperparameter that is None is fitted."""

    kernel: str = "matern"
    power: float = 1.5
    trend: str = "none"
    amplitude: float | None = None
    length: float | None = None
    nugget: float | None = None

    @cached_property
    def correlation(self) -> Kernel:
        return make_kernel(self.kernel, self.power)

    @property
    def degree(self) -> int | None:
        return DEGREES.get(self.trend)


def factorise(family: Family, theta: Array, x: Array, stated: Array) -> tuple[Array, Array, Array]:
    """Lower triangles of K's Cholesky factor, of the correlations and of their slope, in Fortran's order."""
    values, scaled = np.exp(theta), x * np.exp(-theta[LENGTHS])
    prepared = family.correlation.prepare
    correlation, slope = np.zeros((2, len(x), len(x)))
    for start in range(0, len(x), _BLOCK):
        rows = slice(start, start + _BLOCK)
        correlation[rows, start:], slope[rows, start:] = family.correlation.correlate(
            scaled[rows], prepared(scaled[start:]), slope=True
        )
    covariance = values[0] * correlation
    if family.degree is not None:
        covariance += values[TREND] * (1 + x @ x.T) ** family.degree
    covariance.flat[:: len(x) + 1] += values[NUGGET] + values[STATED] * stated + _JITTER * values[0]
    factor, info = lapack.dpotrf(covariance.T, lower=True, overwrite_a=True)
    if info:
        raise np.linalg.LinAlgError("The covariance of the runs is singular. Give a larger nugget, or none.")
    return factor, correlation.T, slope.T


def negative_log_evidence(
    theta: Array, family: Family, x: Array, y: Array, stated: Array
) -> tuple[float, Array]:
    """Minus the log marginal likelihood, and its gradient tr(W dK) / 2 with W = K^-1 - alpha alpha^T."""
    values = np.exp(theta)
    factor, correlation, slope = factorise(family, theta, x, stated)
    alpha = lapack.dpotrs(factor, y, lower=True)[0]
    value = 0.5 * y @ alpha + np.log(factor.diagonal()).sum() + 0.5 * len(y) * np.log(2 * np.pi)

    weights = lapack.dpotri(factor, lower=True, overwrite_c=True)[0]
    weights = blas.dsyr(-1.0, alpha, lower=True, a=weights, overwrite_a=True)

    def trace(other: Array) -> float:
        """tr(W other), given that the upper triangle of `weights` is zero."""
        return float(2 * np.vdot(weights.T, other.T) - weights.diagonal() @ other.diagonal())

    gradient = np.zeros_like(theta)
    gradient[0] = values[0] * trace(correlation)
    gradient[NUGGET] = values[NUGGET] * np.trace(weights)
    gradient[STATED] = values[STATED] * weights.diagonal() @ stated
    if family.degree is not None:
        gradient[TREND] = values[TREND] * trace(((1 + x @ x.T) ** family.degree).T)
    slope *= weights
    gradient[LENGTHS] = values[0] * family.correlation.by_lengths(x / values[LENGTHS], slope)
    return float(value), gradient / 2


def some_runs(count: int, most: int) -> Array:
    """The indices of at most so many runs. They are picked at random, since a table may be sorted."""
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def fit_hyperparameters(family: Family, x: Array, y: Array, stated: Array) -> Array:
    """The best theta, with its variances widened for what the fit has learnt from the same runs.

    p hyperparameters that are fitted to n runs miss new runs by (n + p) / (n - p) times the variance that
    they claim (Akaike's final prediction error). Scaling all variances alike leaves the mean as it is.
    """

    def pack(amplitude: object, length: object, *others: object) -> Array:
        with np.errstate(divide="ignore"):
            return np.log(np.array([amplitude, *[length] * x.shape[1], *others], float))

    absent = [None if there else 0.0 for there in (stated.any(), family.degree is not None)]
    theta = pack(family.amplitude, family.length, family.nugget, *absent)
    if not (free := np.isnan(theta)).any():
        return theta

    def objective(values: Array, runs: Array) -> tuple[float, Array]:
        theta[free] = values
        try:
            value, gradient = negative_log_evidence(theta, family, x[runs], y[runs], stated[runs])
        except np.linalg.LinAlgError:
            return 1e6, np.zeros_like(values)
        offsets = (theta[LENGTHS] - theta[LENGTHS].mean()) / _LENGTH_SCATTER
        gradient[LENGTHS] += offsets / _LENGTH_SCATTER
        # L-BFGS first steps by the gradient itself, which would otherwise grow with the data.
        return (value + 0.5 * offsets @ offsets) / len(runs), gradient[free] / len(runs)

    stages = [some_runs(len(y), most) for most in (_FIRST_RUNS, _MOST_RUNS)[: 1 + (len(y) > _FIRST_RUNS)]]
    starts = (pack(1.0, *start, 1.0, 0.1)[free] for start in _STARTS)
    best = min(starts, key=lambda start: objective(start, stages[0])[0])
    options = {"bounds": pack(*_BOUNDS)[free], "options": {"ftol": 1e-5, "gtol": 1e-4, "maxiter": 200}}
    for runs in stages:
        best = scipy.optimize.minimize(
            objective, best, args=(runs,), jac=True, method="L-BFGS-B", **options
        ).x
    theta[free] = best
    if family.amplitude is None and not family.nugget:
        theta[[0, NUGGET, STATED, TREND]] += np.log(optimism(len(stages[-1]), free.sum() - 1))
    return theta


def optimism(runs: int, fitted: int) -> float:
    """(n + p) / (n - p). The formula fails as p nears n, so it ends at p = 2 n / 3."""
    share = min(fitted / runs, 2 / 3)
    return (1 + share) / (1 - share)
