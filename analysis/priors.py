"""Independent priors, and the unit cube in which the samplers move.

Each free parameter's range is mapped to 0 ... 1, linearly or, for a log-uniform prior, in the logarithm. A
uniform density in the cube is then the prior, apart from the `weight` of the normal ones.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from littlebang.analysis.arrays import Array
from littlebang.analysis.settings import Parameter


class Prior:
    """Points of the cube have shape (m, free parameters), and the parameters' values (m, all parameters)."""

    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.free = np.array([parameter.value is None for parameter in parameters])
        self._values = np.array([parameter.middle for parameter in parameters])
        free = [parameter for parameter in parameters if parameter.value is None]
        self.size = len(free)
        self._ends = np.array([(p.min, p.max) for p in free], float).T
        self._log = np.array([p.prior == "log-uniform" for p in free])
        self._low, high = np.log(self._ends, out=self._ends.copy(), where=self._log)
        self._width = high - self._low
        self._mean = (np.array([p.mean or 0.0 for p in free]) - self._low) / self._width
        self._sd = np.array([p.sd or np.inf for p in free]) / self._width
        self._normal = np.flatnonzero(np.isfinite(self._sd))
        self._constant = 0.0
        if self._normal.size:
            middle = np.full((1, self.size), 0.5)
            self._constant = float(self._cut_normals().logpdf(0.5).sum() - self.weight(middle)[0])

    def _cut_normals(self) -> Any:
        from scipy.stats import truncnorm  # A slow import, which workers do without.

        mean, sd = self._mean[self._normal], self._sd[self._normal]
        return truncnorm(-mean / sd, (1 - mean) / sd, mean, sd)

    def _free_values(self, cube: Array) -> Array:
        values = self._low + cube * self._width
        return np.asarray(np.exp(values, out=values, where=self._log).clip(*self._ends))

    def values(self, cube: Array) -> Array:
        points = np.tile(self._values, (len(cube), 1))
        points[:, self.free] = self._free_values(cube)
        return points

    def stretch(self, cube: Array) -> Array:
        """The derivative of each free parameter by its coordinate."""
        return self._width * np.where(self._log, self._free_values(cube), 1.0)

    def weight(self, cube: Array) -> Array:
        """The log of the normalised prior density in the cube."""
        return np.asarray(self._constant - 0.5 * (((cube - self._mean) / self._sd) ** 2).sum(axis=1))

    def weight_gradient(self, cube: Array) -> Array:
        return np.asarray((self._mean - cube) / self._sd**2)

    @property
    def tilt(self) -> Array:
        """The gradient of ln(density in the parameters / density in the cube), which is constant."""
        return np.asarray(-self._width * self._log)

    def quantiles(self, shares: Array) -> Array:
        """The parameters' values below which these shares of their priors lie."""
        cube = shares.copy()
        if self._normal.size:
            cube[:, self._normal] = self._cut_normals().ppf(shares[:, self._normal])
        return self.values(cube)

    def sample(self, count: int, rng: np.random.Generator) -> Array:
        """Independent draws of the parameters' values."""
        return self.quantiles(rng.random((count, self.size)))
