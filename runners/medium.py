"""The values that the fluid stages hand to each other."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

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
    corner: tuple[float, float]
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
