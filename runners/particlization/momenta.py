"""Thermal momenta without rejection.

Three standard normal numbers n give a direction and a quantile. The momentum with that quantile is
p = T R n, where R depends smoothly on m / T and |n|; for a heavy particle it is just sqrt(m / T).
"""

from functools import cache

import numpy as np
from scipy.integrate import cumulative_simpson
from scipy.special import gammaincc

from littlebang.runners.hadrons.gas import SIGNS, momentum_density
from littlebang.runners.jit import algebra
from littlebang.runners.model import Array

_POINTS = 128
_MAX_NORM = 7.0
"""|n| exceeds it once in 1e10 draws."""
_MAX_ROOT_MASS = 8.0
"""sqrt(m / T). Beyond it the table is continued linearly, which is the non-relativistic limit."""


@cache
def stretch_table() -> Array:
    """R [statistics, sqrt(m / T), |n|]. Bilinear interpolation in it gives mean momenta to 1e-4."""
    masses = np.linspace(0, _MAX_ROOT_MASS, _POINTS + 1).clip(0.01) ** 2
    norms = np.linspace(0, _MAX_NORM, _POINTS + 1).clip(0.01)
    wanted = np.cbrt(-np.log(gammaincc(1.5, norms**2 / 2)))
    root = np.linspace(0, 7, 1500)
    momentum, density = momentum_density(masses[:, None], root, SIGNS[:, None, None])
    below = cumulative_simpson(density, x=root, initial=0)
    table = np.empty((2, len(masses), len(norms)), np.float32)
    for statistics, row in np.ndindex(2, len(masses)):
        # (-ln of the share above)^(1/3) rises almost linearly with the momentum at both ends.
        above = (1 - below[statistics, row] / below[statistics, row, -1]).clip(1e-15, 1)
        table[statistics, row] = np.interp(wanted, np.cbrt(-np.log(above)), momentum[row]) / norms
    return table


@algebra
def stretch(table: Array, statistics: int, mass: float, norm: float) -> float:
    """R for a mass in units of the temperature."""
    x, y = np.sqrt(mass) * (_POINTS / _MAX_ROOT_MASS), norm * (_POINTS / _MAX_NORM)
    i, j = min(int(x), _POINTS - 1), min(int(y), _POINTS - 1)
    block, x, y = table[np.uint64(statistics)], x - i, y - j
    row, column, next_row, next_column = np.uint64(i), np.uint64(j), np.uint64(i + 1), np.uint64(j + 1)
    lighter = block[row, column] * (1 - y) + block[row, next_column] * y
    heavier = block[next_row, column] * (1 - y) + block[next_row, next_column] * y
    return lighter * (1 - x) + heavier * x
