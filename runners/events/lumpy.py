"""Event by event: each hydro event has an initial state of its own, and errors come from those events.

Tasks take turns among `REPLICATES` independent series. Each spreads its events evenly over the entropy,
ever more finely as it grows. So the scatter between the series is the whole error, class edges included.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache, cached_property
from typing import NamedTuple

import numpy as np

from littlebang.runners.events import kept
from littlebang.runners.events.ensemble import Ensemble
from littlebang.runners.events.pipeline import SECONDS_PER_HADRON, UNMATCHED, Pipeline, split
from littlebang.runners.events.scheme import Done, Scheme, Sums
from littlebang.runners.events.survey import SECONDS_PER_EVENT, share
from littlebang.runners.initial import strata
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.initial.strata import EVERYTHING
from littlebang.runners.initial.trento import Trento
from littlebang.runners.model import (
    Array,
    Request,
    SimulationError,
    Summary,
    Task,
    fingerprint,
    random_stream,
)
from littlebang.runners.observables import geometry, tally
from littlebang.runners.observables.catalog import Method, Observable, resolve
from littlebang.runners.observables.centrality import Pool
from littlebang.runners.observables.moments import WEIGHT
from littlebang.runners.observables.tally import EVENTS, Jackknife, Tally, tally_name
from littlebang.runners.stages import BLOCK

REPLICATES = 16
DEFAULT_EVENTS = {"multiplicity": 400, "entropy": 48}
_PER_TASK = {"multiplicity": 8, "entropy": 4}
_OWNER, _POOL = "hydro_event", "pool"
"""The entries that hold the hydro event of each group of samples, and `Choice.pool`."""
_HYDRO_SECONDS_PER_HADRON = 4e-5


class _Batch(NamedTuple):
    collision: Collision
    """The class that the events are drawn from."""
    number: int
    size: int


@cache
def _multiplicity() -> Tally:
    return resolve(Request(observable="dNch_deta"), Method()).bins[0]


class Lumpy(Scheme):
    def __init__(self, pipeline: Pipeline, initial: Trento) -> None:
        super().__init__(pipeline)
        self._initial, self._by_entropy = initial, self.settings.centrality == "entropy"
        self._per_task = _PER_TASK[self.settings.centrality]

    @property
    def count(self) -> int:
        return self.settings.events or DEFAULT_EVENTS[self.settings.centrality]

    def events_in(self, collision: Collision) -> float:
        return self.count * (1 if self._by_entropy else share(collision))

    def check_row(self, row: Observable) -> None:
        if row.name == "v3":
            raise ValueError("v3 is about the impact parameter, so event by event it is zero. Use v3{2}.")
        super().check_row(row)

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

    def _key(self, source: Collision, last: str) -> str:
        settings = self.settings
        sampling = [] if last == "hydro" else [settings.least_samples, settings.hadrons]
        return self.pipeline.key(source, last, settings.centrality, settings.stratify, *sampling)

    def tasks(self) -> Iterator[Task]:
        settings = self.settings
        for source, tallies in self._tallies.items():
            key, hadrons = self._key(source, "cascade"), self.pipeline.hadrons_per_sample(source)
            keep = settings.keep_samples if tallies else 0
            needs = (
                *geometry.OF_EVENTS,
                _POOL,
                _OWNER,
                EVENTS,
                UNMATCHED,
                *map(tally_name, tallies),
                *kept.needs(keep),
            )
            seconds = SECONDS_PER_EVENT * max(
                strata.POOL_PER_EVENT, strata.CLASS_POOL_PER_EVENT / share(source)
            )
            if tallies:
                seconds += hadrons * (_HYDRO_SECONDS_PER_HADRON + SECONDS_PER_HADRON * self._samples(hadrons))
            each = (
                1000
                + sum(one.bytes_per_group for one in tallies)
                + int(keep * hadrons * kept.BYTES_PER_HADRON)
            )
            for number, first in enumerate(range(0, self.count, self._per_task)):
                size = min(self._per_task, self.count - first)
                yield Task(
                    key=fingerprint(key, number, size, self.count == 1 and ["alone", settings.nonflow]),
                    label=f"{source} events {first}-{first + size - 1}",
                    needs=needs,
                    system=source.name or "",
                    cpu_seconds=size * seconds,
                    summary_bytes=size * each + 60 * len(needs),
                    spec=_Batch(source, number, size),
                )

    def _samples(self, hadrons: float) -> int:
        """Small events are sampled more often, for the same noise."""
        wanted = int(np.ceil(self.settings.hadrons / hadrons)) if hadrons else 0
        return max(self.settings.least_samples, min(wanted, BLOCK))

    def _choose(self, batch: _Batch, seed: int) -> strata.Choice:
        key, centrality = self._key(batch.collision, "hydro"), batch.collision.centrality or EVERYTHING
        collider = self._initial.collider(batch.collision)
        rng = random_stream(seed, fingerprint(key, batch.number, batch.size))
        if not self.settings.stratify:
            return strata.choose_blindly(collider, centrality, batch.size, rng)
        turn, series = divmod(batch.number, REPLICATES)
        ranks = strata.ranks(turn * self._per_task, batch.size, random_stream(seed, fingerprint(key, series)))
        return strata.choose(collider, centrality, ranks, rng)

    def simulate(self, task: Task, seed: int) -> Summary:
        batch, pipeline, initial = task.spec, self.pipeline, self._initial
        events, pool = self._choose(batch, seed)
        summary = geometry.of_events(events) | {_POOL: pool}
        if not (tallies := self._tallies[batch.collision]):
            return summary | {
                _OWNER: np.arange(batch.size),
                EVENTS: np.ones(batch.size),
                UNMATCHED: np.zeros(1),
            }
        sampled = fingerprint(self._key(batch.collision, "particlization"), batch.number, batch.size)
        streams = random_stream(seed, sampled), random_stream(seed, task.key)
        collider, keeper = initial.collider(batch.collision), pipeline.keeper(self.settings.keep_samples)
        parts, unmatched = [], []
        for owner, event in enumerate(events):
            profile = collider.profile(event, self.settings.hydro.spacing or initial.spacing())
            try:
                sampler = pipeline.sampler(initial.fill(profile, pipeline.eos))
            except SimulationError as error:
                raise SimulationError(f"In event {batch.number * self._per_task + owner}: {error}") from None
            samples = self._samples(sampler.candidates)
            groups = pipeline.groups(samples, 16) if self.count == 1 else split(samples, -(-samples // BLOCK))
            part = tally.summarise(keeper.watch(pipeline.hadrons(sampler, groups, *streams)), tallies)
            parts.append(part | {_OWNER: np.full(len(groups), owner)})
            unmatched.append((sampler.unmatched * sampler.candidates, sampler.candidates))
        summary |= {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        summary[UNMATCHED] = np.sum(unmatched, axis=0)[:1] / (np.sum(unmatched, axis=0)[1] or 1)
        activity = self._activity([summary])[-1]
        return summary | keeper.summary(batch.collision.centrality, activity)

    def _activity(self, summaries: Sequence[Summary]) -> tuple[Array, ...]:
        """An event that stayed too cold for any hadron is the most peripheral, by its entropy."""
        entropy = np.concatenate([summary["mult"] for summary in summaries])
        if self._by_entropy:
            return (entropy,)
        return entropy, _per_sample(summaries, tally_name(_multiplicity()))[:, WEIGHT]

    def _ensemble(self, summaries: Sequence[Summary]) -> Ensemble:
        joined = {
            name: np.concatenate([summary[name] for summary in summaries]) for name in geometry.OF_EVENTS
        }
        columns = geometry.powers(joined)

        @cache
        def column(name: str) -> Array:
            return columns[name] if name in columns else _per_sample(summaries, name)

        # Two series would make a poor error. The scatter of single events then stands in, which errs high.
        enough = len(summaries) > 2
        groups = np.arange(self.count) // self._per_task % REPLICATES if enough else np.arange(self.count)
        pool = None
        if enough and self.settings.stratify:
            parts = [summary[_POOL] for summary in summaries]
            series = np.repeat(np.uint8(np.arange(len(parts)) % REPLICATES), [len(part) for part in parts])
            pool = Pool(np.concatenate(parts), series, strata.predictors(joined), groups)
        return Ensemble(column, groups, self._activity(summaries), pool)

    def sums(self, done: Done) -> Sums:
        @cache
        def summaries(source: Collision) -> list[Summary]:
            return [summary for task, summary in done if task.spec.collision == source]

        ensemble = cache(lambda source: self._ensemble(summaries(source)))

        @cache
        def of_class(collision: Collision, sampled: bool) -> Jackknife:
            own = summaries(source := self._source(collision))
            if self.count == 1:
                return Jackknife.of_groups(own) if sampled else Jackknife.exact(geometry.powers(own[0]))
            low, high = EVERYTHING if self._by_entropy else collision.centrality or EVERYTHING
            return ensemble(source).between(low, high, most_parts=min(round(100 * share(collision)), 20))

        return lambda row, collision: of_class(collision, self.count > 1 or bool(row.bins))


def _per_sample(summaries: Sequence[Summary], name: str) -> Array:
    """For each hydro event, an entry's mean over its samples."""
    means = []
    for summary in summaries:
        starts = np.flatnonzero(np.diff(summary[_OWNER], prepend=-1))
        sums, samples = (np.add.reduceat(summary[each].astype(float), starts) for each in (name, EVENTS))
        means.append((sums.T / samples).T)
    return np.concatenate(means)
