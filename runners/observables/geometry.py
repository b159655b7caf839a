"""Observables of the initial state and of the fluid."""

import numpy as np

from littlebang.runners.initial.thickness import moments
from littlebang.runners.model import Array, Summary

GEOMETRY = {
    **{name: (name, 1) for name in ("npart", "ncoll", "b", "mult", "ecc2", "ecc3")},
    **{f"{name}{{2}}": (name, 2) for name in ("ecc2", "ecc3")},
}
"""Each with its entry in a summary, and the power of it that is averaged."""
OF_EVENTS = tuple(dict.fromkeys(entry for entry, _ in GEOMETRY.values()))
OF_PROFILES = ("npart", "ecc2", "ecc3")
OF_SHELLS = ("surface_energy", "surface_baryons", "sampled_energy", "sampled_baryons", "outside_eos")
OF_FLUIDS = ("lifetime", *OF_SHELLS)


def of_profile(entropy: Array, participants: float) -> Summary:
    """ecc_n = |sum s r^n exp(i n phi)| / sum s r^n, about the centre of the entropy density s."""
    values = participants, *np.abs(moments(entropy)[2:])
    return {name: np.array([value]) for name, value in zip(OF_PROFILES, values, strict=True)}


def powers(summary: Summary) -> Summary:
    """What is averaged, under names such as "ecc2^2"."""
    wanted = [(entry, power) for entry, power in GEOMETRY.values() if entry in summary]
    return {f"{entry}^{power}": summary[entry].astype(float) ** power for entry, power in wanted}


def of_events(surveyed: Array) -> Summary:
    return {name: np.abs(surveyed[name]).astype(np.float32) for name in OF_EVENTS}
