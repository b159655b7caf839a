"""Spatial differences along one axis of flat arrays. An axis is just a stride."""

import numpy as np

from littlebang.runners.jit import algebra, leaf
from littlebang.runners.model import Array
from littlebang.runners.tensors import HALF, ONE, THREE, TWO, Real

_CURVATURE = np.float32(13 / 3)
_SMOOTH = np.float32(1e-5)
_TINY = np.float32(1e-30)
_FOUR, _SIX, _EIGHT, _TWELFTH = np.float32(4), np.float32(6), np.float32(8), np.float32(1 / 12)


@algebra
def _weno(values: tuple[Real, Real, Real, Real, Real]) -> Real:
    """The value half a cell beyond the middle one: fifth-order WENO-Z (Borges et al., JCP 227, 3191)."""
    a, b, c, d, e = values
    ab, bc, cd, de = b - a, c - b, d - c, e - d
    rough0 = _CURVATURE * (bc - ab) ** 2 + (THREE * bc - ab) ** 2
    rough1 = _CURVATURE * (cd - bc) ** 2 + (bc + cd) ** 2
    rough2 = _CURVATURE * (de - cd) ** 2 + (THREE * cd - de) ** 2
    # Relative sizes keep the products below within the range of float32.
    unit = ONE / (rough0 + rough1 + rough2 + _TINY)
    r0, r1, r2 = rough0 * unit + _SMOOTH, rough1 * unit + _SMOOTH, rough2 * unit + _SMOOTH
    spread = abs(r0 - r2)
    w0, w1, w2 = (r0 + spread) * r1 * r2, _SIX * (r1 + spread) * r0 * r2, THREE * (r2 + spread) * r0 * r1
    slope = w0 * (THREE * bc + TWO * (bc - ab)) + w1 * (bc + TWO * cd) + w2 * (_FOUR * cd - de)
    return c + slope / (_SIX * (w0 + w1 + w2))


@algebra
def _stencil(row: Array, i: int, stride: int) -> tuple[Real, Real, Real, Real, Real]:
    """Five values around i. Unsigned indices spare the test for negative ones."""
    return (
        row[np.uint64(i - 2 * stride)],
        row[np.uint64(i - stride)],
        row[np.uint64(i)],
        row[np.uint64(i + stride)],
        row[np.uint64(i + 2 * stride)],
    )


@leaf
def face_fluxes(density: Array, flux: Array, start: int, stride: int, out: Array) -> None:
    """The flux between cells i and i + stride, for i from `start` on.

    Lax-Friedrichs splitting at the speed of light needs neither wave speeds nor the equation of state at
    the faces, and carries the viscous stresses together with the ideal ones.
    """
    for i in range(len(out)):
        q, f = _stencil(density, start + i, stride), _stencil(flux, start + i, stride)
        last = np.uint64(start + i + 3 * stride)
        forward = f[0] + q[0], f[1] + q[1], f[2] + q[2], f[3] + q[3], f[4] + q[4]
        backward = flux[last] - density[last], f[4] - q[4], f[3] - q[3], f[2] - q[2], f[1] - q[1]
        out[i] = HALF * (_weno(forward) + _weno(backward))


@leaf
def differentiate(row: Array, start: int, stride: int, factor: Real, out: Array) -> None:
    """`factor` times the fourth-order central difference."""
    for i in range(len(out)):
        a, b, _, d, e = _stencil(row, start + i, stride)
        out[i] = factor * _TWELFTH * (_EIGHT * (d - b) + a - e)


@leaf
def advect(row: Array, start: int, stride: int, courant: Array, out: Array) -> None:
    """Subtract `courant` = v dt / dx times the third-order upwind difference."""
    for i in range(len(out)):
        a, b, c, d, e = _stencil(row, start + i, stride)
        central, damping = _EIGHT * (d - b) + a - e, a + e - _FOUR * (b + d) + _SIX * c
        out[i] -= _TWELFTH * (courant[i] * central + abs(courant[i]) * damping)
