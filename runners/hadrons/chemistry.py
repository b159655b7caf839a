"""The hadron gas that has a given energy density and load, no net strangeness, and the nuclei's charge.

The load is m_N n_B / e. Chemical potentials multiply each distribution by its fugacity, so cold baryons are
not Pauli blocked. They are not in the cascade either.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from scipy.interpolate import CubicSpline

from littlebang.runners.hadrons.gas import HadronGas
from littlebang.runners.model import Array
from littlebang.runners.units import NUCLEON_MASS

COLDEST_LOAD = 31 / 32
"""Nucleons then have about 20 MeV."""
TEMPERATURES = np.concatenate([np.geomspace(0.012, 0.1, 17)[:-1], np.geomspace(0.1, 0.23, 29)])
"""GeV. All lie within these."""


class States(NamedTuple):
    temperature: Array
    potentials: Array
    """[..., 3]: mu / T of baryon number, charge and strangeness."""
    pressure: Array


class Chemistry:
    def __init__(self, gas: HadronGas) -> None:
        self.charges = gas.charges
        moments = np.array(
            [gas.moments(own, lambda m, p, e: (1 + 0 * e, e, p * p / (3 * e))) for own in TEMPERATURES]
        )
        self._kinds, kind = np.unique(self.charges, axis=0, return_inverse=True)
        self._of_species = _Smooth(moments[:, 0])
        self._of_kinds = _Smooth(moments @ (kind[:, None] == np.arange(len(self._kinds))))

    def densities(self, states: States) -> Array:
        """[..., species]."""
        return np.exp(self._of_species(states.temperature) + states.potentials @ self.charges.T)

    def _moments(self, temperature: Array, potentials: Array) -> Array:
        """Number, energy and pressure of the hadrons that share their charges: [3, ..., kind]."""
        return np.exp(np.moveaxis(self._of_kinds(temperature), -2, 0) + potentials @ self._kinds.T)

    def contents(self, temperature: Array, potentials: Array) -> tuple[Array, Array]:
        """The energy density and the load."""
        number, energy, _ = self._moments(temperature.clip(*TEMPERATURES[[0, -1]]), potentials)
        return energy.sum(axis=-1), NUCLEON_MASS * number @ self._kinds[:, 0] / energy.sum(axis=-1)

    def _guess(self, energy: Array, baryons: Array) -> tuple[Array, Array]:
        """By bisection, with mu_B alone."""
        low, high = np.log(TEMPERATURES[[0, -1], None]) + 0 * energy
        for _ in range(14):
            temperature = np.exp((low + high) / 2)
            number, own, _ = self._moments(temperature, np.zeros(3))
            potential = np.arcsinh(baryons / (number @ np.abs(self._kinds[:, 0])))
            hot = np.sum(own * np.exp(np.outer(potential, self._kinds[:, 0])), axis=1) > energy
            low, high = np.where(hot, low, (low + high) / 2), np.where(hot, (low + high) / 2, high)
        return temperature, np.outer(potential, [1, 0, 0])

    def solve(self, energy: Array, load: Array, charge_ratio: float) -> States:
        """By Newton's method. `charge_ratio` is n_Q / n_B, and the load at most `COLDEST_LOAD`."""
        shape = np.broadcast_shapes(energy.shape, load.shape)
        energy, baryons = (
            np.broadcast_to(own, shape).ravel() for own in (energy, energy * load / NUCLEON_MASS)
        )
        wanted = np.column_stack([energy, np.outer(baryons, [1, charge_ratio, 0])])
        temperature, potentials = self._guess(energy, baryons)
        for _ in range(60):
            number, own, pressure = self._moments(temperature, potentials)
            terms = np.concatenate([own[:, None], number[:, None] * self._kinds.T], axis=1)
            rises = self._of_kinds(temperature, 1)[:, [1, 0, 0, 0]]
            slopes = np.concatenate([np.sum(terms * rises, axis=2)[..., None], terms @ self._kinds], axis=2)
            sizes = np.abs(terms).sum(axis=2)
            misses = (wanted - terms.sum(axis=2)) / sizes
            if np.abs(misses).max() < 1e-7:
                break
            step = np.linalg.solve(slopes / sizes[..., None], misses[..., None])[..., 0]
            step /= np.maximum(np.abs(step * [20, 0.3, 0.5, 0.5]).max(axis=1, keepdims=True), 1)
            temperature, potentials = temperature * np.exp(step[:, 0]), potentials + step[:, 1:]
        else:
            raise ArithmeticError("No hadron gas was found for these densities.")
        return States(
            temperature.reshape(shape), potentials.reshape(*shape, 3), pressure.sum(axis=1).reshape(shape)
        )


class _Smooth:
    """The logarithm of values at the `TEMPERATURES`, or its derivative by ln T. T ln n is nearly straight."""

    def __init__(self, values: Array) -> None:
        self._spline = CubicSpline(TEMPERATURES, (np.log(values).T * TEMPERATURES).T)
        self._axes = tuple(range(1 - values.ndim, 0))

    def __call__(self, temperature: Array, derivative: int = 0) -> Array:
        logarithm = self._spline(temperature) / np.expand_dims(temperature, self._axes)
        return self._spline(temperature, 1) - logarithm if derivative else logarithm


chemistry = lru_cache(maxsize=2)(Chemistry)
