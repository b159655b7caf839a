"""Transforms of the outputs, one per column. The last axis of every array runs over the columns."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from littlebang.analysis.arrays import Array


@dataclass(frozen=True)
class Transform:
    names: Array
    """Each column's "none", "log" or "sqrt"."""

    @classmethod
    def fitting(cls, names: Array, y: Array) -> Self:
        """These transforms for the columns of `y` that are positive throughout, and none for the others."""
        return cls(np.where((y > 0).all(axis=0), names, "none"))

    @cached_property
    def _log(self) -> Array:
        return np.asarray(self.names == "log")

    @cached_property
    def _root(self) -> Array:
        return np.asarray(self.names == "sqrt")

    @cached_property
    def is_identity(self) -> bool:
        return not (self._log | self._root).any()

    def forward(self, y: Array) -> Array:
        t = np.array(y, float)
        np.log(t, out=t, where=self._log)
        return np.sqrt(t, out=t, where=self._root)

    def inverse(self, t: Array) -> Array:
        y = np.where(self._log, np.exp(t.clip(-200, 200)), t)
        return np.square(y, out=y, where=self._root) if self._root.any() else y

    def slope(self, t: Array) -> Array:
        """dy / dt."""
        return np.where(self._log, np.exp(t.clip(-200, 200)), np.where(self._root, 2 * t, 1.0))

    def measured(self, values: Array, typical: Array) -> tuple[Array, Array]:
        """t and the `slope` of measured values. One that has no transform takes the tangent at `typical`."""
        usable = (values > 0) | (self.names == "none")
        anchor = np.where(usable, values, self.inverse(typical))
        slope = self.slope(t := self.forward(anchor))
        return t + (values - anchor) / slope, slope
