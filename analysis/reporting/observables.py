"""Predictions beside the data."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Patch
from matplotlib.ticker import LogLocator, NullLocator

from littlebang.analysis.arrays import Array
from littlebang.analysis.reporting import style
from littlebang.analysis.reporting.style import COLOURS, DATA, POSTERIOR, PRIOR, WIDTH, literal, safe_label

PANELS_PER_FIGURE = 12
_MOST_RERUNS = 20


class Series(TypedDict):
    label: str
    rows: list[int]
    x: list[float]


class Panel(TypedDict):
    """Rows of the data table against one axis. `x` and `y` are labels, and may hold mathematics."""

    title: str
    x: str
    y: str
    series: list[Series]


def _key(figure: Figure, used: Array, reruns: bool = False) -> None:
    marks = {"prior, 90%": Patch(color=PRIOR), "posterior, 90%": Patch(color=POSTERIOR, alpha=0.5, lw=0)}
    lines = {"data": Line2D([], [], color=DATA, marker="o", ms=4, lw=0)}
    lines |= (
        {} if used.all() else {"not fitted": Line2D([], [], color=DATA, marker="o", ms=4, lw=0, mfc="white")}
    )
    lines |= {"reruns": Line2D([], [], color=POSTERIOR, lw=0.4)} if reruns else {}
    figure.legend(
        [*marks.values(), *lines.values()], [*marks, *lines], loc="upper center", ncols=5, columnspacing=1
    )


def _draw_series(axes: Axes, x: Array, own: dict[str, Array], colour: str) -> None:
    for prefix, shade, opacity, layer in (("prior_", PRIOR, 0.45, 0), ("", colour, 0.4, 1)):
        low, high = own[f"{prefix}q05"], own[f"{prefix}q95"]
        if len(x) > 1:
            axes.fill_between(x, low, high, color=shade, alpha=opacity, lw=0, zorder=layer)
        else:
            axes.vlines(x, low, high, shade, alpha=opacity, lw=9, zorder=layer)
    axes.plot(x, own["median"], "-" if len(x) > 1 else "_", color=colour, lw=1)
    axes.vlines(x, own["value"] - own["error"], own["value"] + own["error"], DATA, lw=0.6, zorder=3)
    faces = np.where(own["used"], colour, "white")
    axes.scatter(x, own["value"], 14 if len(x) < 15 else 7, faces, edgecolors=DATA, linewidths=0.6, zorder=4)


def panels_figure(panels: Sequence[Panel], predictions: xr.Dataset, reruns: Array | None) -> Figure:
    """`reruns` are outputs [run, observable] of the model at draws of the posterior."""
    figure, grid = style.panels(len(panels), 3, 1.9, above=0.55, top=0.3)
    columns = {str(name): values.values for name, values in predictions.items()}
    for axes, panel in zip(grid, panels, strict=True):
        keys = {}
        for series, colour in zip(panel["series"], COLOURS, strict=False):
            x, rows = np.array(series["x"]), series["rows"]
            _draw_series(axes, x, {name: values[rows] for name, values in columns.items()}, colour)
            if reruns is not None:
                axes.plot(x, reruns[:_MOST_RERUNS, rows].T, color=colour, lw=0.25)
            if series["label"]:
                keys[safe_label(series["label"])] = Line2D([], [], color=colour, lw=3)
        rows = [row for series in panel["series"] for row in series["rows"]]
        shown = np.fmin(columns["q05"][rows], columns["value"][rows])
        if shown.min() > 0 and shown.max() > 30 * shown.min():
            axes.set_yscale("log")
            axes.set_ylim(shown.min() / 3, 1.5 * np.fmax(columns["prior_q95"], columns["value"])[rows].max())
            axes.yaxis.set(major_locator=LogLocator(numticks=5), minor_locator=NullLocator())
        style.label_axes(axes, safe_label(panel["x"]), safe_label(panel["y"]))
        title, per_line = safe_label(panel["title"]), -(-len(keys) // (1 + (len(keys) > 2)))
        axes.text(
            0,
            1.22 if len(keys) > 2 else 1.13 if keys else 1.03,
            title,
            size=style.fitting(title, 2.4),
            transform=axes.transAxes,
        )
        if keys:
            size = min(style.fitting(label, 2.5 / per_line - 0.25, 7) for label in keys)
            tight = {"handlelength": 0.8, "handletextpad": 0.5, "columnspacing": 0.9, "labelspacing": 0.1}
            where = {"loc": "lower left", "bbox_to_anchor": (0, 1), "borderaxespad": 0.1, "borderpad": 0.1}
            axes.legend(keys.values(), keys, ncols=per_line, fontsize=size, **tight, **where)  # type: ignore[call-overload]
    _key(figure, columns["used"] | np.isnan(columns["value"]), reruns is not None)
    return figure


def pulls_figure(predictions: xr.Dataset, groups: Sequence[str]) -> Figure:
    """All measured rows, in units of their errors. A few have their names, and many their groups."""
    count, used = predictions.sizes["observable"], predictions["used"].values
    rows, named = np.arange(count), count <= style.ROWS_PER_FIGURE
    starts = np.flatnonzero(np.array([None, *groups[:-1]]) != groups)
    middles = (starts + np.append(starts[1:], count) - 1) / 2
    names = predictions["observable"].values.tolist() if named else [groups[row] for row in starts.tolist()]
    grouped = any(groups) and len(starts) <= count / 2
    height = 0.22 * min(count, style.ROWS_PER_FIGURE) + 0.1
    left = style.names_width(names) + 0.1 if named or grouped else 0.7
    figure = style.sheet(WIDTH, height + 0.95)
    axes = style.place(figure, left, 0.55, WIDTH - left - 0.2, height)

    def offset(name: str) -> Array:
        return ((predictions[name] - predictions["value"]) / predictions["error"]).values

    thick = 72 * height / count
    for sigma in (1, 2):
        axes.axvspan(-sigma, sigma, color="#f6c453", alpha=0.15, lw=0)
    axes.hlines(rows, offset("prior_q05"), offset("prior_q95"), PRIOR, lw=min(0.7 * thick, 10))
    axes.hlines(rows, offset("q05"), offset("q95"), POSTERIOR, alpha=0.6, lw=min(0.7 * thick, 10))
    size = float(np.clip(thick**2 / 8, 2, 16))
    axes.scatter(
        offset("median"), rows, size, np.where(used, DATA, "white"), edgecolors=DATA, linewidths=0.4, zorder=3
    )
    reach = max(5.0, 1.15 * np.abs([offset("q05"), offset("q95")]).max())
    axes.set(xlabel="(model - data) / error", xlim=(-reach, reach), ylim=(count - 0.5, -0.5))
    if named:
        style.name_rows(axes, names)
    elif grouped:
        apart = [0]
        for k in range(1, len(starts)):
            apart += [k] * bool((middles[k] - middles[apart[-1]]) * thick > 9)
        axes.set_yticks(middles[apart], [literal(names[k]) for k in apart], size=7)
        axes.hlines(starts[1:] - 0.5, -reach, reach, DATA, lw=0.3)
    else:
        axes.set_ylabel("measured row")
    marks = [
        Patch(color=PRIOR),
        Patch(color=POSTERIOR, alpha=0.6, lw=0),
        Line2D([], [], color=DATA, marker="o", lw=0, ms=4),
    ]
    labels = ["prior, 90%", "posterior, 90%", "median" + ", open if not fitted" * (not used.all())]
    figure.legend(marks, labels, loc="upper center", ncols=3)
    return figure
