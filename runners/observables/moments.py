"""Single-particle sums within a bin of transverse momentum."""

from dataclasses import dataclass

import numpy as np

from littlebang.runners.jit import leaf
from littlebang.runners.model import Array
from littlebang.runners.observables.selection import Selection, Selector, Window

HARMONICS = (2, 3, 4)

# Sums of w, w E_T, w pT and w / pT, then of w cos(n phi) and w sin(n phi) for each harmonic.
WEIGHT, TRANSVERSE_ENERGY, PT, INVERSE_PT, _FLOW = range(5)
_WIDTH = _FLOW + 2 * len(HARMONICS)


@leaf
def _add(
    pdg: Array, momentum: Array, rows: Array, weights: Array, pts: Array, window: Window, sums: Array
) -> None:
    """E_T is E sin(theta), with the mass taken off for a baryon and added for an antibaryon."""
    for i in range(len(rows)):
        pt, weight = pts[i], weights[i]
        if window[0] < pt <= window[1]:
            sums[WEIGHT] += weight
            code, energy, size = (
                pdg[rows[i]],
                momentum[rows[i], 0],
                np.sqrt(pt**2 + momentum[rows[i], 3] ** 2),
            )
            if abs(code) // 1000 % 10:
                energy -= np.sign(code) * np.sqrt(max(energy**2 - size**2, 0.0))
            sums[TRANSVERSE_ENERGY] += weight * energy * pt / size
            sums[PT] += weight * pt
            sums[INVERSE_PT] += weight / pt
            turn = complex(momentum[rows[i], 1] / pt, momentum[rows[i], 2] / pt)
            term = weight * turn
            for column in range(_FLOW, _WIDTH, 2):
                term *= turn
                sums[column] += term.real
                sums[column + 1] += term.imag


def flow_vector(sums: Array, harmonic: int) -> Array:
    """The sum of w exp(i n phi)."""
    column = _FLOW + 2 * HARMONICS.index(harmonic)
    return sums[:, column] + 1j * sums[:, column + 1]


@dataclass(frozen=True)
class Moments:
    selection: Selection
    pt: Window

    bytes_per_group = 8 * _WIDTH

    @property
    def selections(self) -> tuple[Selection, ...]:
        return (self.selection,)

    def measure(self, select: Selector) -> Array:
        sums, particles, chosen = np.zeros(_WIDTH), select.particles, select(self.selection)
        _add(particles.pdg, particles.momentum, chosen.rows, chosen.weights, chosen.pt, self.pt, sums)
        return sums

    def digest(self, sums: Array) -> Array:
        return sums
