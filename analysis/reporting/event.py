"""One event on one page: its initial state, its temperatures, its spectra and its correlation function."""

from collections.abc import Mapping

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from littlebang.analysis.arrays import Array
from littlebang.analysis.reporting.style import COLOURS, DATA, POSTERIOR, literal

Curve = tuple[Array, Array, Array]
"""x, values and errors."""


def _map(
    axes: Axes, axis: Array, values: Array, colours: str, highest: float | None = None
) -> ScalarMappable:
    axes.set(xlabel="$x$ (fm)", ylabel="$y$ (fm)")
    return axes.imshow(values, colours, vmin=0, vmax=highest, origin="lower", extent=(axis[0], axis[-1]) * 2)


def _hadrons(axes: Axes, x: Array, y: Array, baryons: Array, label: str) -> None:
    for name, own, colour in (("mesons", baryons == 0, POSTERIOR), ("baryons", baryons != 0, COLOURS[1])):
        axes.plot(x[own], y[own], ".", color=colour, ms=2.5, mew=0, label=name)
    axes.set(xlabel=label, ylabel="$y$ (fm)")


def event_figure(
    *,
    title: str,
    tau: float,
    energy: tuple[Array, Array] | None,
    hadrons: Array | None,
    history: tuple[Array, Array, Array] | None,
    surface: Array,
    spectra: Mapping[str, Curve],
    density: Curve | None,
    correlation: Mapping[str, tuple[Curve, Array, float]],
) -> Figure:
    """The initial state is the `energy` on a square grid, or `hadrons` as x, y, eta and baryon number."""
    figure = Figure((12, 3.3 * (2 + bool(history))), layout="constrained")
    figure.suptitle(literal(title))
    rows = figure.add_gridspec(2 + bool(history))
    top, *middle, bottom = (figure.add_subfigure(rows[row]) for row in range(rows.nrows))
    start, *along, outline = top.subplots(1, 2 + 2 * (hadrons is not None))
    start.set_title(rf"initial state, $\tau$ = {tau:.2f} fm")
    if energy:
        top.colorbar(_map(start, *energy, "viridis"), ax=start, label=r"$\epsilon$ (GeV/fm$^3$)")
    if hadrons is not None and density is not None:
        x, y, eta, baryons = hadrons.T
        _hadrons(start, x, y, baryons, "$x$ (fm)")
        _hadrons(along[0], eta, y, baryons, r"$\eta_s$")
        along[0].legend(ncols=2, markerscale=4, loc="lower center", bbox_to_anchor=(0.5, 1))
        along[1].errorbar(*density, color=POSTERIOR)
        along[1].set(title="final hadrons", xlabel=r"$\eta$", ylabel=r"$dN_\mathrm{ch}/d\eta$")

    outline.plot(
        *surface.T[::-1], ".", color="#35d0ba" if history else POSTERIOR, ms=1.5, mew=0, rasterized=True
    )
    outline.set(title="switching surface at $y$ = 0", xlabel="$x$ (fm)", ylabel=r"$\tau$ (fm)")
    if history:
        times, axis, temperature = history
        hottest = temperature.max()
        outline.pcolormesh(
            axis,
            times,
            temperature[:, len(axis) // 2],
            cmap="inferno",
            vmin=0,
            vmax=hottest,
            zorder=0,
            rasterized=True,
        )
        outline.set_xlim(axis[0], axis[-1])
        grid = middle[0].subplots(1, 4)
        for axes, frame in zip(
            grid, np.searchsorted(times, times[0] + np.ptp(times) * np.arange(4) / 4), strict=True
        ):
            image = _map(axes, axis, temperature[frame], "inferno", hottest)
            axes.set_title(rf"$\tau$ = {times[frame]:.1f} fm")
        middle[0].colorbar(image, ax=grid, label="$T$ (GeV)", pad=0.01, shrink=0.8)

    spectrum, *cuts = bottom.subplots(1, 4)
    for (name, (x, values, errors)), colour in zip(spectra.items(), COLOURS, strict=False):
        spectrum.errorbar(
            x, np.where(values > 0, values, np.nan), errors, fmt=".-", color=colour, lw=1, label=name
        )
    spectrum.set(
        title="$|y|$ < 0.5",
        xlabel="$p_T$ (GeV)",
        ylabel=r"$d^2N/2\pi p_T\,dp_T\,dy$ (GeV$^{-2}$)",
        yscale="log",
    )
    spectrum.yaxis.set_minor_locator(NullLocator())
    spectrum.legend()
    for axes, (name, (curve, fit, radius)) in zip(cuts, correlation.items(), strict=True):
        axes.errorbar(*curve, fmt="o", color=DATA, ms=3, label="pion pairs")
        axes.plot(curve[0], fit, color=POSTERIOR, label="Gaussian fit")
        axes.set(
            title=rf"$R_\mathrm{{{name}}}$ = {radius:.2f} fm",
            xlabel=rf"$q_\mathrm{{{name}}}$ (GeV)",
            ylabel="$C(q)$",
            ylim=(0.9, 2.1),
        )
    cuts[0].legend()
    return figure
