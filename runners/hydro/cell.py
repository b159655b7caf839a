"""The equations of one fluid cell, for any direction of flow in three dimensions.

Vectors have components in the orthonormal frame (tau, x, y, tau eta). Viscous stresses are kept in the rest
frame that a pure boost reaches, divided by the enthalpy density h = e + p: the shear tensor w = pi / h and
the bulk pressure b = Pi / h. So pi is transverse and traceless by construction, and w and b stay smooth and
of order one where the fluid thins out. A boost-invariant caller passes constant zeros for the longitudinal
components, and the compiler drops their terms.
"""

from typing import NamedTuple

import numpy as np

from littlebang.runners.jit import algebra
from littlebang.runners.tensors import (
    HALF,
    ONE,
    THREE,
    TWO,
    ZERO,
    Real,
    Tensor,
    Vector,
    add,
    add_identity,
    apply,
    boost,
    contract,
    cross,
    dot,
    outer,
    product,
    rows,
    scale,
    shift,
    symmetric,
    times,
    trace,
    traceless,
)

MAX_SHEAR = np.float32(0.8)
"""Limit on sqrt(w:w). Beyond it a principal pressure can exceed the energy density."""
MAX_BULK = np.float32(0.5)
"""Limit on |b|."""
MAX_MOMENTUM = np.float32(0.995)
"""Limit on |T^{tau i}| / T^{tau tau}: a Lorentz factor of about 8."""
_MIN_PRESSURE = np.float32(-0.8)
_NEGLIGIBLE = np.float32(1e-6)
_TINY = np.float32(1e-30)


class Couplings(NamedTuple):
    """Dimensionless coefficients of the relaxation equations, named as in Denicol et al., arXiv:1403.0962."""

    shear_modulus: Real
    """eta / (tau_pi h)."""
    delta_pipi: Real
    phi_7: Real
    tau_pipi: Real
    lambda_piPi: Real
    delta_PiPi: Real
    lambda_Pipi: Real
    """Multiplies 1/3 - cs^2."""
    dilution: Real
    """1 if the equations are those of pi and Pi, 0 if they are those of pi / h and Pi / h."""


@algebra
def flush(value: Real, size: Real) -> Real:
    """Zero for a value that is negligible beside `size`. Denormal numbers would slow the vacuum down."""
    return value if abs(value) > _NEGLIGIBLE * size else ZERO


@algebra
def make_timelike(energy: Real, momentum: Vector, floor: Real) -> tuple[Real, Vector]:
    """The nearest densities that a fluid can have. They differ only at the front towards the vacuum."""
    energy = max(energy, floor)
    momentum = flush(momentum[0], energy), flush(momentum[1], energy), flush(momentum[2], energy)
    return energy, times(min(ONE, MAX_MOMENTUM * energy / np.sqrt(dot(momentum, momentum) + _TINY)), momentum)


@algebra
def regulate(w: Tensor, b: Real, weight: Real) -> tuple[Tensor, Real]:
    """Scale the stresses back to `weight` times their limits, if they are beyond."""
    factor = min(ONE, weight * MAX_SHEAR / np.sqrt(contract(w, w) + _TINY))
    return scale(factor, w), min(max(b, -weight * MAX_BULK), weight * MAX_BULK)


@algebra
def landau_step(
    energy: Real, momentum: Vector, e: Real, u: Vector, ratio: Real, w: Tensor, b: Real
) -> tuple[Real, Vector]:
    """Improve a guess (e, u) of the rest frame of T^{tau mu} = (energy, momentum); `ratio` is p / e.

    Along the flow the problem is one-dimensional, with a pressure k e, and the speed solves
    k M v^2 - (1 + k) E v + M = 0. Only the shear stress across the flow is taken from the guess.
    """
    wu = apply(w, u)
    along = dot(u, wu) / (dot(u, u) + _TINY)
    k = max(ratio + (ONE + ratio) * (b + along), _MIN_PRESSURE)
    aligned = shift(momentum, -e * (ONE + ratio), shift(wu, -along, u))
    direction = times(ONE / energy, aligned)
    length2 = dot(direction, direction) + _TINY
    m2 = min(length2, MAX_MOMENTUM * MAX_MOMENTUM)
    v_over_m = TWO / (ONE + k + np.sqrt((ONE + k) * (ONE + k) - TWO * TWO * k * m2))
    v2 = v_over_m * v_over_m * m2
    return energy * (ONE - m2 * v_over_m), times(np.sqrt(v2 / ((ONE - v2) * length2)), direction)


@algebra
def stress_energy(e: Real, u: Vector, ratio: Real, w: Tensor, b: Real) -> tuple[Real, Vector, Tensor]:
    """T^{tau tau}, T^{tau i} and T^{ij}."""
    gamma = np.sqrt(ONE + dot(u, u))
    h = e * (ONE + ratio)
    pressure = e * ratio + h * b
    wu = apply(w, u)
    uwu = dot(u, wu)
    lever = ONE / (ONE + gamma)
    inertia = e + pressure
    momentum = shift(times(h, wu), inertia * gamma + h * uwu * lever, u)
    flux = add(scale(h, w), ONE, outer(u, shift(times(TWO * h * lever, wu), inertia + h * uwu * lever**2, u)))
    return inertia * gamma * gamma - pressure + h * uwu, momentum, add_identity(flux, pressure)


@algebra
def kinematics(
    u: Vector, du_dtau: Vector, du_dx: Vector, du_dy: Vector, du_dz: Vector, inverse_tau: Real
) -> tuple[Tensor, Vector]:
    """The symmetric velocity gradient in the rest frame, and the precession of that frame.

    The derivatives are those of the components. A cell that moves in eta also finds its axes boosted, which
    adds the Bjorken expansion to the gradient and a Wigner rotation to the Thomas precession.
    """
    gamma = np.sqrt(ONE + dot(u, u))
    du_dz = du_dz[0], du_dz[1], du_dz[2] + gamma * inverse_tau
    carried = shift(shift(times(u[0], du_dx), u[1], du_dy), u[2], du_dz)
    tilt = shift(du_dtau, ONE / (ONE + gamma), carried)
    x, y, z = shift(du_dx, u[0], tilt), shift(du_dy, u[1], tilt), shift(du_dz, u[2], tilt)
    back = times(-ONE, u)
    gradient = symmetric(
        boost(back, gamma, dot(u, x) / gamma, x)[1],
        boost(back, gamma, dot(u, y) / gamma, y)[1],
        boost(back, gamma, dot(u, z) / gamma, z)[1],
    )
    turning = shift(shift(carried, gamma, du_dtau), inverse_tau, (ZERO, ZERO, u[2]))
    return gradient, times(ONE / (ONE + gamma), cross(turning, u))


@algebra
def driving(
    gradient: Tensor, precession: Vector, w: Tensor, b: Real, local: tuple[Real, Real, Real], c: Couplings
) -> tuple[Tensor, Real]:
    """Dw + w / tau_pi and Db + b / tau_Pi, where `local` is cs^2, 1 / tau_pi and zeta / (tau_Pi h)."""
    cs2, shear_rate, bulk_modulus = local
    theta = trace(gradient)
    sigma = traceless(gradient)
    work = contract(w, sigma)
    cooling = c.dilution * (ONE + cs2) * ((ONE + b) * theta + work)  # -Dh / h

    shear = add(scale(cooling - c.delta_pipi * theta, w), -TWO * c.shear_modulus - c.lambda_piPi * b, sigma)
    shear = add(shear, -ONE, traceless(product(w, add(scale(c.tau_pipi, sigma), c.phi_7 * shear_rate, w))))
    x, y, z = rows(w)
    shear = add(shear, TWO, symmetric(cross(precession, x), cross(precession, y), cross(precession, z)))

    bulk = (cooling - c.delta_PiPi * theta) * b - bulk_modulus * theta
    return shear, bulk - c.lambda_Pipi * (ONE / THREE - cs2) * work


@algebra
def decay(x: Real) -> tuple[Real, Real]:
    """exp(-x) and (1 - exp(-x)) / x to second order, with the right limits for a short relaxation time."""
    left = ONE / (ONE + x * (ONE + HALF * x))
    return left, left * (ONE + HALF * x)
