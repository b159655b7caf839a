"""Spatial differences along one axis of flat arrays. An axis is just a stride."""

import numpy as np

from littlebang.runners.jit import algebra, leaf
from littlebang.runners.model import Array
from littlebang.runners.tensors import HALF, ONE, THREE, TWO, Real

BLOCK = 1024
"""The most faces whose weights are held."""
_SIXTH = np.float32(1 / 6)
_CURVATURE = np.float32(13 / 3)
_SMOOTH = np.float32(1e-5)
_TINY = np.float32(1e-30)
_FOUR, _SIX, _EIGHT, _TWELFTH = np.float32(4), np.float32(6), np.float32(8), np.float32(1 / 12)


Five = tuple[Real, Real, Real, Real, Real]


@algebra
def _weights(values: Five) -> tuple[Real, Real, Real]:
    """Those of fifth-order WENO-Z (Borges et al., JCP 227, 3191), in any unit."""
    a, b, c, d, e = values
    ab, bc, cd, de = b - a, c - b, d - c, e - d
    rough0 = _CURVATURE * (bc - ab) ** 2 + (THREE * bc - ab) ** 2
    rough1 = _CURVATURE * (cd - bc) ** 2 + (bc + cd) ** 2
    rough2 = _CURVATURE * (de - cd) ** 2 + (THREE * cd - de) ** 2
    # Relative sizes keep the products below within the range of float32.
    unit = ONE / (rough0 + rough1 + rough2 + _TINY)
    r0, r1, r2 = rough0 * unit + _SMOOTH, rough1 * unit + _SMOOTH, rough2 * unit + _SMOOTH
    spread = abs(r0 - r2)
    return (r0 + spread) * r1 * r2, _SIX * (r1 + spread) * r0 * r2, THREE * (r2 + spread) * r0 * r1


@algebra
def _rise(values: Five, w: tuple[Real, Real, Real]) -> Real:
    """From the middle value to the face half a cell beyond, times six times the sum of the weights."""
    a, b, c, d, e = values
    ab, bc, cd, de = b - a, c - b, d - c, e - d
    return w[0] * (THREE * bc + TWO * (bc - ab)) + w[1] * (bc + TWO * cd) + w[2] * (_FOUR * cd - de)


@algebra
def _stencil(row: Array, i: int, stride: int) -> Five:
    """Five values around i. Unsigned indices spare the test for negative ones."""
    return (
        row[np.uint64(i - 2 * stride)],
        row[np.uint64(i - stride)],
        row[np.uint64(i)],
        row[np.uint64(i + stride)],
        row[np.uint64(i + 2 * stride)],
    )


@algebra
def _split(density: Array, flux: Array, i: int, stride: int) -> tuple[Five, Five]:
    """Twice what moves forwards and backwards through the face after cell i, each in its own direction.

    Lax-Friedrichs splitting at the speed of light needs neither wave speeds nor the equation of state at
    the faces, and carries the viscous stresses together with the ideal ones.
    """
    q, f, last = _stencil(density, i, stride), _stencil(flux, i, stride), np.uint64(i + 3 * stride)
    forward = f[0] + q[0], f[1] + q[1], f[2] + q[2], f[3] + q[3], f[4] + q[4]
    return forward, (flux[last] - density[last], f[4] - q[4], f[3] - q[3], f[2] - q[2], f[1] - q[1])


@leaf
def face_fluxes(
    density: Array, flux: Array, start: int, stride: int, weights: Array | None, out: Array
) -> None:
    """The flux between cells i and i + stride, for i from `start` on. `weights` gets four for each."""
    for i in range(len(out)):
        forward, backward = _split(density, flux, start + i, stride)
        w, v = _weights(forward), _weights(backward)
        over_w, over_v = _SIXTH / (w[0] + w[1] + w[2]), _SIXTH / (v[0] + v[1] + v[2])
        out[i] = HALF * (forward[2] + over_w * _rise(forward, w) + backward[2] + over_v * _rise(backward, v))
        if weights is not None:
            weights[i], weights[i + BLOCK] = over_w * w[0], over_w * w[2]
            weights[i + 2 * BLOCK], weights[i + 3 * BLOCK] = over_v * v[0], over_v * v[2]


@leaf
def fluxes_alike(density: Array, flux: Array, start: int, stride: int, weights: Array, out: Array) -> None:
    """`face_fluxes` with the weights of another density, at a third of the cost."""
    for i in range(len(out)):
        forward, backward = _split(density, flux, start + i, stride)
        w0, w2, v0, v2 = weights[i], weights[i + BLOCK], weights[i + 2 * BLOCK], weights[i + 3 * BLOCK]
        rises = _rise(forward, (w0, _SIXTH - w0 - w2, w2)) + _rise(backward, (v0, _SIXTH - v0 - v2, v2))
        out[i] = HALF * (forward[2] + backward[2] + rises)


@leaf
def differentiate(row: Array, start: int, stride: int, factor: Real, out: Array) -> None:
    """`factor` times the fourth-order central difference."""
    for i in range(len(out)):
        a, b, _, d, e = _stencil(row, start + i, stride)
        out[i] = factor * _TWELFTH * (_EIGHT * (d - b) + a - e)


@algebra
def _upwind(row: Array, i: int, stride: int, courant: Real) -> Real:
    a, b, c, d, e = _stencil(row, i, stride)
    return courant * (_EIGHT * (d - b) + a - e) + abs(courant) * (a + e - _FOUR * (b + d) + _SIX * c)


@leaf
def advect(row: Array, start: int, strides: tuple[int, ...], courant: Array, out: Array) -> None:
    """Minus `courant` = v dt / dx, as [axis, cell], times the third-order upwind differences."""
    along_x, along_y, along_z = courant[0], courant[1], courant[2]
    for i in range(len(out)):
        change = _upwind(row, start + i, 1, along_x[i]) + _upwind(row, start + i, strides[1], along_y[i])
        if len(strides) == 3:
            change += _upwind(row, start + i, strides[-1], along_z[i])
        out[i] = -_TWELFTH * change
