"""Every pair of parameters, in a triangle. It is all one set of axes, so that 25 parameters take a moment."""

from collections.abc import Mapping, Sequence
from itertools import combinations

import numpy as np
from contourpy import contour_generator
from matplotlib.collections import LineCollection, PathCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.path import Path
from scipy.ndimage import gaussian_filter

from littlebang.analysis.arrays import Array
from littlebang.analysis.reporting.style import (
    COLOURS,
    DATA,
    POSTERIOR,
    fitting,
    literal,
    place,
    sheet,
    ticks,
    width,
)

_BINS = 24
_PITCH = 1.1
"""In sides of a cell."""
_SHARES = (0.95, 0.68)
_UPRIGHT_UP_TO = 7
"""Parameters whose labels lie along their axes."""


class _Triangle:
    """The cell in column i and row j has its corner at (i, -j) pitches."""

    def __init__(self, labels: Sequence[str], ranges: Array, diagonal: bool) -> None:
        count, self._ranges = len(labels), ranges
        self.side = side = float(np.clip(7.5 / count, 0.46, 1.9))
        upright, first = count <= _UPRIGHT_UP_TO, int(not diagonal)
        marks = [self._ticks(low, high, 3 if side > 0.8 else 2) for low, high in ranges]
        numbers = 0.12 + max(width(text, 7) for own in marks for _, text in own)
        sizes = [fitting(label, side * _PITCH - 0.05 if upright else 1.6) for label in labels]
        margin = numbers + 0.15 + (0.15 if upright else max(map(width, labels, sizes)))
        inner = side * ((count - first) * _PITCH)
        self.figure = sheet(margin + max(inner + 0.7, 3.5), margin + inner + 0.4)
        self.axes = place(self.figure, margin, margin, inner, inner)
        low = -(count - 1) * _PITCH
        self.axes.set(xlim=(0, inner / side), ylim=(low, low + inner / side))
        self.axes.set_axis_off()

        square = np.array([(0, 0), (1, 0), (1, 1), (0, 1), (0, 0)])
        lines = [square + self.corner(i, j) for j in range(count) for i in range(j + diagonal)]
        tick, gap, beyond = 0.04 / side, 0.07 / side, numbers / side
        for k, label in enumerate(labels):
            x, y = self.corner(k, k)
            if k < count - first:
                for share, text in marks[k]:
                    lines.append(np.array([(x + share, low), (x + share, low - tick)]))
                    self.axes.text(x + share, low - gap, text, size=7, rotation=90, ha="center", va="top")
                turn = 0 if upright else 90
                self.axes.text(
                    x + 0.5, low - beyond, label, size=sizes[k], rotation=turn, ha="center", va="top"
                )
            if k:
                for share, text in marks[k]:
                    lines.append(np.array([(0, y + share), (-tick, y + share)]))
                    self.axes.text(-gap, y + share, text, size=7, ha="right", va="center")
                self.axes.text(
                    -beyond, y + 0.5, label, size=sizes[k], rotation=90 * upright, ha="right", va="center"
                )
        self.axes.add_collection(LineCollection(lines, colors=DATA, lw=0.5, clip_on=False), autolim=False)

    @staticmethod
    def _ticks(low: float, high: float, most: int) -> list[tuple[float, str]]:
        for steps in range(most + 1, 3 * most + 3):
            values = np.array(ticks(steps).tick_values(low, high))
            if len(values := values[np.abs((values - low) / (high - low) - 0.5) < 0.42]) > 1:
                break
        values = values if len(values) <= most + 1 else values[[0, -1]]
        return [((value - low) / (high - low), f"{value + 0:.9g}") for value in values.tolist()]

    @staticmethod
    def corner(i: int, j: int) -> Array:
        return _PITCH * np.array([i, -j])

    def shares(self, points: Array) -> Array:
        return np.asarray((points - self._ranges[:, 0]) / np.ptp(self._ranges, axis=1))

    def legend(self, colours: Mapping[str, str]) -> None:
        handles = [Line2D([], [], color=colour, lw=4) for colour in colours.values()]
        self.figure.legend(handles, list(map(literal, colours)), loc="upper right")


def _regions(first: Array, second: Array) -> list[list[Path]]:
    """Within a unit square, those that hold each of `_SHARES`, from two coordinates in bins."""
    counts = np.bincount(second * _BINS + first, minlength=_BINS**2).reshape(_BINS, _BINS)
    density = gaussian_filter(counts.astype(float), 0.9)
    falling = np.sort(density, axis=None)[::-1]
    levels = falling[np.searchsorted(falling.cumsum(), np.multiply(_SHARES, falling.sum()))]
    axis = np.concatenate([[0], (np.arange(_BINS) + 0.5) / _BINS, [1]])
    contours = contour_generator(axis, axis, np.pad(density, 1, "edge"), fill_type="OuterCode")
    return [list(map(Path, *contours.filled(0.999 * level, np.inf))) for level in levels]  # type: ignore[arg-type]


def close_up(draws: Array, priors: Array) -> Array:
    """The prior's range [parameter, end], unless the posterior would fall into a bin or two of it."""
    low, high = np.nanquantile(draws, [0.001, 0.999], axis=0)
    reach = np.where((high - low > 0.25 * np.ptp(priors, axis=1)) | (high == low), np.inf, 0.3 * (high - low))
    return np.column_stack([np.maximum(priors[:, 0], low - reach), np.minimum(priors[:, 1], high + reach)])


def posterior_figure(
    posteriors: Mapping[str, Array], labels: Sequence[str], priors: Array, peak: Array | None = None
) -> Figure:
    """Each posterior is [draw, parameter], with NaN for a parameter that it has fixed."""
    triangle = _Triangle(labels, close_up(np.concatenate(list(posteriors.values())), priors), diagonal=True)
    colours = {name: COLOURS[k % len(COLOURS)] for k, name in enumerate(posteriors)}
    alone, heights = len(posteriors) == 1, dict[tuple[str, int], Array]()
    for name, draws in posteriors.items():
        free = np.flatnonzero(np.isfinite(draws[0])).tolist()
        bins = (np.nan_to_num(triangle.shares(draws)) * _BINS).astype(int).clip(0, _BINS - 1).T.copy()
        heights |= {(name, k): np.bincount(bins[k], minlength=_BINS) / len(draws) for k in free}
        found = [(triangle.corner(i, j), _regions(bins[i], bins[j])) for i, j in combinations(free, 2)]
        for level, opacity in enumerate((0.25, 0.6) if alone else (0.1, 0.25)):
            paths = [Path(own.vertices + corner, own.codes) for corner, both in found for own in both[level]]
            shapes = PathCollection(
                paths, facecolors=[(colours[name], opacity)], edgecolors=colours[name], lw=0.4
            )
            triangle.axes.add_collection(shapes, autolim=False)
    x, lines = np.repeat(np.linspace(0, 1, _BINS + 1), 2)[1:-1], []
    for (_, k), own in heights.items():
        top = max(other.max() for (_, each), other in heights.items() if each == k)
        lines.append(np.column_stack([x, 0.92 * own.repeat(2) / top]) + triangle.corner(k, k))
    triangle.axes.add_collection(
        LineCollection(lines, colors=[colours[name] for name, _ in heights], lw=1), autolim=False
    )
    if peak is not None:
        marks = [
            triangle.corner(k, k) + np.array([(at, 0), (at, 1)]) for k, at in enumerate(triangle.shares(peak))
        ]
        triangle.axes.add_collection(LineCollection(marks, colors=DATA, lw=0.7, ls="--"), autolim=False)
    if not alone:
        triangle.legend(colours)
    return triangle.figure


def design_figure(design: Array, kinds: Mapping[str, Array], labels: Sequence[str]) -> Figure:
    """The points [point, parameter] of each kind, which is a mask."""
    ends = np.nanquantile(design, [0, 1], axis=0).T
    triangle = _Triangle(labels, ends + np.outer(np.ptp(ends, axis=1), [-0.04, 0.04]), diagonal=False)
    colours = dict(zip(kinds, (POSTERIOR, DATA, COLOURS[1]), strict=True))
    for name, mask in kinds.items():
        shares = triangle.shares(design[mask][:1000])
        points = np.concatenate(
            [shares[:, [i, j]] + triangle.corner(i, j) for i, j in combinations(range(len(labels)), 2)]
        )
        triangle.axes.plot(
            *points.T, ".", color=colours[name], ms=3 * triangle.side**0.5, mew=0, rasterized=True
        )
    triangle.legend({name: colour for name, colour in colours.items() if kinds[name].any()})
    return triangle.figure
