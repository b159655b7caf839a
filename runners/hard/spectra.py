"""The partons' spectra before any loss."""

from collections.abc import Callable
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy.interpolate import PchipInterpolator

from littlebang.runners.hard.fragmentation import PARTONS
from littlebang.runners.hard.rates import HEAVY, LAMBDA
from littlebang.runners.model import Array, ModelInputError
from littlebang.runners.tables import read_table

ENERGIES = (62.0, 14000.0)
"""GeV. The range of the built-in fit."""
SOFTEST = 1.5
"""GeV. Partons from here up can be seen, since a collision may also give energy."""


class Spectrum(NamedTuple):
    logarithm: Callable[[Array], Array]
    """Of d sigma / d pT^2, below `end`."""
    end: float
    """GeV. There are no partons above it."""
    highest: float
    """GeV. Results up to here do not suffer from the end."""

    def __call__(self, pt: Array) -> Array:
        return np.exp(self.logarithm(np.minimum(pt, 0.999 * self.end))) * (pt < self.end)


def terms(parton: str, pt: Array, energy: Array | float) -> Array:
    """[..., term]. The logarithm of a built-in spectrum is linear in these."""
    mass = np.hypot(pt, HEAVY.get(parton, 0.0))
    scale, x = np.log(np.log(mass / LAMBDA)), np.log(2 * mass / energy)
    rest = np.log1p(-2 * pt / energy)
    powers = [scale**n * x**m for n in range(3) for m in range(5 - n)]
    return np.stack([*powers, np.log(mass), mass**-2, np.exp(x / 2), rest], axis=-1)


@cache
def fitted(parton: str, energy: float) -> Spectrum:
    """Of p+p at leading order, in mb/GeV^2 per unit of rapidity, at y = 0."""
    table = read_table(Path(__file__).with_name("spectra.csv"), required=["parton"])
    coefficients = table.matrix(table.columns[1:])[table.texts("parton").index(parton)]
    return Spectrum(partial(_fit, parton, energy, coefficients), energy / 2, 0.4 * energy)


def _fit(parton: str, energy: float, coefficients: Array, pt: Array) -> Array:
    return terms(parton, pt, energy) @ coefficients


def _between(curve: PchipInterpolator, pt: Array) -> Array:
    return np.asarray(curve(np.log(pt)))


def read_spectra(path: Path) -> dict[str, Spectrum]:
    """A table with the column pT, and d sigma / d pT^2 under the name of each parton."""
    table, found = read_table(path, required=["pT"], expected=PARTONS), {}
    pt = table.numbers("pT")
    for row in np.flatnonzero(np.diff(pt, prepend=0) <= 0)[:1]:
        raise ModelInputError(f"{table.place(row)}: pT is {pt[row]:g}, but must be positive and rise.")
    for parton in filter(table.__contains__, PARTONS):
        values = table.numbers(parton, optional=True)
        for row in np.flatnonzero(values <= 0)[:1]:
            raise ModelInputError(
                f"{table.place(row)}: {parton} is {values[row]:g}. Make it positive or empty."
            )
        own, values = pt[~np.isnan(values)], values[~np.isnan(values)]
        if len(own) < 8 or own[0] > SOFTEST:
            raise ModelInputError(f"{path}: {parton} needs at least 8 values, from {SOFTEST:g} GeV or below.")
        curve = PchipInterpolator(np.log(own), np.log(values))
        found[parton] = Spectrum(partial(_between, curve), own[-1], own[-1] / 4)
    return found
