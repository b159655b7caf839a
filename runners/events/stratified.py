"""Events of the built-in kinds, which are cheap enough for each task to choose its own.

Tasks take turns among `REPLICATES` independent series. Each spreads its events evenly over the entropy,
ever more finely as it grows. So the scatter between the series is the whole error, class edges included.
"""

from collections.abc import Iterator, Sequence

import numpy as np

from littlebang.runners.events.lumpy import Batch, Lumpy
from littlebang.runners.events.pipeline import Pipeline
from littlebang.runners.events.survey import SECONDS_PER_EVENT, share
from littlebang.runners.initial import strata
from littlebang.runners.initial.colliding import Surveyed
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.initial.strata import EVERYTHING
from littlebang.runners.medium import Medium, Participants
from littlebang.runners.model import Array, Summary, Task, fingerprint, random_stream
from littlebang.runners.observables import geometry
from littlebang.runners.observables.centrality import Pool

REPLICATES = 16
_PER_TASK = {"multiplicity": 8, "entropy": 4}
_POOL = "pool"
"""The entry that holds `Choice.pool`."""


class Stratified(Lumpy):
    def __init__(self, pipeline: Pipeline, initial: Surveyed) -> None:
        super().__init__(pipeline, (*geometry.OF_EVENTS, _POOL), _PER_TASK[pipeline.settings.centrality])
        self._initial = initial

    def _initial_seconds(self, source: Collision) -> float:
        return SECONDS_PER_EVENT * max(strata.POOL_PER_EVENT, strata.CLASS_POOL_PER_EVENT / share(source))

    def _choose(self, batch: Batch, seed: int) -> strata.Choice:
        key, centrality = self._key(batch.collision, "hydro"), batch.collision.centrality or EVERYTHING
        collider = self._initial.collider(batch.collision)
        rng = random_stream(seed, fingerprint(key, batch.number, batch.size))
        if not self.settings.stratify:
            return strata.choose_blindly(collider, centrality, batch.size, rng)
        turn, series = divmod(batch.number, REPLICATES)
        ranks = strata.ranks(turn * self._per_task, batch.size, random_stream(seed, fingerprint(key, series)))
        return strata.choose(collider, centrality, ranks, rng)

    def _states(self, task: Task, seed: int) -> tuple[Summary, Iterator[Medium | Participants]]:
        (events, pool), spacing = self._choose(task.spec, seed), self.settings.hydro.wanted_spacing()
        states = (
            self._initial.state(event, task.spec.collision, self.pipeline.eos, spacing) for event in events
        )
        return geometry.of_events(events) | {_POOL: pool}, states

    def _grouping(
        self, source: Collision, summaries: Sequence[Summary], joined: Summary
    ) -> tuple[Array, Pool | None]:
        # Two series would make a poor error. The scatter of single events then stands in, which errs high.
        enough = len(summaries) > 2
        groups = np.arange(self.count) // self._per_task % REPLICATES if enough else np.arange(self.count)
        if not (enough and self.settings.stratify):
            return groups, None
        parts = [summary[_POOL] for summary in summaries]
        series = np.repeat(np.uint8(np.arange(len(parts)) % REPLICATES), [len(part) for part in parts])
        return groups, Pool(np.concatenate(parts), series, strata.predictors(joined), groups)
