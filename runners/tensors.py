"""Three-vectors and symmetric 3 x 3 tensors as tuples, which kernels keep in registers.

A tensor is (xx, xy, xz, yy, yz, zz). Constants are float32, so that float32 arguments are not widened.
"""

from typing import Any

import numpy as np

from littlebang.runners.jit import algebra

Real = Any
"""A float32 or float64 scalar."""
Vector = tuple[Real, Real, Real]
Tensor = tuple[Real, Real, Real, Real, Real, Real]

ZERO, HALF, ONE, TWO, THREE = np.float32(0), np.float32(0.5), np.float32(1), np.float32(2), np.float32(3)


@algebra
def dot(a: Vector, b: Vector) -> Real:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@algebra
def times(factor: Real, a: Vector) -> Vector:
    return factor * a[0], factor * a[1], factor * a[2]


@algebra
def shift(a: Vector, factor: Real, b: Vector) -> Vector:
    """a + factor b."""
    return a[0] + factor * b[0], a[1] + factor * b[1], a[2] + factor * b[2]


@algebra
def cross(a: Vector, b: Vector) -> Vector:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@algebra
def rows(t: Tensor) -> tuple[Vector, Vector, Vector]:
    return (t[0], t[1], t[2]), (t[1], t[3], t[4]), (t[2], t[4], t[5])


@algebra
def apply(t: Tensor, a: Vector) -> Vector:
    """t_ij a_j."""
    x, y, z = rows(t)
    return dot(x, a), dot(y, a), dot(z, a)


@algebra
def symmetric(x: Vector, y: Vector, z: Vector) -> Tensor:
    """The symmetric part of the matrix with these rows."""
    return x[0], HALF * (x[1] + y[0]), HALF * (x[2] + z[0]), y[1], HALF * (y[2] + z[1]), z[2]


@algebra
def outer(a: Vector, b: Vector) -> Tensor:
    """(a_i b_j + b_i a_j) / 2."""
    return symmetric(times(a[0], b), times(a[1], b), times(a[2], b))


@algebra
def product(s: Tensor, t: Tensor) -> Tensor:
    """(s t + t s) / 2."""
    x, y, z = rows(s)
    return symmetric(apply(t, x), apply(t, y), apply(t, z))


@algebra
def scale(f: Real, t: Tensor) -> Tensor:
    return f * t[0], f * t[1], f * t[2], f * t[3], f * t[4], f * t[5]


@algebra
def add(s: Tensor, f: Real, t: Tensor) -> Tensor:
    """s + f t."""
    return (
        s[0] + f * t[0],
        s[1] + f * t[1],
        s[2] + f * t[2],
        s[3] + f * t[3],
        s[4] + f * t[4],
        s[5] + f * t[5],
    )


@algebra
def add_identity(t: Tensor, f: Real) -> Tensor:
    return t[0] + f, t[1], t[2], t[3] + f, t[4], t[5] + f


@algebra
def trace(t: Tensor) -> Real:
    return t[0] + t[3] + t[5]


@algebra
def traceless(t: Tensor) -> Tensor:
    return add_identity(t, -trace(t) / THREE)


@algebra
def contract(s: Tensor, t: Tensor) -> Real:
    """s_ij t_ij."""
    return s[0] * t[0] + s[3] * t[3] + s[5] * t[5] + TWO * (s[1] * t[1] + s[2] * t[2] + s[4] * t[4])


@algebra
def boost(u: Vector, gamma: Real, time: Real, space: Vector) -> tuple[Real, Vector]:
    """Take a four-vector from the rest frame of (gamma, u) to the frame in which that is the velocity."""
    along = dot(u, space)
    return gamma * time + along, shift(space, time + along / (ONE + gamma), u)
