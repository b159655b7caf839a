"""Colliding nuclei, their densities, and the cross section of two nucleons."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from pydantic import PositiveFloat, field_validator
from scipy.special import expit

from littlebang.runners.model import Array, ModelInputError
from littlebang.runners.settings import Settings, suggest

EARLIEST_SWITCH = 0.5
"""fm."""


@dataclass(frozen=True)
class Nucleus:
    """The density is (1 + w r^2 / R^2) / (1 + exp((r - R) / skin)), in fm.

    R = radius (1 + beta2 Y20 + beta4 Y40).
    """

    nucleons: int
    protons: int
    radius: float
    skin: float
    beta2: float = 0.0
    beta4: float = 0.0
    w: float = 0.0

    @property
    def envelope(self) -> float:
        """No direction has a larger R."""
        return float(
            self.radius * (1 + (2 * 5**0.5 * abs(self.beta2) + 6 * abs(self.beta4)) / (4 * np.pi**0.5))
        )

    @property
    def extent(self) -> float:
        """Few nucleons lie further out."""
        return self.envelope + 3 * self.skin

    def radial(self, r: Array) -> Array:
        """r^2 times the density of a sphere with the radius `envelope`, unnormalised."""
        hollow = np.maximum(1 + self.w * (r / self.radius) ** 2, 1e-30)
        return r**2 * hollow * expit((self.envelope - r) / self.skin)

    @property
    def reach(self) -> float:
        return self.radius + 20 * self.skin

    def thickness(self, r: Array) -> Array:
        """Nucleons per fm^2 at a distance r from the centre."""
        return np.exp(_log_thickness(self)(np.minimum(r, self.reach)))


class _Proton(Nucleus):
    def radial(self, r: Array) -> Array:
        return np.ones_like(r)


class _Deuteron(Nucleus):
    def radial(self, r: Array) -> Array:
        """Hulthen's wave function, for nucleons at +-r."""
        return (np.exp(-0.457 * r) - np.exp(-2.35 * r)) ** 2


@cache
def _log_thickness(nucleus: Nucleus) -> Callable[[Array], Array]:
    from scipy.interpolate import CubicSpline  # It is slow to import, and particle files do without.

    r = np.linspace(0, 1.5 * nucleus.reach, 500)

    def density(distance: Array) -> Array:
        distance = np.maximum(distance, 1e-9)
        return nucleus.radial(distance) / distance**2

    column = 2 * np.trapezoid(density(np.hypot(r[:, None], r)), r)
    return CubicSpline(r, np.log(nucleus.nucleons * column / np.trapezoid(4 * np.pi * nucleus.radial(r), r)))


# Cu, Au, Pb and O are charge densities from electron scattering: De Vries et al., At. Data Nucl. Data Tables
# 36, 495 (1987). The other names and values are those of TRENTo 2.0. Radius and skin of p and d only set
# their extent.
NUCLEI = {
    "p": _Proton(1, 1, 1e-9, 1e-9),
    "d": _Deuteron(2, 1, 2.04, 1.0),
    "O": Nucleus(16, 8, 2.608, 0.513, w=-0.051),
    "Cu": Nucleus(63, 29, 4.20, 0.596),
    "Cu2": Nucleus(63, 29, 4.20, 0.596, 0.162, -0.006),
    "Xe": Nucleus(129, 54, 5.36, 0.590),
    "Xe2": Nucleus(129, 54, 5.36, 0.590, 0.162, -0.003),
    "Au": Nucleus(197, 79, 6.38, 0.535),
    "Au2": Nucleus(197, 79, 6.38, 0.535, -0.131, -0.031),
    "Pb": Nucleus(208, 82, 6.62, 0.546),
    "U": Nucleus(238, 92, 6.81, 0.60, 0.280, 0.093),
    "U2": Nucleus(238, 92, 6.86, 0.42, 0.265),
    "U3": Nucleus(238, 92, 6.67, 0.44, 0.280, 0.093),
}


def inelastic_cross_section(sqrt_s: float) -> float:
    """Of two nucleons, in mb: the fit of Kafexhiu et al. (2014) to pp data. Zero below the threshold."""
    ratio = max((sqrt_s**2 / (2 * 0.93827) - 2 * 0.93827) / 0.2797, 1)
    return float((30.7 - 0.96 * np.log(ratio) + 0.18 * np.log(ratio) ** 2) * (1 - ratio**-1.9) ** 3)


def switching_time(radii: float, sqrt_s: float) -> float:
    """That in which two nuclei with this sum of radii pass each other, or else `EARLIEST_SWITCH`."""
    return float(max(radii / ((sqrt_s / (2 * 0.938)) ** 2 - 1) ** 0.5, EARLIEST_SWITCH))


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

    @property
    def pair(self) -> tuple[Nucleus, Nucleus]:
        if self.system is None:
            raise ModelInputError(
                'systems: is missing. Add one such as [systems.AuAu200], with nuclei = ["Au", "Au"]'
                " and sqrt_s_nn = 200."
            )
        return NUCLEI[self.system.nuclei[0]], NUCLEI[self.system.nuclei[1]]

    @property
    def charge_ratio(self) -> float:
        """Of the nucleons, the protons. Without a system, about that of heavy nuclei."""
        if self.system is None:
            return 0.4
        return sum(own.protons for own in self.pair) / sum(own.nucleons for own in self.pair)

    def __str__(self) -> str:
        return " ".join(filter(None, [self.name, self.centrality and "{:g}-{:g}%".format(*self.centrality)]))
