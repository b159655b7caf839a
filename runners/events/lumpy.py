"""Event by event: each hydro event has an initial state of its own, and errors come from those events."""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from itertools import groupby
from typing import NamedTuple

import numpy as np

from littlebang.runners.clock import timed, timed_each
from littlebang.runners.events import kept, packing
from littlebang.runners.events.audit import Audit
from littlebang.runners.events.ensemble import Ensemble
from littlebang.runners.events.pipeline import UNMATCHED, Pipeline, split
from littlebang.runners.events.probes import Probes
from littlebang.runners.events.scheme import Done, Scheme, Sums
from littlebang.runners.events.survey import share
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.initial.strata import EVERYTHING
from littlebang.runners.medium import AnySurface, Medium, Participants
from littlebang.runners.model import (
    Array,
    Request,
    SimulationError,
    Summary,
    Task,
    fingerprint,
)
from littlebang.runners.observables import geometry, tally
from littlebang.runners.observables.catalog import Method, Observable, resolve
from littlebang.runners.observables.centrality import Pool
from littlebang.runners.observables.moments import WEIGHT
from littlebang.runners.observables.tally import EVENTS, Jackknife, Tally, tally_name
from littlebang.runners.particles import Particles
from littlebang.runners.stages import BLOCK

DEFAULT_EVENTS = {"multiplicity": 400, "entropy": 48}
_OWNER = "hydro_event"
"""The entry that holds the hydro event of each group of samples."""
_HYDRO_SECONDS_PER_HADRON = 4e-5


class Batch(NamedTuple):
    collision: Collision
    """The class that the events are drawn from."""
    number: int
    size: int


@cache
def _multiplicity() -> Tally:
    return resolve(Request(observable="dNch_deta"), Method()).bins[0]


class Lumpy(Scheme):
    """A task holds `per_task` events. Its summary has `entries` on their initial states."""

    def __init__(self, pipeline: Pipeline, entries: tuple[str, ...], per_task: int) -> None:
        super().__init__(pipeline)
        self._entries, self._per_task, self._by_entropy = (
            entries,
            per_task,
            self.settings.centrality == "entropy",
        )

    @abstractmethod
    def _states(self, task: Task, seed: int) -> tuple[Summary, Iterator[Medium | Participants]]:
        """The entries of a task's events, and their initial states."""

    @abstractmethod
    def _grouping(
        self, source: Collision, summaries: Sequence[Summary], joined: Summary
    ) -> tuple[Array, Pool | None]:
        """Each event's group in the jackknife, and what the events were chosen from if that is known."""

    def _after(self, batch: Batch) -> tuple[str, ...]:
        """The tasks that make a batch's initial states."""
        return ()

    def _initial_seconds(self, source: Collision) -> float:
        return 0.0

    @property
    def count(self) -> int:
        return self.settings.events or DEFAULT_EVENTS[self.settings.centrality]

    def events_in(self, collision: Collision) -> float:
        return self.count * (1 if self._by_entropy else share(collision))

    def check_row(self, row: Observable, collision: Collision) -> None:
        if row.name == "v3":
            raise ValueError("v3 is about the impact parameter, so event by event it is zero. Use v3{2}.")
        super().check_row(row, collision)

    def caution(self, row: Observable) -> str:
        if row.name not in ("v2", "v4", "v2_pt_weighted"):
            return ""
        return (
            f"{row.place}: {row.name} is about the impact parameter, which no experiment sees, and leaves "
            "out the fluctuations. v2{2}, v2{4} and v2{SP} have them."
        )

    def _source(self, collision: Collision) -> Collision:
        return collision if self._by_entropy else replace(collision, centrality=EVERYTHING)

    @cached_property
    def _tallies(self) -> dict[Collision, list[Tally]]:
        """By the class that events are drawn from."""
        collisions = self.pipeline.collisions
        if self._by_entropy:
            return {collision: self.pipeline.tallies([collision]) for collision in collisions}
        tallies = dict.fromkeys([_multiplicity(), *self.pipeline.tallies(collisions)])
        return {self._source(collisions[0]): list(tallies)}

    @cached_property
    def _probes(self) -> dict[Collision, Probes]:
        return {source: Probes(self.pipeline, self._classes(source)) for source in self._tallies}

    def _classes(self, source: Collision) -> list[Collision]:
        return [own for own in self.pipeline.collisions if self._source(own) == source]

    def _key(self, source: Collision, last: str) -> str:
        settings = self.settings
        sampling = [] if last == "hydro" else [settings.least_samples, settings.hadrons]
        return self.pipeline.key(source, last, settings.centrality, settings.stratify, *sampling)

    def _surfaces_key(self, batch: Batch) -> str:
        return fingerprint(self._key(batch.collision, "hydro"), packing.SURFACES, batch.number, batch.size)

    def tasks(self) -> Iterator[Task]:
        settings = self.settings
        for source, tallies in self._tallies.items():
            key, hadrons = self._key(source, "cascade"), self.pipeline.hadrons_per_sample(source)
            keep = settings.keep_samples if tallies else 0
            entries = (*self._entries, *(probes := self._probes[source]).entries)
            needs = (*entries, _OWNER, EVENTS, UNMATCHED, *map(tally_name, tallies), *kept.needs(keep))
            needs += tuple(self.pipeline.audited(self._classes(source)))
            hydro = self._initial_seconds(source) + 1e-3 + probes.seconds
            hydro += bool(tallies or probes) * (
                hadrons * _HYDRO_SECONDS_PER_HADRON + settings.hydro.rough_seconds(hadrons)
            )
            each = (
                1000
                + probes.bytes_per_event
                + sum(one.bytes_per_group for one in tallies)
                + int(keep * hadrons * kept.BYTES_PER_HADRON)
            )
            for number, first in enumerate(range(0, self.count, self._per_task)):
                batch = Batch(source, number, size := min(self._per_task, self.count - first))
                later = bool(tallies) * self.pipeline.later_seconds(size * hadrons * self._samples(hadrons))
                task = Task(
                    key=fingerprint(key, number, size, self.count == 1 and ["alone", settings.nonflow]),
                    label=f"{source} events {first}-{first + size - 1}".strip(),
                    needs=needs,
                    system=source.name or "",
                    cpu_seconds=size * hydro + later,
                    summary_bytes=size * each + 60 * len(needs),
                    spec=batch,
                    after=self._after(batch),
                )
                if settings.keep_surfaces and tallies:
                    yield replace(
                        task,
                        key=(surfaces := self._surfaces_key(batch)),
                        label=f"{task.label} hydro",
                        needs=(*entries, packing.SURFACES),
                        cpu_seconds=size * hydro,
                        summary_bytes=size * settings.hydro.rough_bytes(hadrons),
                        interim=True,
                    )
                    task = replace(task, cpu_seconds=later, after=(surfaces,))
                yield task

    def _samples(self, hadrons: float) -> int:
        """Small events are sampled more often, for the same noise."""
        wanted = int(np.ceil(self.settings.hadrons / hadrons)) if hadrons else 0
        return max(self.settings.least_samples, min(wanted, BLOCK))

    def _surfaces(self, task: Task, seed: int) -> tuple[Summary, Iterator[AnySurface]]:
        """The summary gets the entries of the probes as the surfaces are taken."""
        batch, probes = task.spec, self._probes[task.spec.collision]
        if task.given and packing.SURFACES in (stored := task.given[0]):
            return {name: stored[name] for name in (*self._entries, *probes.entries)}, (
                packing.unpack_surface(stored, n) for n in range(batch.size)
            )
        with timed("initial state"):
            summary, states = self._states(task, seed)

        def evolved() -> Iterator[AnySurface]:
            context = self.pipeline.context(batch.collision, seed, self._surfaces_key(batch))
            for event, state in enumerate(timed_each("initial state", states), batch.number * self._per_task):
                try:
                    surface, hard = probes.evolve(state, context)
                    for name, values in hard.items():
                        summary[name] = np.concatenate([summary.get(name, values[:0]), values])
                    yield surface
                except SimulationError as error:
                    raise SimulationError(f"In event {event}: {error}") from None

        return summary, evolved()

    def simulate(self, task: Task, seed: int) -> Summary:
        batch, pipeline = task.spec, self.pipeline
        summary, surfaces = self._surfaces(task, seed)
        if task.interim:
            return packing.pack_surfaces(list(surfaces)) | summary
        if not (tallies := self._tallies[batch.collision]):
            if self._probes[batch.collision]:
                list(surfaces)
            return summary | {
                _OWNER: np.arange(batch.size),
                EVENTS: np.ones(batch.size),
                UNMATCHED: np.zeros(1),
            }
        sampled = fingerprint(self._key(batch.collision, "particlization"), batch.number, batch.size)
        sampling, scattering = (pipeline.context(batch.collision, seed, key) for key in (sampled, task.key))
        owners: list[int] = []
        unmatched, audit = [], Audit()

        def thermal() -> Iterator[Particles]:
            for owner, surface in enumerate(surfaces):
                sampler = self.settings.particlization.emitter(surface, sampling)
                samples = self._samples(sampler.candidates)
                groups = (
                    pipeline.groups(samples, 16) if self.count == 1 else split(samples, -(-samples // BLOCK))
                )
                owners.extend([owner] * len(groups))
                unmatched.append((sampler.unmatched * sampler.candidates, sampler.candidates))
                yield from audit.watch(surface, sampler.batches(groups, sampling.rng))

        # One stream for all events, since a program as the cascade takes them in one run.
        keeper, finals = (
            pipeline.keeper(self.settings.keep_samples),
            enumerate(pipeline.finals(thermal(), scattering)),
        )
        by_event = groupby(finals, key=lambda numbered: owners[numbered[0]])
        watched = (particles for _, own in by_event for particles in keeper.watch(each for _, each in own))
        summary |= tally.summarise(watched, tallies) | {_OWNER: np.array(owners)} | audit.summary()
        summary[UNMATCHED] = np.sum(unmatched, axis=0)[:1] / (np.sum(unmatched, axis=0)[1] or 1)
        activity = self._activity([summary])[-1]
        return summary | keeper.summary(batch.collision.centrality, activity)

    def _activity(self, summaries: Sequence[Summary]) -> tuple[Array, ...]:
        """An event that stayed too cold for any hadron is the most peripheral, by its entropy."""
        entropy = np.concatenate([summary["mult"] for summary in summaries])
        if self._by_entropy:
            return (entropy,)
        return entropy, _per_sample(summaries, tally_name(_multiplicity()))[:, WEIGHT]

    def _ensemble(self, source: Collision, summaries: Sequence[Summary]) -> Ensemble:
        joined = {
            name: np.concatenate([summary[name] for summary in summaries])
            for name in self.settings.initial.entries
        }
        columns = geometry.powers(joined)

        @cache
        def column(name: str) -> Array:
            return columns[name] if name in columns else _per_sample(summaries, name)

        groups, pool = self._grouping(source, summaries, joined)
        return Ensemble(column, groups, self._activity(summaries), pool)

    def sums(self, done: Done) -> Sums:
        @cache
        def summaries(source: Collision) -> list[Summary]:
            own = [summary for task, summary in done if task.spec.collision == source]
            return [summary | self._probes[source].sums(summary, summary[_OWNER]) for summary in own]

        ensemble = cache(lambda source: self._ensemble(source, summaries(source)))

        @cache
        def of_class(collision: Collision, sampled: bool) -> Jackknife:
            own = summaries(source := self._source(collision))
            if self.count == 1:
                return Jackknife.of_groups(own) if sampled else Jackknife.exact(geometry.powers(own[0]))
            low, high = EVERYTHING if self._by_entropy else collision.centrality or EVERYTHING
            return ensemble(source).between(low, high, most_parts=min(round(100 * share(collision)), 20))

        return lambda row, collision: of_class(collision, self.count > 1 or bool(row.bins or row.probe))


def _per_sample(summaries: Sequence[Summary], name: str) -> Array:
    """For each hydro event, an entry's mean over its samples."""
    means = []
    for summary in summaries:
        starts = np.flatnonzero(np.diff(summary[_OWNER], prepend=-1))
        sums, samples = (np.add.reduceat(summary[each].astype(float), starts) for each in (name, EVENTS))
        means.append((sums.T / samples).T)
    return np.concatenate(means)
