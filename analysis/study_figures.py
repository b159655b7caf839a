"""The report's figures of the emulator's scores and of the studies."""

from collections.abc import Mapping

import numpy as np
import xarray as xr
from matplotlib.figure import Figure

from littlebang.analysis.figures import (
    DATA,
    MOST_PANELS,
    POSTERIOR,
    PRIOR,
    ROWS_PER_FIGURE,
    literal,
    name_rows,
    panels,
    parameter_label,
    safe_label,
)
from littlebang.analysis.settings import Parameter


def scores_figure(scored: Mapping[str, xr.Dataset], errors: xr.DataArray) -> Figure:
    """E, H and B of each observable, and EE of each run, for several sets of runs."""
    figure = Figure(figsize=(10, 5), layout="constrained")
    *by_observable, by_run = figure.subplots(2, 2).flat
    for (label, scores), colour in zip(scored.items(), (POSTERIOR, DATA), strict=False):
        for axes, name in zip(by_observable, "EHB", strict=True):
            axes.plot(1 + np.arange(scores.sizes["observable"]), scores[name], ".", color=colour)
            axes.axhline(0, color=PRIOR, zorder=0)
            axes.set(xlabel="row of the data table", ylabel=name)
            axes.locator_params(axis="x", integer=True)
        by_run.plot(
            scores["point"], errors.sel(point=scores["point"]).clip(1e-12), ".", color=colour, label=label
        )
    by_run.set(xlabel="point", ylabel="EE", yscale="log")
    figure.legend(loc="outside upper center", ncols=2, frameon=False)
    return figure


def sensitivity_figure(survey: xr.Dataset, parameters: Mapping[str, Parameter]) -> Figure:
    """The response matrix, and the first-order and total Sobol indices."""
    count, labels = (
        survey.sizes["observable"],
        [safe_label(parameters[n].label or n) for n in survey["parameter"].values],
    )
    figure = Figure(figsize=(11, 0.22 * min(count, ROWS_PER_FIGURE) + 3), layout="constrained")
    shown = {"response": "response", "first_order": "first-order index", "total": "total index"}
    grid = figure.subplots(1, 3, sharey=True)
    for axes, (name, title) in zip(grid, shown.items(), strict=True):
        low, colours = (-1, "RdBu_r") if name == "response" else (0, "Blues")
        image = axes.imshow(survey[name], colours, vmin=low, vmax=1, aspect="auto", interpolation="nearest")
        axes.set_xticks(range(len(labels)), labels, rotation=90, size=min(9, 140 / len(labels)))
        figure.colorbar(image, location="top", label=title)
    name_rows(grid[0], survey["observable"].values.tolist())
    return figure


def unmeasured_figure(predictions: xr.Dataset) -> Figure:
    """Each row's posterior and MAP, over its prior, on a common axis."""
    rows = np.arange(predictions.sizes["observable"])
    figure = Figure(figsize=(10, 0.3 * min(len(rows), ROWS_PER_FIGURE) + 1.4), layout="constrained")
    axes = figure.subplots()
    axes.hlines(rows, predictions["prior_q05"], predictions["prior_q95"], PRIOR, lw=12, label="prior, 90%")
    axes.hlines(rows, predictions["q05"], predictions["q95"], POSTERIOR, lw=7, label="posterior, 90%")
    axes.plot(predictions["map"], rows, "|", color=DATA, ms=14, label="MAP")
    name_rows(axes, predictions["observable"].values.tolist())
    figure.legend(loc="outside upper center", ncols=3, frameon=False)
    return figure


def correlations_figure(correlations: xr.DataArray) -> Figure:
    correlations = correlations[:, :MOST_PANELS]
    figure = Figure(figsize=(10, 0.22 * min(len(correlations), ROWS_PER_FIGURE) + 3.5), layout="constrained")
    axes, names = figure.subplots(), [literal(name[:60]) for name in correlations["unmeasured"].values]
    image = axes.imshow(correlations, "RdBu_r", vmin=-1, vmax=1, aspect="auto", interpolation="nearest")
    axes.set_xticks(range(len(names)), names, rotation=90, size=8)
    name_rows(axes, correlations["observable"].values.tolist())
    figure.colorbar(image, label="Pearson correlation")
    return figure


def bands_figure(bands: Mapping[str, xr.Dataset]) -> Figure:
    figure = Figure(figsize=(5 * min(len(bands), 2), 3.4 * -(-len(bands) // 2)), layout="constrained")
    for place, (name, band) in enumerate(bands.items(), 1):
        axes, x = figure.add_subplot(-(-len(bands) // 2), min(len(bands), 2), place), band["x"]
        axes.fill_between(x, band["prior_q05"], band["prior_q95"], color=PRIOR, lw=0, label="prior, 90%")
        for low, high, share in (("q05", "q95", "90%"), ("q20", "q80", "60%")):
            opacity = 0.3 if low == "q05" else 0.5
            axes.fill_between(x, band[low], band[high], color=POSTERIOR, alpha=opacity, lw=0, label=share)
        axes.plot(x, band["median"], color=POSTERIOR, label="median")
        axes.plot(x, band["map"], "--", color=DATA, lw=1, label="MAP")
        axes.set(xlabel=literal(band.attrs["variable"]), ylabel=safe_label(band.attrs["label"] or name))
        axes.margins(x=0)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside upper center", ncols=5, frameon=False, fontsize=8
    )
    return figure


def closure_figure(tests: xr.Dataset, parameters: Mapping[str, Parameter]) -> Figure:
    """Each test's median and 90% interval against its truth."""
    names = tests["parameter"].values[:MOST_PANELS]
    figure, grid = panels(len(names), size=2.1)
    for axes, name in zip(grid, names, strict=True):
        one, parameter = tests.sel(parameter=name), parameters[name]
        axes.plot(*[(parameter.min, parameter.max)] * 2, color=DATA, lw=0.8)
        axes.vlines(one["truth"], one["q05"], one["q95"], PRIOR, lw=0.8, zorder=0)
        axes.plot(one["truth"], one["median"], ".", color=POSTERIOR, ms=3)
        axes.set_title(parameter_label(name, parameter), size=8)
        axes.tick_params(labelsize=7)
    figure.supxlabel("truth", size=10)
    figure.supylabel("posterior", size=10, x=0)
    return figure


def overlay_figure(posteriors: Mapping[str, xr.Dataset], parameters: Mapping[str, Parameter]) -> Figure:
    """The marginal posteriors of several calibrations."""
    figure, grid = panels(len(parameters), size=2.4)
    handles = {}
    for axes, (name, parameter) in zip(grid, parameters.items(), strict=True):
        for number, (label, posterior) in enumerate(posteriors.items()):
            if np.ptp(draws := posterior[name].values.ravel()):
                density, edges = np.histogram(draws, 25, density=True)
                handles[literal(label)] = axes.stairs(density, edges, color=f"C{number}")
        axes.set_xlabel(parameter_label(name, parameter), size=8)
        axes.set_yticks([])
        axes.tick_params(labelsize=7)
    figure.legend(
        handles.values(), handles, loc="upper center", ncols=5, frameon=False, borderaxespad=0, fontsize=8
    )
    return figure
