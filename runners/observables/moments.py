"""Single-particle sums within a bin of transverse momentum."""

from dataclasses import dataclass

import numpy as np

from littlebang.runners.jit import leaf
from littlebang.runners.model import Array
from littlebang.runners.observables.selection import Selected, Selection, Window

HARMONICS = (2, 3, 4)

# Sums of w, w^2, w pT and w / pT, then of w cos(n phi) and w sin(n phi) for each harmonic.
WEIGHT, WEIGHT2, PT, INVERSE_PT, _FLOW = range(5)
_WIDTH = _FLOW + 2 * len(HARMONICS)


@leaf
def _add(momentum: Array, rows: Array, weights: Array, pts: Array, window: Window, sums: Array) -> None:
    for i in range(len(rows)):
        pt, weight = pts[i], weights[i]
        if window[0] < pt <= window[1]:
            sums[WEIGHT] += weight
            sums[WEIGHT2] += weight * weight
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

    def measure(self, selected: Selected) -> Array:
        sums = np.zeros(_WIDTH)
        _add(selected.particles.momentum, selected.rows, selected.weights, selected.pt, self.pt, sums)
        return sums

    def digest(self, sums: Array) -> Array:
        return sums
