"""A blast wave: hadrons leave a thermal source that expands sideways. Replace it with your own model.

dN/dpT ~ pT mT integral r dr I0(pT sinh(rho) / T) K1(mT cosh(rho) / T),   tanh(rho) = surface_speed r^profile
"""

import numpy as np
from scipy.special import i0, k1

MASSES = {"pion": 0.1396, "kaon": 0.4937, "proton": 0.9383}  # GeV
PARTICLES = 20_000
PT = np.linspace(0.01, 3.99, 200)  # GeV
RADII = np.linspace(0.025, 0.975, 20)[:, None]  # in units of the source's radius


def simulate(parameters: dict[str, float], rng: np.random.Generator) -> dict[str, tuple[float, float]]:
    """Each observable's value and statistical error. Take all random numbers from `rng`."""
    temperature = parameters["temperature"]
    rho = np.arctanh(parameters["surface_speed"] * RADII ** parameters["profile"])
    results = {}
    for name, mass in MASSES.items():
        mt = np.hypot(mass, PT)
        shells = RADII * i0(PT * np.sinh(rho) / temperature) * k1(mt * np.cosh(rho) / temperature)
        spectrum = PT * mt * shells.sum(axis=0)
        pt = rng.choice(PT, size=PARTICLES, p=spectrum / spectrum.sum())
        for observable, sample in ((f"mean_pT_{name}", pt), (f"share_above_1GeV_{name}", pt > 1)):
            results[observable] = (sample.mean(), sample.std() / np.sqrt(PARTICLES))
    return results
