"""Events that stand in particle files: their centrality, their groups for errors, and their observables.

Nothing is held per event, so the memory does not grow with the files.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import Executor
from functools import cache
from itertools import pairwise
from pathlib import Path

import numpy as np

from littlebang.runners.events.ensemble import Ensemble
from littlebang.runners.formats.listed import Listed
from littlebang.runners.formats.particle_files import read_particles
from littlebang.runners.initial.strata import EVERYTHING
from littlebang.runners.model import Array, Estimate, ModelInputError, Request, Summary
from littlebang.runners.observables.catalog import Method, Observable, resolve, rooted
from littlebang.runners.observables.cuts import centrality_of
from littlebang.runners.observables.doubts import Count, doubt
from littlebang.runners.observables.selection import Selector, Window
from littlebang.runners.observables.tally import EVENTS, Jackknife, Tally, tally_name

GROUPS = 64
FILES_AS_GROUPS = 8
"""With so many files, errors come from the scatter between files, which may each hold one fluid's samples."""
_GOLDEN = (np.sqrt(5) - 1) / 2
_ACTIVITY = "activity"


def multiplicities(listed: Listed) -> Array:
    """Each event's charged hadrons at midrapidity."""
    (selection,) = resolve(Request(observable="dNch_deta"), Method()).bins[0].selections
    return np.diff(np.searchsorted(Selector(listed)(selection).rows, listed.offsets))


def _added(first: Array, second: Array) -> Array:
    size = max(len(first), len(second))
    return np.pad(first, (0, size - len(first))) + np.pad(second, (0, size - len(second)))


def _histogram(path: Path) -> Array:
    counts = np.zeros(1, int)
    for listed in read_particles(path):
        counts = _added(counts, np.bincount(multiplicities(listed)[~listed.missed]))
    return counts


class Ranking:
    """The percentiles of events in multiplicity, from one pass over their files.

    The files hold the centralities `covered`, or else should be minimum bias.
    """

    def __init__(self, paths: Sequence[Path], covered: Window | None, executor: Executor) -> None:
        self.covered, counts = covered or EVERYTHING, np.zeros(1, int)
        for own in executor.map(_histogram, paths):
            counts = _added(counts, own)
        self._counts, self.events = counts, int(counts.sum())
        self._above = self.events - counts.cumsum()
        low, high = np.searchsorted(counts.cumsum(), [0.1 * self.events, 0.9 * self.events])
        if covered is None and 2 * low >= high:
            raise ModelInputError(
                f"{paths[0]}: most events have {low} to {high} charged hadrons at midrapidity, so they are "
                "not minimum bias. Say which centralities they cover, as in --covers 0 5."
            )

    def percentiles(self, listed: Listed, before: int) -> Array:
        """For a batch with so many events `before` it. Ties are spread evenly."""
        own = np.minimum(multiplicities(listed), len(self._counts) - 1)
        among_equals = np.floor((before + np.arange(len(own))) * _GOLDEN % 1 * self._counts[own]) + 0.5
        ranks = (self._above[own] + among_equals) / self.events
        return self.covered[0] + (self.covered[1] - self.covered[0]) * ranks


def check_covered(centrality: Window, covered: Window | None) -> None:
    """Raise `ValueError` unless the files hold all of this class."""
    if covered and not covered[0] <= centrality[0] < centrality[1] <= covered[1]:
        raise ValueError(
            "the class {:g}-{:g}% is not within the files' {:g}-{:g}%.".format(*centrality, *covered)
        )


class _Cells:
    """Sums by group of events and by slice of centrality. Without a ranking there is one slice."""

    def __init__(self, tallies: Sequence[Sequence[Tally]], edges: Array, ranking: Ranking | None) -> None:
        self._tallies, self._edges, self._ranking = tallies, edges, ranking
        self.sums: dict[tuple[int, int], Summary] = {}

    def add(self, cell: tuple[int, int], sums: Summary) -> None:
        known = self.sums.get(cell, {})
        self.sums[cell] = {name: known.get(name, 0) + value for name, value in sums.items()}

    def read(self, path: Path, most_groups: int) -> None:
        """Groups are runs of events. They double in length whenever there would be too many."""
        seen, length = 0, 1
        for listed in read_particles(path):
            while seen + listed.events > length * most_groups:
                length, shorter, self.sums = 2 * length, self.sums, {}
                for (group, part), sums in shorter.items():
                    self.add((group // 2, part), sums)
            places = self._ranking.percentiles(listed, seen) if self._ranking else np.zeros(listed.events)
            groups, parts = (
                (seen + np.arange(listed.events)) // length,
                np.searchsorted(self._edges[1:-1], places),
            )
            cells, seen = groups * len(self._edges) + parts, seen + listed.events
            cells[listed.missed] = -1
            for cell in np.unique(cells[cells >= 0]).tolist():
                (group, part), events = divmod(cell, len(self._edges)), np.flatnonzero(cells == cell)
                sums = {EVENTS: np.array(len(events)), _ACTIVITY: -places[events].sum()}
                if tallies := self._tallies[part]:
                    select = Selector(listed.of_events(events))
                    sums |= {tally_name(one): one.measure(select).astype(float) for one in tallies}
                self.add((group, part), sums)


class Recorded:
    """The rows of a data table, for the events of files."""

    def __init__(self, requests: Sequence[Request], covered: Window | None) -> None:
        self._covered = covered
        self._rows: list[tuple[Observable, Window | None]] = []
        for request in requests:
            row = resolve(request, Method())
            try:
                if not row.bins:
                    raise ValueError(f"{row.name} cannot be had from a list of hadrons.")
                if centrality := centrality_of(request):
                    check_covered(centrality, covered)
            except ValueError as cause:
                raise ModelInputError(f"{request.place}: {cause}") from None
            self._rows.append((row, None if centrality == (covered or EVERYTHING) else centrality))

    def _slices(self, ranking: Ranking | None) -> tuple[Array, list[list[Tally]]]:
        """Edges, and the tallies between them. The errors of a class need half its width on each side."""
        edges = np.array(EVERYTHING)
        if ranking:
            own = [edge for _, centrality in self._rows for edge in centrality or ()]
            edges = np.unique([*np.linspace(*ranking.covered, 101).round(9), *own])

        def tallies(low: float, high: float) -> Iterator[Tally]:
            for row, own in self._rows:
                if not own or (high >= 1.5 * own[0] - 0.5 * own[1] and low <= 1.5 * own[1] - 0.5 * own[0]):
                    yield from row.bins

        return edges, [list(dict.fromkeys(tallies(*ends))) for ends in pairwise(edges)]

    def estimate(self, paths: Sequence[Path], executor: Executor) -> Estimate:
        classed = any(centrality for _, centrality in self._rows)
        ranking = Ranking(paths, self._covered, executor) if classed else None
        edges, tallies = self._slices(ranking)
        each = 1 if len(paths) >= FILES_AS_GROUPS else GROUPS // len(paths)

        def of_file(path: Path) -> _Cells:
            (cells := _Cells(tallies, edges, ranking)).read(path, each)
            return cells

        total = _Cells(tallies, edges, ranking)
        for number, cells in enumerate(executor.map(of_file, paths)):
            for (group, part), sums in cells.sums.items():
                total.add((number * GROUPS // len(paths) + group, part), sums)
        if not total.sums:
            raise ModelInputError(f"{paths[0]}: in every event, the nuclei missed each other.")
        return self._reduce(total.sums, ranking)

    def _reduce(self, cells: dict[tuple[int, int], Summary], ranking: Ranking | None) -> Estimate:
        sizes = np.array([sums[EVENTS] for sums in cells.values()])

        @cache
        def column(name: str) -> Array:
            nothing = 0 * next((sums[name] for sums in cells.values() if name in sums), np.zeros(()))
            return (np.array([sums.get(name, nothing) for sums in cells.values()]).T / sizes).T

        groups = np.unique([group for group, _ in cells], return_inverse=True)[1]
        ensemble = Ensemble(column, groups, (column(_ACTIVITY),), sizes=sizes)

        @cache
        def of_class(centrality: Window | None) -> Jackknife | None:
            if not (centrality and ranking):
                return ensemble.between(*EVERYTHING)
            low, high = 100 * (np.array(centrality) - ranking.covered[0]) / np.ptp(ranking.covered)
            parts = min(round(centrality[1] - centrality[0]), 20)
            return ensemble.between(low, high, parts) if sizes.sum() * (high - low) > 100 - 1e-6 else None

        results, warnings = np.full((len(self._rows), 2), np.nan), []
        count = Count("the number of events", int(sizes.sum()))
        for index, (row, centrality) in enumerate(self._rows):
            if (sums := of_class(centrality)) is None:
                warnings.append(f"{row.place}: the class holds less than one of the {count.value} events.")
            else:
                results[index] = rooted(*(found := row.before_root(sums)), row.kind.root)
                warnings.append(doubt(count, row, sums, *found))
        return Estimate(results[:, 0], results[:, 1], list(filter(None, warnings)))
