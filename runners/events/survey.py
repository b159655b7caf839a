"""Fluctuating initial states alone: minimum-bias events, in classes of their entropy."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from littlebang.runners.clock import timed
from littlebang.runners.events.ensemble import Ensemble
from littlebang.runners.events.pipeline import Pipeline
from littlebang.runners.events.scheme import Done, Scheme, Sums
from littlebang.runners.initial.base import PooledState
from littlebang.runners.initial.colliding import Surveyed
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.model import Summary, Task, fingerprint, random_stream
from littlebang.runners.observables import geometry
from littlebang.runners.observables.tally import EVENTS

DEFAULT_TASKS = 3
SECONDS_PER_EVENT = 5e-5
_PER_TASK = 10_000
_MOST_WEIGHTS = 2 * 10**7


def share(collision: Collision) -> float:
    """Of all events, those in this class."""
    assert collision.centrality
    return (collision.centrality[1] - collision.centrality[0]) / 100


class Survey(Scheme):
    def __init__(self, pipeline: Pipeline, initial: Surveyed | PooledState) -> None:
        super().__init__(pipeline)
        self._initial, self._system = initial, replace(pipeline.collisions[0], centrality=None)
        self._per_task = initial.pool if isinstance(initial, PooledState) else _PER_TASK

    @property
    def count(self) -> int:
        return self.settings.events or DEFAULT_TASKS * self._per_task

    def events_in(self, collision: Collision) -> float:
        return self.count * share(collision)

    def tasks(self) -> Iterator[Task]:
        key = self.pipeline.key(self._system, "initial")
        for first in range(0, self.count, self._per_task):
            size = min(self._per_task, self.count - first)
            yield Task(
                key=fingerprint(key, first, size),
                label=f"{self._system} initial states {first}-{first + size - 1}",
                needs=self._initial.entries,
                system=self._system.name or "",
                cpu_seconds=size * (SECONDS_PER_EVENT + self._initial.rough_seconds(0)),
                summary_bytes=4 * size * len(self._initial.entries),
                spec=size,
            )

    @timed("initial state")
    def simulate(self, task: Task, seed: int) -> Summary:
        if isinstance(self._initial, PooledState):
            with self._initial.candidates(
                task.spec, self.pipeline.context(self._system, seed, task.key)
            ) as found:
                return found.geometry
        collider = self._initial.collider(self._system)
        return geometry.of_events(collider.survey(task.spec, random_stream(seed, task.key)))

    def sums(self, done: Done) -> Sums:
        joined = {
            name: np.concatenate([summary[name] for _, summary in done]) for name in self._initial.entries
        }
        columns = geometry.powers(joined) | {EVENTS: np.ones(self.count)}
        groups = np.arange(self.count) % np.clip(_MOST_WEIGHTS // self.count, 16, 256)
        ensemble = Ensemble(columns.__getitem__, groups, (joined["mult"],))
        between = lru_cache(maxsize=1)(ensemble.between)
        return lambda row, collision: between(*collision.centrality or ())
