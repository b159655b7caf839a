"""A mixture of normal distributions that is fitted to draws, for proposals and for the evidence."""

import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from littlebang.analysis.arrays import Array
from littlebang.analysis.target import from_probit, to_probit

_MOST_DRAWS = 15_000
_WIDENING = 1.05
"""Walkers stick where a proposal is too narrow."""
_DEFENCE = 0.02
"""The weight of a last component that is as wide as the prior, so that no place is out of reach."""


def _log_sum(terms: Array) -> Array:
    top = terms.max(axis=0)
    return np.asarray(top + np.log(np.exp(terms - top).sum(axis=0)))


@dataclass(frozen=True)
class Mixture:
    """It is normal in the cube, which keeps straight ridges straight, or in probits, which have no edges."""

    probit: bool
    weights: Array
    means: Array
    factors: Array
    """Lower Cholesky factors of the covariances."""

    @classmethod
    def _fit_in(cls, probit: bool, cube: Array, count: int) -> Self:
        points = to_probit(cube) if probit else cube
        centre, spread, size = points.mean(axis=0), points.std(axis=0) + 1e-14, points.shape[1]
        unit = (points - centre) / spread
        weights, means = np.ones(1), np.zeros((1, size))
        covariances = (unit.T @ unit / len(unit) + 1e-10 * np.eye(size))[None]
        if count > 1:
            from sklearn.mixture import GaussianMixture

            options = {"init_params": "k-means++", "reg_covar": 1e-9, "tol": 0.01, "max_iter": 20}
            with warnings.catch_warnings(action="ignore"):  # A rough fit serves.
                fit = GaussianMixture(count, random_state=0, **options).fit(unit)
            real = fit.weights_ * len(unit) > min(2 * size + 2, 0.5 * len(unit) / count)
            weights, means, covariances = fit.weights_[real], fit.means_[real], fit.covariances_[real]
        prior_mean, prior_sd = (0.0, 1.0) if probit else (0.5, 12**-0.5)
        return cls(
            probit,
            np.append((1 - _DEFENCE) * weights / weights.sum(), _DEFENCE),
            np.vstack([centre + spread * means, np.full(size, prior_mean)]),
            np.vstack(
                [_WIDENING * spread[:, None] * np.linalg.cholesky(covariances), [prior_sd * np.eye(size)]]
            ),
        )

    @classmethod
    def fit(cls, cube: Array, most: int = 16) -> Self:
        """The better of the two kinds, with as many components as the draws can determine."""
        cube, size = np.unique(cube, axis=0), cube.shape[1]
        count = int(np.clip(len(cube) // max(size * (size + 3), 50), 1, min(most, 4 + size)))
        cube = np.random.default_rng(0).permutation(cube)[: min(_MOST_DRAWS, 1000 * count)]
        fits = (cls._fit_in(probit, cube, count) for probit in (True, False))
        return max(fits, key=lambda fit: fit.log_density(cube).mean())

    @cached_property
    def _whitening(self) -> tuple[Array, Array]:
        logs = np.log(np.sqrt(2 * np.pi) * self.factors.diagonal(axis1=1, axis2=2)).sum(axis=1)
        return np.linalg.inv(self.factors).swapaxes(1, 2), (np.log(self.weights) - logs)[:, None]

    def _terms(self, cube: Array) -> tuple[Array, Array]:
        """Each component's whitened offsets, and its part of the log density in the cube."""
        points = to_probit(cube) if self.probit else cube
        offsets = (points - self.means[:, None]) @ self._whitening[0]
        terms = self._whitening[1] - 0.5 * np.vecdot(offsets, offsets)
        if self.probit:
            terms += 0.5 * (np.vecdot(points, points) + points.shape[1] * np.log(2 * np.pi))
        return offsets, terms

    def log_density(self, cube: Array) -> Array:
        return _log_sum(self._terms(cube)[1])

    def _place(self, which: Array, offsets: Array) -> Array:
        points = self.means[which] + (self.factors[which] @ offsets[..., None])[..., 0]
        return from_probit(points) if self.probit else points

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        which = rng.choice(len(self.weights), count, p=self.weights)
        return self._place(which, rng.normal(size=(count, self.means.shape[1])))

    def step(self, cube: Array, size: float, rng: np.random.Generator) -> tuple[Array, Array]:
        """Proposals that leave the mixture invariant, and their log Hastings factors.

        A `size` of 1 draws anew. A smaller one is a Crank-Nicolson step (Cotter et al., arXiv:1202.0709)
        within a component that the point may belong to.
        """
        offsets, terms = self._terms(cube)
        if size == 1:
            new = self.sample(len(cube), rng)
        else:
            which = (terms + rng.gumbel(size=terms.shape)).argmax(axis=0)
            kept = np.sqrt(1 - size**2) * offsets[which, np.arange(len(cube))]
            new = self._place(which, kept + size * rng.normal(size=cube.shape))
        return new, _log_sum(terms) - self.log_density(new)
