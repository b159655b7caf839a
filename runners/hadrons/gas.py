"""Thermodynamics of an ideal gas of hadrons, with quantum statistics and widths."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

from littlebang.runners.hadrons.species import Species
from littlebang.runners.hadrons.table import hadron_list
from littlebang.runners.model import Array
from littlebang.runners.units import HBARC

_MASS_STEP = 0.004
"""Relative spacing of the mass grid that all species share. Sums over it are right to 1e-4."""

# Gauss-Legendre nodes in sqrt(kinetic energy / T), in which the integrands are smooth for any mass.
MAX_ROOT = 6.5
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)
_ROOT, _WEIGHT = MAX_ROOT / 2 * (_NODES + 1), MAX_ROOT / 2 * _WEIGHTS

SIGNS = np.array([-1.0, 1.0])
"""The sign in 1 / (exp(E / T) + sign): bosons, then fermions."""


def momentum_density(mass: Array, root: Array, sign: Array) -> tuple[Array, Array]:
    """The momentum p, and p^2 f dp/d(root) / (2 pi^2), where root^2 = E - m. All are in units of T."""
    energy = mass + root**2
    momentum = root * np.sqrt(energy + mass)
    boltzmann = np.exp(-energy)
    return momentum, momentum * energy * root * boltzmann / (1 + sign * boltzmann) / np.pi**2


@dataclass(frozen=True)
class Thermal:
    """The gas at one temperature, as a quadrature rule over mass and momentum. Units are GeV and fm."""

    mass: Array
    momentum: Array
    weight: Array
    """The number density at each node."""

    @property
    def density(self) -> float:
        return float(self.weight.sum())

    @property
    def energy(self) -> float:
        return float(np.sum(self.weight * np.hypot(self.mass, self.momentum)))

    @property
    def pressure(self) -> float:
        return float(np.sum(self.weight * self.momentum**2 / np.hypot(self.mass, self.momentum)) / 3)

    def binned(self) -> "Thermal":
        """Far fewer nodes, for sums of the mass times a smooth function of p / m."""
        place = np.log(self.momentum / self.mass).clip(-6, 6).ravel() * 20 + 120
        below, mass = place.astype(np.int64), (self.weight * self.mass).ravel()
        weight = np.bincount(below, mass * (1 - place % 1), 242) + np.bincount(
            below + 1, mass * (place % 1), 242
        )
        return Thermal(np.ones(1), np.exp(np.arange(242) / 20 - 6), weight)


class HadronGas:
    def __init__(self, species: Species) -> None:
        self.species = species
        self.fermion = (species.degeneracy % 2 == 0).astype(np.int64)
        self.charges = np.column_stack([species.baryon, species.charge, species.strangeness]).astype(float)
        self._masses = (species.mass_edges[:, 1:] + species.mass_edges[:, :-1]) / 2
        self._states = species.degeneracy[:, None] * species.mass_weights
        lightest, heaviest = self._masses.min(), self._masses.max()
        self._grid = lightest * np.exp(_MASS_STEP * np.arange(np.log(heaviest / lightest) / _MASS_STEP + 2))

        place = np.interp(self._masses, self._grid, np.arange(len(self._grid)))
        self._below, self._share = place.astype(np.int64), place % 1
        self._grid_states = self._on_grid(self._states)

    def _on_grid(self, states: Array) -> Array:
        below, size = (self.fermion[:, None] * len(self._grid) + self._below).ravel(), 2 * len(self._grid)
        shares = ((0, states * (1 - self._share)), (1, states * self._share))
        return np.sum([np.bincount(below + step, own.ravel(), size) for step, own in shares], 0).reshape(
            2, -1
        )

    def _per_state(self, temperature: float) -> tuple[Array, Array]:
        """Momenta [mass, node], and the density of one state [statistics, mass, node]."""
        momentum, density = momentum_density(self._grid[:, None] / temperature, _ROOT, SIGNS[:, None, None])
        return temperature * momentum, density * _WEIGHT * (temperature / HBARC) ** 3

    def at(self, temperature: float, fugacities: Array | None = None) -> Thermal:
        momentum, density = self._per_state(temperature)
        states = (
            self._grid_states if fugacities is None else self._on_grid(self._states * fugacities[:, None])
        )
        return Thermal(self._grid[:, None], momentum, np.sum(states[..., None] * density, axis=0))

    def _in_bins(self, per_state: Array) -> Array:
        lower, upper = (per_state[self.fermion[:, None], self._below + step] for step in (0, 1))
        return self._states * (lower + self._share * (upper - lower))

    def densities(self, temperature: float) -> Array:
        """The number density in each mass bin of each species, in fm^-3."""
        return self._in_bins(self._per_state(temperature)[1].sum(axis=2))

    def moments(self, temperature: float, terms: Callable[[Array, Array, Array], Sequence[Array]]) -> Array:
        """[term, species]: the densities of the `terms` of mass, momentum and energy."""
        (momentum, density), mass = self._per_state(temperature), self._grid[:, None]
        own = terms(mass, momentum, np.sqrt(mass**2 + momentum**2))
        return np.array([self._in_bins(np.sum(density * term, axis=2)).sum(axis=1) for term in own])


@cache
def hadron_gas() -> HadronGas:
    """The gas of the built-in hadron list."""
    return HadronGas(hadron_list().species)
