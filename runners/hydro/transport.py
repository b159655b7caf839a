"""Viscosities, relaxation times and second-order terms. Temperatures are in GeV."""

from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat

from littlebang.runners.formulas import Formula, Function
from littlebang.runners.hydro.cell import Couplings
from littlebang.runners.model import Array
from littlebang.runners.settings import Settings, find_placeholders
from littlebang.runners.units import HBARC

MAX_SHEAR_RATE = 1e4
"""1/fm. Stands for the infinite rate of an ideal fluid."""
MAX_BULK_RATE = 10.0
"""1/fm."""


SOURCES = [
    "The equations of viscous hydrodynamics: Denicol et al., arXiv:1403.0962",
    "WENO-Z: Borges et al., J. Comput. Phys. 227, 3191",
]


class Viscosity(Settings):
    """A viscosity times T / (e + p), which is one over the entropy density where there are no baryons.

    The `formula` takes the settings, T, e and mu_B.
    """

    formula: ClassVar[Formula]

    def __call__(self, temperature: Array, energy: Array, potential: Array | float = 0.0) -> Array:
        state = {"T": temperature, "e": energy, "mu_B": potential}
        return self.formula(vars(self) | state) * np.ones_like(temperature)

    def function(self, given: Mapping[str, Any], coldest: float, label: str) -> Function:
        """The formula in terms of the parameters that stand in the table `given`."""
        texts = {key: f"({value!r})" for key, value in vars(self).items()} | {"mu_B": "0"}
        texts |= {key: value for key, value in given.items() if find_placeholders(value, key)}
        variable, low, high = ("e", 0.2, 20.0) if "e" in self.formula.names else ("T", coldest, 0.4)
        axis = "$T$ (GeV)" if variable == "T" else r"$\epsilon$ (GeV/fm$^3$)"
        formula = self.formula.filled(texts)
        return Function(formula=formula, variable=variable, min=low, max=high, label=label, axis=axis)


class Constant(Viscosity):
    form: Literal["constant"] = "constant"
    value: NonNegativeFloat

    formula = Formula("{value}")


class Linear(Viscosity):
    form: Literal["linear"] = "linear"
    min: NonNegativeFloat
    slope: float = 0.0
    slope_below: float = 0.0
    t0: PositiveFloat = 0.154

    formula = Formula("max({min} + where(T > {t0}, {slope}, {slope_below}) * (T - {t0}), 0)")


class Baryonic(Viscosity):
    """`Linear`, with a kink and a size that move with mu_B: Goetz et al., eqs. 5 and 6."""

    form: Literal["linear-mu"] = "linear-mu"
    min: NonNegativeFloat
    slope: float = 0.0
    slope_below: float = 0.0
    t0: PositiveFloat = 0.154
    mu_scale: float = 0.0
    mu_shift: float = 0.0
    """GeV."""

    formula = Formula("""max({min} + where(T > {t0} + {mu_shift} * {mu_B} / 0.938, {slope}, {slope_below})
        * (T - {t0} - {mu_shift} * {mu_B} / 0.938), 0) * max(1 + {mu_scale} * {mu_B} / 0.938, 0)""")


class Logarithmic(Viscosity):
    form: Literal["log"] = "log"
    min: NonNegativeFloat
    slope: float = 0.0
    t0: PositiveFloat = 0.170

    formula = Formula("max({min} + {slope} * log(max(T / {t0}, 1)), 0)")


class Cauchy(Viscosity):
    form: Literal["cauchy"] = "cauchy"
    max: NonNegativeFloat
    t0: PositiveFloat = 0.18
    width: PositiveFloat = 0.02

    formula = Formula("{max} / (1 + ((T - {t0}) / {width}) ** 2)")


class Peak(Viscosity):
    """norm times the parabola with exponential tails of Ryu et al., arXiv:1502.01675, which peaks at 0.33."""

    form: Literal["peak"] = "peak"
    norm: NonNegativeFloat
    t0: PositiveFloat = 0.18

    formula = Formula("""{norm} * where(T / {t0} < 0.995,
        0.9 * exp(-abs(T / {t0} - 1) / 0.0025) + 0.22 * exp(-abs(T / {t0} - 1) / 0.022) + 0.03,
        where(T / {t0} > 1.05,
            0.9 * exp(-abs(T / {t0} - 1) / 0.025) + 0.25 * exp(-abs(T / {t0} - 1) / 0.13) + 0.001,
            -13.77 * (T / {t0}) ** 2 + 27.55 * (T / {t0}) - 13.45))""")


class Gaussian(Viscosity):
    """Energy densities are in GeV/fm^3."""

    form: Literal["gaussian"] = "gaussian"
    max: NonNegativeFloat
    energy: PositiveFloat
    width_below: PositiveFloat
    width_above: PositiveFloat
    beta: PositiveFloat = 0.103

    formula = Formula("""{max} * exp(-{beta} * (e ** 0.25 - {energy} ** 0.25) ** 2
        / (2 * where(e < {energy}, {width_below}, {width_above}) ** 2))""")


def as_linear(shear: Constant | Linear) -> Linear:
    return Linear(min=shear.value) if isinstance(shear, Constant) else shear


def as_cauchy(bulk: Constant | Cauchy | None) -> Cauchy:
    """A constant is a very wide peak."""
    return bulk if isinstance(bulk, Cauchy) else Cauchy(max=bulk.value if bulk else 0.0, width=1e6)


class Transport(Settings):
    shear: Annotated[Constant | Linear | Baryonic | Logarithmic, Field(discriminator="form")] = Constant(
        value=0.08
    )
    """eta / s."""
    bulk: Annotated[Constant | Cauchy | Peak | Gaussian, Field(discriminator="form")] | None = None
    """zeta / s."""
    shear_relaxation: float = Field(default=5.0, ge=2)
    """tau_pi (e + p) / eta. Below 2, shear waves would outrun light."""
    bulk_relaxation: Annotated[float, Field(ge=2)] | None = None
    """tau_Pi (e + p) / zeta. By default 1 / (14.55 (1/3 - cs^2)^2), from kinetic theory."""
    second_order: Literal["full", "minimal", "israel-stewart"] = "full"

    def rates(
        self, energy: Array, cs2: Array, temperature: Array, potential: Array | float
    ) -> tuple[Array, Array, Array]:
        """1 / tau_pi, 1 / tau_Pi, and zeta / (tau_Pi (e + p))."""
        state, length = (temperature, energy, potential), HBARC / temperature
        shear_time = self.shear_relaxation * self.shear(*state) * length
        zeta = self.bulk(*state) * length if self.bulk else np.zeros_like(temperature)
        modulus = 1 / self.bulk_relaxation if self.bulk_relaxation else 14.55 * (1 / 3 - cs2) ** 2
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
