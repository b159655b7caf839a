"""What flows through a surface in three dimensions."""

import numpy as np

from littlebang.runners.jit import kernel
from littlebang.runners.medium import Shell
from littlebang.runners.model import Array
from littlebang.runners.tensors import apply, boost, dot, shift
from littlebang.runners.units import NUCLEON_MASS


@kernel
def _sums(
    eta: Array, normal: Array, velocity: Array, shear: Array, scalars: tuple[Array, Array, Array]
) -> Array:
    sums, (energy, load, pressure) = np.zeros(3), scalars
    for i in range(len(eta)):
        n, w = normal[i], shear[i]
        u = np.float64(velocity[i, 0]), np.float64(velocity[i, 1]), np.float64(velocity[i, 2])
        gamma = np.sqrt(1 + dot(u, u))
        volume, area = boost(u, gamma, n[0], (n[1], n[2], n[3]))
        pushed = shift(apply((w[0], w[1], w[2], w[3], w[4], w[5]), area), pressure[i], area)
        time, space = boost(u, gamma, energy[i] * volume, pushed)
        rise = np.exp(np.float64(eta[i]))
        sums[0] += ((time + space[2]) * rise + (time - space[2]) / rise) / 2
        sums[1] += volume * energy[i] * load[i]
        lacking = max(abs(load[i]) - 1, 0) * energy[i] * max(volume, 0)
        sums[2] += lacking * ((gamma + u[2]) * rise + (gamma - u[2]) / rise) / 2
    return sums


def outflow(shell: Shell, pressure: Array) -> Array:
    """Energy and baryon number, less what flows in; and the energy that the baryons' masses lack."""
    scalars = shell.energy, shell.load, pressure + shell.bulk
    return _sums(shell.position[:, 3], shell.normal, shell.velocity, shell.shear, scalars) / [
        1,
        NUCLEON_MASS,
        1,
    ]
