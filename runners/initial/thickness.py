"""Gaussian nucleons on a grid, the generalised mean of two such thicknesses, and its moments.

The loops are in float32, over whole blocks of `LANES` cells, and call no library, so they are vectorised.
"""

from typing import NamedTuple

import numpy as np

from littlebang.runners.jit import algebra, inline, kernel, leaf
from littlebang.runners.model import Array
from littlebang.runners.tensors import HALF, ONE, TWO, Real

LANES = 16
TAIL = 5.0
"""A nucleon ends this many widths from its centre, along each axis."""
_F = np.float32
_LN2, _FLOOR = _F(np.log(2)), _F(1e-30)
_EXP = tuple(1 / np.cumprod([1, *range(1, 7)]).astype(_F)[::-1])
_ATANH = tuple(2 / np.arange(9, 0, -2).astype(_F))
_LOG_COSH = _F(-17 / 2520), _F(1 / 45), _F(-1 / 12), HALF


class Grid(NamedTuple):
    """Cell [j, i] is at `spacing` (`left` + i, `bottom` + j)."""

    spacing: float
    left: int
    bottom: int
    columns: int
    rows: int


@algebra
def _horner(coefficients: tuple[Real, ...], x: Real) -> Real:
    total = _F(0)
    for coefficient in coefficients:
        total = total * x + coefficient
    return total


@algebra
def _exp(x: Real) -> Real:
    x = max(x, _F(-40))
    power = np.floor(x / _LN2 + HALF)
    return _horner(_EXP, x - power * _LN2) * np.int32((np.int32(power) + 127) << 23).view(_F)


@algebra
def _log(x: Real) -> Real:
    bits = _F(x).view(np.int32)
    power = np.int32((bits - 0x3F3504F3) >> 23)  # The rest lies between sqrt(1/2) and sqrt(2).
    rest = np.int32(bits - (power << 23)).view(_F)
    s = (rest - ONE) / (rest + ONE)
    return _F(power) * _LN2 + s * _horner(_ATANH, s * s)


@inline
def window(width: float, spacing: float) -> int:
    """The number of cells that one nucleon covers along an axis."""
    return LANES * int(np.ceil(2 * TAIL * width / spacing / LANES - 1e-9))


@leaf
def grid_around(nucleons: tuple[Array, Array], width: float, spacing: float) -> Grid:
    """The smallest one that holds the participants. `nucleons` have the rows x, y, z and weight."""
    left, right, bottom, top = np.inf, -np.inf, np.inf, -np.inf
    for own in nucleons:
        for i in range(own.shape[1]):
            if own[3, i]:
                left, right = min(left, own[0, i]), max(right, own[0, i])
                bottom, top = min(bottom, own[1, i]), max(top, own[1, i])
    cells = window(width, spacing)
    i, j = int(np.floor(left / spacing)), int(np.floor(bottom / spacing))
    columns, rows = int(np.floor(right / spacing)) - i + cells, int(np.floor(top / spacing)) - j + cells
    return Grid(spacing, i + 1 - cells // 2, j + 1 - cells // 2, -(-columns // LANES) * LANES, rows)


@kernel
def deposit(xs: Array, ys: Array, weights: Array, width: float, grid: Grid) -> Array:
    """The sum of Gaussians with these integrals, as a flat array. The grid must hold them."""
    cells, step = window(width, grid.spacing), _F(grid.spacing / width)
    density, waves = np.zeros(grid.rows * grid.columns, _F), np.empty(2 * cells, _F)
    for n in range(len(weights)):
        if not weights[n]:
            continue
        x, y = xs[n] / grid.spacing - grid.left, ys[n] / grid.spacing - grid.bottom
        i = min(max(int(x) + 1 - cells // 2, 0), grid.columns - cells)
        j = min(max(int(y) + 1 - cells // 2, 0), grid.rows - cells)
        across, up, height = _F(i - x), _F(j - y - cells), _F(weights[n] / (2 * np.pi * width**2))
        for cell in range(2 * cells):
            distance = step * (_F(np.int32(cell)) + (across if cell < cells else up))
            waves[cell] = _exp(-HALF * distance * distance)
        for row in range(cells):
            factor, start = height * waves[np.uint64(cells + row)], (j + row) * grid.columns + i
            for block in range(0, cells, LANES):
                for lane in range(LANES):
                    density[np.uint64(start + block + lane)] += factor * waves[np.uint64(block + lane)]
    return density


@leaf
def generalised_mean(first: Array, second: Array, p: float) -> None:
    """Overwrite `first` with sqrt(a b) cosh(p ln(a / b) / 2)^(1/p), which is ((a^p + b^p) / 2)^(1/p)."""
    if p == 0:
        for i in range(len(first)):
            first[i] = np.sqrt(first[i]) * np.sqrt(second[i])
        return
    power, inverse = _F(p), _F(1 / p if abs(p) > 1e-20 else 0)
    for i in range(len(first)):
        a, b = _log(max(first[i], _FLOOR)), _log(max(second[i], _FLOOR))
        x = abs(power * HALF * (a - b))
        series, direct = x * x * _horner(_LOG_COSH, x * x), x + _log(HALF + HALF * _exp(-TWO * x))
        first[i] = _exp(HALF * (a + b) + inverse * (series if x < _F(0.3) else direct))


@kernel
def reduced_thickness(nucleons: tuple[Array, Array], width: float, p: float, grid: Grid) -> Array:
    """T_R [y, x] in fm^-2."""
    a, b = nucleons
    first = deposit(a[0], a[1], a[3], width, grid)
    generalised_mean(first, deposit(b[0], b[1], b[3], width, grid), p)
    return first.reshape(grid.rows, grid.columns)


@kernel
def moments(density: Array) -> tuple[float, complex, complex, complex]:
    """Of a density [y, x], in cells: its sum, its centre z0, and the eccentricity vectors.

    Those are the means of (z - z0)^n over the means of |z - z0|^n, for n = 2 and 3.
    """
    real = density.dtype.type
    total, sum_x, sum_y = np.float64(0), np.float64(0), np.float64(0)
    for j, row in enumerate(density):
        mass, lever = real(0), real(0)
        for i in range(len(row)):
            mass += row[i]
            lever += row[i] * real(np.int32(i))
        total, sum_x, sum_y = total + mass, sum_x + lever, sum_y + mass * j
    if total <= 0:
        return 0.0, 0j, 0j, 0j
    second, third, square, cube = 0j, 0j, np.float64(1e-300), np.float64(1e-300)
    for j, row in enumerate(density):
        x0, y = real(sum_x / total), real(j - sum_y / total)
        m0, m1, m2, m3, r3 = real(0), real(0), real(0), real(0), real(0)
        for i in range(len(row)):
            x, value = real(np.int32(i)) - x0, row[i]
            r2 = x * x + y * y
            m0, m1, m2, m3 = m0 + value, m1 + value * x, m2 + value * x * x, m3 + value * x * x * x
            r3 += value * r2 * np.sqrt(r2)
        second += complex(m2 - y * y * m0, 2 * y * m1)
        third += complex(m3 - 3 * y * y * m1, 3 * y * m2 - y**3 * m0)
        square, cube = square + m2 + y * y * m0, cube + r3
    return total, complex(sum_x, sum_y) / total, second / square, third / cube
