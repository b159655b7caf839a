"""Koonin correlation functions of identical bosons, and their Gaussian radii.

C(q) = 1 + <cos q.(x1 - x2)>, with q = p1 - p2 in the longitudinally comoving frame, over pairs from one cell
of momentum (Novak et al., arXiv:1303.5769, section II.4). In a cell, the sum over pairs is
|sum exp(i q.x)|^2 - N, which takes a time linear in N. Averaged over the signs of q_out, q_side and q_long,
that square is the sum of the squares of the eight sums of products of a cosine or sine along each axis.
"""

from dataclasses import dataclass, field

import numpy as np
from pydantic import Field, model_validator

from littlebang.runners.jit import kernel
from littlebang.runners.model import Array
from littlebang.runners.observables.selection import Selection, Selector, Window
from littlebang.runners.settings import Settings
from littlebang.runners.units import HBARC

CELL_PT = 0.02
"""GeV."""
SECTORS = 24
STEPS = 8
"""Values of q along each axis, at the centres of equal bins up to q_max."""
_WAVES = 2 * STEPS

_CUBE = (np.indices((STEPS,) * 3).reshape(3, -1).T + 0.5) / STEPS
_IN_SPHERE = np.linalg.norm(_CUBE, axis=1) < 1
GRID = _CUBE[_IN_SPHERE]
"""(points, 3): q_out, q_side and q_long in units of q_max."""

LAMBDA, R_OUT, R_SIDE, R_LONG = range(4)


class Femtoscopy(Settings):
    """The fit range, in |q| and GeV."""

    q_min: float = Field(default=0.0, ge=0)
    q_max: float = Field(default=0.096, ge=0.01, le=1)

    @model_validator(mode="after")
    def _wide_enough(self) -> "Femtoscopy":
        if self.q_min > self.q_max / 2:
            raise ValueError("q_min may be at most half of q_max")
        return self


@kernel
def _sources(
    position: Array, momentum: Array, rows: Array, window: Window, rings: int
) -> tuple[Array, Array]:
    """Each boson's cell, and (x_out - beta t, x_side, x_long) in the frame where its rapidity is zero."""
    cells, places = np.empty(len(rows), np.int64), np.empty((len(rows), 3))
    for i, row in enumerate(rows):
        t, x, y, z = position[row, 0], position[row, 1], position[row, 2], position[row, 3]
        energy, px, py, pz = momentum[row, 0], momentum[row, 1], momentum[row, 2], momentum[row, 3]
        pt, mt = np.sqrt(px * px + py * py), np.sqrt(energy * energy - pz * pz)
        places[i, 0] = (x * px + y * py) / pt - pt / mt * (energy * t - pz * z) / mt
        places[i, 1] = (y * px - x * py) / pt
        places[i, 2] = (energy * z - pz * t) / mt
        ring = min(int((pt - window[0]) / (window[1] - window[0]) * rings), rings - 1)
        cells[i] = ring * SECTORS + int((np.arctan2(py, px) / (2 * np.pi) + 1) * SECTORS) % SECTORS
    return cells, places


@kernel
def _power(phases: Array, ends: Array) -> Array:
    """The squared sums [out, side, long] of each cell's waves, added over the cells, which end at `ends`."""
    waves, plane = np.empty((3, _WAVES), np.float32), np.empty(_WAVES**2, np.float32)
    amplitude, power = np.empty((_WAVES, _WAVES**2), np.float32), np.zeros((_WAVES, _WAVES**2))
    start = 0
    for end in ends:
        amplitude.fill(0)
        for i in range(start, end):
            for axis in range(3):
                wave = complex(np.cos(phases[i, axis] / 2), np.sin(phases[i, axis] / 2))
                turn = wave * wave
                for k in range(STEPS):
                    waves[axis, k], waves[axis, STEPS + k] = wave.real, wave.imag
                    wave *= turn
            for side in range(_WAVES):
                for long in range(_WAVES):
                    plane[side * _WAVES + long] = waves[1, side] * waves[2, long]
            for out in range(_WAVES):
                factor, target = waves[0, out], amplitude[out]
                for k in range(_WAVES**2):
                    target[k] += factor * plane[k]
        for out in range(_WAVES):
            for k in range(_WAVES**2):
                power[out, k] += amplitude[out, k] ** 2
        start = end
    return power


def fit_gaussian(q: Array, excess: Array) -> Array:
    """Least squares of C - 1 = lambda exp(-sum q_i^2 R_i^2) for each row of `excess`, by Gauss-Newton.

    `q` is (points, 3) in GeV. Returns (rows, 4): lambda and the radii in fm, NaN where there is no such fit.
    """
    # The model is exp(basis @ theta), with theta = (ln lambda, R_i^2).
    basis = np.column_stack([np.ones(len(q)), -((q / HBARC) ** 2)])
    squares = np.geomspace(0.3, 30, 40) ** 2
    trials = np.exp(squares[:, None] * basis[:, 1:].sum(axis=1))
    norms = np.maximum(np.sum(trials**2, axis=1), 1e-100)
    overlap = np.nan_to_num(excess) @ trials.T
    best = np.argmax(overlap / np.sqrt(norms), axis=1)
    strength = np.clip(overlap[np.arange(len(best)), best] / norms[best], 1e-3, 10)
    theta = np.column_stack([np.log(strength), *[squares[best]] * 3])
    products = (basis[:, :, None] * basis[:, None]).reshape(len(q), 16)
    for _ in range(200):
        model = np.exp(theta @ basis.T)
        normal = (model**2 @ products).reshape(-1, 4, 4) + 1e-12 * np.eye(4)
        step = np.linalg.solve(normal, ((np.nan_to_num(excess) - model) * model @ basis)[..., None])[..., 0]
        size = np.abs(step / np.column_stack([np.ones(len(step)), theta[:, 1:]])).max(axis=1)
        theta += step / np.maximum(2 * size, 1)[:, None]
        theta[:, 0] = theta[:, 0].clip(-10, 3)
        theta[:, 1:] = theta[:, 1:].clip(1e-4, 1e4)
        if size.max() < 1e-7:
            break
    found = np.column_stack([np.exp(theta[:, 0]), np.sqrt(theta[:, 1:])])
    return np.where(((size < 1e-5) & np.isfinite(excess.sum(axis=1)))[:, None], found, np.nan)


@dataclass(frozen=True)
class Correlation:
    """The number of pairs within a bin of kT, then their sums of cos(q.r) on `GRID`."""

    selection: Selection
    pt: Window
    q_max: float
    q_min: float = field(default=0.0, repr=False)
    """Matters to the fit alone, so it is not part of the name under which the sums are stored."""

    bytes_per_group = 4 * (1 + len(GRID))

    @property
    def selections(self) -> tuple[Selection, ...]:
        return (self.selection,)

    def measure(self, select: Selector) -> Array:
        """Pairs are formed across all the events. Dividing by their number keeps the sums additive."""
        particles, rows = select.particles, select(self.selection, self.pt).rows
        rings = int(np.ceil((self.pt[1] - self.pt[0]) / CELL_PT - 1e-6))
        cells, places = _sources(particles.position, particles.momentum, rows, self.pt, rings)
        counts = np.bincount(cells)
        phases = places[np.argsort(cells.astype(np.uint16), kind="stable")] * (self.q_max / STEPS / HBARC)
        power = _power(phases, np.cumsum(counts[counts > 0])).reshape((2, STEPS) * 3).sum(axis=(0, 2, 4))
        sums = np.append(np.sum(counts * (counts - 1)), power.ravel()[_IN_SPHERE] - len(rows))
        return (sums / particles.events).astype(np.float32)

    def digest(self, sums: Array) -> Array:
        q = self.q_max * GRID
        used = np.linalg.norm(q, axis=1) >= self.q_min
        return fit_gaussian(q[used], sums[:, 1:][:, used] / np.where(sums[:, :1] > 0, sums[:, :1], np.nan))
