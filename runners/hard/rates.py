"""Radiation and collisions of a parton in a dynamical plasma. docs/energy-loss.md has the equations."""

from dataclasses import dataclass

import numpy as np
from scipy.special import lambertw

from littlebang.runners.hard.interpolation import gauss
from littlebang.runners.jit import inline, kernel, leaf
from littlebang.runners.model import Array
from littlebang.runners.units import HBARC

LAMBDA = 0.2
"""GeV."""
_DEBYE_SCALE = 0.197
"""GeV. The authors' tables have this in front of the Debye mass, where the gap equation has `LAMBDA`."""
HEAVY = {"charm": 1.2, "bottom": 4.75}
"""Masses in GeV."""
_HARDEST_SCATTERER = 5.0
"""GeV."""
_STEP = 0.12
"""Of the midpoint rule in `_stretched` Q."""


@inline
def _logarithm(squared: float) -> float:
    return float(np.log(squared / LAMBDA**2))


@inline
def _stretched(big_q: float, root_chi: float, k_max: float, debye: float) -> tuple[float, float]:
    """A variable in which the integrand is smooth, also where k ends, and its derivative by Q."""
    value = 2 * np.arcsinh(big_q / root_chi) + np.arcsinh((big_q - k_max) / debye) / 2
    return value, 2 / np.sqrt(big_q**2 + root_chi**2) + 0.5 / np.sqrt((big_q - k_max) ** 2 + debye**2)


@leaf
def _over_k(
    big_q: float, x: float, chi: float, ends: tuple[float, float], masses: tuple[float, float], rule: Array
) -> float:
    """The integral over the vector k at one Q, without the phase. The angle has a closed form."""
    (k_max, q_max), magnetic = ends, masses[0]
    low, high = (
        np.arcsinh(-min(big_q, q_max) / magnetic),
        np.arcsinh(min(k_max - big_q, q_max) / magnetic),
    )
    total, inverse = 0.0, 1 / (big_q**2 + chi)
    for node in range(rule.shape[1]):
        growth = np.exp(low + (high - low) * rule[0, node])
        k = big_q + magnetic * (growth - 1 / growth) / 2
        near, far, both = (big_q - k) ** 2, (big_q + k) ** 2, 0.0
        for side in range(2):
            squared = masses[side] ** 2
            angle = 1 / np.sqrt((near + squared) * (far + squared))
            if far > q_max**2:
                tangent = (far + squared) * (q_max**2 - near) / ((near + squared) * (far - q_max**2))
                angle *= 2 / np.pi * np.arctan(np.sqrt(tangent))
            current = big_q**2 * inverse - (big_q**2 + k**2 + squared) / (2 * (k**2 + chi))
            both += (1 - 2 * side) * angle * current
        total += rule[1, node] * k * (growth + 1 / growth) * both / _logarithm((k**2 + chi) / x)
    return float(total * magnetic * (high - low) * inverse)


@kernel
def _radiation(
    xs: Array,
    times: Array,
    energy: float,
    mass: float,
    q_max: float,
    masses: tuple[float, float],
    rule: Array,
) -> Array:
    found, debye = np.zeros((len(xs), len(times))), masses[1]
    for row, x in enumerate(xs):
        chi, k_max = (mass * x) ** 2 + debye**2 / 2, 2 * x * (1 - x) * energy
        start = _stretched(0.0, np.sqrt(chi), k_max, debye)[0]
        span = _stretched(k_max + q_max, np.sqrt(chi), k_max, debye)[0] - start
        steps, big_q = int(span / _STEP) + 16, 0.0
        for step in range(steps):
            for _ in range(3):
                value, slope = _stretched(big_q, np.sqrt(chi), k_max, debye)
                big_q += (start + (step + 0.5) * span / steps - value) / slope
            width = 2 * big_q * span / steps / slope
            weight = width * _over_k(big_q, x, chi, (k_max, q_max), masses, rule) / x
            for column, time in enumerate(times):
                # A cosine that turns faster than the steps can follow averages to zero.
                pace = time / (2 * x * energy * HBARC)
                blur = (pace * width / 2.5) ** 6
                wave = np.cos(pace * (big_q**2 + chi)) * np.exp(-blur) if blur < 20 else 0.0
                found[row, column] += weight * (1 - wave)
    return found


@dataclass(frozen=True)
class Rates:
    """Momenta and temperatures are in GeV, and times in fm since the collision."""

    parton: str
    """charm, bottom, gluon or light."""
    flavours: float = 3.0
    magnetic_ratio: float = 0.6

    @property
    def _casimir(self) -> float:
        return 3.0 if self.parton == "gluon" else 4 / 3

    @property
    def _strength(self) -> float:
        """The coupling times its logarithm."""
        return 4 * np.pi / (11 - 2 * self.flavours / 3)

    def _coupling(self, squared: float) -> float:
        return self._strength / _logarithm(squared)

    def debye_mass(self, temperature: float) -> float:
        a = 4 * np.pi * (1 + self.flavours / 6) * self._strength * (temperature / LAMBDA) ** 2
        return float(_DEBYE_SCALE * np.sqrt(a / lambertw(a).real))

    def mass(self, temperature: float) -> float:
        thermal = self.debye_mass(temperature) / np.sqrt(2 if self.parton == "gluon" else 6)
        return float(HEAVY.get(self.parton, thermal))

    def fractions(self, momentum: float, temperature: float) -> tuple[float, float]:
        """The least and the most that a gluon can take."""
        mass = self.mass(temperature)
        total = momentum + np.hypot(momentum, mass)
        least = self.debye_mass(temperature) / np.sqrt(2) / total
        return least, 0.5 if self.parton == "gluon" else 1 - mass / total

    def radiation(self, momentum: float, temperature: float, xs: Array, times: Array) -> Array:
        """[x, time]: d^2 N / dx d tau in 1/fm."""
        mass, debye = self.mass(temperature), self.debye_mass(temperature)
        energy, masses = np.hypot(momentum, mass), (self.magnetic_ratio * debye, debye)
        front = 6 * self._casimir * temperature * self._coupling(energy * temperature) * self._strength
        q_max, rule = np.sqrt(4 * energy * temperature), np.array(gauss(0.0, 1.0, 28))
        return front / (np.pi * HBARC) * _radiation(xs, times, energy, mass, q_max, masses, rule)

    def collisions(self, momentum: float, temperature: float) -> float:
        """dE / d tau in GeV/fm."""
        energy, debye = np.hypot(momentum, self.mass(temperature)), self.debye_mass(temperature)
        speed, (root, weights) = momentum / energy, gauss(0.0, np.sqrt(_HARDEST_SCATTERER), 24)
        k, weights = root**2, 2 * root * weights
        weights = weights * (3 / np.expm1(k / temperature) + self.flavours / (np.exp(k / temperature) + 1))
        kinematic = np.maximum(k, 2 * k * (1 - k / energy) / (1 - speed + 2 * k / energy))
        q_max = np.minimum(np.sqrt(6 * energy * temperature), kinematic)
        # The range of omega has a kink in q, so there are two pieces.
        edges = np.arcsinh(np.array([0 * k, np.minimum(2 * k / (1 + speed), q_max), q_max]) / debye)
        u, du = gauss(edges[:-1], edges[1:], 16)
        q, weights = debye * np.sinh(u), weights[:, None] * debye * np.cosh(u) * du
        omega, d_omega = gauss(np.clip(q - 2 * k[:, None], -speed * q, speed * q), speed * q, 16)
        squared = _amplitude(k[:, None, None], q[..., None], omega, speed, debye**2)
        couplings = self._coupling(energy * temperature) * self._coupling(debye**2)
        total = np.sum(weights[..., None] * d_omega * omega * squared)
        return float(2 * self._casimir / (np.pi * speed**2 * HBARC) * couplings * total)


def _amplitude(k: Array, q: Array, omega: Array, speed: float, debye_squared: float) -> Array:
    """The squared matrix element, with the propagators of hard thermal loops."""
    ratio, virtuality, total = omega / q, q**2 - omega**2, (2 * k + omega) ** 2
    landau = ratio * (np.arctanh(ratio) - 0.5j * np.pi)
    electric = np.abs(q**2 + debye_squared * (1 - landau)) ** 2
    magnetic = np.abs(virtuality + debye_squared / 2 * (ratio**2 + (1 - ratio**2) * landau)) ** 2
    transverse = (1 - ratio**2) * (total + q**2) * (speed**2 - ratio**2) / 4
    return (total - q**2) / (2 * electric) + transverse / magnetic
