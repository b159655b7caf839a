"""Correlation functions, with a length l_d per input.

    squared-exponential   exp(-r^2 / 2)                          r^2 = sum_d ((x_d - x'_d) / l_d)^2
    matern                (1 + s + s^2 / 3) exp(-s)              s = sqrt(5) r
    matern-3/2            (1 + s) exp(-s)                        s = sqrt(3) r
    power-exponential     exp(-sum_d |(x_d - x'_d) / l_d|^p)     Novak et al., arXiv:1303.5769, eq. 29

All methods take inputs that are already divided by their lengths: `left` of shape (..., m, D) and `right` of
shape (..., n, D). Leading axes run over processes. A `slope`, shape (..., m, n), is what derivatives share.
"""

from abc import ABC, abstractmethod

import numpy as np
from scipy.linalg import blas

from littlebang.analysis.arrays import Array

_FAR = 60.0
"""Larger exponents are cut off, which keeps slow subnormal numbers out of the products that follow."""


class Kernel(ABC):
    def prepare(self, right: Array) -> Array:
        """The form of `right` that `correlate` takes."""
        return right

    @abstractmethod
    def correlate(self, left: Array, prepared: Array, *, slope: bool) -> tuple[Array, Array]:
        """The correlations, shape (..., m, n), and the slope, which is only valid if asked for."""

    @abstractmethod
    def by_lengths(self, x: Array, weighted_slope: Array) -> Array:
        """sum_ij W_ij dk_ij / d ln l_d, from the lower triangle of a symmetric W times the slope."""

    @abstractmethod
    def by_inputs(self, left: Array, right: Array, weighted_slope: Array) -> Array:
        """sum_j W_ij dk_ij / d left_id, from W times the slope."""


class _Radial(Kernel):
    """A function of r, whose slope is -2 dk / d(r^2). Expanding r^2 turns every sum into a matrix product."""

    stretch = 1.0

    @abstractmethod
    def _profile(self, squared: Array, slope: bool) -> tuple[Array, Array]:
        """The values and the slope, from `stretch` r^2, which is overwritten."""

    def prepare(self, right: Array) -> Array:
        norm = (right**2).sum(axis=-1, keepdims=True)
        terms = self.stretch * np.concatenate([-2 * right, norm, np.ones_like(norm)], axis=-1)
        return np.ascontiguousarray(terms.swapaxes(-1, -2))

    def correlate(self, left: Array, prepared: Array, *, slope: bool) -> tuple[Array, Array]:
        norm = (left**2).sum(axis=-1, keepdims=True)
        return self._profile(np.concatenate([left, np.ones_like(norm), norm], axis=-1) @ prepared, slope)

    def by_lengths(self, x: Array, weighted_slope: Array) -> Array:
        products = blas.dsymm(1.0, weighted_slope, np.column_stack([np.ones(len(x)), x]), lower=True)
        return 2 * (products[:, 0] @ x**2 - np.einsum("nd,nd->d", x, products[:, 1:]))

    def by_inputs(self, left: Array, right: Array, weighted_slope: Array) -> Array:
        return weighted_slope @ right - weighted_slope.sum(axis=-1, keepdims=True) * left


class SquaredExponential(_Radial):
    stretch = -0.5

    def _profile(self, squared: Array, slope: bool) -> tuple[Array, Array]:
        values = np.exp(squared.clip(-_FAR, 0.0, out=squared), out=squared)
        return values, values.copy() if slope else values


class Matern(_Radial):
    def __init__(self, smoothness: float) -> None:
        self.stretch = 2 * smoothness

    def _profile(self, squared: Array, slope: bool) -> tuple[Array, Array]:
        distance = np.sqrt(squared.clip(0.0, _FAR**2, out=squared))
        decay = np.negative(distance)
        np.exp(decay, out=decay)
        distance += 1
        distance *= decay
        if self.stretch == 3:
            return distance, 3 * decay if slope else decay
        squared *= decay
        squared *= 1 / 3
        squared += distance
        return squared, np.multiply(distance, 5 / 3, out=distance) if slope else distance


class PowerExponential(Kernel):
    """Its slope is p k."""

    def __init__(self, power: float) -> None:
        self.power = power

    def _offsets(self, left: Array, right: Array, axis: int) -> Array:
        return left[..., :, None, axis] - right[..., None, :, axis]

    def _term(self, left: Array, right: Array, axis: int) -> Array:
        distance = np.abs(self._offsets(left, right, axis))
        return distance * np.sqrt(distance) if self.power == 1.5 else distance**self.power

    def correlate(self, left: Array, prepared: Array, *, slope: bool) -> tuple[Array, Array]:
        exponent = sum(self._term(left, prepared, axis) for axis in range(left.shape[-1]))
        values = np.exp(-np.minimum(exponent, _FAR))
        return values, self.power * values if slope else values

    def by_lengths(self, x: Array, weighted_slope: Array) -> Array:
        lower = np.tril(weighted_slope)
        return np.array([2 * np.vdot(lower, self._term(x, x, axis)) for axis in range(x.shape[1])])

    def by_inputs(self, left: Array, right: Array, weighted_slope: Array) -> Array:
        offsets = (self._offsets(left, right, axis) for axis in range(left.shape[-1]))
        pulls = (np.sign(offset) * np.abs(offset) ** (self.power - 1) for offset in offsets)
        return np.stack([-(weighted_slope * pull).sum(axis=-1) for pull in pulls], axis=-1)


def make_kernel(name: str, power: float) -> Kernel:
    """The kernel of a name in this module's table."""
    return {
        "squared-exponential": SquaredExponential(),
        "matern": Matern(2.5),
        "matern-3/2": Matern(1.5),
        "power-exponential": PowerExponential(power),
    }[name]
