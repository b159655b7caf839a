"""The rates on a grid. They are computed on first use, and kept on the node's disk."""

import os
from functools import lru_cache
from itertools import product
from typing import NamedTuple

import numpy as np
from filelock import FileLock
from scipy.sparse import csr_array
from scipy.special import expit, logit

from littlebang.runners.files import private_folder
from littlebang.runners.hard.interpolation import basis
from littlebang.runners.hard.rates import Rates
from littlebang.runners.model import Array, fingerprint

VERSION = 1
"""Rises with the numerics of the rates and of this module."""
TIMES = np.geomspace(0.01, 100, 30)
TEMPERATURES = np.geomspace(0.12, 1.5, 13)
MOMENTA = np.geomspace(1, 7000, 28)
LOSSES = np.arange(256) / 256
"""Shares of the momentum."""
_NODES_IN_X, _POINTS_IN_X = 40, 4096
_FILES_KEPT = 6
"""Per parton, of 11 MB each. A campaign that varies the magnetic mass makes new ones at each point."""


class Table(NamedTuple):
    """Rows are (time, temperature), and rates are per fm."""

    gluons: Array
    """[row, momentum, loss]: emissions that take each of `LOSSES`. All emissions are subtracted at zero."""
    collisions: Array
    """[row, momentum]: GeV."""


def _emissions(rates: Rates, momentum: float, temperature: float, cut_at: float | None) -> Array:
    """[time, loss]. Each gluon is shared between two losses, which keeps the mean."""
    counted, emitted = (logit(rates.fractions(momentum, own)) for own in (temperature, cut_at or temperature))
    low, high = np.fmin(counted[0], emitted[0]), np.fmax(counted[1], emitted[1])
    if not low < high:
        return np.zeros((len(TIMES), len(LOSSES)))
    nodes, step = np.linspace(low, high, _NODES_IN_X), (high - low) / _POINTS_IN_X
    points, xs = low + step * (np.arange(_POINTS_IN_X) + 0.5), expit(nodes)
    density = (step * xs * (1 - xs))[:, None] * rates.radiation(momentum, temperature, xs, TIMES)
    number = basis(nodes, points) @ density
    within = (emitted[0] < points) & (points < emitted[1])
    below, share = np.divmod(expit(points) * len(LOSSES), 1)
    places = np.concatenate([below, below + 1]).astype(int), np.tile(np.arange(_POINTS_IN_X), 2)
    sharing = csr_array((np.ravel(within * [1 - share, share]), places), (len(LOSSES) + 1, _POINTS_IN_X))
    found: Array = (sharing @ number)[:-1]
    found[0] -= ((counted[0] < points) & (points < counted[1])) @ number
    return found.T


def compute(rates: Rates, cut_at: float | None) -> Array:
    """[time, temperature, momentum, loss], with the collisions after the last loss."""
    found = np.empty((len(TIMES), len(TEMPERATURES), len(MOMENTA), len(LOSSES) + 1), np.float32)
    for (row, temperature), (column, momentum) in product(enumerate(TEMPERATURES), enumerate(MOMENTA)):
        found[:, row, column, :-1] = _emissions(rates, momentum, temperature, cut_at)
        found[:, row, column, -1] = rates.collisions(momentum, temperature)
    return found


@lru_cache(maxsize=8)
def table(rates: Rates, cut_at: float | None = None) -> Table:
    """With `cut_at`, emitted gluons have the limits of that temperature, while their number has the local."""
    folder = private_folder("rates")
    path = folder / f"{rates.parton}-{fingerprint(VERSION, repr(rates), cut_at)[:32]}.npy"
    with FileLock(folder / f"{rates.parton}.lock"):
        if not path.exists():
            with (partial := folder / f"{rates.parton}.part").open("wb") as file:
                np.save(file, compute(rates, cut_at))
                file.flush()
                os.fsync(file.fileno())
            partial.replace(path)
        found = np.load(path).reshape(-1, len(MOMENTA), len(LOSSES) + 1)
        for old in sorted(folder.glob(f"{rates.parton}-*.npy"), key=os.path.getmtime)[:-_FILES_KEPT]:
            old.unlink()
    return Table(np.ascontiguousarray(found[..., :-1]), found[..., -1].astype(float))
