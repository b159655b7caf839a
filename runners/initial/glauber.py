"""Centrality classes in the optical Glauber model (Miller et al., arXiv:nucl-ex/0701025)."""

from functools import lru_cache

import numpy as np
from scipy.integrate import cumulative_simpson
from scipy.interpolate import CubicSpline

from littlebang.runners.initial.nuclei import Nucleus
from littlebang.runners.model import Array


def thicknesses(pair: tuple[Nucleus, Nucleus], b: float, x: Array, y: Array) -> tuple[Array, Array]:
    """T_A and T_B for nuclei at x = -b/2 and +b/2."""
    return pair[0].thickness(np.hypot(x + b / 2, y)), pair[1].thickness(np.hypot(x - b / 2, y))


class OpticalGlauber:
    """`sigma_nn` is in fm^2."""

    def __init__(self, pair: tuple[Nucleus, Nucleus], sigma_nn: float) -> None:
        step = 0.3
        x = np.arange(-22, 22, step)
        y = np.arange(step / 2, 15, step)[:, None]
        coarse = np.linspace(0, pair[0].radius + pair[1].radius + 10, 60)
        sums = []
        for b in coarse:
            t_a, t_b = thicknesses(pair, b, x, y)
            wounded = t_a * (1 - (1 - sigma_nn * t_b / pair[1].nucleons) ** pair[1].nucleons)
            wounded += t_b * (1 - (1 - sigma_nn * t_a / pair[0].nucleons) ** pair[0].nucleons)
            sums.append([sigma_nn * np.sum(t_a * t_b), wounded.sum()])
        self._b = np.linspace(0, coarse[-1], 2000)
        collisions, self._participants = np.exp(
            CubicSpline(coarse, np.log(2 * step**2 * np.array(sums)))(self._b)
        ).T
        weight = 2 * np.pi * self._b * -np.expm1(-collisions)
        within = cumulative_simpson(weight, x=self._b, initial=0)
        self.cross_section = float(within[-1])
        """Inelastic, in fm^2."""
        self._percentile = 100 * within / within[-1]
        self._summed = (
            100 * cumulative_simpson(weight * self._participants, x=self._b, initial=0) / within[-1]
        )

    def participants(self, centrality: tuple[float, float]) -> float:
        """The mean over a class. Classes are ranges of the impact parameter."""
        low, high = np.interp(centrality, self._percentile, self._summed)
        return float(high - low) / (centrality[1] - centrality[0])

    def impact_parameter(self, centrality: tuple[float, float]) -> float:
        """The one that has the class's mean number of participants."""
        return float(np.interp(-self.participants(centrality), -self._participants, self._b))


optical_glauber = lru_cache(maxsize=16)(OpticalGlauber)
