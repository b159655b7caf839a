"""The TRENTo initial state (Moreland et al., arXiv:1412.4708), event by event or averaged over a class."""

from functools import lru_cache
from typing import Any, Literal

import numpy as np
from pydantic import Field, PositiveFloat

from littlebang.runners.files import InputFiles
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.initial.base import rough_thickness
from littlebang.runners.initial.collider import Collider, Profile
from littlebang.runners.initial.colliding import NucleonRules, Surveyed
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.initial.strata import EVERYTHING, class_members
from littlebang.runners.medium import SMOOTH_SPACING, Medium
from littlebang.runners.model import Array, ModelInputError
from littlebang.runners.observables.geometry import OF_EVENTS, OF_PROFILES

MOST_SURVEYED = 5 * 10**6
_ENTROPY_PER_ENERGY = 5.0
"""1/GeV, roughly."""


class TrentoRules(NucleonRules):
    """The settings that the built-in kind shares with the trento program."""

    norm: PositiveFloat = 120.0
    deposit: Literal["entropy", "energy"] = "entropy"
    """What norm T_R is: the entropy density in fm^-3, or tau0 times the energy density in GeV/fm^2."""
    tau0: float = Field(default=0.6, ge=0.001, le=20)
    p: float = Field(default=0.0, ge=-100, le=100)
    k: float = Field(default=1.5, ge=0.05, le=1e6)
    width: float = Field(default=0.5, ge=0.2, le=2)

    @property
    def entries(self) -> tuple[str, ...]:
        return OF_EVENTS if self.fluctuates else OF_PROFILES

    def sources(self) -> list[str]:
        return ["TRENTo: Moreland, Bernhard and Bass, arXiv:1412.4708"]

    def start(self, files: InputFiles) -> float:
        return self.tau0

    def rough_entropy(self, collision: Collision, eos: EquationOfState, files: InputFiles) -> float:
        return (
            rough_thickness(collision)
            * self.norm
            * (self.tau0 if self.deposit == "entropy" else _ENTROPY_PER_ENERGY)
        )

    def spacing(self) -> float:
        """One that resolves the lumps."""
        return min(SMOOTH_SPACING, self.width / 2) if self.fluctuates else SMOOTH_SPACING

    def energy(self, thickness: Array, eos: EquationOfState) -> Array:
        deposited = self.norm * thickness.astype(float)
        return eos.energy_at_entropy(deposited) if self.deposit == "entropy" else deposited / self.tau0


class Trento(TrentoRules, Surveyed):
    kind: Literal["trento"] = "trento"
    average: int | None = Field(default=None, ge=1, le=10**5)
    """Makes each class one smooth profile, the mean of so many events."""
    align: Literal["participant-plane", "impact-parameter"] = "participant-plane"

    @property
    def fluctuates(self) -> bool:
        return self.average is None

    def geometry(self) -> dict[str, Any]:
        """The settings that T_R depends on."""
        return self.model_dump(exclude={"norm", "deposit", "tau0"})

    def check(self, collision: Collision, eos: EquationOfState, files: InputFiles) -> None:
        self.cross_section(collision)
        low, high = collision.centrality or EVERYTHING
        if (self.average or 0) * 100 / (high - low) > MOST_SURVEYED:
            raise ModelInputError(
                f"model.initial.average: {self.average} events in {collision} take more than "
                f"{MOST_SURVEYED:,} minimum-bias events. Average fewer, or widen the class."
            )

    def collider(self, collision: Collision) -> Collider:
        settings = self.model_dump(include={"p", "k", "width", "min_distance"})
        return Collider(collision.pair, self.cross_section(collision), **settings)

    def fill(self, profile: Profile, eos: EquationOfState) -> Medium:
        """The fluid at rest that a profile stands for."""
        grid = profile.grid
        return Medium(
            tau=self.tau0,
            spacing=grid.spacing,
            corner=(grid.left * grid.spacing, grid.bottom * grid.spacing),
            energy=self.energy(profile.thickness, eos),
            collisions=profile.collisions,
        )

    def state(
        self, event: np.void, collision: Collision, eos: EquationOfState, spacing: float | None
    ) -> Medium:
        return self.fill(self.collider(collision).profile(event, spacing or self.spacing()), eos)

    def medium(
        self, collision: Collision, eos: EquationOfState, spacing: float | None, files: InputFiles
    ) -> Medium:
        return self.fill(_averaged(Trento(**self.geometry()), collision, spacing or self.spacing())[0], eos)

    def participants(self, collision: Collision) -> float:
        return _averaged(Trento(**self.geometry()), collision, self.spacing())[1]


@lru_cache(maxsize=32)
def _averaged(settings: Trento, collision: Collision, spacing: float) -> tuple[Profile, float]:
    """The profile and its participants. It is an integral, so it has fixed random numbers and no seed."""
    assert settings.average and collision.centrality
    collider = settings.collider(collision)
    members = class_members(collider, collision.centrality, settings.average, np.random.default_rng(0))
    events = members[((np.arange(settings.average) + 0.5) / settings.average * len(members)).astype(int)]
    profile = collider.average(events, spacing, aligned=settings.align == "participant-plane")
    return profile, float(events["npart"].mean())
