"""The settings of `[model.hydro]`."""

from abc import abstractmethod
from functools import lru_cache
from pathlib import Path
from typing import Any, ClassVar, Literal

from pydantic import Field

from littlebang.runners.files import InputFiles
from littlebang.runners.hadrons.gas import HadronGas
from littlebang.runners.hydro.eos import GAS_UP_TO, LATTICE_FITS, EquationOfState, matched, read_eos
from littlebang.runners.hydro.eos import SOURCES as EOS_SOURCES
from littlebang.runners.hydro.evolution import evolve
from littlebang.runners.hydro.transport import SOURCES, Transport
from littlebang.runners.medium import AnySurface, Medium, Surface
from littlebang.runners.model import ModelInputError
from littlebang.runners.settings import suggest
from littlebang.runners.stage import Context, Stage

VERSION = 2
HOTTEST_GAS = 0.19
"""GeV. A hotter gas cannot be joined smoothly to the lattice."""

_matched = lru_cache(maxsize=8)(matched)


class HydroStage(Stage):
    takes: ClassVar[type] = Medium
    gives: ClassVar[type] = Surface

    @abstractmethod
    def surface(self, state: Any, eos: EquationOfState, context: Context) -> AnySurface:
        """What it `gives`, from what it `takes`."""

    def rough_bytes(self, hadrons: float) -> int:
        """Of a surface that emits so many."""
        return int(1000 * hadrons)

    def wanted_spacing(self) -> float | None:
        """Of the medium. By default the initial state chooses."""
        return None

    def equation_of_state(self, gas: HadronGas, files: InputFiles) -> EquationOfState:
        return _matched(gas, "hotqcd", GAS_UP_TO)

    def warnings(self, gas: HadronGas, eos: EquationOfState) -> list[str]:
        return []


class PlanarHydro(HydroStage):
    """Boost invariant, and without charges."""

    switch_temperature: float = Field(default=0.15, ge=0.08, le=0.25)
    """GeV."""
    eos: str = "hotqcd"
    """A lattice fit, or the path of a table."""
    spacing: float | None = Field(default=None, ge=0.02, le=1)
    """fm. By default the initial state chooses one that resolves it."""

    def wanted_spacing(self) -> float | None:
        return self.spacing

    def sources(self) -> list[str]:
        return [*super().sources(), *filter(None, [EOS_SOURCES.get(self.eos)])]

    def equation_of_state(self, gas: HadronGas, files: InputFiles) -> EquationOfState:
        place, temperature = "model.hydro.switch_temperature", self.switch_temperature
        if self.eos in LATTICE_FITS:
            if temperature > HOTTEST_GAS:
                raise ModelInputError(
                    f"{place}: is {temperature} GeV, but the hadron gas ends at {HOTTEST_GAS}."
                )
            return _matched(gas, self.eos, max(GAS_UP_TO, temperature))
        if not Path(self.eos).suffix:
            raise ModelInputError(
                f"model.hydro.eos: {self.eos!r} is neither a lattice fit nor a table such as 'eos.csv'. "
                f"{suggest(self.eos, LATTICE_FITS)}"
            )
        eos = files.read(self.eos, read_eos, "model.hydro.eos")
        if not eos.min_temperature <= temperature <= eos.max_temperature:
            raise ModelInputError(
                f"{place}: is {temperature} GeV, but {self.eos} covers {eos.min_temperature:g} to "
                f"{eos.max_temperature:g} GeV."
            )
        return eos

    def warnings(self, gas: HadronGas, eos: EquationOfState) -> list[str]:
        ratio = gas.at(self.switch_temperature).energy / eos.energy_at_temperature(self.switch_temperature)
        if abs(ratio - 1) > 0.05:
            return [
                f"At the switch, the sampled hadrons carry {ratio:.0%} of the energy density of {self.eos}."
            ]
        return []


class Hydro(Transport, PlanarHydro):
    kind: Literal["builtin"] = Field(default="builtin", exclude=True)

    def sources(self) -> list[str]:
        return SOURCES + super().sources()

    def run(self, medium: Medium, eos: EquationOfState) -> Surface:
        return evolve(medium, eos, self, self.switch_temperature)

    def surface(self, state: Medium, eos: EquationOfState, context: Context) -> Surface:
        return self.run(state, eos)
