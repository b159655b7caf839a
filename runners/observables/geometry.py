"""Observables of the initial state."""

import numpy as np

from littlebang.runners.medium import Medium
from littlebang.runners.model import Array, Summary

GEOMETRY = ("npart", "ecc2", "ecc3")


def geometry(medium: Medium, entropy: Array, participants: float) -> Summary:
    """ecc_n = |sum s r^n exp(i n phi)| / sum s r^n, about the centre of the entropy density s."""
    x, y = medium.coordinates()
    z = x + 1j * y
    z = z - np.sum(entropy * z) / entropy.sum()
    values = [
        participants,
        *(np.abs(np.sum(entropy * z**n)) / np.sum(entropy * np.abs(z) ** n) for n in (2, 3)),
    ]
    return {name: np.array([value]) for name, value in zip(GEOMETRY, values, strict=True)}
