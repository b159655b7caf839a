"""What the sampler needs of each element: its normal in the rest frame, its corrections, and its gas."""

from typing import NamedTuple

import numpy as np

from littlebang.runners.jit import algebra, leaf
from littlebang.runners.model import Array
from littlebang.runners.particlization.corrections import bulk_factor, deformation, reachable
from littlebang.runners.tensors import Vector, add_identity, boost, dot, scale

# An element's row, which is one cache line: tau, x, y; u; the rest-frame normal over its bound; A, or with
# Grad's correction the stresses.
VELOCITY, NORMAL, CORRECTION, COLUMNS = 3, 6, 10, 16


class Mixing(NamedTuple):
    """The gas of each element of a `Shell`. It comes in as the first of its row, with its load and scale."""

    gas: Array
    share: Array
    """Comes in as the load, and leaves as the share of the hadrons that the next gas gives."""
    scale: Array


class Tables(NamedTuple):
    """See `Gases`."""

    density: Array
    loads: Array
    pressure: Array
    moments: Array


@algebra
def vector(row: Array, first: int) -> Vector:
    return np.float64(row[first]), np.float64(row[first + 1]), np.float64(row[first + 2])


@algebra
def _column(loads: Array, load: float) -> tuple[int, float]:
    """The loads are evenly spaced in their signed root."""
    half, load = len(loads) // 2, min(max(load, loads[0]), loads[-1])
    column = min(int(half * (1 + np.copysign(np.sqrt(abs(load) / loads[-1]), load))), len(loads) - 2)
    return column, (load - loads[column]) / (loads[column + 1] - loads[column])


@leaf
def _gas_to_correct(tables: Tables, load: float, bulk: float, rounds: int) -> tuple[int, float]:
    """The nearest one, and the pressure to give it.

    The deformation scales the density, so it takes a gas of another load to give the baryons of the fluid.
    """
    gas, pressure, wanted, factor = 0, 0.0, 0.0, 1.0
    for turn in range(rounds):
        column, share = _column(tables.loads, load / factor)
        mixed = (1 - share) * tables.pressure[column] + share * tables.pressure[column + 1]
        gas, wanted = column + int(share > 0.5), wanted if turn else mixed + bulk
        pressure = wanted * tables.pressure[gas] / mixed
        factor = bulk_factor(pressure, tables.pressure[gas], tables.moments[gas])
    return gas, pressure


@leaf
def prepare(
    surface: tuple[Array, Array, Array, Array, Array],
    tables: Tables,
    mixing: Mixing | None,
    grad: bool,
    elements: Array,
    weights: Array,
) -> float:
    """Fill each element's row and its mean number of candidates. Stresses are in units of the energy density.

    Returns the number of those whose stresses are out of reach.
    """
    unmatched = 0.0
    position, normal, velocity, shear, bulk = surface
    for i in range(len(weights)):
        u, row = vector(velocity[i], 0), elements[i]
        # A covariant vector goes into the rest frame as a contravariant one leaves it.
        volume, area = boost(u, np.sqrt(1 + dot(u, u)), np.float64(normal[i, 0]), vector(normal[i], 1))
        bound = max(volume, (volume + np.sqrt(dot(area, area))) / 2)
        if bound <= 0:
            continue
        upper, lower = vector(shear[i], 0), vector(shear[i], 3)
        w = upper[0], upper[1], upper[2], lower[0], lower[1], lower[2]
        gas, stressed, changed, pressure = 0, True, False, tables.pressure[0] + bulk[i]
        if mixing is not None:
            stressed = mixing.gas[i] == 0
            if stressed:
                gas, pressure = _gas_to_correct(tables, mixing.share[i], bulk[i], 1 if grad else 4)
        if not stressed:
            a, factor = (0.0, 0.0, 0.0, 0.0, 0.0, 0.0) if grad else (1.0, 0.0, 0.0, 1.0, 0.0, 1.0), 1.0
        else:
            shape, mean, changed = reachable(w, pressure, tables.pressure[gas])
            if grad:
                a, factor = add_identity(scale(mean, shape), mean - tables.pressure[gas]), 1.0
            else:
                a, factor = deformation(shape, mean, tables.moments[gas])
        density = tables.density[0]
        if mixing is not None:
            load = mixing.share[i] / factor
            column, share = _column(tables.loads, load)
            mixing.gas[i] += column
            fewer, more = (
                (1 - share) * tables.density[mixing.gas[i]],
                share * tables.density[mixing.gas[i] + 1],
            )
            mixing.share[i] = more / (fewer + more)
            # No gas is as cold as a load beyond the last. It keeps its baryons, and gains energy.
            density = (fewer + more) * mixing.scale[i] * max(1.0, abs(load) / tables.loads[-1])
        weights[i] = bound * factor * density * (1 + grad)
        unmatched += changed * weights[i]
        row[NORMAL] = volume / bound
        for k in range(3):
            row[k], row[VELOCITY + k], row[NORMAL + 1 + k] = position[i, k], u[k], area[k] / bound
        for k in range(6):
            row[CORRECTION + k] = a[k]
    return unmatched
