"""Mass-dependent widths and vacuum spectral functions. Units are GeV.

The width of a resonance of mass m into a channel is (Manley and Saleski, Phys. Rev. D 45, 4002)

    Gamma_c(m) = strength_c * integral dm1 A_1(m1) (q / m) B_L(q),

with q the daughters' momentum, B_L the squared Blatt-Weisskopf barrier factor and A_1 the spectral function
of the first daughter. The strength makes the mean of Gamma_c over the peak, M +- Gamma / 2, equal the listed
partial width; unlike the value at the pole, that also serves channels which open inside the peak. Then

    A(m) ~ m^2 Gamma(m) / ((m^2 - M^2)^2 + m^2 Gamma(m)^2),

binned and normalised on a finite range. In a many-body channel, all daughters but the first count as one.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from littlebang.runners.hadrons.states import State
from littlebang.runners.model import Array

BINS = 64
BARRIER_MOMENTUM = 0.1973269804
"""hbar c over an interaction radius of 1 fm."""
BARRIER_POLYNOMIALS = np.array(
    [[1, 0, 0, 0, 0], [1, 1, 0, 0, 0], [9, 3, 1, 0, 0], [225, 45, 6, 1, 0], [11025, 1575, 135, 10, 1]], float
)
"""B_L = z^L / sum_k c[L, k] z^k, with z = (q / BARRIER_MOMENTUM)^2."""
_RANGE_IN_WIDTHS = 6.0
_LONGEST_TAIL = 1.2
_ABOVE_THRESHOLD = 1e-3  # keeps the width positive at the lowest mass
_PEAK = (np.arange(8) - 3.5) / 8


@dataclass(frozen=True, kw_only=True)
class Spectrum:
    """The masses of one species, and its channels in the order of `State.decays`."""

    edges: Array
    weights: Array
    orbital: Array
    threshold: Array
    strength: Array
    widths: Array
    """(channels, BINS + 1): partial widths at the edges."""


def orbital_momentum(parent: State, daughters: list[State]) -> int:
    """The lowest L that spin and parity allow. For n > 2 daughters n - 1, which mimics their phase space."""
    highest = len(BARRIER_POLYNOMIALS) - 1
    if len(daughters) != 2:
        return len(daughters) - 1
    total, first, second = (state.degeneracy - 1 for state in (parent, *daughters))
    parity = parent.parity * daughters[0].parity * daughters[1].parity
    for orbital in range(highest):
        spins = range(abs(first - second), first + second + 1, 2)
        if parity != -((-1) ** orbital) and any(abs(total - s) <= 2 * orbital <= total + s for s in spins):
            return orbital
    return highest


def _two_body(mass: Array, first: Array | float, second: float, orbital: int) -> Array:
    """(q / m) B_L(q), and zero below the threshold."""
    s = mass * mass
    q2 = np.maximum(s - (first + second) ** 2, 0) * np.abs(s - (first - second) ** 2) / (4 * s)
    z = q2 / BARRIER_MOMENTUM**2
    return np.sqrt(q2 / s) * z**orbital / np.polyval(BARRIER_POLYNOMIALS[orbital, orbital::-1], z)


def _phase_space(mass: Array, first: Spectrum, second: float, orbital: int) -> Array:
    """`_two_body` averaged over the first daughter's masses. A bin that is partly open counts in part."""
    low, high = first.edges[:-1], first.edges[1:]
    if low[0] == high[-1]:
        return _two_body(mass, low[0], second, orbital)
    top = np.clip(mass[:, None] - second, low, high)
    values = _two_body(mass[:, None], (low + top) / 2, second, orbital)
    return (values * (top - low)) @ (first.weights / (high - low))


def spectrum(state: State, states: Mapping[int, State], known: dict[int, Spectrum]) -> Spectrum:
    """The spectrum of `state`. It and those of its descendants are kept in `known`, by code."""
    if state.pdg in known:
        return known[state.pdg]
    channels = [[states[code] for code in codes] for codes in state.decays]
    firsts = [spectrum(daughters[0], states, known) for daughters in channels]
    rests = [sum(daughter.mass for daughter in daughters[1:]) for daughters in channels]
    orbital = np.array([orbital_momentum(state, daughters) for daughters in channels], int)
    threshold = np.array([first.edges[0] for first in firsts]) + rests
    partial = state.width * np.array(list(state.decays.values()))
    if state.broad:
        reach = min(_RANGE_IN_WIDTHS * state.width, _LONGEST_TAIL)
        lowest = max(state.mass - reach, threshold.min() + _ABOVE_THRESHOLD)
        edges = np.linspace(lowest, state.mass + reach, BINS + 1)
        masses = np.concatenate([edges, state.mass + state.width * _PEAK])
        space = np.array(
            [_phase_space(masses, *channel) for channel in zip(firsts, rests, orbital, strict=True)]
        )
        at_peak = space[:, BINS + 1 :].mean(axis=1)
        if not at_peak.all():
            raise ValueError(f"A channel of {state.name} is closed over the whole of its peak.")
        strength = partial / at_peak
        widths = strength[:, None] * space[:, : BINS + 1]
        m = edges[:-1, None] + np.diff(edges)[:, None] * (0.5 + _PEAK)
        width = np.interp(m, edges, widths.sum(axis=0))
        weights = (m**2 * width / ((m**2 - state.mass**2) ** 2 + (m * width) ** 2)).sum(axis=1)
    else:
        edges, weights = np.full(BINS + 1, state.mass), np.ones(BINS)
        strength, widths = np.zeros_like(partial), np.outer(partial, np.ones(BINS + 1))
    known[state.pdg] = Spectrum(
        edges=edges,
        weights=weights / weights.sum(),
        orbital=orbital,
        threshold=threshold,
        strength=strength,
        widths=widths,
    )
    return known[state.pdg]
