"""What the digits of a Particle Data Group code say, for any particle, listed or not."""

import numpy as np

from littlebang.runners.model import Array

_NUCLEUS = 10**9
_THIRDS = np.array([0, -1, 2, -1, 2, -1, 2, 0, 0, 0])
"""Three times the charge of each quark."""


def is_hadron(codes: Array) -> Array:
    """Nuclei count as hadrons."""
    size = np.abs(codes)
    return (size >= _NUCLEUS) | ((size // 10 % 10 > 0) & (size // 100 % 10 > 0))


def quantum_numbers(codes: Array) -> Array:
    """(3, n): charge, baryon number and strangeness."""
    size = np.abs(codes)
    quarks = np.array([size // 1000 % 10, size // 100 % 10, size // 10 % 10])
    baryon = quarks[0] > 0
    # The heavier quark of a meson is a quark if it is of the up type, and else an antiquark.
    heavier = np.where(baryon | (quarks[1] % 2 == 0), 1, -1)
    signs = np.array([baryon, heavier, np.where(baryon, 1, -heavier)])
    mixed = size % 10 == 0  # K0S and K0L.
    hadron = [
        (signs * _THIRDS[quarks]).sum(axis=0) // 3,
        baryon,
        -(signs * (quarks == 3)).sum(axis=0) * ~mixed,
    ]
    nucleus = [size // 10**4 % 1000, size // 10 % 1000, -(size // 10**7 % 10)]
    other = np.outer([-1, 0, 0], np.isin(size, (11, 13, 15)))
    return np.sign(codes) * np.where(size >= _NUCLEUS, nucleus, np.where(is_hadron(codes), hadron, other))
