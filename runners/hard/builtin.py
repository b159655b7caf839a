"""The settings of the built-in `[model.energy_loss]`."""

from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Literal

from pydantic import Field

from littlebang.runners.files import InputFiles
from littlebang.runners.hard import tables
from littlebang.runners.hard.average import average
from littlebang.runners.hard.convolution import LOWEST, Convolution
from littlebang.runners.hard.fragmentation import LIGHT_QUARKS
from littlebang.runners.hard.paths import trace
from littlebang.runners.hard.rates import HEAVY, Rates
from littlebang.runners.hard.spectra import ENERGIES, Spectrum, fitted, read_spectra
from littlebang.runners.hard.stage import EnergyLossStage, Quenching
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.medium import History
from littlebang.runners.model import ModelInputError
from littlebang.runners.stage import Context

VERSION = 1
_THREE_FLAVOURS_FROM = 1000.0
"""GeV."""

_convolution = lru_cache(maxsize=32)(Convolution)


class EnergyLoss(EnergyLossStage):
    kind: Literal["builtin"] = "builtin"
    magnetic_ratio: float = Field(default=0.6, ge=0.1, le=1)
    end_temperature: float = Field(default=0.155, ge=0.12, le=0.25)
    """GeV."""
    flavours: float | None = Field(default=None, ge=0, le=4)
    """By default 2.5, and 3 from 1 TeV."""
    convolution: Literal["conserving", "dreena-a"] = "conserving"
    spectra: str | None = None
    """The path of a table."""

    def sources(self) -> list[str]:
        return [
            "Dynamical energy loss, as in DREENA-A: Zigic et al., Front. Phys. 10, 957019",
            "Fragmentation into light hadrons: Kniehl, Kramer and Pötter, Nucl. Phys. B 582, 514",
        ]

    def coldest(self) -> float:
        return self.end_temperature

    def identity(self, files: InputFiles) -> list[Any]:
        if self.spectra:
            files.read(self.spectra, read_spectra, "model.energy_loss.spectra")
        return [VERSION, tables.VERSION]

    def _energy(self, collision: Collision) -> float:
        if not collision.system:
            raise ModelInputError("model.energy_loss: needs the beam energy. Add a table under [systems].")
        return collision.system.sqrt_s_nn

    def spectrum(self, parton: str, collision: Collision, files: InputFiles) -> Spectrum:
        if self.spectra:
            given = files.read(self.spectra, read_spectra, "model.energy_loss.spectra")
            if parton not in given:
                raise ModelInputError(f"{files.folder / self.spectra}: has no column {parton!r}.")
            return given[parton]
        if not ENERGIES[0] <= (energy := self._energy(collision)) <= ENERGIES[1]:
            raise ModelInputError(
                f"model.energy_loss: the built-in spectra cover {ENERGIES[0]:g} to {ENERGIES[1]:g} GeV, but "
                f"{collision.name} is at {energy:g} GeV. Name a table under spectra."
            )
        return fitted(parton, energy)

    def span(self, parton: str, collision: Collision, files: InputFiles) -> tuple[float, float]:
        return LOWEST, min(self.spectrum(parton, collision, files).highest, 0.75 * tables.MOMENTA[-1])

    def quench(self, history: History, partons: Sequence[str], context: Context) -> dict[str, Quenching]:
        conserving, temperature = self.convolution == "conserving", 1.5 * self.end_temperature
        flavours = self.flavours
        if flavours is None:
            flavours = 3.0 if self._energy(context.collision) >= _THREE_FLAVOURS_FROM else 2.5
        paths = trace(history, self.end_temperature, whole=conserving)
        found: dict[str, Quenching] = {}
        alike = defaultdict(list)
        for parton in partons:
            alike["light" if parton in LIGHT_QUARKS else parton].append(parton)
        for kind, own in alike.items():
            table = tables.table(
                Rates(kind, flavours, self.magnetic_ratio), None if conserving else temperature
            )
            spectra = [self.spectrum(parton, context.collision, context.files) for parton in own]
            convolutions = [
                _convolution(each, temperature, conserving=conserving, heavy=kind in HEAVY)
                for each in spectra
            ]
            found |= dict(zip(own, average(paths, table, convolutions), strict=True))
        return found
