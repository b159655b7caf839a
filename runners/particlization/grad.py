"""Grad's correction, with the same coefficients for all species and no diffusion of charges:

    df / f (1 -+ f) = c_pi p.pi.p + Pi (c_m m^2 + c_E E^2 + E (c_B B + c_Q Q + c_S S)).

They give the hadrons the fluid's stresses, and leave the energy density and all charges as they are.
"""

import numpy as np

from littlebang.runners.hadrons.gas import SIGNS, HadronGas
from littlebang.runners.jit import algebra
from littlebang.runners.model import Array
from littlebang.runners.tensors import Tensor, Vector, apply, dot, trace, traceless


def coefficients(gas: HadronGas, temperature: float, fugacities: Array) -> Array:
    """c_pi, c_m, c_E, c_B, c_Q and c_S, for stresses in units of the energy density."""

    def terms(mass: Array, p: Array, energy: Array) -> list[Array]:
        room = 1 / (1 + SIGNS[:, None, None] * np.exp(-energy / temperature))
        causes, effects = (mass**2, energy**2, energy), (energy, 1, p**2 / (3 * energy))
        return [energy, room * p**4 / energy, *(room * a * b for a in effects for b in causes)]

    energy, fourth, *rest = gas.moments(temperature, terms) * fugacities
    one, charges = np.ones((1, len(energy))), gas.charges.T
    moments = np.reshape(rest, (3, 3, -1))[[0, 1, 1, 1, 2]][:, [0, 1, 2, 2, 2]]
    matrix = np.einsum(
        "jks,js,ks->jk", moments, np.vstack([one, charges, one]), np.vstack([one, one, charges])
    )
    return energy.sum() * np.array([7.5 / fourth.sum(), *np.linalg.solve(matrix, np.eye(5)[4])])


@algebra
def weight(stress: Tensor, c: Array, charges: Array, p: Vector, energy: float, room: float) -> float:
    """1 + df / f, kept between 0 and 2. `stress` is pi + Pi, and `room` is 1 -+ f."""
    bulk = c[1] * (energy * energy - dot(p, p)) + c[2] * energy * energy
    bulk += energy * (c[3] * charges[0] + c[4] * charges[1] + c[5] * charges[2])
    change = c[0] * dot(p, apply(traceless(stress), p)) + trace(stress) / 3 * bulk
    return 1 + min(max(room * change, -1.0), 1.0)
