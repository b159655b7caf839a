"""The equation of state at zero chemical potentials: a lattice fit matched to a hadron gas, or a table."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
from scipy.interpolate import BPoly, CubicSpline, PchipInterpolator

from littlebang.runners.hadrons.gas import HadronGas
from littlebang.runners.model import Array, ModelInputError
from littlebang.runners.tables import read_table
from littlebang.runners.units import HBARC

GAS_UP_TO = 0.165
"""GeV. The gas holds up to here, or up to the switching temperature if that is higher."""
BRIDGE = 0.035
"""GeV. The lattice fit holds from this far above the end of the gas."""


class EquationOfState:
    """Monotone interpolation, in logarithms, of rising columns. Units are GeV and fm.

    Beyond the table p / e stays constant. That serves the vacuum; the solver refuses hotter matter.
    """

    def __init__(self, temperature: Array, energy: Array, pressure: Array) -> None:
        self.min_temperature, self.max_temperature = float(temperature[0]), float(temperature[-1])
        self.max_energy = float(energy[-1])
        self._log_energy = np.log(energy)
        self._log_entropy = np.log((energy + pressure) / temperature)
        self._end_ratios = (pressure / energy)[[0, -1]]
        self._log_pressure = PchipInterpolator(self._log_energy, np.log(pressure))
        self._log_temperature = PchipInterpolator(self._log_energy, np.log(temperature))
        self._from_temperature = PchipInterpolator(np.log(temperature), self._log_energy)
        self._from_entropy = PchipInterpolator(self._log_entropy, self._log_energy)

    def _split(self, logarithm: Array, known: Array) -> tuple[Array, Array, Array]:
        """The part of `logarithm` within `known`, the rest, and p / e at the nearer end."""
        inside = np.clip(logarithm, known[0], known[-1])
        return (
            inside,
            logarithm - inside,
            np.where(logarithm < inside, self._end_ratios[0], self._end_ratios[1]),
        )

    def pressure(self, energy: Array) -> Array:
        inside, beyond, _ = self._split(np.log(energy), self._log_energy)
        return np.exp(self._log_pressure(inside) + beyond)

    def cs2(self, energy: Array) -> Array:
        """dp / de."""
        inside, beyond, _ = self._split(np.log(energy), self._log_energy)
        return np.where(beyond == 0, self._log_pressure(inside, 1), 1) * self.pressure(energy) / energy

    def temperature(self, energy: Array) -> Array:
        inside, beyond, ratio = self._split(np.log(energy), self._log_energy)
        return np.exp(self._log_temperature(inside) + beyond * ratio / (1 + ratio))

    def entropy(self, energy: Array) -> Array:
        return (energy + self.pressure(energy)) / self.temperature(energy)

    def energy_at_temperature(self, temperature: float) -> float:
        return float(np.exp(self._from_temperature(np.log(temperature))))

    def energy_at_entropy(self, entropy: Array) -> Array:
        inside, beyond, ratio = self._split(np.log(np.maximum(entropy, 1e-30)), self._log_entropy)
        return np.exp(self._from_entropy(inside) + beyond * (1 + ratio))


def _hotqcd(temperature: Array) -> Array:
    """T d(p / T^4) / dT from Bazavov et al., Phys. Rev. D 90, 094503, eq. 16, by a complex step."""
    t = temperature / 0.154 * (1 + 1e-20j)
    numerator = 95 * np.pi**2 / 180 - 8.7704 / t + 3.9200 / t**2 + 0.3419 / t**4
    denominator = 1 - 1.2600 / t + 0.8425 / t**2 - 0.0475 / t**4
    return np.imag((1 + np.tanh(3.8706 * (t - 0.9761))) / 2 * numerator / denominator) / 1e-20


def _wuppertal_budapest(temperature: Array) -> Array:
    """The fit for 2 + 1 flavours of Borsanyi et al., JHEP 11 (2010) 077."""
    t = temperature / 0.2
    peak = 2.76 * (np.tanh(6.79 * t - 5.29) + 1) / (1 - 0.47 * t + 1.04 * t**2)
    return np.exp(0.18 / t - 0.035 / t**2) * (0.1396 + peak)


LATTICE_FITS: dict[str, Callable[[Array], Array]] = {
    "hotqcd": _hotqcd,
    "wuppertal-budapest": _wuppertal_budapest,
}
"""The trace anomaly (e - 3p) / T^4 against the temperature."""


SOURCES = {
    "hotqcd": "The equation of state: Bazavov et al., Phys. Rev. D 90, 094503",
    "wuppertal-budapest": "The equation of state: Borsanyi et al., JHEP 11 (2010) 077",
}


def matched(gas: HadronGas, lattice: str, gas_up_to: float) -> EquationOfState:
    """Join the trace anomalies of gas and lattice with a polynomial that keeps two derivatives continuous.

    The pressure is the integral of that anomaly, so the result is thermodynamically consistent.
    """
    cold = np.geomspace(0.03, gas_up_to + 0.01, 40)
    energy, pressure = np.array([(state.energy, state.pressure) for state in map(gas.at, cold)]).T
    scaled = HBARC**3 / cold**4
    gas_anomaly = CubicSpline(cold, (energy - 3 * pressure) * scaled)
    gas_log_pressure = CubicSpline(np.log(cold), np.log(pressure * scaled))

    temperature = np.geomspace(cold[0], 1.5, 1600)
    hot = temperature[temperature > 0.14]
    lattice_anomaly = CubicSpline(hot, LATTICE_FITS[lattice](hot))
    ends = gas_up_to, gas_up_to + BRIDGE
    bridge = BPoly.from_derivatives(
        ends,
        [
            [side(end, n) for n in range(3)]
            for side, end in zip((gas_anomaly, lattice_anomaly), ends, strict=True)
        ],
    )
    in_gas = temperature <= ends[0]
    anomaly = np.piecewise(
        temperature, [in_gas, temperature >= ends[1]], [gas_anomaly, lattice_anomaly, bridge]
    )
    integral = CubicSpline(np.log(temperature), anomaly).antiderivative()
    above = (
        np.exp(gas_log_pressure(np.log(ends[0]))) + integral(np.log(temperature)) - integral(np.log(ends[0]))
    )
    pressure = np.where(in_gas, np.exp(gas_log_pressure(np.log(np.minimum(temperature, ends[0])))), above)
    unit = temperature**4 / HBARC**3
    return EquationOfState(temperature, (anomaly + 3 * pressure) * unit, pressure * unit)


def read_eos(path: Path) -> EquationOfState:
    """Read the columns T_GeV, e_GeV_fm3 and p_GeV_fm3. Entropy and speed of sound follow from them."""
    names = ("T_GeV", "e_GeV_fm3", "p_GeV_fm3")
    table = read_table(path, required=names)
    columns = np.array([table.numbers(name) for name in names])
    order = np.array([row for row in np.argsort(columns[0], kind="stable") if columns[1:, row].any()], int)
    if len(order) < 10:
        raise ModelInputError(f"{path}: an equation of state needs at least 10 rows, but has {len(order)}.")
    temperature, energy, pressure = columns = columns[:, order]
    rise = np.diff(columns, prepend=0)
    for wrong, cause in (
        ((columns <= 0).any(axis=0), "temperature, energy density and pressure must be positive"),
        (temperature > 10, "the temperature must be in GeV"),
        (rise[0] <= 0, "this temperature stands twice"),
        ((rise[1] <= 0) | (rise[2] < 0), "energy density and pressure must rise with the temperature"),
        (rise[2] > rise[1], "the pressure rises faster than the energy density, so sound would outrun light"),
        (np.diff((energy + pressure) / temperature, prepend=0) <= 0, "the entropy (e + p) / T must rise"),
    ):
        if wrong.any():
            raise ModelInputError(f"{table.place(order[wrong.argmax()])}: {cause}.")
    return EquationOfState(temperature, energy, pressure)
