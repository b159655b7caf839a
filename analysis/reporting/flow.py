"""The principal components of hadrons' distributions in phi and eta, on one page."""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from littlebang.analysis.reporting.style import DATA, POSTERIOR, PRIOR

_SHOWN = 30
_MAPS = 8


def flow_figure(
    explained: Mapping[str, np.ndarray],
    vectors: Mapping[str, np.ndarray],
    harmonics: pd.DataFrame,
    eta: tuple[float, float],
) -> Figure:
    figure = Figure(figsize=(12, 10.5), layout="constrained")
    rows = figure.add_gridspec(2, height_ratios=(1, 3))
    top, rest = figure.add_subfigure(rows[0]), figure.add_subfigure(rows[1])
    (shares, flows, long), (pairs, *maps) = top.subplots(1, 3), rest.subplots(3, 4)
    for own, label in zip(explained.values(), (r"$\varphi$", r"$\eta$", r"$\eta$-$\varphi$"), strict=True):
        shown = own[: min(_SHOWN, len(own) - 1)]
        shares.semilogy(
            np.arange(len(shown)) + 1, np.where(shown > 0, shown, np.nan), ".-", label=label, lw=0.6
        )
    shares.set(xlabel="component", ylabel="explained variance")

    flows.plot(harmonics["n"], harmonics["observed"], "x", color=DATA, label="observed")
    flows.plot(harmonics["n"], harmonics["random"], "s", color=PRIOR, label="random angles")
    flows.errorbar("n", "vn", "error", fmt="o", color=POSTERIOR, label="corrected", data=harmonics)
    flows.set(xlabel="$n$", ylabel="$v_n$", xticks=harmonics["n"])

    for number, vector in enumerate(vectors["eta"][:-1][:3], 1):
        long.stairs(vector, np.linspace(*eta, len(vector) + 1), baseline=None, label=str(number))
    long.set(xlabel=r"$\eta$", ylabel="eigenvector")

    for panel, (_, row) in zip(pairs, harmonics.sort_values("first").iterrows(), strict=True):
        for number in row[["first", "second"]].astype(int):
            vector = vectors["phi"][number - 1]
            panel.stairs(vector, np.linspace(0, 2 * np.pi, len(vector) + 1), baseline=None, label=str(number))
        panel.set(xlabel=r"$\varphi$", title=f"n = {row['n']:.0f}, {row['purity']:.0%} pure")
    pairs[0].set_ylabel("eigenvector")
    for panel in (shares, flows, long, *pairs):
        panel.margins(y=0.25)
        panel.legend(
            fontsize=7, ncols=3, frameon=False, loc="upper center", columnspacing=0.8, handletextpad=0.3
        )

    for number, (panel, vector) in enumerate(zip(np.ravel(maps), vectors["eta-phi"][:_MAPS], strict=True), 1):
        end = np.abs(vector).max()
        panel.imshow(
            vector, "RdBu_r", vmin=-end, vmax=end, origin="lower", aspect="auto", extent=(0, 2 * np.pi, *eta)
        )
        panel.set(
            xlabel=r"$\varphi$", ylabel=r"$\eta$", title=f"{number}: {explained['eta-phi'][number - 1]:.2%}"
        )
    return figure
