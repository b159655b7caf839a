"""A bin of hard partons or hadrons."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from littlebang.runners.hard.fragmentation import PARTONS, parents, shares
from littlebang.runners.hard.interpolation import basis, gauss
from littlebang.runners.hard.stage import Quenching
from littlebang.runners.model import Array


@dataclass(frozen=True)
class Probe:
    species: str
    """See `parents`."""
    pt: tuple[float, float]

    @property
    def partons(self) -> tuple[str, ...]:
        return parents(self.species)

    def check(self, lowest: float, highest: float) -> None:
        """Raise `ValueError` unless partons within this range of pT are enough."""
        highest /= 1 if self.species in PARTONS else 1.25 if len(self.partons) == 1 else 4
        if not lowest <= self.pt[0] < self.pt[1] <= highest:
            raise ValueError(
                f"the row spans {self.pt[0]:g} to {self.pt[1]:g} GeV, but [model.energy_loss] gives "
                f"{self.species} from {lowest:g} to {highest:.4g} GeV."
            )

    def moments(self, quenched: Mapping[str, Quenching]) -> Array:
        """The means over the bin's yield before the loss."""
        sums, total = 0j, 0.0
        for parton in self.partons:
            pt, spectrum, moments = quenched[parton]
            weights = _yields(self, parton, tuple(pt.tolist()), tuple(spectrum.tolist()))
            sums, total = sums + moments @ weights, total + weights.sum()
        return np.asarray(sums / total)


@lru_cache(maxsize=4096)
def _yields(probe: Probe, parton: str, grid: tuple[float, ...], spectrum: tuple[float, ...]) -> Array:
    """The yield in the bin, shared among the nodes of the parton's grid."""
    logarithms, weights = gauss(np.log(probe.pt[0]), np.log(probe.pt[1]), 12)
    z, chances = shares(probe.species, parton, np.exp(logarithms), grid[-1])
    parent = logarithms[:, None] - np.log(z)
    sharing = basis(np.log(grid), parent)
    return np.tensordot(weights[:, None] * chances * np.exp(2 * parent + sharing @ np.log(spectrum)), sharing)
