"""What every kind of initial state offers."""

from abc import abstractmethod
from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from littlebang.runners.files import InputFiles
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.initial.strata import EVERYTHING
from littlebang.runners.medium import Medium, Participants
from littlebang.runners.model import Summary
from littlebang.runners.observables.geometry import OF_PROFILES
from littlebang.runners.stage import Context, Stage

VERSION = 1


def rough_thickness(collision: Collision) -> float:
    """Roughly, the integral of T_R in a class."""
    low, high = 1 - np.divide(collision.centrality or EVERYTHING, 100)
    share = (low**4.4 - high**4.4) / (4.4 * (low - high))
    return float(0.5 + 0.9 * share * min(nucleus.nucleons for nucleus in collision.pair))


class InitialState(Stage):
    gives: ClassVar[type] = Medium

    @property
    def fluctuates(self) -> bool:
        """Whether each hydro event has a medium of its own, in place of that of its class."""
        return False

    @property
    def single(self) -> str | None:
        """If it is one given event, which has no class, a name for that."""
        return None

    @property
    def entries(self) -> tuple[str, ...]:
        """What it can tell of its geometry."""
        return OF_PROFILES

    def medium(
        self, collision: Collision, eos: EquationOfState, spacing: float | None, files: InputFiles
    ) -> Medium | Participants:
        """The one that stands for a class. Without a `spacing`, on a grid that resolves it."""
        raise TypeError("No one medium stands for a class of fluctuating events.")

    @abstractmethod
    def start(self, files: InputFiles) -> float:
        """The proper time of the medium."""

    def participants(self, collision: Collision) -> float:
        return np.nan

    def check(self, collision: Collision, eos: EquationOfState, files: InputFiles) -> None:
        """Raise `ModelInputError` if there can be no such events."""
        self.medium(collision, eos, None, files)

    def rough_entropy(self, collision: Collision, eos: EquationOfState, files: InputFiles) -> float:
        """For an estimate of the cost: dS/dy, or in three dimensions half of S."""
        medium = self.medium(collision, eos, None, files)
        if isinstance(medium, Participants):
            return 4.0 * len(medium.hadrons)
        return medium.tau * medium.spacing**2 * float(medium.entropy(eos).sum())

    def warnings(self, collision: Collision, files: InputFiles) -> list[str]:
        return []


class Candidates(NamedTuple):
    """Minimum-bias events."""

    geometry: Summary
    """Each of the stage's `entries` for each event. `mult` ranks them."""
    load: Callable[[int], Summary]
    """An event's arrays."""


class PooledState(InitialState):
    """Events that are too dear to draw again. A task makes `pool` of them, and stores a chosen few."""

    pool: int = Field(default=400, ge=1, le=100_000)

    @property
    def fluctuates(self) -> bool:
        return True

    @property
    def entries(self) -> tuple[str, ...]:
        return "mult", "ecc2", "ecc3"

    @abstractmethod
    def candidates(self, count: int, context: Context) -> AbstractContextManager[Candidates]: ...

    @abstractmethod
    def state(self, event: Summary, eos: EquationOfState, spacing: float | None) -> Medium | Participants:
        """What an event's arrays stand for."""

    def check(self, collision: Collision, eos: EquationOfState, files: InputFiles) -> None:
        """`inspect` tries the program."""

    def rough_entropy(self, collision: Collision, eos: EquationOfState, files: InputFiles) -> float:
        return 20 * rough_thickness(collision) if collision.system else 1000.0
