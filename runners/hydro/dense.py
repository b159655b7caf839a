"""The equation of state with net baryons, in terms of the energy density e and the load x = m_N n_B / e.

At x = 0 it is the one without them. Thin matter depends on x as the hadron gas does, and dense matter as in
the T' expansion of Borsanyi et al., arXiv:2102.06660, with chi_2 and kappa_2 of the program Ising-AltExS.
"""

from functools import lru_cache

import numpy as np
from scipy.interpolate import CubicSpline

from littlebang.runners.hadrons.chemistry import COLDEST_LOAD, chemistry
from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.model import Array
from littlebang.runners.units import HBARC, NUCLEON_MASS

LOADS = np.linspace(0, 1, 65)
"""The columns of every table."""
GAS_UP_TO, LATTICE_FROM = 0.5, 2.0
"""GeV/fm^3."""
_THINNEST = 1e-5
_CHARGE_RATIO = 0.4
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(24)


def _chi2(temperature: Array) -> Array:
    t = temperature / 0.2
    gas = (2 * 0.938272 / (np.pi * temperature)) ** 1.5 * np.exp(-0.938272 / temperature)
    plasma, odds = (
        0.317580 * np.exp(-((0.199509 / t) ** 2) - (0.688680 / t) ** 4),
        (t / 0.732720) ** 11.186233,
    )
    return (gas + odds * plasma) / (1 + odds)


def _kappa2(temperature: Array) -> Array:
    t = temperature / 0.2
    numerator = np.polyval([0.532594, -0.775832, 0.519863, -0.640817, 0.482921, 0], t)
    return numerator / np.polyval([10.773241, -7.507156, -9.624856, 11.896427], t)


def baryon_terms(temperature: Array, potential: Array) -> tuple[Array, Array, Array]:
    """What the chemical potential adds to pressure and energy density, and n_B."""

    def density(own: Array, ratio: Array) -> Array:
        return ratio * _chi2(own * (1 + _kappa2(own) * ratio**2))

    # The imaginary part gives T d/dT at fixed mu / T.
    ratio, stepped = potential / temperature, temperature[..., None] * (1 + 1e-20j)
    integral = density(stepped, ratio[..., None] * (_NODES + 1) / 2) @ _WEIGHTS * ratio / 2
    unit = (temperature / HBARC) ** 3
    pressure, rise = integral.real * temperature * unit, integral.imag / 1e-20 * temperature * unit
    return pressure, 3 * pressure + rise, density(temperature, ratio) * unit


def highest_potential(temperature: Array) -> Array:
    """The edge of the range. The expansion stops being convex a little beyond it."""
    return np.maximum(0.7, 6 * temperature)


def _of_gas(energy: Array) -> Array:
    """p / e, T and mu_B, as [energy, 3, load]."""
    gas = chemistry(hadron_gas()).solve(energy[:, None], LOADS.clip(0, COLDEST_LOAD), _CHARGE_RATIO)
    return np.stack(
        [gas.pressure / energy[:, None], gas.temperature, gas.potentials[..., 0] * gas.temperature], 1
    )


def _of_lattice(eos: EquationOfState, wanted: Array, cold: Array) -> tuple[Array, Array]:
    """The same, and the loads where the range ends. Beyond, they go linearly to their `cold` values."""
    temperature = np.geomspace(0.08, eos.max_temperature, 120)[:, None]
    potential = highest_potential(temperature) * np.linspace(0, 1, 50)
    pressure, energy, baryons = baryon_terms(temperature, potential)
    neutral = np.array([[eos.energy_at_temperature(own)] for own in temperature[:, 0]])
    pressure, energy = pressure + eos.pressure(neutral), energy + neutral
    states = np.stack(
        np.broadcast_arrays(NUCLEON_MASS * baryons / energy, pressure / energy, temperature, potential), -1
    )
    lines = [
        CubicSpline(np.log(own), state)(np.log(wanted))
        for own, state in zip(energy.T, states.swapaxes(0, 1), strict=True)
    ]
    rows = np.stack([*lines, np.tile([COLDEST_LOAD, *cold], (len(wanted), 1))], axis=1)
    return np.array([[np.interp(LOADS, row[:, 0], own) for own in row.T[1:]] for row in rows]), rows[:, -2, 0]


class DenseMatter:
    def __init__(self, eos: EquationOfState) -> None:
        self._eos, self._log_energy = eos, np.linspace(np.log(_THINNEST), np.log(eos.max_energy), 105)
        energy = np.exp(self._log_energy)
        gas = _of_gas(energy[energy < LATTICE_FROM])
        lattice, edges = _of_lattice(eos, energy.clip(GAS_UP_TO), gas[-1, :, -1])
        gas = np.pad(gas, [(0, len(energy) - len(gas)), (0, 0), (0, 0)], mode="edge")
        for table in (gas, lattice):
            table[:, :2] /= table[:, :2, :1]
        way = (np.log(energy / GAS_UP_TO) / np.log(LATTICE_FROM / GAS_UP_TO)).clip(0, 1)
        share = way**2 * (3 - 2 * way)
        self._shapes = CubicSpline(self._log_energy, gas + share[:, None, None] * (lattice - gas))
        self._edges = COLDEST_LOAD + share * (edges - COLDEST_LOAD)

    def edge(self, energy: Array) -> Array:
        """The load at which the range ends."""
        return np.interp(np.log(energy), self._log_energy, self._edges)

    def table(self, energy: Array) -> tuple[Array, Array, Array, Array]:
        """p / e, cs^2, T and mu_B, each as [energy, load]."""
        inside = np.log(energy).clip(*self._log_energy[[0, -1]])
        (shape, warmth, potential), rise = self._shapes(inside).swapaxes(0, 1), self._shapes(inside, 1)[:, 0]
        eos, column = self._eos, energy[:, None]
        neutral = eos.pressure(column) / column
        ratio = neutral * shape
        at_fixed_load = shape * eos.cs2(column) + neutral * rise * (inside == np.log(energy))[:, None]
        cs2 = at_fixed_load - LOADS * np.gradient(ratio, LOADS, axis=1) * ratio / (1 + ratio)
        return ratio, cs2, warmth * eos.temperature(column), potential


dense_matter = lru_cache(maxsize=2)(DenseMatter)
