"""Classes that are one fluid each. Tasks are blocks of its samples, and errors come from those."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from littlebang.runners.clock import timed
from littlebang.runners.events import kept, packing
from littlebang.runners.events.audit import Audit
from littlebang.runners.events.pipeline import UNMATCHED
from littlebang.runners.events.probes import Probes
from littlebang.runners.events.scheme import Done, Scheme, Sums
from littlebang.runners.hydro.stage import Hydro
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.initial.strata import EVERYTHING
from littlebang.runners.medium import Medium
from littlebang.runners.model import Summary, Task, fingerprint
from littlebang.runners.observables import geometry, tally
from littlebang.runners.observables.tally import Jackknife
from littlebang.runners.stages import BLOCK


class _Block(NamedTuple):
    """Without groups, a task measures the initial state, or if it is interim, makes the surface."""

    collision: Collision
    groups: tuple[int, ...] = ()
    """The number of samples in each group of the jackknife."""
    hadrons_key: str = ""
    """Leaves out the cascade's settings, so that all cascades start from the same hadrons."""
    keep: int = 0
    hard: bool = False
    """Whether the task takes the class's probes through the fluid."""


class Smooth(Scheme):
    more = "model.samples"

    @property
    def count(self) -> int:
        return self.settings.least_samples

    def events_in(self, collision: Collision) -> float:
        return np.inf

    def tasks(self) -> Iterator[Task]:
        for collision in self.pipeline.collisions:
            if any(own == collision and not (row.bins or row.probe) for row, own in self.pipeline.rows):
                yield Task(
                    key=self.pipeline.key(collision, "hydro"),
                    label=f"{collision} initial state".strip(),
                    needs=geometry.OF_PROFILES,
                    system=collision.name or "",
                    cpu_seconds=0.01,
                    spec=_Block(collision),
                )
            if self.pipeline.tallies([collision]):
                yield from self._blocks(collision)
            if probes := Probes(self.pipeline, [collision]):
                yield Task(
                    key=self.pipeline.key(collision, "hydro", probes.identity),
                    label=f"{collision} energy loss".strip(),
                    needs=probes.entries,
                    system=collision.name or "",
                    cpu_seconds=0.1 + probes.seconds,
                    summary_bytes=probes.bytes_per_event,
                    spec=_Block(collision, hard=True),
                )

    def _surface_key(self, collision: Collision) -> str:
        return self.pipeline.key(collision, "hydro", packing.SURFACES)

    def _blocks(self, collision: Collision) -> Iterator[Task]:
        pipeline, tallies = self.pipeline, self.pipeline.tallies([collision])
        sampled, scattered = pipeline.key(collision, "particlization"), pipeline.key(collision, "cascade")
        hadrons = pipeline.hadrons_per_sample(collision)
        hydro, audited = self.settings.hydro, pipeline.audited([collision])
        after = (self._surface_key(collision),) * (
            self.settings.keep_surfaces or not isinstance(hydro, Hydro)
        )
        if after:
            yield Task(
                key=after[0],
                label=f"{collision} hydro".strip(),
                needs=(packing.SURFACES,),
                system=collision.name or "",
                cpu_seconds=0.05 + hydro.rough_seconds(hadrons),
                summary_bytes=hydro.rough_bytes(hadrons),
                spec=_Block(collision),
                interim=True,
            )
        for event in range(self.settings.events or 1):
            for block, first in enumerate(range(0, self.count, BLOCK)):
                samples, keep = min(BLOCK, self.count - first), 0 if block else self.settings.keep_samples
                # The first blocks have enough groups for an error by themselves. Later ones save space.
                groups = pipeline.groups(samples, max(4, 16 >> block))
                yield Task(
                    key=fingerprint(scattered, event, block, groups),
                    label=f"{collision} event {event} samples {first}-{first + samples - 1}".strip(),
                    needs=(
                        tally.EVENTS,
                        UNMATCHED,
                        *map(tally.tally_name, tallies),
                        *kept.needs(keep),
                        *audited,
                    ),
                    system=collision.name or "",
                    cpu_seconds=0.05 + pipeline.later_seconds(samples * hadrons),
                    summary_bytes=len(groups) * sum(one.bytes_per_group for one in tallies)
                    + int(keep * hadrons * kept.BYTES_PER_HADRON),
                    spec=_Block(collision, groups, fingerprint(sampled, event, block, groups), keep),
                    after=after,
                )

    def simulate(self, task: Task, seed: int) -> Summary:
        pipeline, initial, block = self.pipeline, self.settings.initial, task.spec
        if task.given:
            surface = packing.unpack_surface(task.given[0], 0)
        else:
            with timed("initial state"):
                spacing = self.settings.hydro.wanted_spacing()
                medium = initial.medium(block.collision, pipeline.eos, spacing, pipeline.files)
            if block.hard:
                context = pipeline.context(block.collision, seed, task.key)
                return Probes(pipeline, [block.collision]).evolve(medium, context)[1]
            if not (block.groups or task.interim):
                assert isinstance(medium, Medium)
                return geometry.of_profile(
                    medium.entropy(pipeline.eos), initial.participants(block.collision)
                )
            surface = pipeline.surface(
                medium, pipeline.context(block.collision, seed, self._surface_key(block.collision))
            )
        if task.interim:
            return packing.pack_surfaces([surface])
        sampling, scattering = (
            pipeline.context(block.collision, seed, key) for key in (block.hadrons_key, task.key)
        )
        with timed("particlization"):
            sampler, keeper = (
                self.settings.particlization.emitter(surface, sampling),
                pipeline.keeper(block.keep),
            )
        thermal = (audit := Audit()).watch(surface, sampler.batches(block.groups, sampling.rng))
        groups = keeper.watch(pipeline.finals(thermal, scattering))
        summary = tally.summarise(groups, pipeline.tallies([block.collision])) | audit.summary()
        summary[UNMATCHED] = np.array([sampler.unmatched])
        return summary | keeper.summary(block.collision.centrality or EVERYTHING, np.array([np.nan]))

    def sums(self, done: Done) -> Sums:
        @cache
        def of_class(collision: Collision, sampled: bool, hard: bool) -> Jackknife:
            own = [
                s
                for task, s in done
                if (task.spec.collision, bool(task.spec.groups), task.spec.hard) == (collision, sampled, hard)
            ]
            if hard:
                return Jackknife.exact(Probes(self.pipeline, [collision]).sums(own[0], np.zeros(1, int)))
            return Jackknife.of_groups(own) if sampled else Jackknife.exact(geometry.powers(own[0]))

        return lambda row, collision: of_class(collision, bool(row.bins), bool(row.probe))
