"""The report's figures. They use no pyplot state, so they draw alike on any machine."""

import math
import textwrap
import warnings
from collections.abc import Mapping, Sequence

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.mathtext import MathTextParser

from littlebang.analysis.settings import Parameter

PRIOR, POSTERIOR, DATA = "#c9ced6", "#1f6fb4", "#111111"
ROWS_PER_FIGURE = 40
MOST_PANELS = 24
MOST_CORNER_PARAMETERS = 12


def literal(text: str) -> str:
    return text.replace("$", r"\$")


def safe_label(text: str) -> str:
    """`text` if matplotlib can typeset it, and else its literal characters."""
    try:
        MathTextParser("path").parse(text)
    except (ValueError, RecursionError):
        return literal(text)
    return text


def parameter_label(name: str, parameter: Parameter) -> str:
    """Its label, or its name in lines that fit a panel."""
    return (
        safe_label(parameter.label)
        if parameter.label
        else "\n".join(textwrap.wrap(name.replace("_", " "), 18)).replace(" ", "_")
    )


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Name every row, or every so many if there are more than `ROWS_PER_FIGURE`."""
    rows = range(0, len(names), math.ceil(len(names) / ROWS_PER_FIGURE))
    axes.set_yticks(
        rows, [literal(names[row] if len(names[row]) <= 60 else f"{names[row][:59]}…") for row in rows]
    )
    axes.set_ylim(len(names) - 0.5, -0.5)


def panels(count: int, *, size: float) -> tuple[Figure, list[Axes]]:
    columns = min(count, 5)
    rows = math.ceil(count / columns)
    figure = Figure(figsize=(size * columns, size * rows + 0.3))
    spacing = {"hspace": 0.6, "wspace": 0.4, "left": 0.3 / columns, "bottom": 0.25 / rows}
    grid = figure.add_gridspec(rows, columns, right=0.99, top=1 - 0.2 / rows, **spacing)
    return figure, [figure.add_subplot(grid[index]) for index in range(count)]


def posterior_figure(posterior: xr.Dataset, parameters: Mapping[str, Parameter]) -> Figure:
    """A corner plot with contours around 68% and 95%. For many parameters, only the marginals."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", FutureWarning)  # corner imports ArviZ, which announces its plans.
        import corner

    draws = np.column_stack([posterior[name].values.ravel() for name in parameters])
    labels = [parameter_label(name, parameter) for name, parameter in parameters.items()]
    ranges = []
    for column, parameter in zip(draws.T, parameters.values(), strict=True):
        # A posterior far narrower than its range would fall into a bin or two, so close in on it.
        low, high = np.quantile(column, [0.001, 0.999])
        reach = np.inf if high - low > 0.2 * (parameter.max - parameter.min) else 0.3 * (high - low)
        ranges.append((max(parameter.min, low - reach), min(parameter.max, high + reach)))

    if not 2 <= len(labels) <= MOST_CORNER_PARAMETERS:
        figure, grid = panels(len(labels), size=3.5 if len(labels) == 1 else 2.2)
        for axes, column, label, ends in zip(grid, draws.T, labels, ranges, strict=True):
            axes.hist(column, bins=30, range=ends, histtype="step", color=POSTERIOR)
            axes.set(xlabel=label, xlim=ends, yticks=[])
        return figure
    side = 1.5 * len(labels) + 2
    return corner.corner(
        draws,
        fig=Figure(figsize=(side, side)),
        labels=labels,
        range=ranges,
        bins=25,
        smooth=1.0,
        levels=(0.68, 0.95),
        quantiles=(0.05, 0.5, 0.95),
        color=POSTERIOR,
        plot_datapoints=False,
        fill_contours=True,
        max_n_ticks=4,
        labelpad=0.08,
        quiet=True,
    )


def data_figure(predictions: xr.Dataset) -> Figure:
    """Prior and posterior 90% intervals against the data, in units of each measured error; and the pulls."""
    count = predictions.sizes["observable"]
    rows = np.arange(count)
    figure = Figure(figsize=(10, 0.3 * count + 1.4), layout="constrained")
    bands, pulls = figure.subplots(1, 2, sharey=True, width_ratios=(2, 1))

    def offset(name: str) -> np.ndarray:
        return ((predictions[name] - predictions["value"]) / predictions["error"]).values

    bands.hlines(rows, offset("prior_q05"), offset("prior_q95"), PRIOR, lw=12, label="prior, 90%")
    bands.hlines(rows, offset("q05"), offset("q95"), POSTERIOR, lw=7, label="posterior, 90%")
    bands.errorbar(0 * rows, rows, xerr=1, fmt="o", color=DATA, ms=3, lw=1, capsize=2, label="data")
    bands.set_xlabel("(model - data) / error")
    name_rows(bands, predictions["observable"].values.tolist())

    used, pull = predictions["used"].values, predictions["pull"].values
    for width in (1, 2):
        pulls.axvspan(-width, width, color=PRIOR, alpha=0.35, lw=0)
    pulls.plot(pull[used], rows[used], "o", color=POSTERIOR)
    if not used.all():
        pulls.plot(pull[~used], rows[~used], "o", color=POSTERIOR, mfc="white", label="not fitted")
    reach = max(3.0, 1.1 * np.abs(pull).max())
    pulls.set(xlabel="pull of the posterior median", xlim=(-reach, reach))
    figure.legend(loc="outside upper center", ncols=4, frameon=False)
    return figure


def components_figure(model: xr.Dataset) -> Figure:
    """The eigenvalues, and the loadings of the kept components."""
    kept, count = model.sizes["kept"], model.sizes["observable"]
    figure = Figure(figsize=(10, max(3.0, 0.25 * min(count, ROWS_PER_FIGURE) + 1)), layout="constrained")
    spectrum, loadings = figure.subplots(1, 2)
    eigenvalues = model["eigenvalue"][: max(30, kept)]
    spectrum.semilogy(
        eigenvalues["component"], eigenvalues, "o", color=POSTERIOR, mfc="white", label="discarded"
    )
    spectrum.semilogy(
        eigenvalues["component"][:kept], eigenvalues[:kept], "o", color=POSTERIOR, label="emulated"
    )
    spectrum.set(xlabel="component", ylabel="eigenvalue")
    spectrum.legend(frameon=False)
    extent = (0.5, kept + 0.5, count - 0.5, -0.5)
    image = loadings.imshow(
        model["loading"].values[:kept].T, "RdBu_r", vmin=-1, vmax=1, aspect="auto", extent=extent
    )
    loadings.set(xlabel="component")
    for axes in (spectrum, loadings):
        axes.locator_params(axis="x", integer=True, min_n_ticks=1)
    name_rows(loadings, model["observable"].values.tolist())
    figure.colorbar(image, label="loading")
    return figure


def validation_figure(validation: xr.Dataset) -> Figure:
    """Predicted against simulated values, for the `MOST_PANELS` worst observables."""
    validation = validation.dropna("observable", how="all", subset=["simulated"])
    shown = np.sort(np.argsort(validation["r2"].values, kind="stable")[:MOST_PANELS])
    figure, grid = panels(len(shown), size=2.1)
    for axes, index in zip(grid, shown, strict=True):
        one = validation.isel(observable=index)
        ends = [float(one["simulated"].min()), float(one["simulated"].max())]
        axes.plot(ends, ends, color=PRIOR)
        axes.errorbar(one["simulated"], one["predicted"], one["sd"], fmt="o", color=POSTERIOR, ms=2.5, lw=0.8)
        axes.set_title(literal("\n".join(textwrap.wrap(one["observable"].item(), 26)[:2])), size=8)
        axes.tick_params(labelsize=7)
        axes.locator_params(nbins=3)
    figure.supxlabel("simulated", size=10)
    figure.supylabel("emulated", size=10, x=0)
    return figure
