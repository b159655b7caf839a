"""Additive sums over groups of events, and jackknife errors from them."""

from collections.abc import Callable, Iterable, Sequence
from functools import cache, cached_property
from typing import Protocol

import numpy as np

from littlebang.runners.model import Array, Summary, fingerprint
from littlebang.runners.observables.selection import Selection, Selector
from littlebang.runners.particles import Particles

VERSION = 2
EVENTS = "events"
"""The entry of a summary that holds the number of events in each group."""


class Tally(Protocol):
    """Something to sum over events. Its `repr` says all that the sums depend on."""

    def __hash__(self) -> int: ...

    @property
    def selections(self) -> tuple[Selection, ...]: ...

    @property
    def bytes_per_group(self) -> int: ...

    def measure(self, select: Selector) -> Array:
        """The sums over one group of events."""

    def digest(self, sums: Array) -> Array:
        """What observables need from each row of sums."""


@cache
def tally_name(tally: Tally) -> str:
    return f"{type(tally).__name__.lower()}-{fingerprint(repr(tally))[:16]}"


def summarise(groups: Iterable[Particles], tallies: Sequence[Tally]) -> Summary:
    """One row per group for each tally. Groups are independent of each other."""
    rows: dict[str, list[Array | int]] = {EVENTS: []} | {tally_name(tally): [] for tally in tallies}
    for particles in groups:
        rows[EVENTS].append(particles.events)
        select = Selector(particles)
        for tally in tallies:
            rows[tally_name(tally)].append(tally.measure(select))
    return {name: np.array(values) for name, values in rows.items()}


class Jackknife:
    """Holds each sum for all groups together, in row 0, and then with each group left out.

    `replicates` gives those rows for the name of an entry, and `sizes` is the size of each group. `divide`
    gives the same for narrower classes of centrality.
    """

    def __init__(
        self, replicates: Callable[[str], Array], sizes: Array, divide: Callable[[], list["Jackknife"]] = list
    ) -> None:
        self._divide = divide
        self.replicates, self._shares = replicates, sizes / sizes.sum()
        self._digests: dict[Tally, Array] = {}
        self.events = replicates(EVENTS)

    @classmethod
    def of_groups(cls, summaries: Sequence[Summary]) -> "Jackknife":
        """For summaries whose rows are independent groups of one kind of event."""

        def replicates(name: str) -> Array:
            groups = np.concatenate([summary[name] for summary in summaries]).astype(float)
            total = groups.sum(axis=0, keepdims=True)
            return np.concatenate([total, total - groups])

        return cls(replicates, np.concatenate([summary[EVENTS] for summary in summaries]))

    @classmethod
    def exact(cls, summary: Summary) -> "Jackknife":
        """For one event's entries, which have no error."""
        return cls(lambda name: np.ones(3) if name == EVENTS else summary[name].repeat(3, 0), np.ones(2))

    @cached_property
    def narrow(self) -> list["Jackknife"]:
        """Parts of the class, in which a covariance is free of the drift with centrality."""
        return self._divide() or [self]

    def __getitem__(self, tally: Tally) -> Array:
        if tally not in self._digests:
            self._digests[tally] = tally.digest(self.replicates(tally_name(tally)))
        return self._digests[tally]

    def error(self, values: Array) -> float:
        """For groups of unequal size: Busing, Meijer and van der Leeden, Stat. Comput. 9, 3 (1999)."""
        if len(share := self._shares) < 2:
            return np.nan
        pseudo = (1 / share - 1) * (values[0] - values[1:])
        return float(np.sqrt(np.mean((pseudo - share @ pseudo) ** 2 / (1 / share - 1))))
