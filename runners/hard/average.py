"""The suppression on all paths, from a few dozen of them.

For a power law, and losses that do not depend on the momentum, ln R_AA is linear in the stays of a path.
So it is close to a smooth function of a few sums of them, which is fitted anew for each medium.
"""

from collections.abc import Sequence

import numpy as np
from scipy.linalg import qr

from littlebang.runners.hard.convolution import Convolution, quenching_weights
from littlebang.runners.hard.paths import ANGLES, Paths
from littlebang.runners.hard.stage import HARMONICS, Quenching
from littlebang.runners.hard.tables import LOSSES, Table
from littlebang.runners.model import Array

_POWERS = (3, 10)
"""Of the spectra whose suppression describes a path."""
_PER_GEV, _DEEP = 0.3, 6.0
"""Typical of ln R_AA: its slope with the collisional loss, and the length of its sums on a deep path."""
_BY_RANK = 24


def _terms(stays: Array, table: Table) -> tuple[Array, Array]:
    """[path, term], which all vanish with the stays, and the depth of each path, from 0 to 1."""
    slopes = table.gluons[:, 2::3] @ np.power.outer(1 - LOSSES, _POWERS).astype(np.float32)
    slopes = np.hstack(
        [slopes.reshape(len(slopes), -1), _PER_GEV * table.collisions[:, 5::6]], dtype=np.float32
    )
    sums = (stays @ slopes).astype(float)
    a, b, c, d, e = np.linalg.eigh(sums.T @ sums)[1][:, :-6:-1].T @ sums.T
    u = np.abs(a) / (np.abs(a) + _DEEP)
    square = u * u
    terms = np.array([a, b, c, d, e, u, square, square * u, square * square, b * u, b * square, c * u, d * u])
    terms = np.vstack([terms, b * b * (1 - u)])
    return (terms / (np.abs(terms).max(axis=1, keepdims=True) + 1e-300)).T, u


def average(paths: Paths, table: Table, convolutions: Sequence[Convolution]) -> list[Quenching]:
    """For spectra of partons that share a table."""
    terms, depth = _terms(paths.stays, table)
    weights = (1 - depth[:, None]) ** 2  # Few partons survive a deep path.
    spread = np.argsort(depth)[
        np.linspace(np.count_nonzero(depth == 0), len(depth), _BY_RANK).astype(int) - 1
    ]
    extreme = qr((terms * weights).T, mode="r", pivoting=True, check_finite=False)[1][: terms.shape[1]]
    chosen = np.concatenate([spread, extreme])
    stays, solver = paths.stays[chosen], np.linalg.pinv((terms * weights)[chosen], 1e-7) * weights[chosen].T
    chances, collisions = quenching_weights(stays, table), stays @ table.collisions
    waves, found = np.exp(1j * np.outer(HARMONICS, ANGLES)) / len(ANGLES), []
    for own in convolutions:
        ratios = np.exp(terms @ (solver @ np.log(own.ratios(chances, collisions))))
        by_angle = (paths.weights @ ratios.reshape(len(paths.weights), -1)).reshape(len(ANGLES), -1)
        found.append(Quenching(own.pt, own.before, waves @ by_angle))
    return found
