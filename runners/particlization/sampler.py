"""Cooper-Frye sampling: E dN/d^3p = sum over elements of f(p) max(p.dSigma, 0) / (2 pi hbar c)^3.

In an element's rest frame, f(p) = f(-p), and the mean of max(p.dSigma / E, 0) over p and -p is at most
max(dSigma_0, (dSigma_0 + |dSigma|) / 2). Candidates are drawn for that volume, and each is kept, reversed or
dropped. So few are dropped, the multiplicity is Poissonian, and nothing is tabulated per element and species.
The work per event does not depend on the number of elements.
"""

from collections.abc import Collection, Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from littlebang.runners.hadrons.gas import HadronGas
from littlebang.runners.jit import algebra, kernel, leaf
from littlebang.runners.medium import Surface
from littlebang.runners.model import Array
from littlebang.runners.particles import Particles
from littlebang.runners.particlization.corrections import deformation, moment_table, reachable
from littlebang.runners.particlization.momenta import stretch, stretch_table
from littlebang.runners.tensors import Vector, boost, dot, times

# An element's row, which is one cache line: tau, x, y; u; the rest-frame normal over its bound; A.
_VELOCITY, _NORMAL, _DEFORMATION, _COLUMNS = 3, 6, 10, 16
_BATCH = 256


class _Choice(NamedTuple):
    """Draws an index in constant time, by the guide table of Chen and Asau."""

    cumulative: Array
    guide: Array


def _choice(weights: Array) -> _Choice:
    cumulative = np.concatenate([[0], np.cumsum(weights)])
    cumulative /= cumulative[-1]
    starts = np.arange(len(weights)) / len(weights)
    return _Choice(cumulative, (np.searchsorted(cumulative, starts, side="right") - 1).astype(np.uint32))


@algebra
def _choose(choice: _Choice, uniform: float) -> int:
    index = np.int64(choice.guide[np.uint64(uniform * len(choice.guide))])
    while choice.cumulative[np.uint64(index + 1)] <= uniform:
        index += 1
    return index  # type: ignore[return-value]


class _States(NamedTuple):
    """The populated mass bins of all species."""

    choice: _Choice
    pdg: Array
    fermion: Array
    lowest: Array
    width: Array


@lru_cache(maxsize=8)
def _states(gas: HadronGas, temperature: float) -> _States:
    densities, edges = gas.densities(temperature), gas.species.mass_edges
    sharp = edges[:, 0] == edges[:, -1]
    densities[sharp, 0] = densities[sharp].sum(axis=1)
    densities[sharp, 1:] = 0
    species, bins = np.nonzero(densities)
    lowest = edges[species, bins]
    return _States(
        _choice(densities[species, bins]),
        gas.species.pdg[species],
        gas.fermion[species].astype(np.uint8),
        lowest,
        edges[species, bins + 1] - lowest,
    )


@algebra
def _vector(row: Array, first: int) -> Vector:
    return np.float64(row[first]), np.float64(row[first + 1]), np.float64(row[first + 2])


@leaf
def _prepare(
    surface: tuple[Array, Array, Array, Array, Array],
    pressure: float,
    table: Array,
    elements: Array,
    weights: Array,
) -> float:
    """Fill each element's row and its effective volume. Stresses are in units of the energy density.

    Returns the volume whose stresses are out of reach.
    """
    unmatched = 0.0
    position, normal, velocity, shear, bulk = surface
    for i in range(len(weights)):
        u, row, w = _vector(velocity[i], 0), elements[i], shear[i]
        # A covariant vector goes into the rest frame as a contravariant one leaves it.
        volume, area = boost(u, np.sqrt(1 + dot(u, u)), normal[i, 0], _vector(normal[i], 1))
        bound = max(volume, (volume + np.sqrt(dot(area, area))) / 2)
        if bound <= 0:
            continue
        shape, mean, changed = reachable((w[0], w[1], w[2], w[3], w[4], w[5]), pressure + bulk[i], pressure)
        a, density = deformation(shape, mean, table)
        weights[i] = bound * density
        unmatched += changed * weights[i]
        row[_NORMAL] = volume / bound
        for k in range(3):
            row[k], row[_VELOCITY + k], row[_NORMAL + 1 + k] = position[i, k], u[k], area[k] / bound
        for k in range(6):
            row[_DEFORMATION + k] = a[k]
    return unmatched


@kernel
def _sample(
    rng: np.random.Generator,
    candidates: Array,
    elements: Array,
    where: _Choice,
    states: _States,
    table: Array,
    temperature: float,
    half_width: float,
    out: tuple[Array, Array, Array, Array],
) -> None:
    """Works in batches, stage by stage, so that the cache misses of many candidates overlap."""
    offsets, pdg, position, momentum = out
    element, state = np.empty(_BATCH, np.uint64), np.empty(_BATCH, np.uint64)
    uniform, normal = np.empty((_BATCH, 3)), np.empty((_BATCH, 3))
    kept = np.empty(_BATCH, np.uint64)
    count = 0
    for event in range(len(candidates)):
        for start in range(0, candidates[event], _BATCH):
            size = min(_BATCH, candidates[event] - start)
            for i in range(size):
                for k in range(3):
                    uniform[i, k], normal[i, k] = rng.random(), rng.standard_normal()
            for i in range(size):
                element[i], state[i] = _choose(where, uniform[i, 0]), _choose(states.choice, uniform[i, 1])

            accepted = 0
            for i in range(size):
                row, s = elements[element[i]], state[i]
                # Where the uniform number fell within its bin is a new uniform number.
                low, high = states.choice.cumulative[s], states.choice.cumulative[s + np.uint64(1)]
                mass = states.lowest[s] + states.width[s] * (uniform[i, 1] - low) / (high - low)
                n = _vector(normal[i], 0)
                n = times(
                    temperature * stretch(table, states.fermion[s], mass / temperature, np.sqrt(dot(n, n))), n
                )
                a, b = _vector(row, _DEFORMATION), _vector(row, _DEFORMATION + 3)
                p = a[0] * n[0], a[1] * n[0] + b[0] * n[1], a[2] * n[0] + b[1] * n[1] + b[2] * n[2]
                energy = np.sqrt(mass * mass + dot(p, p))
                outflow = dot(p, _vector(row, _NORMAL + 1)) / energy
                forwards, backwards = max(row[_NORMAL] + outflow, 0), max(row[_NORMAL] - outflow, 0)
                p = times(np.copysign(1.0, forwards - 2 * uniform[i, 2]), p)
                target = momentum[np.uint64(count + accepted)]
                target[0], target[1], target[2], target[3] = energy, p[0], p[1], p[2]
                kept[accepted] = i
                accepted += 2 * uniform[i, 2] < forwards + backwards

            for j in range(accepted):
                index = np.uint64(count + j)
                row, target, place = elements[element[kept[j]]], momentum[index], position[index]
                u = _vector(row, _VELOCITY)
                energy, p = boost(u, np.sqrt(1 + dot(u, u)), target[0], _vector(target, 1))
                rise = np.exp(half_width * (2 * rng.random() - 1))
                cosh, sinh = (rise + 1 / rise) / 2, (rise - 1 / rise) / 2
                target[0], target[3] = cosh * energy + sinh * p[2], sinh * energy + cosh * p[2]
                target[1], target[2] = p[0], p[1]
                place[0], place[1], place[2], place[3] = cosh * row[0], row[1], row[2], sinh * row[0]
                pdg[index] = states.pdg[state[kept[j]]]
            count += accepted
        offsets[event + 1] = count


class Sampler:
    """Draws events from a boost-invariant surface, flat in space-time rapidity within +-`half_width`."""

    def __init__(
        self,
        surface: Surface,
        gas: HadronGas,
        *,
        corrections: Collection[str] = ("shear", "bulk"),
        half_width: float = 1.0,
        cyclic: bool = True,
    ) -> None:
        self._temperature, self._half_width, self._cyclic = surface.temperature, half_width, cyclic
        thermal = gas.at(surface.temperature)
        energy = thermal.energy
        shear = surface.shear * (("shear" in corrections) / energy)
        bulk = surface.bulk * (("bulk" in corrections) / energy)
        self._elements, weights = np.zeros((len(bulk), _COLUMNS), np.float32), np.zeros(len(bulk))
        fields = surface.position, surface.normal, surface.velocity, shear, bulk
        unmatched = _prepare(
            fields, thermal.pressure / energy, moment_table(gas, surface.temperature), self._elements, weights
        )
        self.candidates = 2 * half_width * thermal.density * float(weights.sum())
        """The mean number of candidates in an event: somewhat more than that of hadrons."""
        self.unmatched = unmatched / (weights.sum() or 1)
        """The share of the hadrons that come from where no particles can have the fluid's stresses."""
        self._where = _choice(weights if self.candidates else np.ones(1))
        self._states = _states(gas, surface.temperature)

    def batches(self, sizes: Sequence[int], rng: np.random.Generator) -> Iterator[Particles]:
        return (self.sample(size, rng) for size in sizes)

    def sample(self, events: int, rng: np.random.Generator) -> Particles:
        candidates = rng.poisson(self.candidates, events)
        room = candidates.sum()
        offsets, pdg = np.zeros(events + 1, np.int64), np.empty(room, np.int32)
        position, momentum = np.empty((room, 4)), np.empty((room, 4))
        _sample(
            rng,
            candidates,
            self._elements,
            self._where,
            self._states,
            stretch_table(),
            self._temperature,
            self._half_width,
            (offsets, pdg, position, momentum),
        )
        count = offsets[-1]
        return Particles(
            offsets=offsets,
            pdg=pdg[:count],
            position=position[:count],
            momentum=momentum[:count],
            period=2 * self._half_width if self._cyclic else None,
        )
