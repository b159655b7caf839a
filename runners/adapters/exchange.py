"""Events on their way to and from programs, which take many in one run."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from itertools import groupby

import numpy as np

from littlebang.runners.files import InputFiles
from littlebang.runners.formats.oscar import write_oscar
from littlebang.runners.formats.particle_files import read_particles
from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.lorentz import along_z
from littlebang.runners.medium import AnySurface, Hypersurface, Shell, Surface
from littlebang.runners.model import Array, SimulationError
from littlebang.runners.particles import Particles, joined
from littlebang.runners.particlization.cartesian import to_cartesian
from littlebang.runners.particlization.stage import ParticlizationStage
from littlebang.runners.programs.program import Program
from littlebang.runners.programs.run import Run, running
from littlebang.runners.programs.scratch import scratch_folder

_HADRONS_PER_RUN = 2 * 10**6
_HADRONS_PER_ENERGY = 0.9
"""1/GeV, roughly, near the switch."""


def nothing(events: int) -> Particles:
    vectors = np.empty((0, 4))
    return Particles(
        offsets=np.zeros(events + 1, int), pdg=np.empty(0, np.int32), position=vectors, momentum=vectors
    )


def regrouped(batches: Iterable[Particles], sizes: Sequence[int]) -> Iterator[Particles]:
    """The same events in groups of these sizes. Raises `SimulationError` if there are more or fewer."""
    batches, held, seen = iter(batches), nothing(0), 0
    for size in sizes:
        while held.events < size:
            if (batch := next(batches, None)) is None:
                raise SimulationError(f"It wrote {seen} of {sum(sizes)} events.")
            held, seen = joined([held, batch]), seen + batch.events
        yield held.of_events(np.arange(size))
        held = held.of_events(np.arange(size, held.events))
    if seen + sum(batch.events for batch in batches) > sum(sizes):
        raise SimulationError(f"It wrote more than the {sum(sizes)} events that it was asked for.")


def through(
    program: Program,
    groups: Iterable[Particles],
    name: str,
    call: Callable[[Run, int], str],
    files: InputFiles,
) -> Iterator[Particles]:
    """Write all groups to the file `name`, have `call` turn that many events into another, and read that.

    The program sees no empty event.
    """
    filled: list[Array] = []

    def written() -> Iterator[Particles]:
        for particles in groups:
            filled.append(np.diff(particles.offsets) > 0)
            yield particles.of_events(np.flatnonzero(filled[-1]))

    # The stages before this one run first, so that their failures are not taken for its own.
    with scratch_folder() as waiting:
        events = write_oscar(waiting / "events", written())
        with running(program, files) as run:
            (waiting / "events").rename(run.path(name))
            finals = read_particles(run.output(call(run, events))) if events else ()
            for particles, own in zip(
                regrouped(finals, [int(own.sum()) for own in filled]), filled, strict=True
            ):
                yield replace(particles, offsets=particles.offsets[np.concatenate([[0], own.cumsum()])])


Draw = Callable[[Hypersurface, Sequence[int], np.random.Generator], Iterator[Particles]]


class Drawn:
    """The `Emitter` of a program that samples in three dimensions.

    A boost-invariant surface goes to it as one slab, whose hadrons are then spread evenly in rapidity.
    """

    unmatched = 0.0

    def __init__(self, stage: ParticlizationStage, surface: AnySurface, draw: Draw) -> None:
        self._stage, self._draw, self._flat = stage, draw, isinstance(surface, Surface)
        if isinstance(surface, Surface):
            surface = surface.slab(2 * stage.reach, hadron_gas().at(surface.temperature).energy)
        elif isinstance(surface, Shell):
            surface = to_cartesian(surface)
        self._surface = surface
        self.candidates = _HADRONS_PER_ENERGY * surface.energy * max(float(surface.volumes().sum()), 0)

    def _spread(self, particles: Particles, rng: np.random.Generator) -> Particles:
        reach, (t, z) = self._stage.reach, particles.position[:, [0, 3]].T
        shift = rng.uniform(-reach, reach, len(t)) - np.arctanh(z / t)
        return replace(
            particles,
            position=along_z(particles.position, shift),
            momentum=along_z(particles.momentum, shift),
            period=2 * reach if self._stage.boundary == "cyclic" else None,
        )

    def batches(self, sizes: Sequence[int], rng: np.random.Generator) -> Iterator[Particles]:
        runs = (np.cumsum(sizes) * self.candidates // _HADRONS_PER_RUN).tolist()
        for _, group in groupby(zip(runs, sizes, strict=True), key=lambda pair: pair[0]):
            own = [size for _, size in group]
            for particles in self._draw(self._surface, own, rng) if self.candidates else map(nothing, own):
                yield (
                    self._spread(particles, rng)
                    if self._flat
                    else particles.with_spectators(self._surface.spectators)
                )
