"""The settings of `[model.particlization]`."""

from typing import Literal

from pydantic import Field, field_validator

from littlebang.runners.hadrons.gas import HadronGas
from littlebang.runners.medium import Surface
from littlebang.runners.particlization.sampler import Sampler
from littlebang.runners.settings import Settings

VERSION = 1
EDGE = 2.5
"""Units of rapidity over which hadrons feel the end of an open range."""


class Particlization(Settings):
    corrections: tuple[Literal["shear", "bulk"], ...] = ("bulk", "shear")
    boundary: Literal["cyclic", "open"] = "cyclic"
    """What happens to hadrons at the ends of the range of space-time rapidity."""
    half_width: float | None = Field(default=None, ge=0.5, le=8)
    """Of that range. By default 1 if it is cyclic, and 3.5 if it is open."""

    @field_validator("corrections")
    @classmethod
    def _sorted(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted(set(names)))

    @property
    def reach(self) -> float:
        return self.half_width or (1.0 if self.boundary == "cyclic" else 1.0 + EDGE)

    @property
    def usable_rapidity(self) -> float:
        return float("inf") if self.boundary == "cyclic" else self.reach - EDGE

    def sampler(self, surface: Surface, gas: HadronGas) -> Sampler:
        cyclic = self.boundary == "cyclic"
        return Sampler(surface, gas, corrections=self.corrections, half_width=self.reach, cyclic=cyclic)
