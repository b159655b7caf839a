"""Cheap stand-ins for a posterior's density. They only shape proposals, so their errors only cost time."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from littlebang.analysis.arrays import Array
from littlebang.analysis.target import COSTLY, Target, within_cube

TRIAL_POINTS = 64
_MOST_PARAMETERS = 40
_POINTS_PER_TERM = 4
_TOLERANCE = 0.6
"""The scatter by which a quadratic stand-in may miss the log density."""
_LOST_DEVIANCE = 0.05
_MOST_DIRECTIONS = 128


def _terms(x: Array) -> Array:
    """All products of at most two columns, in the order of a triangle whose first row starts with 1."""
    padded = np.column_stack([np.ones(len(x)), x])
    return np.hstack([padded[:, axis, None] * padded[:, axis:] for axis in range(padded.shape[1])])


@dataclass(frozen=True)
class Quadratic:
    """offset(x) - |residuals(x)|^2 / 2, with each of those a quadratic. So its ridges can bend."""

    centre: Array
    spread: Array
    coefficients: Array
    """A column for the offset, and then one for each residual."""

    @classmethod
    def fit(cls, target: Target, draws: Array, rng: np.random.Generator) -> Self:
        size, centre, spread = draws.shape[1], draws.mean(axis=0), draws.std(axis=0) + 1e-14
        near, first, second = draws[rng.integers(len(draws), size=(3, 100 + _POINTS_PER_TERM * size**2 // 2))]
        cube = (near + 0.3 * (first - second) + 0.02 * spread * rng.normal(size=near.shape)).clip(0, 1)
        offsets, residuals = target.residuals(cube)
        terms, mean = _terms((cube - centre) / spread), residuals.mean(axis=0)
        # Residuals vary along few directions. Their small part along the others joins the offset.
        _, singular, directions = np.linalg.svd((residuals - mean)[:_MOST_DIRECTIONS], full_matrices=False)
        lost = (singular[::-1] ** 2).cumsum()[::-1] / min(len(cube), _MOST_DIRECTIONS)
        residuals, whole = residuals @ directions[lost > _LOST_DEVIANCE].T, residuals
        offsets = offsets - 0.5 * (np.vecdot(whole, whole) - np.vecdot(residuals, residuals))
        normal = terms.T @ terms + 1e-8 * np.eye(terms.shape[1])
        return cls(centre, spread, np.linalg.solve(normal, terms.T @ np.column_stack([offsets, residuals])))

    def _inside(self, cube: Array) -> tuple[Array, Array]:
        fitted = _terms((cube - self.centre) / self.spread) @ self.coefficients
        return fitted[:, 0] - 0.5 * np.vecdot(fitted[:, 1:], fitted[:, 1:]), fitted[:, 1:]

    def __call__(self, cube: Array) -> Array:
        return within_cube(lambda inside: self._inside(inside)[0], cube)

    def gradient(self, cube: Array) -> tuple[Array, Array]:
        value, residuals = self._inside(cube)
        padded = np.column_stack([np.ones(len(cube)), (cube - self.centre) / self.spread])
        by_terms = np.zeros((*padded.shape, padded.shape[1]))
        by_terms[:, *np.triu_indices(padded.shape[1])] = (
            self.coefficients[:, 0] - residuals @ self.coefficients[:, 1:].T
        )
        return value, ((by_terms + by_terms.mT) @ padded[..., None])[:, 1:, 0] / self.spread


StandIn = Target | Quadratic


def stand_ins(target: Target, draws: Array, rng: np.random.Generator) -> list[StandIn]:
    """The cheapest one that is close enough around these draws. A costly one is followed by its own."""
    rough = target.rough(draws[:TRIAL_POINTS])
    if target.prior.size > _MOST_PARAMETERS:
        return [rough]
    quadratic, trial = Quadratic.fit(rough, draws, rng), draws[: 4 * TRIAL_POINTS]
    if np.std(quadratic(trial) - rough(trial)) < _TOLERANCE:
        return [quadratic]
    return [rough, quadratic] if target.likelihood.cost > COSTLY else [rough]
