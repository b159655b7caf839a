"""From what a parton meets on its path to the suppression of a spectrum, with all fluctuations."""

import numpy as np
from scipy import fft

from littlebang.runners.hard.interpolation import basis
from littlebang.runners.hard.spectra import SOFTEST, Spectrum
from littlebang.runners.hard.tables import LOSSES, MOMENTA, Table
from littlebang.runners.model import Array

LOWEST = 5.0
"""GeV. The lowest pT of the results."""
_DAMPING = np.exp(-10 * LOSSES)
"""Keeps losses of more than the whole momentum from wrapping round in the Fourier transform."""
_DEVIATES, _CHANCES = np.polynomial.hermite_e.hermegauss(9)
_MOST_RADIATED = 30.0
"""GeV, in DREENA-A's form."""


def quenching_weights(stays: Array, table: Table) -> Array:
    """[path, momentum, loss]: the chance of each loss, from any number of independent gluons."""
    gluons = (stays @ table.gluons.reshape(len(table.gluons), -1)).reshape(len(stays), len(MOMENTA), -1)
    return np.asarray(fft.irfft(np.exp(fft.rfft(gluons * _DAMPING))) / _DAMPING)


class Convolution:
    """For one spectrum. Collisional losses have the variance 2 `temperature` times their mean."""

    def __init__(self, spectrum: Spectrum, temperature: float, *, conserving: bool, heavy: bool) -> None:
        top = min(spectrum.end, MOMENTA[-1])
        self._temperature, self._conserving = temperature, conserving
        self.pt = np.geomspace(LOWEST, 0.8 * top, 32)
        self.before = spectrum(self.pt)
        self._nodes = np.linspace(np.log(SOFTEST), np.log(0.95 * top), 64)
        fine = np.linspace(self._nodes[0], self._nodes[-1], 2048)
        self._logarithms = fine, spectrum.logarithm(np.exp(fine))
        after = np.exp(self._nodes)[:, None]
        before = after / (1 - LOSSES)
        weights = spectrum(before) / spectrum(after) / (1 - LOSSES) ** (1 + conserving) * (before <= top)
        if not conserving:
            most = np.minimum(_MOST_RADIATED / (after + _MOST_RADIATED), 1 if heavy else 0.5)
            weights *= np.clip((most - LOSSES) * len(LOSSES) + 0.5, 0, 1)
        spread = weights[..., None] * basis(np.log(MOMENTA), np.log(np.minimum(before, top)))
        self._radiation = spread.mT.reshape(len(after), -1)

    def ratios(self, chances: Array, collisions: Array) -> Array:
        """[path, pt]: R_AA, from `quenching_weights` and the mean collisional loss [path, momentum]."""

        def along(values: Array, nodes: Array, pt: Array) -> Array:
            return np.einsum("pn,pqkn->pqk", values, basis(nodes, np.log(pt)))

        def mean_loss(pt: Array) -> Array:
            return np.maximum(along(collisions, np.log(MOMENTA), pt), 0) + 1e-12

        radiated = np.log(np.maximum(chances.reshape(len(chances), -1) @ self._radiation.T, 1e-12))
        pt = self.pt[:, None]
        mean = mean_loss(np.broadcast_to(pt, (len(chances), *pt.shape)))
        loss = mean + np.sqrt(2 * self._temperature * mean) * _DEVIATES
        before = np.clip(pt + loss, SOFTEST, np.exp(self._nodes[-1]))
        found = np.exp(along(radiated, self._nodes, before)) * before / pt
        if self._conserving:  # The Gaussian is then that of the momentum before the loss.
            own = mean_loss(before)
            found *= np.sqrt(mean / own) * np.exp(
                (_DEVIATES**2 - (loss - own) ** 2 / (2 * self._temperature * own)) / 2
            )
        found *= np.exp(np.interp(np.log(before), *self._logarithms)) / self.before[:, None]
        return found @ _CHANCES / _CHANCES.sum()
