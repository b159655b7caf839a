"""The values that the fluid stages hand to each other."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from littlebang.runners.lorentz import along_z, boosted_stress, four_velocity, moving_stress
from littlebang.runners.model import Array

if TYPE_CHECKING:
    from littlebang.runners.hydro.eos import EquationOfState

SMOOTH_SPACING = 0.3
"""fm. The grid spacing for a fireball without lumps."""


@dataclass(frozen=True, kw_only=True)
class Medium:
    """A boost-invariant fluid at one proper time, as point values on a grid [y, x]. Units are GeV and fm."""

    tau: float
    spacing: float
    corner: tuple[float, ...]
    """x and y of the point [0, 0]."""
    energy: Array
    """Energy density in the rest frame."""
    velocity: Array | None = None
    """(2, y, x): u^x and u^y. None for a fluid at rest."""
    shear: Array | None = None
    """(3, y, x): pi^xx, pi^xy and pi^yy in the rest frame that a pure boost reaches."""
    bulk: Array | None = None
    collisions: Array | None = None
    """The density of binary collisions in fm^-2, where the initial state has one."""

    def entropy(self, eos: "EquationOfState") -> Array:
        """The density in the rest frame."""
        return eos.entropy(np.maximum(self.energy, 1e-30))

    def coordinates(self) -> tuple[Array, Array]:
        """x and y, shaped to broadcast against the fields."""
        ny, nx = self.energy.shape
        return self.corner[0] + self.spacing * np.arange(nx), self.corner[1] + self.spacing * np.arange(ny)[
            :, None
        ]


@dataclass(frozen=True, kw_only=True)
class Volume:
    """A fluid in three dimensions, as point values on a grid [eta, y, x]. The rest is as in `Medium`."""

    tau: float
    spacing: float
    eta_spacing: float
    corner: tuple[float, ...]
    """x, y and eta."""
    energy: Array
    velocity: Array | None = None
    """(3, ...): u^x, u^y and tau u^eta."""
    shear: Array | None = None
    """(5, ...): xx, xy, yy, xz and yz."""
    bulk: Array | None = None
    load: Array | None = None
    """The net baryon density times the nucleon's mass, over `energy`."""


@dataclass(frozen=True, kw_only=True)
class Surface:
    """Elements of a boost-invariant isotherm, one per row. Components are along (tau, x, y, tau eta)."""

    temperature: float
    position: Array
    """(n, 3): tau, x and y."""
    normal: Array
    """(n, 4): covariant dSigma_mu per unit of space-time rapidity, the factor tau included, in fm^3."""
    velocity: Array
    """(n, 3): the spatial components of u^mu."""
    shear: Array
    """(n, 6): xx, xy, xz, yy, yz and zz of pi in the rest frame that a pure boost reaches, in GeV/fm^3."""
    bulk: Array
    """(n): Pi, in GeV/fm^3."""

    def volumes(self) -> Array:
        """u^mu dSigma_mu, with its sign."""
        gamma = np.sqrt(1 + np.sum(self.velocity**2, axis=1))
        return gamma * self.normal[:, 0] + np.sum(self.velocity * self.normal[:, 1:], axis=1)

    def slab(self, thickness: float, energy: float) -> "Hypersurface":
        """So many units of rapidity, all placed at eta = 0. `energy` is the density on the surface."""
        position = np.pad(self.position, [(0, 0), (0, 1)])
        state = np.tile([self.temperature, 0, 0, 0], (len(position), 1))
        elements = cartesian_rows(
            position, thickness * self.normal, self.velocity, state, self.shear, self.bulk
        )
        return Hypersurface(energy=energy, elements=elements, spectators=np.empty((0, 9)))


def cartesian_rows(
    position: Array, normal: Array, velocity: Array, state: Array, shear: Array, bulk: Array
) -> Array:
    """The elements of a `Hypersurface`. `state` has T and the three chemical potentials."""
    eta = position[:, 3]
    stress = boosted_stress(moving_stress(shear, velocity), eta)[:, *np.tril_indices(4)]
    return np.column_stack(
        [position, along_z(normal, -eta), along_z(four_velocity(velocity), eta), state, stress, bulk]
    )


@dataclass(frozen=True, kw_only=True)
class Participants:
    """The hadrons that have collided before a proper time, for a fluid in three dimensions."""

    hadrons: Array
    """(n, 12): tau, x, y, eta, mT, px, py, rapidity, code, charge, baryon number and strangeness."""
    spectators: Array
    """(n, 9): code, position and momentum of the nucleons that have not."""

    def totals(self) -> Array:
        """The energy and the baryon number of the `hadrons`."""
        return np.array([self.hadrons[:, 4] @ np.cosh(self.hadrons[:, 7]), self.hadrons[:, 10].sum()])


@dataclass(frozen=True, kw_only=True)
class Shell:
    """The corona of cells that start below an energy density, then its surface in three dimensions.

    Components are as in `Surface`, in the frame of each element's eta.
    """

    switch_energy: float
    charge_ratio: float
    """n_Q / n_B of the hadrons."""
    position: Array
    """(n, 4): tau, x, y and eta."""
    normal: Array
    velocity: Array
    shear: Array
    bulk: Array
    energy: Array
    load: Array
    """As in `Volume`."""
    spectators: Array
    given: Array
    """`Participants.totals` of the initial state."""
    carried: Array
    """The same for what flows out through the elements, less what flows in."""
    outside: float
    """The share of the hot cells, by four-volume, that lay beyond the range of the equation of state."""


@dataclass(frozen=True, kw_only=True)
class Hypersurface:
    """Elements of a surface of constant energy density in three dimensions. Components are Cartesian."""

    energy: float
    elements: Array
    """(n, 27): tau, x, y, eta; dSigma_mu; u^mu; T, mu_B, mu_Q, mu_S; pi^mu nu for nu <= mu; Pi."""
    spectators: Array
    """As in `Participants`."""

    def volumes(self) -> Array:
        return np.sum(self.elements[:, 4:8] * self.elements[:, 8:12], axis=1)


AnySurface = Surface | Shell | Hypersurface


@dataclass(frozen=True, kw_only=True)
class History:
    """The temperature [tau, y, x] until all has cooled, on a square grid that is centred on the origin."""

    times: Array
    axis: Array
    temperature: Array
    collisions: Array
    """[y, x]: the density of binary collisions."""
