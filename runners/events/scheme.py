"""What every way of turning a system's rows into tasks offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

from littlebang.runners.events.pipeline import Pipeline
from littlebang.runners.events.probes import check_probe
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.model import Summary, Task
from littlebang.runners.observables.catalog import Observable
from littlebang.runners.observables.geometry import GEOMETRY
from littlebang.runners.observables.tally import Jackknife

Done = Sequence[tuple[Task, Summary]]
Sums = Callable[[Observable, Collision], Jackknife]


class Scheme(ABC):
    more = "model.events"
    """The setting that brings more statistics."""

    def __init__(self, pipeline: Pipeline) -> None:
        self.pipeline, self.settings = pipeline, pipeline.settings

    @property
    @abstractmethod
    def count(self) -> int:
        """The value of `more`."""

    @abstractmethod
    def events_in(self, collision: Collision) -> float:
        """How many different initial states a class holds. Infinite if one stands for all."""

    @abstractmethod
    def tasks(self) -> Iterator[Task]: ...

    @abstractmethod
    def simulate(self, task: Task, seed: int) -> Summary: ...

    @abstractmethod
    def sums(self, done: Done) -> Sums:
        """From `tasks` but the interim ones, with their summaries, what gives each row's sums."""

    def check_stages(self) -> None:
        """Raise `ModelInputError` unless the stages that are needed can run."""
        self.pipeline.check_initial()
        if self.pipeline.tallies(self.pipeline.collisions):
            self.pipeline.check_later_stages()

    def check_row(self, row: Observable, collision: Collision) -> None:
        """Raise `ValueError` if the observable cannot be had."""
        known = [name for name, (entry, _) in GEOMETRY.items() if entry in self.settings.initial.entries]
        if row.probe:
            check_probe(self.pipeline, row.probe, collision)
        elif not row.bins and row.name not in known:
            raise ValueError(f"this initial state has no {row.name}. It has {', '.join(known) or 'none'}.")
        self.pipeline.check_row(row)

    def caution(self, row: Observable) -> str:
        """Why the observable may not be what was meant, if it may not."""
        return ""
