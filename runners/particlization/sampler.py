"""Cooper-Frye sampling: E dN/d^3p = sum over elements of f(p) max(p.dSigma, 0) / (2 pi hbar c)^3.

In an element's rest frame, f(p) = f(-p), and the mean of max(p.dSigma / E, 0) over p and -p is at most
max(dSigma_0, (dSigma_0 + |dSigma|) / 2). Candidates are drawn for that volume, and each is kept, reversed or
dropped. So few are dropped, the multiplicity is Poissonian, and nothing is tabulated per element and species.
The work per event does not depend on the number of elements.
"""

from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from littlebang.runners.hadrons.gas import HadronGas
from littlebang.runners.jit import algebra, kernel
from littlebang.runners.medium import Shell, Surface
from littlebang.runners.model import Array
from littlebang.runners.particles import Particles
from littlebang.runners.particlization import grad as grads
from littlebang.runners.particlization.choice import Choice, choice, choose, choose_in, within
from littlebang.runners.particlization.elements import (
    COLUMNS,
    CORRECTION,
    NORMAL,
    VELOCITY,
    Mixing,
    Tables,
    prepare,
    vector,
)
from littlebang.runners.particlization.gases import Gases, Hadrons, family, isotherm
from littlebang.runners.particlization.momenta import stretch, stretch_table
from littlebang.runners.tensors import boost, dot, times

_BATCH = 256


class _Dense(NamedTuple):
    """What a `Shell` adds. See `Mixing` and `Family`."""

    gas: Array
    share: Array
    eta: Array
    masses: Choice
    mass_rows: Array


@algebra
def _dense_hadron(
    dense: _Dense, hadrons: Hadrons, gas: int, uniforms: tuple[float, float, float]
) -> tuple[np.uint64, float]:
    """A species and its mass."""
    count = len(hadrons.pdg)
    bins = len(hadrons.lowest) // count
    species = choose_in(hadrons.choice, gas, count, uniforms[0]) - gas * count
    first = dense.mass_rows[gas] * count
    own = choose_in(dense.masses, first + species, bins, uniforms[1]) - first * bins
    return np.uint64(species), hadrons.lowest[own] + hadrons.width[own] * uniforms[2]


@kernel
def _sample(
    rng: np.random.Generator,
    candidates: Array,
    elements: Array,
    where: Choice,
    hadrons: Hadrons,
    temperatures: Array,
    table: Array,
    dense: _Dense | None,
    grad: Array | None,
    half_width: float,
    out: tuple[Array, Array, Array, Array],
) -> None:
    """Works in batches, stage by stage, so that the cache misses of many candidates overlap."""
    offsets, pdg, position, momentum = out
    element, state, gas = np.empty(_BATCH, np.uint64), np.empty(_BATCH, np.uint64), np.zeros(_BATCH, np.int64)
    uniform, normal, masses = np.empty((_BATCH, 3)), np.empty((_BATCH, 3)), np.empty(_BATCH)
    kept = np.empty(_BATCH, np.uint64)
    count = 0
    for event in range(len(candidates)):
        for start in range(0, candidates[event], _BATCH):
            size = min(_BATCH, candidates[event] - start)
            for i in range(size):
                for k in range(3):
                    uniform[i, k], normal[i, k] = rng.random(), rng.standard_normal()
            for i in range(size):
                element[i] = choose(where, uniform[i, 0])
                if dense is None:
                    state[i] = choose(hadrons.choice, uniform[i, 1])
            for i in range(size):
                if dense is None:
                    share = within(hadrons.choice, state[i], uniform[i, 1])
                    masses[i] = hadrons.lowest[state[i]] + hadrons.width[state[i]] * share
                else:
                    gas[i] = dense.gas[element[i]] + (rng.random() < dense.share[element[i]])
                    draws = uniform[i, 1], rng.random(), rng.random()
                    state[i], masses[i] = _dense_hadron(dense, hadrons, gas[i], draws)

            accepted = 0
            for i in range(size):
                row, s, mass, temperature = elements[element[i]], state[i], masses[i], temperatures[gas[i]]
                p = vector(normal[i], 0)
                p = times(
                    temperature * stretch(table, hadrons.fermion[s], mass / temperature, np.sqrt(dot(p, p))),
                    p,
                )
                a, b, lot = vector(row, CORRECTION), vector(row, CORRECTION + 3), 2 * uniform[i, 2]
                if grad is None:
                    p = a[0] * p[0], a[1] * p[0] + b[0] * p[1], a[2] * p[0] + b[1] * p[1] + b[2] * p[2]
                energy = np.sqrt(mass * mass + dot(p, p))
                if grad is not None:
                    room = 1 / (1 + (2.0 * hadrons.fermion[s] - 1) * np.exp(-energy / temperature))
                    stress, own = (a[0], a[1], a[2], b[0], b[1], b[2]), grad[gas[i] % len(grad)]
                    lot *= 2 / max(grads.weight(stress, own, hadrons.charges[s], p, energy, room), 1e-30)
                outflow = dot(p, vector(row, NORMAL + 1)) / energy
                forwards, backwards = max(row[NORMAL] + outflow, 0), max(row[NORMAL] - outflow, 0)
                p = times(np.copysign(1.0, forwards - lot), p)
                target = momentum[np.uint64(count + accepted)]
                target[0], target[1], target[2], target[3] = energy, p[0], p[1], p[2]
                kept[accepted] = i
                accepted += lot < forwards + backwards

            for j in range(accepted):
                index = np.uint64(count + j)
                row, target, place = elements[element[kept[j]]], momentum[index], position[index]
                u = vector(row, VELOCITY)
                energy, p = boost(u, np.sqrt(1 + dot(u, u)), target[0], vector(target, 1))
                if dense is None:
                    rise = np.exp(half_width * (2 * rng.random() - 1))
                else:
                    rise = np.exp(np.float64(dense.eta[element[kept[j]]]))
                cosh, sinh = (rise + 1 / rise) / 2, (rise - 1 / rise) / 2
                target[0], target[3] = cosh * energy + sinh * p[2], sinh * energy + cosh * p[2]
                target[1], target[2] = p[0], p[1]
                place[0], place[1], place[2], place[3] = cosh * row[0], row[1], row[2], sinh * row[0]
                pdg[index] = hadrons.pdg[state[kept[j]]]
            count += accepted
        offsets[event + 1] = count


class Sampler:
    """Draws events. A boost-invariant surface is flat in space-time rapidity within +-`half_width`."""

    def __init__(
        self,
        surface: Surface | Shell,
        gas: HadronGas,
        *,
        corrections: Collection[str] = ("shear", "bulk"),
        grad: bool = False,
        half_width: float = 1.0,
        cyclic: bool = True,
    ) -> None:
        self._half_width, self._dense, self._spectators, mixing = half_width, None, None, None
        self._period = 2 * half_width if cyclic else None
        gases: Gases
        if isinstance(surface, Shell):
            gases = own = family(gas, surface.switch_energy, surface.charge_ratio)
            energy, rows, length = surface.energy, own.rows(surface.energy), 1.0
            mixing = Mixing(rows * len(own.loads), surface.load.astype(np.float32), energy / own.energy[rows])
            eta = surface.position[:, 3].copy()
            self._dense = _Dense(mixing.gas, mixing.share, eta, own.masses, own.mass_rows)
            self._period, self._spectators = None, surface.spectators
        else:
            gases = flat = isotherm(gas, surface.temperature)
            energy, length = np.array([flat.energy]), 2 * half_width
        shear = surface.shear * (("shear" in corrections) / energy)[:, None]
        bulk = surface.bulk * (("bulk" in corrections) / energy)
        self._elements, weights = np.zeros((len(bulk), COLUMNS), np.float32), np.zeros(len(bulk))
        fields = surface.position, surface.normal, surface.velocity, shear, bulk
        tables = Tables(gases.density, gases.loads, gases.pressure, gases.moments)
        unmatched = prepare(fields, tables, mixing, grad, self._elements, weights)
        self._drawn = length * float(weights.sum())
        self.candidates = self._drawn / (1 + grad)
        """Somewhat more than the mean number of hadrons in an event."""
        self.unmatched = unmatched / (weights.sum() or 1)
        """The share of the hadrons that come from where no particles can have the fluid's stresses."""
        self._where = choice(weights if self._drawn else np.ones(1))
        self._gases, self._grad = gases, gases.grad if grad else None

    def batches(self, sizes: Sequence[int], rng: np.random.Generator) -> Iterator[Particles]:
        return (self.sample(size, rng) for size in sizes)

    def sample(self, events: int, rng: np.random.Generator) -> Particles:
        candidates = rng.poisson(self._drawn, events)
        room = candidates.sum()
        offsets, pdg = np.zeros(events + 1, np.int64), np.empty(room, np.int32)
        position, momentum = np.empty((room, 4)), np.empty((room, 4))
        _sample(
            rng,
            candidates,
            self._elements,
            self._where,
            self._gases.hadrons,
            self._gases.temperature,
            stretch_table(),
            self._dense,
            self._grad,
            self._half_width,
            (offsets, pdg, position, momentum),
        )
        count = offsets[-1]
        particles = Particles(
            offsets=offsets,
            pdg=pdg[:count],
            position=position[:count],
            momentum=momentum[:count],
            period=self._period,
        )
        return particles if self._spectators is None else particles.with_spectators(self._spectators)
