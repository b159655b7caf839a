"""Tables over the energy density and the baryon load that kernels read without a search or a logarithm."""

from typing import NamedTuple

import numpy as np

from littlebang.runners.jit import algebra, kernel
from littlebang.runners.model import Array
from littlebang.runners.tensors import ONE, Real

VACUUM = 1e-6
"""GeV/fm^3."""

# The bits of a float32 are nearly its logarithm, so they index the table: 2^5 rows per factor of two.
_SHIFT = 18
_MASK = (1 << _SHIFT) - 1
_STEP = np.float32(0.5**_SHIFT)


class Lookup(NamedTuple):
    values: Array
    """[energy, load, value and its rise to the next energy, quantity]. Loads are even steps from 0 to 1."""
    first_row: int


def energies(highest: float) -> Array:
    """Those at which to tabulate."""
    first, last = np.array([VACUUM / 256, highest], np.float32).view(np.int32) >> _SHIFT
    return (np.arange(first, last + 3, dtype=np.int32) << _SHIFT).view(np.float32).astype(float)


def tabulate(energy: Array, quantities: list[Array], precision: type) -> Lookup:
    """From quantities [energy, load] at the `energies`."""
    values = np.stack(np.broadcast_arrays(*quantities), axis=-1)
    both = np.stack([values[:-1], np.diff(values, axis=0)], axis=2)
    return Lookup(np.ascontiguousarray(both, precision), int(np.float32(energy[0]).view(np.int32) >> _SHIFT))


@algebra
def energy_place(table: Lookup, energy: Real) -> tuple[np.uint64, Real]:
    """A row, and the share of the way to the next."""
    bits = np.float32(energy).view(np.int32)
    row = min(max(int(bits >> _SHIFT) - table.first_row, 0), len(table.values) - 2)
    return np.uint64(row), np.float32(bits & _MASK) * _STEP


@algebra
def load_place(table: Lookup, load: Real) -> tuple[np.uint64, Real]:
    steps = table.values.shape[1] - 1
    place = np.float32(min(abs(load), ONE)) * np.float32(steps)
    column = min(max(int(np.int32(place)), 0), steps - 1)
    return np.uint64(column), place - np.float32(column)


@algebra
def read(table: Lookup, row: tuple[np.uint64, Real], column: np.uint64, quantity: int) -> Real:
    return table.values[row[0], column, 0, quantity] + row[1] * table.values[row[0], column, 1, quantity]


@algebra
def blend(table: Lookup, row: tuple[np.uint64, Real], column: tuple[np.uint64, Real], quantity: int) -> Real:
    lower = read(table, row, column[0], quantity)
    return lower + column[1] * (read(table, row, column[0] + np.uint64(1), quantity) - lower)


@kernel
def interpolate(table: Lookup, energy: Array, load: Array, quantity: int) -> Array:
    out = np.empty_like(energy)
    for i in range(len(out)):
        out[i] = blend(table, energy_place(table, energy[i]), load_place(table, load[i]), quantity)
    return out
