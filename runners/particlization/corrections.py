"""Viscous corrections that keep the stress-energy tensor continuous (Pratt and Torrieri, arXiv:1003.0413).

Thermal momenta in the rest frame are deformed, p -> A p, and the density is scaled. With A A^T = s^2 (1 + D),
D traceless, a hadron's energy becomes E sqrt(1 + q n.D.n), where E^2 = m^2 + s^2 p^2 and q = s^2 p^2 / E^2.
Averaging over the directions n gives, with J_k = sum of E q^k over the gas,

    e = J_0 - J_2 tr D^2 / 60 + J_3 tr D^3 / 210
    P = (1 + D) [J_1 / 3 - J_2 D / 15 + J_3 (tr D^2 + 4 D^2) / 140 - J_4 (2 tr D^3 + 3 D tr D^2) / 252]

to third order in D. These are solved for s, D and the density, so stresses of the size of the pressure are
matched too, where the usual linear A is off by tens of percent.
"""

import numpy as np
from scipy.interpolate import CubicSpline

from littlebang.runners.hadrons.gas import Thermal
from littlebang.runners.jit import algebra, leaf
from littlebang.runners.model import Array
from littlebang.runners.tensors import (
    Tensor,
    add,
    add_identity,
    contract,
    cross,
    dot,
    product,
    rows,
    scale,
    symmetric,
    trace,
    traceless,
)

MIN_PRESSURE = 0.1
"""Particles exert no negative pressure. The mean one is kept above this share of the equilibrium one, and
each principal one above this share of the mean."""
MAX_PRESSURE = 0.3
"""The mean pressure is kept below this share of the energy density. Massless particles have 1/3."""
_ROWS = 256
_ITERATIONS = 6


def moment_table(thermal: Thermal) -> Array:
    """s^2, e_0 / J_0, and J_2, J_3, J_4 over J_1, at evenly spaced J_1 / J_0 from 0 to 1."""
    stretches = np.geomspace(0.003, 300, 48)
    moments = np.empty((5, len(stretches)))
    for column, stretch in enumerate(stretches):
        momentum2 = stretch * thermal.momentum**2
        energy2 = thermal.mass**2 + momentum2
        term, q = thermal.weight * np.sqrt(energy2), momentum2 / energy2
        for k in range(5):
            moments[k, column] = term.sum()
            term *= q
    columns = np.array([stretches, thermal.energy / moments[0], *(moments[2:] / moments[1])])
    known = moments[1] / moments[0]
    spline = CubicSpline(np.log(known / (1 - known)), np.log(columns.T))
    wanted = np.linspace(0, 1, _ROWS + 1).clip(known[0], known[-1])
    return np.exp(spline(np.log(wanted / (1 - wanted))))


@algebra
def _read(table: Array, ratio: float, column: int) -> float:
    place = min(max(ratio, 0.0), 0.999) * _ROWS
    row = int(place)
    return table[row, column] + (place - row) * (table[row + 1, column] - table[row, column])


@algebra
def _adjugate(t: Tensor) -> tuple[Tensor, float]:
    """The determinant times the inverse, and the determinant."""
    x, y, z = rows(t)
    return symmetric(cross(y, z), cross(z, x), cross(x, y)), dot(x, cross(y, z))


@algebra
def _reachable_mean(pressure: float, equilibrium: float) -> float:
    return min(max(pressure, MIN_PRESSURE * equilibrium), MAX_PRESSURE)


@algebra
def bulk_factor(pressure: float, equilibrium: float, table: Array) -> float:
    """The density factor of `deformation` where there is no shear."""
    return _read(table, 3 * _reachable_mean(pressure, equilibrium), 1)


@leaf
def reachable(shear: Tensor, pressure: float, equilibrium: float) -> tuple[Tensor, float, bool]:
    """The nearest stresses that particles can have, and whether they differ from those given.

    All three arguments are in units of the energy density. The shear stress comes back in units of the
    mean pressure.
    """
    mean = _reachable_mean(pressure, equilibrium)
    shape = scale(1 / mean, shear)
    depth = np.sqrt(contract(shape, shape) * 2 / 3)  # a bound on minus the lowest eigenvalue
    if depth > 1 - MIN_PRESSURE:
        depth *= np.cos(np.arccos(min(max(-4 * _adjugate(shape)[1] / depth**3, -1.0), 1.0)) / 3)
    if depth > 1 - MIN_PRESSURE:
        return scale((1 - MIN_PRESSURE) / depth, shape), mean, True
    return shape, mean, mean != pressure


@leaf
def deformation(shape: Tensor, pressure: float, table: Array) -> tuple[Tensor, float]:
    """A, as a lower triangle (xx, yx, zx, yy, zy, zz), and the density factor, for `reachable` stresses."""
    target = add_identity(shape, 1.0)
    ratio, d, energy = 3 * pressure, shape, 1.0
    for _ in range(_ITERATIONS):
        j2, j3, j4 = _read(table, ratio, 2), _read(table, ratio, 3), _read(table, ratio, 4)
        d2 = product(d, d)
        square, cube = trace(d2), contract(d2, d)
        # 3 / J_1 times the bracket of P.
        bracket = add(scale(-j2 / 5 - j4 * square / 28, d), j3 * 3 / 35, d2)
        adjugate, determinant = _adjugate(add_identity(bracket, 1 + j3 * square * 3 / 140 - j4 * cube / 42))
        wanted = product(target, adjugate)
        size = trace(wanted) / 3
        d = traceless(scale(1 / size, wanted))
        energy = 1 + ratio * (j3 * cube / 210 - j2 * square / 60)
        ratio = 3 * pressure * energy * size / determinant
    b = scale(_read(table, ratio, 0), add_identity(d, 1.0))
    xx = np.sqrt(b[0])
    yx, zx = b[1] / xx, b[2] / xx
    yy = np.sqrt(b[3] - yx * yx)
    zy = (b[4] - zx * yx) / yy
    return (xx, yx, zx, yy, zy, np.sqrt(b[5] - zx * zx - zy * zy)), _read(table, ratio, 1) / energy
