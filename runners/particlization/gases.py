"""The gases that a surface emits, as the tables from which a hadron's species and mass are drawn."""

from functools import cached_property, lru_cache
from typing import NamedTuple

import numpy as np

from littlebang.runners.hadrons.chemistry import COLDEST_LOAD, TEMPERATURES, States, chemistry
from littlebang.runners.hadrons.gas import HadronGas
from littlebang.runners.model import Array
from littlebang.runners.particlization import grad
from littlebang.runners.particlization.choice import Choice, choice, choices
from littlebang.runners.particlization.corrections import moment_table

_LOADS = np.linspace(-1, 1, 65) * np.abs(np.linspace(-1, 1, 65)) * COLDEST_LOAD
"""Closer together near zero, where antibaryons change fast."""
_ROWS_PER_HALVING = 2
_THINNEST = 1e-5


class Hadrons(NamedTuple):
    """What can be drawn. `lowest` and `width` are those of mass bins."""

    choice: Choice
    pdg: Array
    fermion: Array
    charges: Array
    lowest: Array
    width: Array


class Gases:
    """`density` and `temperature` have an entry for each gas. Only the first few have stresses.

    For those, `pressure` is over the energy density, and `moments` and `grad` serve the two corrections.
    """

    hadrons: Hadrons
    density: Array
    temperature: Array
    loads: Array

    def __init__(self, gas: HadronGas, fugacities: Array) -> None:
        self._gas, self._fugacities = gas, fugacities

    @cached_property
    def _stressed(self) -> list[tuple[float, Array]]:
        return list(zip(self.temperature.tolist(), self._fugacities, strict=False))

    @cached_property
    def _tables(self) -> tuple[Array, Array]:
        thermals = [self._gas.at(*own) for own in self._stressed]
        tables = [moment_table(own.binned() if len(thermals) > 1 else own) for own in thermals]
        return np.array([own.pressure / own.energy for own in thermals]), np.array(tables)

    @property
    def pressure(self) -> Array:
        return self._tables[0]

    @property
    def moments(self) -> Array:
        return self._tables[1]

    @cached_property
    def grad(self) -> Array:
        return np.array([grad.coefficients(self._gas, *own) for own in self._stressed])


class Isotherm(Gases):
    """One gas without chemical potentials. Its hadrons are the populated mass bins of all species."""

    def __init__(self, gas: HadronGas, temperature: float) -> None:
        super().__init__(gas, np.ones((1, len(gas.fermion))))
        densities, edges, thermal = gas.densities(temperature), gas.species.mass_edges, gas.at(temperature)
        self.temperature, self.density = np.array([temperature]), np.array([thermal.density])
        self.energy, self.loads = thermal.energy, np.zeros(1)
        sharp = edges[:, 0] == edges[:, -1]
        densities[sharp, 0] = densities[sharp].sum(axis=1)
        densities[sharp, 1:] = 0
        species, bins = np.nonzero(densities)
        lowest = edges[species, bins]
        self.hadrons = Hadrons(
            choice(densities[species, bins]),
            gas.species.pdg[species],
            gas.fermion[species].astype(np.uint8),
            gas.charges[species],
            lowest,
            edges[species, bins + 1] - lowest,
        )


@lru_cache(maxsize=2)
def _masses(gas: HadronGas) -> Choice:
    """[temperature, species, mass bin]."""
    return choices(np.array([gas.densities(own) for own in TEMPERATURES]))


class Family(Gases):
    """Gases [energy density, load], from the switch downwards. Their hadrons are species.

    An element takes the nearest energy density, scaled to its own, and mixes the two nearest loads. So its
    hadrons have its energy and baryon number exactly.
    """

    def __init__(self, gas: HadronGas, switch_energy: float, charge_ratio: float) -> None:
        rows = np.arange(_ROWS_PER_HALVING * np.log2(switch_energy / _THINNEST))
        self.energy, self.loads = switch_energy * 0.5 ** (rows / _ROWS_PER_HALVING), _LOADS
        half = chemistry(gas).solve(self.energy[:, None], _LOADS[_LOADS >= 0], charge_ratio)
        self.states = States(
            *(
                np.concatenate([sign * own[:, :0:-1], own], 1)
                for sign, own in zip((1, -1, 1), half, strict=True)
            )
        )
        super().__init__(gas, np.exp(self.states.potentials[0] @ gas.charges.T))
        densities, edges = chemistry(gas).densities(self.states), gas.species.mass_edges
        self.temperature, self.density = self.states.temperature.ravel(), densities.sum(axis=2).ravel()
        self.masses = _masses(gas)
        self.mass_rows = np.abs(np.log(self.temperature[:, None] / TEMPERATURES)).argmin(axis=1)
        self.hadrons = Hadrons(
            choices(densities),
            gas.species.pdg,
            gas.fermion.astype(np.uint8),
            gas.charges,
            edges[:, :-1].ravel(),
            np.diff(edges).ravel(),
        )

    def rows(self, energy: Array) -> Array:
        return (
            np.rint(_ROWS_PER_HALVING * np.log2(self.energy[0] / energy))
            .clip(0, len(self.energy) - 1)
            .astype(np.int32)
        )


isotherm, family = lru_cache(maxsize=8)(Isotherm), lru_cache(maxsize=2)(Family)
