"""A posterior as the samplers see it: a log density in the unit cube, whose integral is the evidence."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Protocol, Self

import numpy as np
from scipy.special import ndtr, ndtri

from littlebang.analysis.arrays import Array
from littlebang.analysis.priors import Prior

ENSEMBLES = 4
"""Independent runs of a sampler. Their number is fixed, so that the draws do not depend on the workers."""
COSTLY = 2e7
"""Operations per point of a likelihood, about a millisecond."""


class LogLikelihood(Protocol):
    """See `likelihood.Likelihood`."""

    @property
    def cost(self) -> int: ...

    def __call__(self, points: Array) -> Array: ...

    def gradient(self, points: Array) -> tuple[Array, Array]: ...

    def residuals(self, points: Array) -> tuple[Array, Array]: ...

    def rough(self, points: Array) -> Self: ...


def to_probit(cube: Array) -> Array:
    """Coordinates without bounds, in which the uniform density is a standard normal one."""
    return np.asarray(ndtri(cube.clip(1e-300, 1 - 1e-16)))


def from_probit(probit: Array) -> Array:
    return np.asarray(ndtr(probit))


def within_cube(density: Callable[[Array], Array], cube: Array) -> Array:
    """A log density where it is defined, and minus infinity elsewhere."""
    values, inside = np.full(len(cube), -np.inf), ((cube >= 0) & (cube <= 1)).all(axis=1)
    if inside.any():
        values[inside] = density(cube[inside])
    return np.where(np.isnan(values), -np.inf, values)


def in_probits(gradient: Callable[[Array], tuple[Array, Array]], probit: Array) -> tuple[Array, Array]:
    """A log density of the cube and its gradient, as those of the probits."""
    value, slope = gradient(from_probit(probit))
    normal = -0.5 * (probit**2 + np.log(2 * np.pi))
    return value + normal.sum(axis=1), slope * np.exp(normal) - probit


@dataclass(frozen=True)
class Target:
    """Its density is raised to `power`."""

    prior: Prior
    likelihood: LogLikelihood
    power: float = 1.0

    def _inside(self, cube: Array) -> Array:
        return self.power * (self.prior.weight(cube) + self.likelihood(self.prior.values(cube)))

    def __call__(self, cube: Array) -> Array:
        return within_cube(self._inside, cube)

    def residuals(self, cube: Array) -> tuple[Array, Array]:
        """Smooth functions, so that the log density is the first less half of the squares of the second."""
        offsets, residuals = self.likelihood.residuals(self.prior.values(cube))
        return self.power * (offsets + self.prior.weight(cube)), self.power**0.5 * residuals

    def rough(self, near: Array) -> Self:
        """A cheap stand-in around some points."""
        return replace(self, likelihood=self.likelihood.rough(self.prior.values(near)))

    def gradient(self, cube: Array) -> tuple[Array, Array]:
        """The log density at points inside the cube, and its gradient."""
        prior = self.prior
        value, gradient = self.likelihood.gradient(prior.values(cube))
        gradient = gradient[:, prior.free] * prior.stretch(cube) + prior.weight_gradient(cube)
        return self.power * (value + prior.weight(cube)), self.power * gradient
