"""Gaussian likelihoods of measurements, given an emulator. Points come in batches, shape (m, D).

The covariance is C + s^2 E + B^T diag(v(x)) B. C holds the experiment and the discarded components, E is the
model's discrepancy with its free scale s, and v are the variances of the k components with the basis B. In
coordinates where C = 1 and E is diagonal, Woodbury's identity leaves one k x k factorisation per point.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import eigh, lapack
from scipy.optimize import least_squares

from littlebang.analysis.arrays import Array
from littlebang.analysis.components import Components
from littlebang.analysis.predictor import Predictor

COMPONENT_ERRORS = {"novak": 0.1, "duke": 0.06}
"""The papers' values."""
_NUMBERS_AT_ONCE = 2_000_000


@dataclass(frozen=True, kw_only=True)
class Likelihood:
    """The whitened residual is `target` - f(x) `response`. f is the components, or else the outputs' `rows`.

    With `discrepancy`, the diagonal of E, a point's last entry is s.
    """

    predictor: Predictor
    target: Array
    response: Array
    rows: Array | None = None
    basis: Array
    constant: float
    discrepancy: Array | None = None

    @cached_property
    def _gram(self) -> Array:
        return np.asarray(self.basis @ self.basis.T)

    @property
    def cost(self) -> int:
        """Roughly the operations that one point takes."""
        return self.predictor.scores.size * len(self.predictor.scores)

    def _inputs(self, points: Array) -> Array:
        return points if self.discrepancy is None else points[:, :-1]

    def _terms(self, points: Array, means: Array, variances: Array) -> tuple[Array, Array, Array, Array]:
        """The log density, the residual, 1 / (1 + s^2 E), and Woodbury's matrix."""
        features = means if self.rows is None else self.predictor.components.outputs(means)[:, self.rows]
        residual, weights, gram = self.target - features @ self.response, np.ones((1, 1)), self._gram
        if self.discrepancy is not None:
            weights = 1 / (1 + points[:, -1:] ** 2 * self.discrepancy)
            gram = (weights[:, None] * self.basis) @ self.basis.T
        sd, k, weighted = np.sqrt(variances), len(self.basis), weights * residual
        # numpy has no batched triangular solve. With a vector as a last row of the matrix, the Cholesky
        # factor's last row is that solution. The corner only has to keep the matrix positive definite.
        bordered, deviance = np.empty((len(points), k + 1, k + 1)), np.vecdot(weighted, residual)
        bordered[:, :k, :k] = np.eye(k) + sd[:, :, None] * gram * sd[:, None]
        bordered[:, k, :k] = bordered[:, :k, k] = sd * (weighted @ self.basis.T)
        bordered[:, k, k] = 1 + 2 * deviance
        factor = np.linalg.cholesky(bordered)
        deviance -= np.vecdot(factor[:, k, :k], factor[:, k, :k]) + np.log(weights).sum(axis=1)
        value = self.constant - 0.5 * deviance - np.log(factor.diagonal(axis1=1, axis2=2)[:, :k]).sum(axis=1)
        return value, residual, weights, bordered[:, :k, :k]

    def __call__(self, points: Array) -> Array:
        k, size = self.basis.shape
        at_once = max(_NUMBERS_AT_ONCE // (k * k + size * (1 if self.discrepancy is None else k)), 1)
        if len(points) > at_once:
            return np.concatenate([self(points[i : i + at_once]) for i in range(0, len(points), at_once)])
        return self._terms(points, *self.predictor.component_moments(self._inputs(points)))[0]

    def _explain(self, variances: Array, residual: Array, weights: Array, matrix: Array) -> tuple[Array, ...]:
        """Woodbury's inverse; the components' likeliest pulls; and the residual that those leave."""
        inverse, sd = np.linalg.inv(matrix), np.sqrt(variances)
        pulls = (inverse @ (sd * ((weights * residual) @ self.basis.T))[..., None])[..., 0]
        return inverse, pulls, residual - (sd * pulls) @ self.basis

    def residuals(self, points: Array) -> tuple[Array, Array]:
        """See `Target.residuals`."""
        means, variances = self.predictor.component_moments(self._inputs(points))
        value, residual, weights, matrix = self._terms(points, means, variances)
        _, pulls, left = self._explain(variances, residual, weights, matrix)
        residuals = np.hstack([pulls, np.sqrt(weights) * left])
        return value + 0.5 * np.vecdot(residuals, residuals), residuals

    def gradient(self, points: Array) -> tuple[Array, Array]:
        """The log density at some points, and its gradient."""
        means, variances, means_by_x, variances_by_x = self.predictor.linearise(self._inputs(points))
        value, residual, weights, matrix = self._terms(points, means, variances)
        inverse, _, left = self._explain(variances, residual, weights, matrix)
        solved, components = (
            weights * left,
            self.predictor.components,
        )  # The inverse covariance times the residual.
        by_means = solved @ self.response.T
        if self.rows is not None:
            slope = components.transform.slope(components.mean + means @ components.basis)[:, self.rows]
            by_means = (by_means * slope) @ components.basis[:, self.rows].T
        by_variances = (solved @ self.basis.T) ** 2 - (1 - inverse.diagonal(axis1=1, axis2=2)) / variances
        gradient = (by_means[:, None] @ means_by_x + 0.5 * by_variances[:, None] @ variances_by_x)[:, 0]
        if self.discrepancy is None:
            return value, gradient
        spread = np.sqrt(variances)[..., None] * self.basis
        diagonal = weights - weights**2 * (spread * (inverse @ spread)).sum(axis=1)
        return value, np.column_stack([gradient, points[:, -1] * ((solved**2 - diagonal) @ self.discrepancy)])

    def rough(self, points: Array) -> Self:
        """A cheap stand-in near these points."""
        return replace(self, predictor=self.predictor.rough(self._inputs(points)))

    @classmethod
    def full(
        cls, predictor: Predictor, values: Array, covariance: Array, used: Array, *, discrepancy: bool = False
    ) -> Self:
        """Of the rows `used`, in measured units. The discrepancy is s times each measured value."""
        components = predictor.components
        slope = reference_slope(components, values, covariance.diagonal(), used)[used]
        kept, discarded = (each[:, used] * slope for each in (components.basis, components.discarded_basis()))
        factor = np.linalg.cholesky(covariance[np.ix_(used, used)] + discarded.T @ discarded)
        whiten, stretch = lapack.dtrtri(factor, lower=True)[0].T, None
        if discrepancy:
            stretch, rotation = eigh(whiten.T * values[used] ** 2 @ whiten)
            whiten, stretch = whiten @ rotation, stretch.clip(min=0)
        linear, basis = components.transform.is_identity, kept @ whiten
        return cls(
            predictor=predictor,
            target=(values - linear * components.mean)[used] @ whiten,
            response=basis if linear else whiten,
            rows=None if linear else np.flatnonzero(used),
            basis=basis,
            constant=-np.log(np.sqrt(2 * np.pi) * factor.diagonal()).sum(),
            discrepancy=stretch,
        )

    @classmethod
    def in_components(
        cls, predictor: Predictor, values: Array, covariance: Array, used: Array, *, form: str, error: float
    ) -> Self:
        """Independent terms for the kept components of the rows `used`. The variance of each term is:

        novak        that of the data, times 1 + error^2 (arXiv:1303.5769, eq. 34)
        djordjevic   that of the data, plus the process's, plus its mean squared leave-one-out miss
        duke         (error times the measured component)^2, over its eigenvalue (arXiv:1502.00339)
        """
        components = predictor.components
        projection = components.projection(slice(components.kept))
        fitted = np.flatnonzero(~projection[~used].any(axis=0))
        measured, slope = components.transform.measured(values, components.mean)
        scores, projection = (measured - components.mean) @ projection[:, fitted], projection[:, fitted]
        projection = projection / slope[:, None]
        variance = (projection * (covariance @ projection)).sum(axis=0)
        if form == "novak":
            variance *= 1 + error**2
        elif form == "duke":
            variance = (error * scores) ** 2 / components.eigenvalues[fitted]
        else:
            variance += (predictor.processes.leave_one_out()[0][:, fitted] ** 2).mean(axis=0)
        basis = np.eye(components.kept)[:, fitted] / np.sqrt(variance)
        return cls(
            predictor=predictor if form == "djordjevic" else predictor.with_rough_variances(),
            target=scores / np.sqrt(variance),
            response=basis,
            basis=basis * (form == "djordjevic"),
            constant=-0.5 * np.log(2 * np.pi * variance).sum(),
        )


def reference_slope(components: Components, values: Array, variances: Array, used: Array) -> Array:
    """The slope that carries the emulator's covariance from transformed to measured units.

    It is taken at the outputs within the components' span that fit the data best. At the data themselves,
    correlated relative errors would pull the fit low (D'Agostini, Nucl. Instrum. Meth. A 346, 306).
    """
    transform, basis = components.transform, components.basis
    if transform.is_identity:
        return np.ones(len(values))
    typical = transform.measured(np.maximum(values, np.sqrt(variances)), components.mean)[1]
    weights = used / np.sqrt(variances + typical**2 * components.discarded_variance)

    def slope(scores: Array) -> Array:
        return transform.slope(components.mean + scores @ basis)

    # The scores' own spread over the runs is their prior.
    best = least_squares(
        lambda scores: np.concatenate([(components.outputs(scores) - values) * weights, scores]),
        np.zeros(len(basis)),
        lambda scores: np.vstack([(basis * slope(scores) * weights).T, np.eye(len(basis))]),
    )
    return slope(best.x)
