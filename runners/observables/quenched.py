"""The rows that are about hard probes, and their formulas. The probe is the last of a formula's bins."""

import re

import numpy as np

from littlebang.runners.hard.fragmentation import PARTONS
from littlebang.runners.hard.probe import Probe
from littlebang.runners.hard.stage import HARMONICS
from littlebang.runners.model import Array, Request
from littlebang.runners.observables.formulas import Tallies
from littlebang.runners.observables.moments import WEIGHT, Moments, flow_vector
from littlebang.runners.observables.selection import parse_species
from littlebang.runners.observables.tally import Jackknife, tally_name

HARD_FROM = 8.0
"""GeV. Light hadrons from here up are fragments of partons, and not of the fluid."""
_MESONS = re.compile(r"(d\*?|b)(0|0bar|\+-?|-)(\s*\+\s*\1(0|0bar|\+|-))*", re.IGNORECASE)
"""They need a charge, since d and b are also quarks."""
_LIGHT = {"charged": "charged", "pi+ + pi-": "pion", "pi0": "pion", "K+ + K-": "kaon", "p + pbar": "proton"}


def species(request: Request, name: str) -> str | None:
    """That of the row's `Probe`, or None if the row is soft."""
    text = (request.species or "charged").strip()
    if text.lower() in PARTONS:
        return text.lower()
    if mesons := _MESONS.fullmatch(text):
        return mesons[1].upper()
    if name != "R_AA" and (request.pt_min or 0) < HARD_FROM:
        return None
    known = "It can be " + ", ".join(
        f"'{each}'" for each in (*_LIGHT, "D0 + D0bar", "D+", "D*+", "B+", *PARTONS)
    )
    try:
        codes = parse_species(text)
    except ValueError:
        codes = frozenset()
    for spelling, own in _LIGHT.items():
        if codes == parse_species(spelling):
            return own
    raise ValueError(f"the species of a hard probe is {text[:80]!r}. {known}.")


def entry(probe: Probe, soft: Moments | None = None) -> str:
    """The name of `sums`."""
    return f"{probe} {soft and tally_name(soft)}"


def sums(hard: Array, reference: Array) -> Array:
    """For groups of samples: the probes before the loss, those after it, and their flow along the reference.

    `hard` is [group, (collisions, then the real and imaginary parts of `Quenching.moments`)]. `reference` is
    [group, harmonic]: the sum of exp(i n phi) over the group's reference.
    """
    moments = hard[:, 1 : 1 + len(HARMONICS)] + 1j * hard[:, 1 + len(HARMONICS) :]
    return hard[:, :1] * np.column_stack([reference[:, 0], moments * reference.conj()]).real


def soft_reference(moments: Array) -> Array:
    return np.column_stack([flow_vector(moments, n) if n else moments[:, WEIGHT] for n in HARMONICS])


def suppression(own: Jackknife, bins: Tallies) -> Array:
    before, after, *_ = own.replicates(entry(bins[-1])).T
    return after / before


def plane_flow(harmonic: int, own: Jackknife, bins: Tallies, soft: Moments | None = None) -> Array:
    found = own.replicates(entry(bins[-1], soft))
    return found[:, 1 + HARMONICS.index(harmonic)] / found[:, 1]


def scalar_product(harmonic: int, own: Jackknife, bins: Tallies) -> Array:
    """The bins start with the reference's pairs, and its moments."""
    return plane_flow(harmonic, own, bins, bins[1]) / np.sqrt(np.abs(own[bins[0]]))
