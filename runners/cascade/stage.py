"""The cascade as a stage of the chain: its kinds and their settings."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from littlebang.runners.cascade.batch import run_batch
from littlebang.runners.cascade.reactions import Reactions, arrange
from littlebang.runners.hadrons.states import Force
from littlebang.runners.hadrons.table import HadronList, hadron_list
from littlebang.runners.particles import Particles
from littlebang.runners.stage import Context, Stage

VERSION = 1


class CascadeStage(Stage):
    cyclic: ClassVar[bool] = False
    """Whether it takes events that are cyclic in rapidity."""

    @abstractmethod
    def finals(self, groups: Iterable[Particles], context: Context) -> Iterator[Particles]:
        """The final hadrons of each group of events of a task."""

    def decaying(self) -> frozenset[Force]:
        """The forces whose decays are sure to happen."""
        return frozenset()


class GroupCascade(CascadeStage):
    """One that takes a group of events at a time."""

    @abstractmethod
    def run(self, particles: Particles, rng: np.random.Generator) -> Particles:
        """The final hadrons of each event."""

    def finals(self, groups: Iterable[Particles], context: Context) -> Iterator[Particles]:
        return (self.run(particles, context.rng) for particles in groups)


class Decaying(GroupCascade):
    cyclic = True

    electromagnetic_decays: bool = True
    """Whether the eta and the Sigma0 decay. The pi0 never does."""
    weak_decays: bool = False
    """Whether hyperons and K0S decay."""

    def sources(self) -> list[str]:
        return [
            "Hadrons and their decays: the Particle Data Group",
            "Mass-dependent widths: Manley and Saleski, Phys. Rev. D 45, 4002",
        ]

    def decaying(self) -> frozenset[Force]:
        chosen = {Force.ELECTROMAGNETIC: self.electromagnetic_decays, Force.WEAK: self.weak_decays}
        return frozenset([Force.STRONG, *(force for force, wanted in chosen.items() if wanted)])


class BuiltinCascade(Decaying):
    """Collisions and decays."""

    kind: Literal["builtin"] = "builtin"
    elastic: float = Field(default=10.0, ge=0)
    """Cross section in mb of every pair for isotropic elastic scattering."""
    cross_section_scale: float = Field(default=1.0, ge=0)
    """Multiplies every cross section, and no width."""
    annihilation: bool = False
    """Whether baryons and antibaryons annihilate."""
    end_time: float = Field(default=200.0, gt=0, le=1e6)
    """Proper time in fm after which hadrons only decay."""
    step: float = Field(default=1.0, ge=1e-3, le=100)
    """Multiplies the length of the steps of the search, which sets the speed but not the result."""

    def reactions(self, hadrons: HadronList) -> Reactions:
        """The tables of decays and cross sections under these settings."""
        return arrange(
            hadrons,
            decaying=self.decaying(),
            elastic=self.elastic,
            scale=self.cross_section_scale,
            annihilation=self.annihilation,
        )

    def run(self, particles: Particles, rng: np.random.Generator) -> Particles:
        """The final hadrons and photons, each at its last interaction."""
        end_time = self.end_time if self.cross_section_scale else 0.0
        final, _ = run_batch(particles, rng, self.reactions(hadron_list()), end_time=end_time, step=self.step)
        return final


class Decays(Decaying):
    """Decays without collisions."""

    kind: Literal["decays"] = "decays"

    def run(self, particles: Particles, rng: np.random.Generator) -> Particles:
        """The final hadrons and photons, each at its birth."""
        return BuiltinCascade(cross_section_scale=0, **self.model_dump(exclude={"kind"})).run(particles, rng)


class NoCascade(GroupCascade):
    """The thermal hadrons as they are."""

    cyclic = True

    kind: Literal["none"] = "none"

    def run(self, particles: Particles, rng: np.random.Generator) -> Particles:
        return particles
