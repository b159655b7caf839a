"""One event, followed through the chain, for a picture."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from littlebang.runners.events.pipeline import Pipeline, split
from littlebang.runners.hydro import lookup
from littlebang.runners.hydro.dense import dense_matter
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.hydro.evolution import evolve
from littlebang.runners.hydro.fireball import Fireball
from littlebang.runners.hydro.history import on_grid
from littlebang.runners.hydro.layout import ENERGY, LOAD
from littlebang.runners.hydro.solver import Fluid
from littlebang.runners.hydro.stage import Hydro
from littlebang.runners.initial import strata
from littlebang.runners.initial.base import PooledState
from littlebang.runners.initial.colliding import Surveyed
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.medium import AnySurface, Hypersurface, Medium, Participants, Surface
from littlebang.runners.model import Array, ModelInputError, fingerprint
from littlebang.runners.observables import femtoscopy, tally
from littlebang.runners.observables.femtoscopy import Correlation
from littlebang.runners.observables.moments import INVERSE_PT, WEIGHT, Moments
from littlebang.runners.observables.selection import EVERYWHERE, Selection, parse_species
from littlebang.runners.observables.tally import Jackknife
from littlebang.runners.stage import Context
from littlebang.runners.stages import BLOCK
from littlebang.runners.units import HBARC

_SPECIES = "pi+", "K+", "p"
_PT = np.linspace(0, 2.4, 17)
_ETA = np.linspace(-6, 6, 25)
KT = 0.2, 0.4
_HADRONS, _MOST_SAMPLES, _GROUPS = 500_000, 4000, 10


class Curve(NamedTuple):
    x: Array
    values: Array
    errors: Array


@dataclass(frozen=True, kw_only=True)
class Portrait:
    title: str
    tau: float
    energy: tuple[Array, Array] | None
    """The axis of x and y, and the initial energy density [y, x]."""
    hadrons: Array | None
    """Or else x, y, eta and the baryon number of the initial hadrons."""
    history: tuple[Array, Array, Array] | None
    """The times, the axis, and the temperature [tau, y, x] at eta = 0. Only the built-in hydro tells it."""
    surface: Array
    """tau and x of the elements near y = 0 and eta = 0."""
    spectra: dict[str, Curve]
    density: Curve | None
    """dNch/deta, in three dimensions."""
    correlation: dict[str, tuple[Curve, Array, float]]
    """Of pions within `KT`, along each axis of q: with the fit there, and its radius."""


def _state(pipeline: Pipeline, context: Context) -> Medium | Participants:
    """Of a class of fluctuating events, the middle one."""
    initial, collision, eos = pipeline.settings.initial, context.collision, pipeline.eos
    spacing, centrality = pipeline.settings.hydro.wanted_spacing(), collision.centrality or strata.EVERYTHING
    if isinstance(initial, PooledState):
        count = min(initial.pool, max(20, int(np.ceil(200 / (centrality[1] - centrality[0])))))
        with initial.candidates(
            count, context._replace(collision=replace(collision, centrality=None))
        ) as found:
            middle = np.argsort(-found.geometry["mult"])[int(np.mean(centrality) / 100 * count)]
            return initial.state(found.load(int(middle)), eos, spacing)
    if isinstance(initial, Surveyed) and initial.fluctuates:
        members = strata.class_members(initial.collider(collision), centrality, 1, context.rng)
        return initial.state(members[len(members) // 2], collision, eos, spacing)
    return initial.medium(collision, eos, spacing, pipeline.files)


class _Frames:
    def __init__(self, eos: EquationOfState) -> None:
        self._eos, self.frames = eos, list[Medium]()

    def __call__(self, fluid: Fluid) -> None:
        """Keep the temperature in the plane nearest to eta = 0, in the place of the energy density."""
        if len(fluid.spacings) == 2:
            values = self._eos.temperature(fluid.fields[ENERGY].astype(float))
        else:
            plane = fluid.fields[
                :, int(np.clip(round(-fluid.corner[2] / fluid.spacings[2]), 0, fluid.fields.shape[1] - 1))
            ]
            if not self.frames:
                energies = lookup.energies(self._eos.max_energy)
                self._table = lookup.tabulate(
                    energies, [dense_matter(self._eos).table(energies)[2]], np.float32
                )
            values = lookup.interpolate(self._table, plane[ENERGY].ravel(), plane[LOAD].ravel(), 0).reshape(
                plane.shape[1:]
            )
        self.frames.append(
            Medium(tau=fluid.tau, spacing=fluid.spacing, corner=fluid.corner[:2], energy=values)
        )

    def history(self, reach: float) -> tuple[Array, Array, Array] | None:
        if not self.frames:
            return None
        axis = np.linspace(-reach, reach, 121)
        return (
            np.array([own.tau for own in self.frames]),
            axis,
            np.array([on_grid(own, own.energy, axis) for own in self.frames]),
        )


def _surface(
    pipeline: Pipeline, state: Medium | Participants, context: Context, watch: _Frames
) -> AnySurface:
    hydro = pipeline.settings.hydro
    if isinstance(hydro, Hydro) and isinstance(state, Medium):
        return evolve(pipeline.streamed(state), pipeline.eos, hydro, hydro.switch_temperature, watch=watch)
    if isinstance(hydro, Fireball) and isinstance(state, Participants):
        return hydro.surface(state, pipeline.eos, context, watch)
    return pipeline.surface(state, context)


def _selection(species: str, eta: tuple[float, float] | None = None) -> Selection:
    return Selection(
        tuple(sorted(parse_species(species))), EVERYWHERE if eta else (-0.5, 0.5), eta or EVERYWHERE
    )


def _curve(sums: Jackknife, x: Array, replicates: Array) -> Curve:
    """`replicates` is [x, replicate]."""
    return Curve(x, replicates[:, 0], np.array([sums.error(own) for own in replicates]))


def _correlation(sums: Jackknife, pairs: Correlation) -> dict[str, tuple[Curve, Array, float]]:
    raw, q, found = sums.replicates(tally.tally_name(pairs)), pairs.q_max * femtoscopy.GRID, {}
    strength, *radii = sums[pairs][0]
    for axis, name in enumerate(("out", "side", "long")):
        line = np.flatnonzero((np.delete(q, axis, 1) == q.min()).all(axis=1))
        with np.errstate(invalid="ignore", divide="ignore"):
            curve = _curve(sums, q[line, axis], 1 + (raw[:, 1 + line] / raw[:, :1]).T)
        found[name] = (
            curve,
            1 + strength * np.exp(-np.sum((q[line] * radii / HBARC) ** 2, axis=1)),
            radii[axis],
        )
    return found


def portray(pipeline: Pipeline, collision: Collision, seed: int) -> Portrait:
    settings, frames = pipeline.settings, _Frames(pipeline.eos)
    pipeline.check_later_stages()
    context = pipeline.context(collision, seed, fingerprint("portrait", str(collision)))
    surface = _surface(pipeline, state := _state(pipeline, context), context, frames)
    emitter = settings.particlization.emitter(surface, context)
    if not emitter.candidates:
        raise ModelInputError(
            f"The event of {collision} is too cold to emit hadrons. Choose a more central class."
        )

    bins = list(pairwise(_PT.tolist()))
    spectra = {name: [Moments(_selection(name), pt) for pt in bins] for name in _SPECIES}
    slices = [Moments(_selection("charged", (eta, eta + 0.5)), (0, np.inf)) for eta in _ETA[:-1].tolist()]
    slices *= not isinstance(surface, Surface)
    pairs = Correlation(_selection("pi+ + pi-"), KT, settings.femtoscopy.q_max, settings.femtoscopy.q_min)
    samples = settings.samples or int(np.clip(_HADRONS / emitter.candidates, _GROUPS, _MOST_SAMPLES))
    groups = emitter.batches(split(samples, min(samples, max(_GROUPS, -(-samples // BLOCK)))), context.rng)
    tallies: list[tally.Tally] = [pairs, *slices, *(one for own in spectra.values() for one in own)]
    sums = Jackknife.of_groups([tally.summarise(pipeline.finals(groups, context), tallies)])

    def per_event(own: list[Moments], column: int, edges: Array, scale: float) -> Curve:
        values = np.array([sums[one][:, column] for one in own]) / np.where(sums.events, sums.events, np.nan)
        return _curve(sums, (edges[1:] + edges[:-1]) / 2, values / (scale * (edges[1] - edges[0])))

    places = surface.elements[:, :4] if isinstance(surface, Hypersurface) else surface.position
    later = places[places[:, 0] > places[:, 0].min()]
    reach = 1.5 + np.abs(later[:, 1:3]).max(initial=3)
    places = places[(np.abs(places[:, 2:]) < 0.3).all(axis=1)]
    axis = np.linspace(-reach, reach, 161)
    return Portrait(
        title=str(collision),
        tau=state.tau if isinstance(state, Medium) else float(state.hadrons[0, 0]),
        energy=(axis, on_grid(state, state.energy, axis)) if isinstance(state, Medium) else None,
        hadrons=state.hadrons[:, [1, 2, 3, 10]] if isinstance(state, Participants) else None,
        history=frames.history(reach),
        surface=places[:, :2],
        spectra={name: per_event(own, INVERSE_PT, _PT, 2 * np.pi) for name, own in spectra.items()},
        density=per_event(slices, WEIGHT, _ETA, 1) if slices else None,
        correlation=_correlation(sums, pairs),
    )
