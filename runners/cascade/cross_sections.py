"""Cross sections, as the squared radius sigma / pi of a black disc in fm^2. Masses and momenta are in GeV.

Two hadrons of invariant mass m and relative momentum q form a resonance R with

    sigma = S g_R / (g_1 g_2) * 2 pi^2 (hbar c / q)^2 * A_R(m) * strength (q / m) B_L(q),

where S is 2 for identical hadrons and 1 otherwise, and the last three factors are the partial width at the
hadrons' actual masses. With the binned spectral function A_R of the hadron list, this is the inverse of the
decay by detailed balance.
"""

from math import pi, sqrt

import numpy as np

from littlebang.runners.cascade.kinematics import pair_momentum
from littlebang.runners.cascade.workspace import Record
from littlebang.runners.hadrons.spectral import BARRIER_MOMENTUM, BARRIER_POLYNOMIALS, BINS
from littlebang.runners.jit import inline, leaf
from littlebang.runners.model import Array
from littlebang.runners.units import MILLIBARN, NUCLEON_MASS

DISC_PER_MILLIBARN = MILLIBARN / pi
"""The squared radius, in fm^2."""
BOUND_BINS = 256
BOUND_BINS_PER_GEV2 = 40.0
"""Upper bounds are tabulated against s = m^2. The last bin is open-ended."""

BARRIER = np.dtype([("orbital", "i8"), ("polynomial", "f8", len(BARRIER_POLYNOMIALS))], align=True)
FORMATION = np.dtype(
    [
        ("resonance", "i8"),
        ("factor", "f8"),  # the constants in q m sigma / (pi B_L weight), for the weight of a mass bin
        ("barrier", BARRIER),
    ],
    align=True,
)
PAIR = np.dtype(
    [
        ("first", "i4"),  # its formations are those from `first` up to `last`
        ("last", "i4"),
        ("limit", "f8"),  # its total cross section is cut off here
        ("bound", "f4", BOUND_BINS),  # at least q sigma / pi for all that is not elastic
    ],
    align=True,
)


@inline
def barrier_factor(barrier: Record, q: float) -> float:
    """The squared Blatt-Weisskopf factor B_L(q), which rises with q."""
    z = (q / BARRIER_MOMENTUM) ** 2
    c = barrier.polynomial
    powers = (1.0, z, z * z, z * z * z, (z * z) ** 2)
    return powers[barrier.orbital] / (
        c[0] + c[1] * z + c[2] * powers[2] + c[3] * powers[3] + c[4] * powers[4]
    )


@inline
def formation_disc(formation: Record, kinds: Array, mass: float, q: float) -> float:
    resonance = kinds[formation.resonance]
    place = (mass - resonance.lightest) * resonance.bins_per_mass
    if not 0.0 <= place < BINS:
        return 0.0
    return (
        formation.factor * resonance.weights[int(place)] * barrier_factor(formation.barrier, q) / (q * mass)
    )


@inline
def annihilation_disc(mass: float, q: float, mass1: float, mass2: float) -> float:
    """67 mb (p_lab / GeV)^-0.7, with the beam momentum of nucleons at the same relative velocity."""
    return 67.0 * DISC_PER_MILLIBARN * (NUCLEON_MASS * q * mass / (mass1 * mass2)) ** -0.7


@inline
def bound_bin(s: float) -> int:
    return int(min(s * BOUND_BINS_PER_GEV2, BOUND_BINS - 1.0))


@inline
def _fill_bounds(pair: Record, formations: Array, kinds: Array, mass1: float, mass2: float) -> None:
    """q sigma grows with q at a fixed invariant mass, so the least masses of the two give its bound."""
    for k in range(pair.first, pair.last):
        formation = formations[k]
        resonance = kinds[formation.resonance]
        current, highest = 0, 0.0
        for place in range(BINS):
            low = resonance.lightest + place / resonance.bins_per_mass
            high = low + 1.0 / resonance.bins_per_mass
            barrier = barrier_factor(formation.barrier, pair_momentum(high, mass1, mass2))
            for cell in range(bound_bin(low * low), bound_bin(high * high) + 1):
                if cell != current:
                    pair.bound[current] += highest
                    current, highest = cell, 0.0
                highest = max(highest, formation.factor * resonance.weights[place] * barrier / low)
        pair.bound[current] += highest


@inline
def _peak_disc(
    pair: Record, formations: Array, kinds: Array, one: Record, other: Record, slowest: float
) -> float:
    """The peak of the formation cross section over the masses of the two and over q >= `slowest`."""
    largest, sharp = 0.0, one.bins_per_mass == 0.0 and other.bins_per_mass == 0.0
    for place in range(0, 1 if sharp else BINS, 4):
        mass1 = one.lightest + (place / one.bins_per_mass if one.bins_per_mass else 0.0)
        mass2 = other.lightest + (place / other.bins_per_mass if other.bins_per_mass else 0.0)
        q = slowest
        while q < 1.0:
            mass, total = sqrt(mass1 * mass1 + q * q) + sqrt(mass2 * mass2 + q * q), 0.0
            for k in range(pair.first, pair.last):
                total += formation_disc(formations[k], kinds, mass, q)
            largest = max(largest, total)
            q *= 1.004 if sharp else 1.1
    return largest


@leaf
def survey(
    pairs: Array, formations: Array, kinds: Array, partners: Array, slowest: Array, peaks: Array
) -> None:
    """Fill the bounds of each pair of `partners`, and its `peaks` above each of the `slowest` momenta."""
    for row in range(len(pairs)):
        pair, one, other = pairs[row], kinds[partners[row, 0]], kinds[partners[row, 1]]
        _fill_bounds(pair, formations, kinds, one.lightest, other.lightest)
        for k in range(len(slowest)):
            peaks[k, row] = _peak_disc(pair, formations, kinds, one, other, slowest[k])
