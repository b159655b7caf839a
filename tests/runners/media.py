"""The closed-form medium and spectra of the DREENA-A benchmark."""

import numpy as np

from littlebang.runners.medium import History

SPECTRA = {"charm": (2.5, 5.8), "bottom": (6, 5.8), "gluon": (1, 6.2), "up": (1, 5.6)}


def fireball(*, hottest=0.36, widths=(2.0, 2.8), speeds=(0.45, 0.35), births=(1.6, 2.2), end=12, step=0.25):
    times, axis = np.arange(1, end, 0.4 * step), np.arange(-16, 16.1, step)
    tau, y, x = np.meshgrid(times, axis, axis, indexing="ij", sparse=True)
    rx2, ry2 = (width**2 + speed**2 * (tau - 1) ** 2 for width, speed in zip(widths, speeds, strict=True))
    cubed = np.prod(widths) / (tau * np.sqrt(rx2 * ry2)) * np.exp(-(x**2) / (2 * rx2) - y**2 / (2 * ry2))
    density = np.exp(-(x[0] ** 2) / (2 * births[0] ** 2) - y[0] ** 2 / (2 * births[1] ** 2))
    return History(times=times, axis=axis, temperature=hottest * np.cbrt(cubed), collisions=density)


def write_spectra(folder, end=2000):
    pt = np.geomspace(1, end, 200)
    columns = [(1 + pt**2 / a**2) ** (-n / 2) for a, n in SPECTRA.values()]
    header = ",".join(["pT", *SPECTRA])
    np.savetxt(
        folder / "spectra.csv", np.transpose([pt, *columns]), delimiter=",", header=header, comments=""
    )
    return "spectra.csv"
