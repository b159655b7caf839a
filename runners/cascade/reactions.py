"""The hadron list, arranged for the kernels under one choice of settings. Units are GeV and fm."""

from functools import lru_cache
from itertools import count
from typing import NamedTuple

import numpy as np

from littlebang.runners.cascade.cross_sections import BARRIER, DISC_PER_MILLIBARN, FORMATION, PAIR, survey
from littlebang.runners.cascade.workspace import FAMILIES
from littlebang.runners.hadrons.species import Species
from littlebang.runners.hadrons.spectral import BARRIER_POLYNOMIALS, BINS
from littlebang.runners.hadrons.states import END_PRODUCTS, MOST_DAUGHTERS, Force
from littlebang.runners.hadrons.table import HadronList
from littlebang.runners.model import Array
from littlebang.runners.units import HBARC

ELASTIC_ONLY, ANNIHILATING = 0, 1
"""The rows of `Reactions.pairs` for hadrons that form no resonance."""
_LEAST_LIMIT = 100.0  # mb: every pair's radii leave at least this much room for inelastic reactions
_SAME_MULTIPLET = 0.01  # GeV
_SLOWEST = np.array([0.1, 0.04])
"""S-wave formation can rise as 1 / q without end. The radii leave room for it down to the first of these
momenta, in GeV, between hadrons of sharp mass. Within the radii, it is followed down to the second."""

KIND = np.dtype(
    [
        ("lightest", "f8"),  # lower edge of the mass bins, or the sharp mass
        ("bins_per_mass", "f8"),  # zero if the mass is sharp
        ("radius", "f8"),  # zero if it never collides
        *((name, "i4") for name in ("pdg", "charge", "strangeness", "family")),
        ("reaches", "u4", FAMILIES // 4),  # a byte per family: the greatest range towards any member
        ("first", "i4"),  # its decays are the channels from `first` up to `last`
        ("last", "i4"),
        ("weights", "f8", BINS),
        ("cumulative", "f8", BINS + 1),
    ],
    align=True,
)
CHANNEL = np.dtype(
    [
        ("threshold", "f8"),
        ("count", "i4"),
        ("reversible", "?"),  # a resonance into two hadrons
        ("daughters", "u4", MOST_DAUGHTERS),
        ("barrier", BARRIER),
        ("widths", "f4", BINS + 1),
    ],
    align=True,
)


class Reactions(NamedTuple):
    """Cross sections are squared radii, sigma / pi, with the scale applied."""

    kinds: Array
    """The species, then the end products."""
    lookup: Array
    """The kind of each Particle Data Group code, at the code modulo the length."""
    channels: Array
    pair_row: Array
    """uint16 (kinds, kinds): the row of `pairs`."""
    pairs: Array
    formations: Array
    elastic: float
    scale: float
    reach_unit: float
    """The length of one count of a kind's `reaches`."""
    mesons: tuple[int, ...]
    """The kinds pi-, pi0, pi+, K0, K+, K- and K0bar, which annihilations make."""


def _kinds(hadrons: HadronList, decaying: frozenset[Force]) -> Array:
    species = hadrons.species
    kinds = np.zeros(len(species.pdg) + len(END_PRODUCTS), KIND)
    kinds["pdg"] = [*species.pdg, *END_PRODUCTS.values()]
    kinds["lightest"] = [*species.mass_edges[:, 0], *hadrons.end_product_masses]
    listed = kinds[: len(species.pdg)]
    span = np.ptp(species.mass_edges, axis=1)
    listed["bins_per_mass"] = BINS / np.where(span > 0, span, np.inf)
    listed["charge"], listed["strangeness"] = species.charge, species.strangeness
    listed["weights"] = species.mass_weights
    listed["cumulative"][:, 1:] = np.cumsum(species.mass_weights, axis=1)
    starts = np.searchsorted(hadrons.channels.parent, np.arange(len(listed) + 1))
    listed["first"] = starts[:-1]
    listed["last"] = np.where(np.isin(hadrons.force, list(decaying)), starts[1:], starts[:-1])
    return kinds


def _lookup(codes: Array) -> Array:
    size = next(size for size in count(len(codes) ** 2 // 2 + 1) if len(set(codes % size)) == len(codes))
    lookup = np.zeros(size, np.uint16)
    lookup[codes % size] = np.arange(len(codes))
    return lookup


def _channels(hadrons: HadronList) -> Array:
    listed = hadrons.channels
    channels = np.zeros(len(listed.parent), CHANNEL)
    channels["threshold"], channels["widths"] = listed.threshold, listed.widths
    channels["count"] = (listed.daughters >= 0).sum(axis=1)
    hadronic = listed.daughters.max(axis=1) < len(hadrons.names)
    channels["reversible"] = (channels["count"] == 2) & (listed.strength > 0) & hadronic
    channels["daughters"] = np.maximum(listed.daughters, 0)
    channels["barrier"]["orbital"] = listed.orbital
    channels["barrier"]["polynomial"] = BARRIER_POLYNOMIALS[listed.orbital]
    return channels


def _formations(hadrons: HadronList, kinds: Array, channels: Array, scale: float) -> tuple[Array, Array]:
    """The inverse of each decay into two hadrons, sorted by those, and the two kinds (formations, 2)."""
    listed, spins = hadrons.channels, hadrons.species.degeneracy
    partners = np.sort(listed.daughters[:, :2], axis=1)
    chosen = np.flatnonzero(channels["reversible"])
    chosen = chosen[np.lexsort(partners[chosen].T)]
    (one, other), parent = partners[chosen].T, listed.parent[chosen]
    counting = np.where(one == other, 2, 1) * spins[parent] / (spins[one] * spins[other])
    formations = np.zeros(len(chosen), FORMATION)
    formations["resonance"], formations["barrier"] = parent, channels["barrier"][chosen]
    formations["factor"] = (
        scale * counting * 2 * np.pi * HBARC**2 * listed.strength[chosen] * kinds["bins_per_mass"][parent]
    )
    return formations, partners[chosen]


def _radii(masses: Array, partners: Array, distances: Array, least: float) -> Array:
    """Radii whose sum reaches each pair's distance. The heavier, rarer partner takes the excess."""
    radii = np.full(len(masses), least)
    alike = np.ptp(masses[partners], axis=1) < _SAME_MULTIPLET
    np.maximum.at(radii, partners[alike], distances[alike, None] / 2)
    for row in np.argsort(masses[partners].max(axis=1), kind="stable"):
        light, heavy = sorted(partners[row], key=lambda kind: masses[kind])
        radii[heavy] = max(radii[heavy], distances[row] - radii[light])
    return radii


def _fill_reaches(kinds: Array, species: Species, ranges: Array) -> float:
    """Summarise the `ranges` (species, species) by family, rounding up, and return the unit.

    The lightest long-lived species are families of their own. The rest go by baryon number and strangeness.
    """
    family = FAMILIES - 4 + 2 * (species.baryon != 0) + (species.strangeness != 0)
    lightest = np.lexsort((species.mass, kinds["bins_per_mass"][: len(family)] > 0))[: FAMILIES - 4]
    family[lightest] = np.arange(len(lightest))
    unit = max(float(ranges.max()), 1.0) / 254
    counts = np.array([ranges[family == k].max(axis=0, initial=0) for k in range(FAMILIES)]).T / unit
    kinds["family"][: len(family)] = family
    kinds["reaches"][: len(family)] = np.ceil(counts).astype(np.uint8, order="C").view("<u4")
    return unit


@lru_cache(maxsize=8)
def arrange(
    hadrons: HadronList, *, decaying: frozenset[Force], elastic: float, scale: float, annihilation: bool
) -> Reactions:
    """The tables for an `elastic` cross section in mb, a `scale` of all cross sections, and these decays."""
    kinds, channels, species = _kinds(hadrons, decaying), _channels(hadrons), hadrons.species
    formations, partners = _formations(hadrons, kinds, channels, scale)
    partners, first, sizes = np.unique(partners, axis=0, return_index=True, return_counts=True)
    pairs = np.zeros(2 + len(partners), PAIR)
    pairs["first"][2:], pairs["last"][2:] = first, first + sizes
    pairs["bound"][ANNIHILATING] = np.inf
    peaks = np.zeros((len(_SLOWEST), len(partners)))
    survey(pairs[2:], formations, kinds, np.ascontiguousarray(partners), _SLOWEST, peaks)

    pair_row = np.full((len(kinds), len(kinds)), ELASTIC_ONLY, np.uint16)
    if annihilation:
        pair_row[np.nonzero(np.outer(species.baryon, species.baryon) < 0)] = ANNIHILATING
    one, other = partners.T
    pair_row[one, other] = pair_row[other, one] = 2 + np.arange(len(partners))

    disc, listed = scale * elastic * DISC_PER_MILLIBARN, len(species.pdg)
    sharp = ~kinds["bins_per_mass"][partners].any(axis=1)
    least = np.sqrt(disc + scale * _LEAST_LIMIT * DISC_PER_MILLIBARN) / 2
    radii = _radii(species.mass, partners[sharp], np.sqrt(disc + peaks[0, sharp]), least)
    kinds["radius"][:listed] = radii
    pairs["limit"] = disc + np.array([0.0, np.inf, *peaks[1]])
    ranges = np.minimum(np.sqrt(pairs["limit"])[pair_row[:listed, :listed]], np.add.outer(radii, radii))
    return Reactions(
        kinds=kinds,
        lookup=_lookup(kinds["pdg"]),
        channels=channels,
        pair_row=pair_row,
        pairs=pairs,
        formations=formations,
        elastic=disc,
        scale=scale,
        reach_unit=_fill_reaches(kinds, species, ranges),
        mesons=tuple(hadrons.names.index(name) for name in ("pi-", "pi0", "pi+", "K0", "K+", "K-", "K0bar")),
    )
