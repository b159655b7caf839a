"""Events of an initial state that is a program.

One task makes a pool of minimum-bias events, ranks them, and stores a few of each class. Others evolve those.
Their weights are matched to all pools together, which also gives the error of the class edges.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from littlebang.runners.clock import timed
from littlebang.runners.events import packing
from littlebang.runners.events.lumpy import Batch, Lumpy
from littlebang.runners.events.pipeline import Pipeline
from littlebang.runners.events.survey import share
from littlebang.runners.hydro.stage import Hydro
from littlebang.runners.initial import strata
from littlebang.runners.initial.base import PooledState
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.initial.strata import EVERYTHING
from littlebang.runners.medium import Medium, Participants
from littlebang.runners.model import Array, ModelInputError, Summary, Task, fingerprint, random_stream
from littlebang.runners.observables.centrality import ClassPool, Pool

MOST_PER_POOL = 32
"""The events that a pool gives to one class."""
_GROUPS = 16
_POOL = "pool"
"""The entry with the `predictors` of a whole pool. The task of its first event passes it on."""
_BYTES_PER_EVENT = 100_000


class Pooled(Lumpy):
    def __init__(self, pipeline: Pipeline, initial: PooledState) -> None:
        super().__init__(
            pipeline, (*initial.entries, _POOL), 4 if isinstance(pipeline.settings.hydro, Hydro) else 1
        )
        self._initial, self._system = initial, replace(pipeline.collisions[0], centrality=None)
        self._pools = pipeline.key(self._system, "initial", "pool")

    def _per_pool(self, source: Collision) -> int:
        if not (held := int(self._initial.pool * share(source) + 1e-9)):
            raise ModelInputError(
                f"model.initial.pool: {self._initial.pool} events hold none of {source}. Raise it to "
                f"{np.ceil(1 / share(source) - 1e-9):.0f} or more."
            )
        return min(held, MOST_PER_POOL)

    def _prefix(self, source: Collision) -> str:
        return f"chosen-{fingerprint(source.centrality, self.settings.stratify)[:16]}"

    def _places(self, batch: Batch) -> list[tuple[int, int]]:
        """Each event's pool, and its number there."""
        first, per_pool = batch.number * self._per_task, self._per_pool(batch.collision)
        return [divmod(event, per_pool) for event in range(first, first + batch.size)]

    def _after(self, batch: Batch) -> tuple[str, ...]:
        return tuple(dict.fromkeys(fingerprint(self._pools, pool) for pool, _ in self._places(batch)))

    def tasks(self) -> Iterator[Task]:
        pools = {source: -(-self.count // self._per_pool(source)) for source in self._tallies}
        for number in range(max(pools.values())):
            sources = tuple(source for source, count in pools.items() if number < count)
            yield Task(
                key=fingerprint(self._pools, number),
                label=f"{self._system} pool {number}".strip(),
                needs=tuple(map(self._prefix, sources)),
                system=self._system.name or "",
                cpu_seconds=self._initial.pool * (self._initial.rough_seconds(0) or 0.01),
                summary_bytes=_BYTES_PER_EVENT * sum(map(self._per_pool, sources)),
                spec=sources,
                interim=True,
            )
        yield from super().tasks()

    def _choose(self, source: Collision, entropy: Array, rng: np.random.Generator) -> Array:
        """Any first few are spread evenly over the class, and each member has the same chance."""
        members = strata.members(entropy, source.centrality or EVERYTHING, rng)
        order = rng.permutation(len(members))
        if self.settings.stratify:
            order = (np.argsort(np.argsort(strata.ranks(0, len(members), rng))) + order[0]) % len(members)
        return members[order[: self._per_pool(source)]]

    def simulate(self, task: Task, seed: int) -> Summary:
        if isinstance(task.spec, Batch):
            return super().simulate(task, seed)
        context = self.pipeline.context(self._system, seed, task.key)
        with (
            timed("initial state"),
            self._initial.candidates(self._initial.pool, context) as (geometry, load),
        ):
            summary = {_POOL: strata.predictors(geometry, np.float32)}
            for source in task.spec:
                prefix = self._prefix(source)
                chosen = self._choose(
                    source, geometry["mult"], random_stream(seed, fingerprint(task.key, prefix))
                )
                events = [
                    load(n) | {name: values[n] for name, values in geometry.items()} for n in chosen.tolist()
                ]
                summary |= packing.pack(prefix, events)
        return summary

    def _states(self, task: Task, seed: int) -> tuple[Summary, Iterator[Medium | Participants]]:
        places, prefix = self._places(task.spec), self._prefix(task.spec.collision)
        events = [packing.unpack(prefix, task.given[pool - places[0][0]], number) for pool, number in places]
        geometry = {name: np.array([event[name] for event in events]) for name in self._initial.entries}
        firsts = [task.given[pool - places[0][0]][_POOL] for pool, number in places if not number]
        geometry[_POOL] = np.concatenate([np.empty((0, 3), np.float32), *firsts])
        spacing = self.settings.hydro.wanted_spacing()
        return geometry, (self._initial.state(event, self.pipeline.eos, spacing) for event in events)

    def _grouping(
        self, source: Collision, summaries: Sequence[Summary], joined: Summary
    ) -> tuple[Array, Pool | None]:
        rows, groups = (
            np.concatenate([summary[_POOL] for summary in summaries]),
            np.arange(self.count) % _GROUPS,
        )
        own = rows, np.arange(len(rows)) % (groups.max() + 1), strata.predictors(joined, np.float32), groups
        if source.centrality != EVERYTHING:
            return groups, ClassPool(*own, np.divide(source.centrality or EVERYTHING, 100))
        return groups, Pool(*own) if self.settings.stratify else None
