"""Energy loss as a branch off hydro."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

from littlebang.runners.files import InputFiles
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.medium import History
from littlebang.runners.model import Array
from littlebang.runners.stage import Context, Stage

HARMONICS = (0, 2, 3, 4)


class Quenching(NamedTuple):
    """What a medium does to one kind of parton."""

    pt: Array
    """GeV, rising in equal ratios."""
    spectrum: Array
    """d sigma / d pT^2 before the loss."""
    moments: Array
    """[harmonic, pt]: the mean of R_AA(phi) exp(i n phi), for each of `HARMONICS`."""


class EnergyLossStage(Stage):
    @abstractmethod
    def coldest(self) -> float:
        """The temperature at which the loss ends."""

    @abstractmethod
    def span(self, parton: str, collision: Collision, files: InputFiles) -> tuple[float, float]:
        """The range of pT in which the results hold."""

    @abstractmethod
    def quench(self, history: History, partons: Sequence[str], context: Context) -> dict[str, Quenching]: ...

    def parton_identity(self, parton: str, collision: Collision, files: InputFiles) -> list[str]:
        """What the results for one parton depend on beside `identity`."""
        return []
