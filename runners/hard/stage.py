"""Energy loss as a branch off hydro, and the rows that it serves."""

from abc import abstractmethod
from dataclasses import dataclass

import numpy as np

from littlebang.runners.files import InputFiles
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.medium import History
from littlebang.runners.model import Array
from littlebang.runners.stage import Context, Stage

PARTONS = ("charm", "bottom", "gluon", "up", "upbar", "down", "downbar", "strange")
QUENCHING = "quenching"
"""The entry of a summary that holds what `EnergyLossStage.quench` gives."""
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(32)


@dataclass(frozen=True)
class Probe:
    """Partons within a range of pT."""

    parton: str
    pt: tuple[float, float]

    def means(self, quenching: Array) -> tuple[float, float]:
        """R_AA and v2 of the bin, in which each pT weighs as its yield does."""
        grid, spectrum, ratio, flow = quenching.T
        pt = self.pt[0] + (self.pt[1] - self.pt[0]) * (_NODES + 1) / 2
        before = _WEIGHTS * pt * np.exp(np.interp(np.log(pt), np.log(grid), np.log(spectrum)))
        after = before * np.interp(pt, grid, ratio)
        return after.sum() / before.sum(), after @ np.interp(pt, grid, flow) / after.sum()


class EnergyLossStage(Stage):
    @abstractmethod
    def coldest(self) -> float:
        """The temperature at which the loss ends."""

    @abstractmethod
    def check_probe(self, probe: Probe, collision: Collision, files: InputFiles) -> None:
        """Raise `ValueError` unless the stage covers these partons."""

    @abstractmethod
    def quench(self, history: History, parton: str, context: Context) -> Array:
        """(n, 4): rising pT, d sigma / d pT^2 before the loss, R_AA, and v2 about x."""

    def parton_identity(self, parton: str, collision: Collision, files: InputFiles) -> list[str]:
        """What the results for one parton depend on beside `identity`."""
        return []
