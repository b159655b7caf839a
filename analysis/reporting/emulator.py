"""Figures of the emulator: its components, its scores, and what it says of the prior."""

from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, NullLocator

from littlebang.analysis.arrays import Array
from littlebang.analysis.reporting import style
from littlebang.analysis.reporting.style import (
    COLOURS,
    DATA,
    POSTERIOR,
    PRIOR,
    ROWS_PER_FIGURE,
    WIDTH,
    literal,
)

WORST_SHOWN = 12


def matrices_figure(
    matrices: Mapping[str, tuple[Array, float]], rows: Sequence[str], columns: Sequence[str]
) -> Figure:
    """Matrices [row, column] side by side, each with its title, and -1 if it has signs or else 0."""
    left, height = style.names_width(rows), 0.17 * min(len(rows), ROWS_PER_FIGURE) + 0.3
    room = max((WIDTH - left) / len(matrices), 0.135 * len(columns) + 0.25) - 0.25
    room = min(room, 1.2 + 0.5 * len(columns))
    sizes = [style.fitting(label, 2.2, 7.5) for label in columns]
    below = 0.25 + max(map(style.width, columns, sizes))
    figure = style.sheet(left + len(matrices) * (room + 0.25), below + height + 0.8)
    for k, (title, (values, low)) in enumerate(matrices.items()):
        axes = style.place(figure, left + k * (room + 0.25), below, room, height)
        colours = "RdBu_r" if low else "Blues"
        top = next((end for end in (0.05, 0.1, 0.2, 0.5) if not (np.abs(values) > end).any()), 1.0)
        image = axes.imshow(values, colours, vmin=low * top, vmax=top, aspect="auto", interpolation="none")
        axes.set_xticks(range(len(columns)), columns, rotation=90, size=min(sizes))
        axes.set_yticks([]) if k else style.name_rows(axes, rows)
        bar = style.place(figure, left + k * (room + 0.25) + 0.1, below + height + 0.1, room - 0.2, 0.12)
        figure.colorbar(image, bar, location="top", label=title, ticks=top * np.linspace(low, 1, 3))
    return figure


def spectrum_figure(model: xr.Dataset) -> Figure:
    """The eigenvalues, and the share of the variance that the first few hold."""
    figure, (each, together) = style.panels(2, 2, 2.2, above=0.1)
    kept, all_values = model.sizes["kept"], model["eigenvalue"].values
    values = all_values[: max(30, kept)]
    number = np.flatnonzero(values > 1e-12 * values[0]) + 1
    for axes, y, label in (
        (each, values, "eigenvalue"),
        (together, values.cumsum() / all_values.sum(), "share of the variance"),
    ):
        axes.plot(number, y[number - 1], "o", color=POSTERIOR, mfc="white", ms=4, label="discarded")
        axes.plot(number[:kept], y[number[:kept] - 1], "o", color=POSTERIOR, ms=4, label="emulated")
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
        style.label_axes(axes, "component", label)
    each.set_yscale("log")
    each.yaxis.set_minor_locator(NullLocator())
    together.legend(loc="lower right")
    return figure


def validation_figure(scored: Mapping[str, xr.Dataset]) -> Figure:
    """Predicted against simulated values, for the observables with the lowest R^2 in the first runs."""
    first = next(iter(scored.values()))
    known = np.flatnonzero(first["simulated"].notnull().any("point"))
    shown = np.sort(known[np.argsort(first["r2"].values[known], kind="stable")[:WORST_SHOWN]])
    figure, grid = style.panels(len(shown), 4, 1.4, top=0.3)
    for axes, index in zip(grid, shown, strict=True):
        for (label, scores), colour in zip(scored.items(), (POSTERIOR, COLOURS[1]), strict=False):
            x, y, sd = (scores[name].values[:300, index] for name in ("simulated", "predicted", "sd"))
            axes.vlines(x, y - sd, y + sd, colour, lw=0.4, alpha=0.6)
            axes.plot(x, y, ".", color=colour, ms=3, label=label)
        ends = np.nanquantile(first["simulated"].values[:, index], [0, 1])
        axes.plot(ends, ends, color=DATA, lw=0.6)
        name = literal(str(first["observable"].values[index]))
        axes.text(0.33, 1.06, name, size=style.fitting(name, 2.15, 8), ha="center", transform=axes.transAxes)
        style.label_axes(axes, "simulated", "emulated")
    figure.legend(*grid[0].get_legend_handles_labels(), loc="upper center", ncols=2)
    return figure


def scores_figure(scored: Mapping[str, xr.Dataset], errors: xr.DataArray) -> Figure:
    """E, H and B of each observable, and EE of each run, for several sets of runs."""
    figure, (*by_observable, by_run) = style.panels(4, 2, 1.6, above=0.05, top=0.3)
    for (label, scores), colour in zip(scored.items(), (POSTERIOR, COLOURS[1]), strict=False):
        for axes, name in zip(by_observable, "EHB", strict=True):
            axes.plot(1 + np.arange(scores.sizes["observable"]), scores[name], ".", color=colour, ms=4)
            axes.axhline(0, color=PRIOR, zorder=0)
            style.label_axes(axes, "row of the data table", name)
        own = errors.sel(point=scores["point"]).clip(1e-12)
        by_run.plot(scores["point"], own, ".", color=colour, ms=4, label=label)
    for axes in (*by_observable, by_run):
        axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, min_n_ticks=1))
    by_run.set_yscale("log")
    by_run.yaxis.set_minor_locator(NullLocator())
    style.label_axes(by_run, "point", "EE")
    figure.legend(*by_run.get_legend_handles_labels(), loc="upper center", ncols=2)
    return figure


def slices_figure(slices: Mapping[str, tuple[Array, Array, Array]]) -> Figure:
    """For each label: the values of a parameter, and the first component's mean and sd along it."""
    figure, grid = style.panels(len(slices), 4, 1.4, above=0.1)
    ends = np.array([(mean - 2 * sd, mean + 2 * sd) for _, mean, sd in slices.values()])
    for axes, (label, (x, mean, sd)) in zip(grid, slices.items(), strict=True):
        axes.fill_between(x, mean - 1.96 * sd, mean + 1.96 * sd, color=POSTERIOR, alpha=0.3, lw=0)
        axes.plot(x, mean, color=POSTERIOR)
        axes.set(xlim=x[[0, -1]], ylim=(ends.min(), ends.max()))
        style.label_axes(axes, label, "first component")
    return figure
