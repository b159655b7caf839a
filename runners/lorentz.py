"""Boosts of many vectors and stresses at once, for the conventions of other programs."""

import numpy as np

from littlebang.runners.model import Array

_UPPER = np.triu_indices(3)


def along_z(vectors: Array, rapidity: Array) -> Array:
    """Contravariant four-vectors in the last axis, boosted so that their rapidity grows by `rapidity`."""
    t, x, y, z = np.moveaxis(vectors, -1, 0)
    cosh, sinh = np.cosh(rapidity), np.sinh(rapidity)
    return np.stack(np.broadcast_arrays(cosh * t + sinh * z, x, y, sinh * t + cosh * z), axis=-1)


def boosted_stress(stress: Array, rapidity: Array) -> Array:
    """`along_z` for tensors (n, 4, 4)."""
    return along_z(along_z(stress, rapidity[:, None]).mT, rapidity[:, None])


def four_velocity(velocity: Array) -> Array:
    """(n, 4), from the spatial components (n, 3)."""
    return np.column_stack([np.sqrt(1 + np.sum(velocity**2, axis=1)), velocity])


def moving_stress(shear: Array, velocity: Array) -> Array:
    """(n, 4, 4): pi^mu nu, from xx, xy, xz, yy, yz and zz in the rest frame that a pure boost reaches."""
    rest, gamma = np.zeros((len(shear), 3, 3)), four_velocity(velocity)[:, :1, None]
    rest[:, _UPPER[0], _UPPER[1]] = rest[:, _UPPER[1], _UPPER[0]] = shear
    u = velocity[:, None]
    boost = np.concatenate([u, np.eye(3) + u.mT * u / (gamma + 1)], axis=1)
    return boost @ rest @ boost.mT


def resting_stress(spatial: Array, velocity: Array) -> Array:
    """The inverse of `moving_stress`, from the same six components of pi^ij, made traceless."""
    moving, gamma = np.zeros((len(spatial), 3, 3)), four_velocity(velocity)[:, :1, None]
    moving[:, _UPPER[0], _UPPER[1]] = moving[:, _UPPER[1], _UPPER[0]] = spatial
    back = np.eye(3) - velocity[:, :, None] * velocity[:, None] / (gamma * (gamma + 1))
    rest = back @ moving @ back
    rest -= np.trace(rest, axis1=1, axis2=2)[:, None, None] * np.eye(3) / 3
    return rest[:, _UPPER[0], _UPPER[1]]
