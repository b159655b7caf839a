"""Free streaming of massless partons, and Landau matching (Liu, Shen and Heinz, arXiv:1504.02160).

The partons start isotropic in the transverse plane, without longitudinal momentum. With n = (1, cos phi,
sin phi), tau T^{mu nu}(x) is then the mean over phi of n^mu n^nu tau0 e0(x - (tau - tau0) n).
"""

import numpy as np
from pydantic import Field
from scipy import fft

from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.medium import Medium
from littlebang.runners.model import Array
from littlebang.runners.settings import Settings

SOURCE = "Free streaming and Landau matching: Liu, Shen and Heinz, arXiv:1504.02160"
VERSION = 1
_TRACE = 1e-10


def streamed(density: Array, distance: float) -> Array:
    """[mu, nu, y, x], for a distance in cells. Each direction adds a positive density, so T is timelike."""
    spectrum, directions = fft.rfft2(density), 4 * int(np.ceil(3 + 1.2 * distance))
    kx, ky = fft.rfftfreq(density.shape[1]), fft.fftfreq(density.shape[0])[:, None]
    phi = 2 * np.pi * (np.arange(directions) + 0.5) / directions
    n, turn = np.array([np.ones(directions), np.cos(phi), np.sin(phi)]), -2j * np.pi * distance
    moved = [
        fft.irfft2(spectrum * np.exp(turn * x * kx) * np.exp(turn * y * ky), density.shape).clip(0)
        for _, x, y in n.T
    ]
    return np.tensordot(n[:, None] * n / directions, np.array(moved), 1)


def landau_frame(tensor: Array) -> tuple[Array, Array, Array]:
    """e, u^i and the rest frame's pressures P^ij, for a traceless T [mu, nu, ...] without a z part."""
    (tt, tx, ty), (_, xx, xy), (_, _, yy) = tensor
    # e is the largest root of e^3 - a e - b, the characteristic polynomial of T^mu_nu.
    a = (tt**2 + xx**2 + yy**2) / 2 + xy**2 - tx**2 - ty**2
    b = tt * (xx * yy - xy**2) - tx**2 * yy - ty**2 * xx + 2 * tx * ty * xy
    e = 2 * np.sqrt(a / 3) * np.cos(np.arccos(np.clip(b / 2 * (3 / a) ** 1.5, -1, 1)) / 3)
    v = np.array([(yy + e) * tx - xy * ty, (xx + e) * ty - xy * tx]) / ((xx + e) * (yy + e) - xy**2)
    gamma = 1 / np.sqrt(1 - np.sum(v**2, axis=0))
    u = gamma * v
    back = np.eye(2).reshape(2, 2, *[1] * e.ndim) - u[:, None] * u / (gamma * (gamma + 1))
    return e, u, np.einsum("ik...,kl...,lj...->ij...", back, tensor[1:, 1:] - e * u[:, None] * u, back)


class FreeStreaming(Settings):
    time: float = Field(ge=0.01, le=10)
    """fm. The proper time at which hydro takes over."""

    def run(self, medium: Medium, eos: EquationOfState) -> Medium:
        """`medium` must be at rest, and end in vacuum."""
        distance = (self.time - medium.tau) / medium.spacing
        margin = int(np.ceil(distance))
        room = [
            (margin, fft.next_fast_len(size + 2 * margin, real=True) - size - margin)
            for size in medium.energy.shape
        ]
        tensor = streamed(np.pad(medium.energy, room), distance) * (medium.tau / self.time)
        # A trace of isotropic matter gives even a lone beam a rest frame.
        trace = _TRACE * max(tensor.max(), 1e-3) * np.diag([1, 0.5, 0.5])
        energy, velocity, pressures = landau_frame(tensor + trace[..., None, None])
        return Medium(
            tau=self.time,
            spacing=medium.spacing,
            corner=(medium.corner[0] - margin * medium.spacing, medium.corner[1] - margin * medium.spacing),
            energy=energy,
            velocity=velocity,
            shear=np.array([pressures[0, 0] - energy / 3, pressures[0, 1], pressures[1, 1] - energy / 3]),
            bulk=energy / 3 - eos.pressure(energy),
            collisions=None if medium.collisions is None else np.pad(medium.collisions, room),
        )
