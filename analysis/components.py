"""Principal components of the outputs, jointly or by group.

    transform(y) = mean + z basis + e

The z are the kept components of (transform(y) - mean) / scale, brought to unit variance. The others make up
e, whose constant covariance stays in every prediction.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from littlebang.analysis.arrays import Array
from littlebang.analysis.transforms import Transform


def varies(values: Array) -> Array:
    """A mask of the columns that change by more than rounding."""
    return np.asarray(np.ptp(values, axis=0) > 1e-12 * np.abs(values).max(axis=0))


@dataclass(frozen=True)
class Components:
    """The rows of `loadings` are unit vectors, each with its largest entry positive. The kept ones lead."""

    transform: Transform
    mean: Array
    scale: Array
    eigenvalues: Array
    loadings: Array
    groups: Array
    """Each component's group."""
    kept: int = 0
    widening: float = 1.0
    """Multiplies the variance of the discarded components."""

    @classmethod
    def of(cls, y: Array, transform: Transform, scale: Array, groups: Array) -> Self:
        """Decompose the columns of each group apart. Within a group, the eigenvalues fall."""
        t, changing = transform.forward(y), varies(y)
        mean, scale = t.mean(axis=0), np.where(changing, scale, 1.0)
        scaled, parts = (t - mean) / scale, []
        for group in dict.fromkeys(groups[changing].tolist()):
            columns = changing & (groups == group)
            _, singular, vectors = np.linalg.svd(scaled[:, columns], full_matrices=False)
            real = singular > 1e-10 * singular[0]
            loadings = np.zeros((real.sum(), len(mean)))
            loadings[:, columns] = vectors[real]
            loadings *= np.sign(np.take_along_axis(loadings, np.abs(loadings).argmax(axis=1)[:, None], 1))
            parts.append((singular[real] ** 2 / (len(y) - 1), loadings, np.full(real.sum(), group)))
        eigenvalues, loadings, owners = map(np.concatenate, zip(*parts, strict=True))
        return cls(transform, mean, scale, eigenvalues, loadings, owners)

    def keeping(self, chosen: Array, widening: float) -> Self:
        """The components with these indices first, and kept."""
        order = np.concatenate([chosen, np.setdiff1d(np.arange(len(self.groups)), chosen)])
        moved = {name: getattr(self, name)[order] for name in ("eigenvalues", "loadings", "groups")}
        return replace(self, **moved, kept=len(chosen), widening=widening)

    def projection(self, which: Array | slice) -> Array:
        """The matrix that takes transform(y) - mean to these components, shape (M, len(which))."""
        return np.asarray((self.loadings[which] / self.scale).T / np.sqrt(self.eigenvalues[which]))

    def scores(self, y: Array, which: Array | slice) -> Array:
        return (self.transform.forward(y) - self.mean) @ self.projection(which)

    def _basis(self, which: slice) -> Array:
        return np.asarray(np.sqrt(self.eigenvalues[which, None]) * self.loadings[which] * self.scale)

    @cached_property
    def basis(self) -> Array:
        """The change in transform(y) per standard deviation of each kept component, shape (k, M)."""
        return self._basis(slice(self.kept))

    def discarded_basis(self) -> Array:
        """Its rows' outer products add up to the covariance of e."""
        return self._basis(slice(self.kept, None)) * self.widening**0.5

    @cached_property
    def discarded_variance(self) -> Array:
        return np.asarray((self.discarded_basis() ** 2).sum(axis=0))

    def outputs(self, scores: Array, columns: slice | None = None) -> Array:
        if columns is None:
            return self.transform.inverse(self.mean + scores @ self.basis)
        return Transform(self.transform.names[columns]).inverse(
            self.mean[columns] + scores @ self.basis[:, columns]
        )

    def moments(self, scores: Array, variances: Array, shift: Array | float = 0.0) -> tuple[Array, Array]:
        """The outputs and their standard deviations. Variances pass through the transform to first order."""
        t = self.mean + scores @ self.basis + shift
        sd = np.sqrt(variances @ self.basis**2 + self.discarded_variance)
        return self.transform.inverse(t), sd * np.abs(self.transform.slope(t))
