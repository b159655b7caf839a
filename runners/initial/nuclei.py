"""Colliding nuclei and their Woods-Saxon densities."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from pydantic import PositiveFloat, field_validator
from scipy.interpolate import CubicSpline
from scipy.special import expit

from littlebang.runners.model import Array
from littlebang.runners.settings import Settings, suggest


@dataclass(frozen=True)
class Nucleus:
    """The density is proportional to 1 / (1 + exp((r - radius) / skin)), in fm."""

    nucleons: int
    radius: float
    skin: float

    @property
    def reach(self) -> float:
        return self.radius + 20 * self.skin

    def thickness(self, r: Array) -> Array:
        """Nucleons per fm^2 at a distance r from the centre."""
        return np.exp(_log_thickness(self)(np.minimum(r, self.reach)))


@cache
def _log_thickness(nucleus: Nucleus) -> CubicSpline:
    r = np.linspace(0, 1.5 * nucleus.reach, 500)

    def density(distance: Array) -> Array:
        return expit((nucleus.radius - distance) / nucleus.skin)

    column = 2 * np.trapezoid(density(np.hypot(r[:, None], r)), r)
    return CubicSpline(r, np.log(nucleus.nucleons * column / np.trapezoid(4 * np.pi * r**2 * density(r), r)))


# Charge densities from electron scattering: De Vries et al., At. Data Nucl. Data Tables 36, 495 (1987).
NUCLEI = {"Cu": Nucleus(63, 4.20, 0.596), "Au": Nucleus(197, 6.38, 0.535), "Pb": Nucleus(208, 6.62, 0.546)}


class System(Settings):
    """A `[systems.NAME]` table."""

    nuclei: tuple[str, str]
    sqrt_s_nn: PositiveFloat
    """GeV."""

    @field_validator("nuclei")
    @classmethod
    def _known(cls, names: tuple[str, str]) -> tuple[str, str]:
        for name in names:
            if name not in NUCLEI:
                raise ValueError(f"{name!r} is not a known nucleus. {suggest(name, NUCLEI)}")
        return names


@dataclass(frozen=True)
class Collision:
    """A class of events. An initial state from a file needs neither a system nor a centrality."""

    name: str | None = None
    system: System | None = None
    centrality: tuple[float, float] | None = None
    """Percent."""

    def __str__(self) -> str:
        return " ".join(filter(None, [self.name, self.centrality and "{:g}-{:g}%".format(*self.centrality)]))
