"""Single-particle sums within a bin of transverse momentum."""

from dataclasses import dataclass

import numpy as np

from littlebang.runners.jit import leaf
from littlebang.runners.model import Array
from littlebang.runners.observables.selection import Selection, Selector, Window

HARMONICS = (2, 3, 4)

# Sums of w, w pT and w / pT, then of w cos(n phi) and w sin(n phi) for each harmonic.
WEIGHT, PT, INVERSE_PT, _FLOW = range(4)
_WIDTH = _FLOW + 2 * len(HARMONICS)


@leaf
def _add(momentum: Array, rows: Array, weights: Array, pts: Array, window: Window, sums: Array) -> None:
    for i in range(len(rows)):
        pt, weight = pts[i], weights[i]
        if window[0] < pt <= window[1]:
            sums[WEIGHT] += weight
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
        _add(particles.momentum, chosen.rows, chosen.weights, chosen.pt, self.pt, sums)
        return sums

    def digest(self, sums: Array) -> Array:
        return sums


@dataclass(frozen=True)
class TransverseEnergy(Moments):
    """The sum of E sin(theta), with the mass taken off for a baryon and added for an antibaryon."""

    bytes_per_group = 8

    def measure(self, select: Selector) -> Array:
        particles, chosen = select.particles, select(self.selection, self.pt)
        codes, (energy, _, _, pz) = particles.pdg[chosen.rows], particles.momentum[chosen.rows].T
        mt2, shares = np.maximum((energy - pz) * (energy + pz), chosen.pt**2), np.ones(1)
        if particles.period:  # It changes with a boost, so take its mean over the rapidities of the window.
            nodes, shares = np.polynomial.legendre.leggauss(4)
            rapidity = chosen.first + (nodes[:, None] + 1) / 2 * chosen.weights * particles.period
            pz = np.sqrt(mt2) * np.sinh(rapidity)
        masses = np.sign(codes) * (np.abs(codes) // 1000 % 10 > 0) * np.sqrt(mt2 - chosen.pt**2)
        each = (np.sqrt(mt2 + pz**2) - masses) * chosen.pt / np.hypot(chosen.pt, pz)
        return np.array([np.sum(shares[:, None] / shares.sum() * each * chosen.weights)])
