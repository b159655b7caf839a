"""Additive sums over groups of events, and jackknife errors from them."""

from collections.abc import Iterable, Sequence
from typing import Protocol

import numpy as np

from littlebang.runners.model import Array, Summary, fingerprint
from littlebang.runners.observables.selection import Selected, Selection
from littlebang.runners.particles import Particles

VERSION = 1
EVENTS = "events"
"""The entry of a summary that holds the number of events in each group."""


class Tally(Protocol):
    """Something to sum over events. Its `repr` says all that the sums depend on."""

    @property
    def selection(self) -> Selection: ...

    @property
    def bytes_per_group(self) -> int: ...

    def measure(self, selected: Selected) -> Array:
        """The sums over one group of events."""

    def digest(self, sums: Array) -> Array:
        """What observables need from each row of sums."""


def tally_name(tally: Tally) -> str:
    return f"{type(tally).__name__.lower()}-{fingerprint(repr(tally))[:16]}"


def summarise(groups: Iterable[Particles], tallies: Sequence[Tally]) -> Summary:
    """One row per group for each tally. Groups are independent of each other."""
    rows: dict[str, list[Array | int]] = {EVENTS: []} | {tally_name(tally): [] for tally in tallies}
    for particles in groups:
        rows[EVENTS].append(particles.events)
        selected = {selection: selection.apply(particles) for selection in {t.selection for t in tallies}}
        for tally in tallies:
            rows[tally_name(tally)].append(tally.measure(selected[tally.selection]))
    return {name: np.array(values) for name, values in rows.items()}


class Jackknife:
    """Holds each sum for all groups together, in row 0, and then with each group left out."""

    def __init__(self, summaries: Sequence[Summary]) -> None:
        self._summaries = summaries
        self._digests: dict[Tally, Array] = {}
        self.events = self._replicates(EVENTS)

    def _replicates(self, name: str) -> Array:
        groups = np.concatenate([summary[name] for summary in self._summaries]).astype(float)
        total = groups.sum(axis=0, keepdims=True)
        return np.concatenate([total, total - groups])

    def __getitem__(self, tally: Tally) -> Array:
        if tally not in self._digests:
            self._digests[tally] = tally.digest(self._replicates(tally_name(tally)))
        return self._digests[tally]

    def error(self, values: Array) -> float:
        """For groups of unequal size: Busing, Meijer and van der Leeden, Stat. Comput. 9, 3 (1999)."""
        if len(self.events) < 3:
            return np.nan
        share = 1 - self.events[1:] / self.events[0]
        pseudo = (1 / share - 1) * (values[0] - values[1:])
        return float(np.sqrt(np.mean((pseudo - share @ pseudo) ** 2 / (1 / share - 1))))
