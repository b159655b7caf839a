"""Make the coefficients of `runners/hard/spectra.csv`: parton spectra of p+p at leading order, at y = 0.

`python spectra.py compute FILE` takes the proton's structure, NNPDF2.3 LO, from the module pythia8.
`python spectra.py fit FILE` needs littlebang, and prints the table.
"""

import sys
from collections.abc import Callable

import numpy as np

ENERGIES = (62.0, 130, 200, 500, 900, 2760, 5020, 8000, 14000)
LIGHT = {"gluon": 21, "up": 2, "upbar": -2, "down": 1, "downbar": -1, "strange": 3}
HEAVY = {"charm": 1.2, "bottom": 4.75}
QUARKS = (1, -1, 2, -2, 3, -3)
MILLIBARN_GEV2 = 0.38938


def light(code: int, a: dict, b: dict, t: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Densities times squared amplitudes, with s = 1. At y = 0 the two beams give the same."""
    t_channel, u_channel, s_channel = (1 + u**2) / t**2, (1 + t**2) / u**2, t**2 + u**2
    compton, fusion = t_channel - 4 / 9 * (1 + u**2) / u, s_channel * (1 / (6 * t * u) - 3 / 8)
    quarks, pairs = sum(b[q] for q in QUARKS), sum(a[q] * b[-q] for q in QUARKS)
    if code == 21:
        gluons = 4.5 * (3 - t * u - u / t**2 - t / u**2)
        return a[21] * (b[21] * gluons + 2 * quarks * compton) + pairs * 64 / 9 * fusion
    scattered = 2 * b[21] * compton + 8 / 9 * quarks * t_channel
    scattered += (
        b[code] * (4 / 9 * (u_channel - t_channel) - 8 / 27 / (u * t)) - b[-code] * 16 / 27 * u**2 / t
    )
    return a[code] * scattered + a[21] * b[21] * fusion + pairs * 4 / 9 * s_channel


def heavy(rho: np.ndarray, a: dict, b: dict, t: np.ndarray, u: np.ndarray) -> np.ndarray:
    """Pair creation, with rho = 4 M^2 / s, and t and u less M^2."""
    fusion = (1 / (6 * t * u) - 3 / 8) * (t**2 + u**2 + rho - rho**2 / (4 * t * u))
    return a[21] * b[21] * fusion + sum(a[q] * b[-q] for q in QUARKS) * 4 / 9 * (t**2 + u**2 + rho / 2)


def cross_section(
    parton: str, pt: float, energy: float, density: Callable[[int, float, float], float]
) -> float:
    """d sigma / d pT^2 dy in mb/GeV^2, at the scale mT."""
    mass = np.hypot(pt, HEAVY.get(parton, 0))
    nodes, weights = np.polynomial.legendre.leggauss(48)
    recoil = np.exp((reach := np.log(energy / mass - 1)) * nodes)
    xs = mass / energy * (1 + recoil), mass / energy * (1 + 1 / recoil)
    a, b = (
        {code: np.array([density(code, x, mass**2) for x in own]) for code in (21, *QUARKS)} for own in xs
    )
    s, t, u = xs[0] * xs[1] * energy**2, -1 / (1 + 1 / recoil), -1 / (1 + recoil)
    found = (
        heavy(4 * HEAVY[parton] ** 2 / s, a, b, t, u) if parton in HEAVY else light(LIGHT[parton], a, b, t, u)
    )
    coupling = 1 / (1 / 0.130 + 23 / (6 * np.pi) * np.log(mass / 91.19))
    return MILLIBARN_GEV2 * np.pi * coupling**2 * reach * weights @ (found / s**2)


def compute() -> np.ndarray:
    """Rows of energy, pT and the spectrum of each parton."""
    import pythia8

    pythia = pythia8.Pythia("", False)
    density = pythia.getPDFPtr(2212).xf
    return np.array(
        [
            [energy, pt, *(cross_section(parton, pt, energy, density) for parton in HEAVY | LIGHT)]
            for energy in ENERGIES
            for pt in np.geomspace(1.5, 0.35 * energy, 60)
        ]
    )


def fit(rows: np.ndarray) -> None:
    from littlebang.runners.hard.spectra import terms

    for column, parton in enumerate(HEAVY | LIGHT, 2):
        matrix, values = terms(parton, rows[:, 1], rows[:, 0]), np.log(rows[:, column])
        weights = 1 / (1 + (rows[:, 1] / rows[:, 0] / 0.15) ** 4 + (3 / rows[:, 1]) ** 2)
        best = np.linalg.lstsq(matrix * weights[:, None], values * weights)[0]
        if column == 2:
            print("parton," + ",".join(f"c{n}" for n in range(len(best))))
        print(parton + "," + ",".join(f"{each:.7g}" for each in best))
        miss = (matrix @ best - values)[(rows[:, 1] > 5) & (rows[:, 1] < 0.2 * rows[:, 0])]
        print(f"{parton}: rms {miss.std():.3f}, worst {np.abs(miss).max():.3f}", file=sys.stderr)


if __name__ == "__main__":
    if sys.argv[1] == "compute":
        np.save(sys.argv[2], compute())
    else:
        fit(np.load(sys.argv[2]))
