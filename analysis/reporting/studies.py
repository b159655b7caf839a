"""Figures of functions and of closure tests."""

from collections.abc import Mapping

import xarray as xr
from matplotlib.figure import Figure

from littlebang.analysis.reporting import style
from littlebang.analysis.reporting.style import COLOURS, DATA, POSTERIOR, PRIOR, literal, safe_label
from littlebang.analysis.settings import Parameter

_MOST_PANELS = 28


def bands_figure(calibrations: Mapping[str, Mapping[str, xr.Dataset]]) -> Figure:
    """Each function over the prior and the posterior. Several calibrations have their 60% bands."""
    functions = next(iter(calibrations.values()))
    figure, grid = style.panels(
        len(functions), 2 if len(functions) in (1, 2, 4) else 3, 2.3, above=0.1, top=0.5
    )
    for axes, (name, band) in zip(grid, functions.items(), strict=True):
        x = band["x"].values
        axes.fill_between(
            x, band["prior_q05"], band["prior_q95"], color=PRIOR, alpha=0.6, lw=0, label="prior, 90%"
        )
        if len(calibrations) == 1:
            axes.fill_between(x, band["q05"], band["q95"], color=POSTERIOR, alpha=0.3, lw=0, label="90%")
            axes.fill_between(x, band["q20"], band["q80"], color=POSTERIOR, alpha=0.5, lw=0, label="60%")
            axes.plot(x, band["median"], color=POSTERIOR, label="median")
            axes.plot(x, band["map"], "--", color=DATA, lw=1, label="MAP")
        for k, (label, own) in enumerate(calibrations.items() if len(calibrations) > 1 else ()):
            colour = COLOURS[k % len(COLOURS)]
            axes.fill_between(x, own[name]["q20"], own[name]["q80"], color=colour, alpha=0.25, lw=0)
            axes.plot(x, own[name]["median"], color=colour, label=f" {literal(label)}")
        style.label_axes(axes, safe_label(band.attrs["axis"]), safe_label(band.attrs["label"] or name))
        axes.set_xlim(x[0], x[-1])
    figure.legend(
        *grid[0].get_legend_handles_labels(),
        loc="upper center",
        ncols=5 if len(calibrations) == 1 else 3,
        columnspacing=1,
    )
    return figure


def closure_figure(tests: xr.Dataset, parameters: Mapping[str, Parameter]) -> Figure:
    """Each test's median and 90% interval against its truth."""
    names = tests["parameter"].values[:_MOST_PANELS]
    figure, grid = style.panels(len(names), 4, 1.3, above=0.1)
    for axes, name in zip(grid, names, strict=True):
        one, parameter = tests.sel(parameter=name), parameters[name]
        axes.plot(*[(parameter.min, parameter.max)] * 2, color=DATA, lw=0.8)
        axes.vlines(one["truth"], one["q05"], one["q95"], POSTERIOR, alpha=0.4, lw=1, zorder=0)
        axes.plot(one["truth"], one["median"], ".", color=POSTERIOR, ms=4)
        style.label_axes(axes, style.parameter_label(name, parameter), "posterior")
    return figure
