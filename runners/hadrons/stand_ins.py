"""Hadrons that one program makes and the next does not know."""

from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np

from littlebang.runners.hadrons.codes import is_hadron, quantum_numbers
from littlebang.runners.hadrons.table import hadron_list
from littlebang.runners.model import Array
from littlebang.runners.particles import Particles

_TOLERANCE = 0.01
"""GeV. Some programs give all pions, say, one mass."""


class Known(NamedTuple):
    """The hadrons of a stage."""

    pdg: Array
    mass: Array
    lightest: Array
    """The least mass that each can have. It is `mass` for a narrow one."""


@cache
def built_in() -> Known:
    species = hadron_list().species
    return Known(species.pdg, species.mass, species.mass_edges[:, 0])


def among(particles: Particles, known: Known) -> Particles:
    """Turn each unknown hadron into the nearest in mass with its charge, baryon number and strangeness.

    A resonance keeps the four-momentum. Only where there is none, a narrow hadron takes the momentum.
    """
    order, broad = np.argsort(known.pdg), known.lightest < known.mass
    kind = order[np.searchsorted(known.pdg, particles.pdg, sorter=order).clip(max=len(order) - 1)]
    square = np.sum(particles.momentum[:, 1:] ** 2, axis=1)
    mass = np.sqrt(np.maximum(particles.momentum[:, 0] ** 2 - square, 0))
    fits = np.where(broad[kind], mass > known.lightest[kind], np.abs(mass - known.mass[kind]) < _TOLERANCE)
    rows = np.flatnonzero(((known.pdg[kind] != particles.pdg) | ~fits) & is_hadron(particles.pdg))
    pdg, momentum, numbers = particles.pdg.copy(), particles.momentum.copy(), quantum_numbers(known.pdg)
    for code in np.unique(pdg[rows]):
        own = rows[particles.pdg[rows] == code]
        alike = np.flatnonzero((numbers == quantum_numbers(np.array([code]))).all(axis=0))
        if len(alike):
            able = broad[alike] & (mass[own, None] > known.lightest[alike])
            chosen = alike[np.argmin(np.abs(mass[own, None] - known.mass[alike]) + 100 * ~able, axis=1)]
            pdg[own], shifted = known.pdg[chosen], ~able.any(axis=1)
            momentum[own[shifted], 0] = np.sqrt(square[own] + known.mass[chosen] ** 2)[shifted]
    return replace(particles, pdg=pdg, momentum=momentum)
