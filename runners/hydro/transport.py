"""Viscosities, relaxation times and second-order terms. Temperatures are in GeV."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from littlebang.runners.hydro.cell import Couplings
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.model import Array
from littlebang.runners.settings import Settings
from littlebang.runners.units import HBARC

MAX_SHEAR_RATE = 1e4
"""1/fm. Stands for the infinite rate of an ideal fluid."""
MAX_BULK_RATE = 10.0
"""1/fm."""


class Constant(Settings):
    form: Literal["constant"] = "constant"
    value: NonNegativeFloat

    def __call__(self, temperature: Array, energy: Array) -> Array:
        return np.full_like(temperature, self.value)


class Linear(Settings):
    """min + slope (T - t0) above t0, and min + slope_below (T - t0) below; never negative."""

    form: Literal["linear"] = "linear"
    min: NonNegativeFloat
    slope: float = 0.0
    slope_below: float = 0.0
    t0: PositiveFloat = 0.154

    def __call__(self, temperature: Array, energy: Array) -> Array:
        slope = np.where(temperature > self.t0, self.slope, self.slope_below)
        return np.maximum(self.min + slope * (temperature - self.t0), 0)


class Logarithmic(Settings):
    """min + slope ln(T / t0) above t0, and min below; never negative."""

    form: Literal["log"] = "log"
    min: NonNegativeFloat
    slope: float = 0.0
    t0: PositiveFloat = 0.170

    def __call__(self, temperature: Array, energy: Array) -> Array:
        return np.maximum(self.min + self.slope * np.log(np.maximum(temperature / self.t0, 1)), 0)


class Cauchy(Settings):
    """max / (1 + ((T - t0) / width)^2)."""

    form: Literal["cauchy"] = "cauchy"
    max: NonNegativeFloat
    t0: PositiveFloat = 0.18
    width: PositiveFloat = 0.02

    def __call__(self, temperature: Array, energy: Array) -> Array:
        return self.max / (1 + ((temperature - self.t0) / self.width) ** 2)


class Peak(Settings):
    """norm times the parabola with exponential tails of Ryu et al., arXiv:1502.01675, which peaks at 0.33."""

    form: Literal["peak"] = "peak"
    norm: NonNegativeFloat
    t0: PositiveFloat = 0.18

    def __call__(self, temperature: Array, energy: Array) -> Array:
        x = temperature / self.t0
        away = np.abs(x - 1)
        below = 0.9 * np.exp(-away / 0.0025) + 0.22 * np.exp(-away / 0.022) + 0.03
        above = 0.9 * np.exp(-away / 0.025) + 0.25 * np.exp(-away / 0.13) + 0.001
        return self.norm * np.select([x < 0.995, x > 1.05], [below, above], -13.77 * x**2 + 27.55 * x - 13.45)


class Gaussian(Settings):
    """max exp(-beta (e^1/4 - energy^1/4)^2 / (2 width^2)), with e in GeV/fm^3 and a width for each side."""

    form: Literal["gaussian"] = "gaussian"
    max: NonNegativeFloat
    energy: PositiveFloat
    width_below: PositiveFloat
    width_above: PositiveFloat
    beta: PositiveFloat = 0.103

    def __call__(self, temperature: Array, energy: Array) -> Array:
        width = np.where(energy < self.energy, self.width_below, self.width_above)
        return self.max * np.exp(-self.beta * (energy**0.25 - self.energy**0.25) ** 2 / (2 * width**2))


class Transport(Settings):
    shear: Annotated[Constant | Linear | Logarithmic, Field(discriminator="form")] = Constant(value=0.08)
    """eta / s."""
    bulk: Annotated[Constant | Cauchy | Peak | Gaussian, Field(discriminator="form")] | None = None
    """zeta / s."""
    shear_relaxation: float = Field(default=5.0, ge=2)
    """tau_pi (e + p) / eta. Below 2, shear waves would outrun light."""
    bulk_relaxation: Annotated[float, Field(ge=2)] | None = None
    """tau_Pi (e + p) / zeta. By default 1 / (14.55 (1/3 - cs^2)^2), from kinetic theory."""
    second_order: Literal["full", "minimal", "israel-stewart"] = "full"

    def rates(self, eos: EquationOfState, energy: Array) -> tuple[Array, Array, Array]:
        """1 / tau_pi, 1 / tau_Pi, and zeta / (tau_Pi (e + p))."""
        temperature = eos.temperature(energy)
        length = HBARC / temperature  # s / (e + p)
        shear_time = self.shear_relaxation * self.shear(temperature, energy) * length
        zeta = self.bulk(temperature, energy) * length if self.bulk else np.zeros_like(energy)
        modulus = 1 / self.bulk_relaxation if self.bulk_relaxation else 14.55 * (1 / 3 - eos.cs2(energy)) ** 2
        bulk_rate = np.minimum(modulus / np.maximum(zeta, 1e-30), MAX_BULK_RATE)
        return 1 / np.maximum(shear_time, 1 / MAX_SHEAR_RATE), bulk_rate, zeta * bulk_rate

    def couplings(self) -> Couplings:
        full, dilution = float(self.second_order == "full"), float(self.second_order != "israel-stewart")
        return Couplings(
            shear_modulus=1 / self.shear_relaxation,
            delta_pipi=4 / 3 * dilution,
            phi_7=18 / 35 * full,
            tau_pipi=10 / 7 * full,
            lambda_piPi=6 / 5 * full,
            delta_PiPi=2 / 3 * dilution,
            lambda_Pipi=8 / 5 * full if self.bulk else 0.0,
            dilution=dilution,
        )
