"""The Cooper-Frye integral by quadrature, as a noise-free check of surfaces and samplers."""

import numpy as np
from scipy.special import k0, k1

from littlebang.runners.units import HBARC

PION = 0.13957


def ideal_integrals(surface, mass=PION, sign=-1, terms=8):
    """dN/dy, mean pT, v2 and v3 of one state: signed, without viscous corrections or decays.

    The rapidity integral of each term of the quantum series is a Bessel function.
    """
    nodes, weights = np.polynomial.legendre.leggauss(20)
    pts, weights = 8 * ((nodes + 1) / 2) ** 2, 8 * (nodes + 1) / 2 * weights
    phi = np.arange(24) * 2 * np.pi / 24
    directions = np.array([np.cos(phi), np.sin(phi)])
    flow = surface.velocity[:, :2] @ directions / surface.temperature
    outwards = surface.normal[:, 1:3] @ directions
    gamma = np.sqrt(1 + np.sum(surface.velocity**2, axis=1)) / surface.temperature
    spectrum = np.zeros((len(pts), len(phi)))
    for row, pt in zip(spectrum, pts, strict=True):
        mt = np.hypot(mass, pt)
        for n in range(1, terms + 1 if mt < 1.5 else 2):
            blue, z = np.exp(n * pt * flow), n * mt * gamma
            row += (-sign) ** (n + 1) * (
                mt * (surface.normal[:, 0] * k1(z)) @ blue + pt * k0(z) @ (outwards * blue)
            )
    spectrum *= (pts * weights)[:, None] * 2 * (2 * np.pi / len(phi)) / (2 * np.pi * HBARC) ** 3
    total = spectrum.sum()
    v2, v3 = (abs(np.sum(spectrum * np.exp(1j * n * phi))) / total for n in (2, 3))
    return {"dNdy": total, "mean_pT": np.sum(spectrum * pts[:, None]) / total, "v2": v2, "v3": v3}
