"""The settings of `[model.particlization]`."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from typing import Any, ClassVar, Literal, Protocol

import numpy as np
from pydantic import Field, field_validator

from littlebang.runners.files import InputFiles
from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.medium import AnySurface, Hypersurface, Shell, Surface
from littlebang.runners.particles import Particles
from littlebang.runners.particlization.cartesian import from_cartesian
from littlebang.runners.particlization.sampler import Sampler
from littlebang.runners.stage import Context, Stage

VERSION = 1
EDGE = 2.5
"""Units of rapidity over which hadrons feel the end of an open range."""


class Emitter(Protocol):
    """Draws the events of one surface."""

    candidates: float
    """About so many hadrons are in an event."""
    unmatched: float
    """See `Sampler`."""

    def batches(self, sizes: Sequence[int], rng: np.random.Generator) -> Iterator[Particles]:
        """So many events at a time."""


class ParticlizationStage(Stage):
    """The range of rapidity is for a boost-invariant surface."""

    takes: ClassVar[tuple[type, ...]] = (Surface,)

    boundary: Literal["cyclic", "open"] = "cyclic"
    """What happens to hadrons at the ends of the range of space-time rapidity."""
    half_width: float | None = Field(default=None, ge=0.5, le=8)
    """Of that range. By default 1 if it is cyclic, and 3.5 if it is open."""

    @abstractmethod
    def emitter(self, surface: Any, context: Context) -> Emitter: ...

    @property
    def reach(self) -> float:
        return self.half_width or (1.0 if self.boundary == "cyclic" else 1.0 + EDGE)

    @property
    def usable_rapidity(self) -> float:
        return float("inf") if self.boundary == "cyclic" else self.reach - EDGE


class Corrected(ParticlizationStage):
    corrections: tuple[Literal["shear", "bulk"], ...] = ("bulk", "shear")

    @field_validator("corrections")
    @classmethod
    def _sorted(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(sorted(set(names)))


class Particlization(Corrected):
    takes = (Surface, Shell, Hypersurface)

    kind: Literal["builtin"] = Field(default="builtin", exclude=True)
    method: Literal["pratt-torrieri", "grad"] = Field(default="pratt-torrieri", exclude=True)

    def sources(self) -> list[str]:
        return ["Viscous corrections: Pratt and Torrieri, arXiv:1003.0413"] * bool(
            self.corrections and self.method != "grad"
        )

    def identity(self, files: InputFiles) -> list[Any]:
        return ["grad"] * (self.method == "grad")

    def emitter(self, surface: AnySurface, context: Context) -> Sampler:
        if isinstance(surface, Hypersurface):
            surface = from_cartesian(surface, context.collision.charge_ratio)
        return Sampler(
            surface,
            hadron_gas(),
            corrections=self.corrections,
            grad=self.method == "grad",
            half_width=self.reach,
            cyclic=self.boundary == "cyclic",
        )
