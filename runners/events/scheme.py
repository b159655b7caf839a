"""What every way of turning a system's rows into tasks offers."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence

from littlebang.runners.events.pipeline import Pipeline
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.model import Summary, Task
from littlebang.runners.observables.catalog import Observable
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
        """From all of `tasks` with their summaries, what gives each row's sums."""

    def check_row(self, row: Observable) -> None:
        """Raise `ValueError` if the observable cannot be had."""
        self.pipeline.check_row(row)

    def caution(self, row: Observable) -> str:
        """Why the observable may not be what was meant, if it may not."""
        return ""
