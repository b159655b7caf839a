"""Runs a batch of events: loads and checks each, evolves it, lets the rest decay and collects the result."""

from math import exp, inf, sqrt
from typing import NamedTuple

import numpy as np

from littlebang.runners.cascade.evolve import evolve
from littlebang.runners.cascade.interactions import decay, launch
from littlebang.runners.cascade.kinematics import boost_track, position, rapidity
from littlebang.runners.cascade.reactions import Reactions
from littlebang.runners.cascade.workspace import (
    BAD_MASS,
    BAD_VECTOR,
    DONE,
    FULL,
    MOST_PRODUCTS,
    OUTPUT_FULL,
    OUTSIDE_CONE,
    UNKNOWN_CODE,
    Record,
    Workspace,
    allocate,
)
from littlebang.runners.jit import inline, leaf
from littlebang.runners.model import Array, SimulationError
from littlebang.runners.particles import Particles

_EARLIEST = 0.1  # fm: the proper time from which hadrons can collide
_MASS_TOLERANCE = 0.01  # GeV: other programs give all pions, say, the same mass
_TRACKS_PER_HADRON = 10  # first guesses at the sizes, which are doubled when they fall short
_OUTPUT_PER_HADRON = 2
_FAULTS = {
    UNKNOWN_CODE: "is not in the hadron list",
    BAD_VECTOR: "has a position or momentum that is not finite, or no energy",
    BAD_MASS: "has a mass that is not its own, or that lies below all of its decays",
    OUTSIDE_CONE: "has t <= |z|, so it has no space-time rapidity to be cyclic in",
}


class _Events(NamedTuple):
    offsets: Array
    pdg: Array
    position: Array
    momentum: Array


@inline
def _load_hadron(state: Record, reactions: Reactions, events: _Events, row: int, track: Record) -> int:
    """Start a track from one row of the input, and return a status."""
    t, x, y, z = (
        events.position[row, 0],
        events.position[row, 1],
        events.position[row, 2],
        events.position[row, 3],
    )
    energy, pz = events.momentum[row, 0], events.momentum[row, 3]
    track.px, track.py = events.momentum[row, 1], events.momentum[row, 2]
    track.kind = reactions.lookup[events.pdg[row] % len(reactions.lookup)]
    kind, pt2 = reactions.kinds[track.kind], track.px**2 + track.py**2
    if kind.pdg != events.pdg[row]:
        return UNKNOWN_CODE
    # The compiler's flags let it fold `isfinite` to true, but not this comparison.
    if not (abs(t + x + y + z + energy + pt2 + pz) < inf and energy > 0.0):
        return BAD_VECTOR
    if state.period > 0.0 and t <= abs(z):
        return OUTSIDE_CONE
    track.mass = sqrt(max((energy + pz) * (energy - pz) - pt2, 0.0))
    if kind.bins_per_mass == 0.0:
        if abs(track.mass - kind.lightest) > _MASS_TOLERANCE + 1e-7 * energy:
            return BAD_MASS
        track.mass = kind.lightest
    mt2 = track.mass**2 + pt2
    large = sqrt(mt2 + pz * pz) + abs(pz)
    track.pp, track.pm = (large, mt2 / large) if pz > 0.0 else (mt2 / large, large)
    tau = max(sqrt(max(t + z, 0.0) * max(t - z, 0.0)), _EARLIEST)
    launch(state, track, reactions, (t + z, t - z, x, y), tau, state.tracks)
    return BAD_MASS if kind.bins_per_mass > 0.0 and track.channel < 0 else DONE


@leaf
def _load(state: Record, tracks: Array, reactions: Reactions, events: _Events, event: int) -> None:
    state.tracks = 0
    for row in range(events.offsets[event], events.offsets[event + 1]):
        state.status = _load_hadron(state, reactions, events, row, tracks[state.tracks])
        if state.status != DONE:
            state.culprit = row
            return
        state.tracks += 1


@leaf
def _finish(state: Record, tracks: Array, reactions: Reactions, out: _Events, event: int) -> None:
    """Carry out the remaining decays and write the final hadrons, folded into the period."""
    row, index, limit = out.offsets[event], 0, exp(state.period)
    while index < state.tracks:
        track = tracks[index]
        if track.fate < 0 and track.channel >= 0:
            if state.tracks + MOST_PRODUCTS > len(tracks):
                state.status = FULL
                return
            decay(state, tracks, reactions, index)
        elif track.fate < 0:
            if row == len(out.pdg):
                state.status = OUTPUT_FULL
                return
            if state.period > 0.0 and max(track.xp, track.xm) > limit * min(track.xp, track.xm):
                boost_track(track, exp(-state.period * round(rapidity(position(track)) / state.period)))
            out.pdg[row] = reactions.kinds[track.kind].pdg
            _write(out.position, row, track.xp, track.xm, track.x, track.y)
            _write(out.momentum, row, track.pp, track.pm, track.px, track.py)
            row += 1
        index += 1
    out.offsets[event + 1] = row


@inline
def _write(vectors: Array, row: int, plus: float, minus: float, x: float, y: float) -> None:
    vectors[row, 0], vectors[row, 1], vectors[row, 2] = 0.5 * (plus + minus), x, y
    vectors[row, 3] = 0.5 * (plus - minus)


def _output(offsets: Array, rows: int) -> _Events:
    return _Events(offsets, np.empty(rows, np.int32), np.empty((rows, 4)), np.empty((rows, 4)))


def _checked(particles: Particles) -> _Events:
    """The arrays in the types that the kernels are compiled for. Kernels check no indices, so this does."""
    events = _Events(
        np.require(particles.offsets, np.int64, ["C", "W"]),
        np.require(particles.pdg, np.int32, ["C", "W"]),
        np.require(particles.position, np.float64, ["C", "W"]),
        np.require(particles.momentum, np.float64, ["C", "W"]),
    )
    rows = len(events.pdg)
    if events.position.shape != (rows, 4) or events.momentum.shape != (rows, 4):
        raise SimulationError(f"The cascade needs positions and momenta of shape ({rows}, 4).")
    if np.any(np.diff(events.offsets, prepend=0, append=rows) < 0):
        raise SimulationError(f"The offsets of the events must rise and lie between 0 and {rows}.")
    if particles.period is not None and not 0 < particles.period < np.inf:
        raise SimulationError(f"The period in rapidity must be positive, but is {particles.period}.")
    return events


@leaf
def _run_events(
    work: Workspace,
    reactions: Reactions,
    events: _Events,
    seeds: Array,
    out: _Events,
    first: int,
    end_time: float,
    step: float,
) -> int:
    """Run the events from `first` on, until one does not end as `DONE`. Returns how many are complete."""
    state = work.state[0]
    for event in range(first, len(seeds)):
        state.random, state.status = seeds[event], DONE
        _load(state, work.tracks, reactions, events, event)
        if state.status == DONE:
            evolve(state, work, reactions, end_time, step)
        if state.status == DONE:
            _finish(state, work.tracks, reactions, out, event)
        if state.status != DONE:
            return event
    return len(seeds)


def run_batch(
    particles: Particles,
    rng: np.random.Generator,
    reactions: Reactions,
    *,
    end_time: float,
    step: float,
) -> tuple[Particles, Array]:
    """The final hadrons, and all tracks of the last event.

    Every event has its own seed, so one that outgrows its memory is run again with more, to the same result.
    """
    events = _checked(particles)
    seeds = rng.integers(2**64, size=particles.events, dtype=np.uint64)
    work = allocate(_TRACKS_PER_HADRON * (int(np.diff(events.offsets).max(initial=0)) + MOST_PRODUCTS))
    out = _output(np.zeros_like(events.offsets), _OUTPUT_PER_HADRON * len(events.pdg))
    done = 0
    while True:
        work.state["period"] = particles.period or 0.0
        done = _run_events(work, reactions, events, seeds, out, done, float(end_time), float(step))
        state, rows = work.state[0], out.offsets[done]
        if state["status"] == DONE:
            break
        if state["status"] == FULL:
            work = allocate(2 * len(work.tracks))
        elif state["status"] == OUTPUT_FULL:
            written, out = out, _output(out.offsets, 2 * len(out.pdg))
            for old, new in zip(written[1:], out[1:], strict=True):
                new[:rows] = old[:rows]
        else:
            row = state["culprit"]
            raise SimulationError(
                f"The cascade cannot take hadron {row - events.offsets[done]} of event {done}: code "
                f"{events.pdg[row]} at {events.position[row].tolist()} fm with momentum "
                f"{events.momentum[row].tolist()} GeV {_FAULTS[state['status']]}."
            )
    final = Particles(
        offsets=out.offsets,
        pdg=out.pdg[:rows],
        position=out.position[:rows],
        momentum=out.momentum[:rows],
        period=particles.period,
    )
    return final, work.tracks[: state["tracks"]]
