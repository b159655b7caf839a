"""Space-filling designs and their growth. Points are arrays of shape (n, D); a box is its two corners."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from littlebang.analysis.arrays import Array

_ROUNDS = 100
_SWAPS_PER_ROUND = 40
_MOST_OPTIMISED = 20_000


def sobol(points: int, dimensions: int, rng: np.random.Generator) -> Array:
    """The start of a scrambled Sobol sequence, so a larger design begins with the smaller one."""
    from scipy.stats import qmc  # A slow import, which a resumed campaign does without.

    return qmc.Sobol(dimensions, rng=rng).random_base2(max(points - 1, 0).bit_length())[:points]


def maximin_latin_hypercube(points: int, dimensions: int, rng: np.random.Generator) -> Array:
    """A Latin hypercube of cell centres whose closest points have been moved apart.

    The most crowded points swap a coordinate with a random partner, and a swap stays if the pair's nearest
    neighbour is then further away. The search works on integers, so every CPU finds the same design.
    """
    from scipy.spatial import KDTree

    cells = np.column_stack([rng.permutation(points) for _ in range(dimensions)])

    def clearance(pair: list[int]) -> int:
        offsets = cells - cells[pair, None]
        squared = np.einsum("pnd,pnd->pn", offsets, offsets)
        return int(squared[squared > 0].min())

    for _ in range(_ROUNDS if 2 <= points <= _MOST_OPTIMISED else 0):
        nearest = KDTree(cells).query(cells, k=2)[0][:, 1]
        for point in np.resize(np.argsort(nearest, kind="stable")[:10], _SWAPS_PER_ROUND):
            pair, axis = [int(point), int(rng.integers(points))], rng.integers(dimensions)
            before = clearance(pair)
            cells[pair, axis] = cells[pair[::-1], axis]
            if clearance(pair) <= before:
                cells[pair, axis] = cells[pair[::-1], axis]
    return (cells + 0.5) / points


def inside(points: Array, box: Array) -> Array:
    """A mask of the points that lie in a box."""
    return np.asarray(((points >= box[0]) & (points <= box[1])).all(axis=1))


@dataclass(frozen=True)
class Series:
    """Points in the order in which a design takes them. `drawn` counts those that `stream` has given."""

    method: str
    stream: tuple[int, ...]
    points: Array
    drawn: int = 0
    logarithmic: tuple[bool, ...] = ()
    """The axes on which new points are spread evenly in the logarithm."""

    def _draw(self, count: int, box: Array) -> Array:
        dimensions = box.shape[1]
        if self.method == "sobol":
            unit = sobol(self.drawn + count, dimensions, np.random.default_rng(self.stream))[self.drawn :]
        else:
            rng = np.random.default_rng([*self.stream, self.drawn] if self.drawn else self.stream)
            unit = maximin_latin_hypercube(count, dimensions, rng)
            if self.drawn:  # The centres of its cells could meet those of an earlier hypercube.
                unit += rng.uniform(-0.5, 0.5, unit.shape) / count
        points = np.asarray(box[0] + unit * (box[1] - box[0]))
        for axis in np.flatnonzero(self.logarithmic):
            points[:, axis] = box[0, axis] * (box[1, axis] / box[0, axis]) ** unit[:, axis]
        return points

    def _with(self, added: Array) -> Self:
        return replace(self, points=np.concatenate([self.points, added]), drawn=self.drawn + len(added))

    def filled(self, count: int, box: Array) -> Self:
        """At least `count` points: a Sobol sequence goes on, and a Latin hypercube is joined by another."""
        return self._with(self._draw(count - len(self.points), box)) if count > len(self.points) else self

    def filled_from(self, count: int, draws: Array) -> Self:
        """At least `count` points, with the new ones picked from `draws`. Raises `ValueError` if too few."""
        known, lacking = set(map(tuple, self.points.tolist())), max(count - len(self.points), 0)
        choice = [draw for draw in np.unique(draws, axis=0).tolist() if tuple(draw) not in known]
        if len(choice) < lacking:
            raise ValueError(
                f"it has {len(choice)} distinct draws within the ranges, for {lacking} new points"
            )
        return self._with(np.random.default_rng([*self.stream, self.drawn]).permutation(choice)[:lacking])

    def moved(self, keep: Array, old: Array, new: Array, count: int) -> Self:
        """The points in the mask `keep`, for a design of `count` points whose box changes.

        What the new box adds to the old gets its share of the first `count` places.
        """
        kept = self.points[keep]
        if not len(kept):
            return replace(self, points=kept, drawn=0)
        candidates = self._draw(count, new)
        added = candidates[~inside(candidates, old)]
        added = added[np.count_nonzero(inside(kept, new) & ~inside(kept, old)) :]
        if not len(added):
            return replace(self, points=kept)
        kept, room = kept[np.argsort(~inside(kept, new), kind="stable")], count - len(added)
        first = np.random.default_rng([*self.stream, self.drawn]).permutation([*kept[:room], *added])
        return replace(self, points=np.concatenate([first, kept[room:]]), drawn=self.drawn + count)


def empty_design(method: str, dimensions: int, seed: int) -> list[Series]:
    """The training and validation series. Each has its own stream, so neither moves when the other grows."""
    return [
        Series(method, (seed, 1), np.empty((0, dimensions))),
        Series("sobol", (seed, 2), np.empty((0, dimensions))),
    ]
