"""What the initial states share that let the nucleons of two nuclei collide."""

from abc import abstractmethod

import numpy as np
from pydantic import Field, field_validator

from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.initial.base import InitialState
from littlebang.runners.initial.collider import Collider
from littlebang.runners.initial.nuclei import Collision, inelastic_cross_section
from littlebang.runners.medium import Medium, Participants
from littlebang.runners.model import ModelInputError
from littlebang.runners.units import MILLIBARN

LOWEST_ENERGY = 3.0
"""GeV. Below it the cross section is no longer that of a fast collision."""


class NucleonRules(InitialState):
    min_distance: float = Field(default=0.0, ge=0, le=1.8)
    sigma_nn: float | None = Field(default=None, le=200)
    """mb. By default it follows from the beam energy."""

    @field_validator("sigma_nn")
    @classmethod
    def _in_millibarn(cls, sigma: float | None) -> float | None:
        if sigma is not None and sigma < 15:
            raise ValueError(f"is {sigma:g}, but should be at least 15. The unit is mb, and 1 fm^2 is 10 mb.")
        return sigma

    def cross_section(self, collision: Collision) -> float:
        """fm^2."""
        assert collision.pair and collision.system
        if self.sigma_nn is None and collision.system.sqrt_s_nn < LOWEST_ENERGY:
            raise ModelInputError(
                f"systems.{collision.name}.sqrt_s_nn: is {collision.system.sqrt_s_nn:g}, but the cross "
                f"section is known from {LOWEST_ENERGY:g} GeV. The unit is GeV."
            )
        return MILLIBARN * (self.sigma_nn or inelastic_cross_section(collision.system.sqrt_s_nn))


class Surveyed(NucleonRules):
    """Events that are cheap enough to survey by the thousand, and to make again from their seeds."""

    @abstractmethod
    def collider(self, collision: Collision) -> Collider: ...

    @abstractmethod
    def state(
        self, event: np.void, collision: Collision, eos: EquationOfState, spacing: float | None
    ) -> Medium | Participants:
        """What a surveyed event stands for."""
