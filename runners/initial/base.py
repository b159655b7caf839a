"""What every kind of initial state offers."""

from abc import abstractmethod

import numpy as np

from littlebang.runners.files import InputFiles
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.medium import Medium
from littlebang.runners.settings import Settings


class InitialState(Settings):
    @property
    def fluctuates(self) -> bool:
        """Whether each hydro event has a medium of its own, in place of that of its class."""
        return False

    @abstractmethod
    def medium(
        self, collision: Collision, eos: EquationOfState, spacing: float | None, files: InputFiles
    ) -> Medium:
        """The one that stands for a class. Without a `spacing`, on a grid that resolves it."""

    @abstractmethod
    def start(self, files: InputFiles) -> float:
        """The proper time of the medium."""

    def participants(self, collision: Collision) -> float:
        return np.nan

    def check(self, collision: Collision, eos: EquationOfState, files: InputFiles) -> None:
        """Raise `ModelInputError` if there can be no such events."""
        self.medium(collision, eos, None, files)

    def rough_entropy(self, collision: Collision, eos: EquationOfState, files: InputFiles) -> float:
        """dS/dy, for an estimate of the cost."""
        medium = self.medium(collision, eos, None, files)
        return medium.tau * medium.spacing**2 * float(medium.entropy(eos).sum())

    def warnings(self, collision: Collision, files: InputFiles) -> list[str]:
        return []
