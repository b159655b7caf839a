"""Fluctuating initial states alone: minimum-bias events, in classes of their entropy."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from littlebang.runners.events.ensemble import Ensemble
from littlebang.runners.events.pipeline import Pipeline
from littlebang.runners.events.scheme import Done, Scheme, Sums
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.initial.trento import Trento
from littlebang.runners.model import Summary, Task, fingerprint, random_stream
from littlebang.runners.observables import geometry
from littlebang.runners.observables.tally import EVENTS

DEFAULT_EVENTS = 30_000
SECONDS_PER_EVENT = 5e-5
_PER_TASK = 10_000
_MOST_WEIGHTS = 2 * 10**7


def share(collision: Collision) -> float:
    """Of all events, those in this class."""
    assert collision.centrality
    return (collision.centrality[1] - collision.centrality[0]) / 100


class Survey(Scheme):
    def __init__(self, pipeline: Pipeline, initial: Trento) -> None:
        super().__init__(pipeline)
        self._initial, self._system = initial, replace(pipeline.collisions[0], centrality=None)

    @property
    def count(self) -> int:
        return self.settings.events or DEFAULT_EVENTS

    def events_in(self, collision: Collision) -> float:
        return self.count * share(collision)

    def tasks(self) -> Iterator[Task]:
        key = self.pipeline.key(self._system, "initial")
        for first in range(0, self.count, _PER_TASK):
            size = min(_PER_TASK, self.count - first)
            yield Task(
                key=fingerprint(key, first, size),
                label=f"{self._system} initial states {first}-{first + size - 1}",
                needs=geometry.OF_EVENTS,
                system=self._system.name or "",
                cpu_seconds=size * SECONDS_PER_EVENT,
                summary_bytes=4 * size * len(geometry.OF_EVENTS),
                spec=size,
            )

    def simulate(self, task: Task, seed: int) -> Summary:
        collider = self._initial.collider(self._system)
        return geometry.of_events(collider.survey(task.spec, random_stream(seed, task.key)))

    def sums(self, done: Done) -> Sums:
        joined = {name: np.concatenate([summary[name] for _, summary in done]) for name in geometry.OF_EVENTS}
        columns = geometry.powers(joined) | {EVENTS: np.ones(self.count)}
        groups = np.arange(self.count) % np.clip(_MOST_WEIGHTS // self.count, 16, 256)
        ensemble = Ensemble(columns.__getitem__, groups, (joined["mult"],))
        between = lru_cache(maxsize=1)(ensemble.between)
        return lambda row, collision: between(*collision.centrality or ())
