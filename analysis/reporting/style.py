"""Colours, labels and the layout that all figures share. Lengths are in inches."""

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.layout_engine import PlaceHolderLayoutEngine
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from littlebang.analysis.settings import Parameter

PRIOR, POSTERIOR, DATA = "#c9ced6", "#1f6fb4", "#111111"
COLOURS = (POSTERIOR, "#d95f02", "#1b9e77", "#9b59b6", "#c9a400", "#e7298a")
STYLE: list[Any] = [
    "default",
    {
        "font.size": 9,
        "xtick.labelsize": 8,
        "ytick.labelsize": 8,
        "legend.fontsize": 8,
        "legend.frameon": False,
    },
    {"axes.formatter.limits": (-4, 5), "axes.formatter.useoffset": False},
]
WIDTH = 10.0
ROWS_PER_FIGURE = 40
_LONGEST = 48


def literal(text: str) -> str:
    """Text that is shown as it is, and not too long for a figure."""
    return (text if len(text) <= _LONGEST else f"{text[: _LONGEST - 1]}…").replace("$", r"\$")


@lru_cache(maxsize=4096)
def width(label: str, size: float = 9) -> float:
    """Raises `ValueError` for mathematics that matplotlib cannot typeset."""
    dollars = label.count("$") - label.count(r"\$")
    font, mathematical = FontProperties(size=size), dollars > 0 and dollars % 2 == 0
    return float(text_to_path.get_text_width_height_descent(label, font, mathematical)[0]) / 72


def safe_label(text: str) -> str:
    """`text` if matplotlib can typeset it, and else its literal characters."""
    try:
        return text if "$" in text and width(text) < 3.5 else literal(text)
    except (ValueError, RecursionError):
        return literal(text)


def fitting(label: str, room: float, size: float = 9) -> float:
    """The size of font, up to the one given, at which a label fits."""
    return min(size, size * room / (width(label, size) or room))


def parameter_label(name: str, parameter: Parameter) -> str:
    return safe_label(parameter.label) if parameter.label else literal(name)


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    """Name every row, or every so many if there are more than `ROWS_PER_FIGURE`."""
    rows = range(0, len(names), math.ceil(len(names) / ROWS_PER_FIGURE))
    axes.set_yticks(rows, [literal(names[row]) for row in rows], size=7)
    axes.set_ylim(len(names) - 0.5, -0.5)


def names_width(names: Sequence[str]) -> float:
    """The margin that `name_rows` needs."""
    return 0.25 + max(width(literal(name), 7) for name in sorted(names, key=len)[-8:])


def ticks(most: int) -> MaxNLocator:
    """Round numbers, with up to so many steps between them."""
    return MaxNLocator(most, steps=(1, 2, 2.5, 5, 10))


def sheet(across: float, down: float) -> Figure:
    """A figure whose parts are placed by hand. Automatic layout would double the time of a report."""
    return Figure(
        (across, down), layout=PlaceHolderLayoutEngine(adjust_compatible=True, colorbar_gridspec=True)
    )


def place(figure: Figure, left: float, bottom: float, across: float, down: float) -> Axes:
    whole = figure.get_size_inches()
    return figure.add_axes((left / whole[0], bottom / whole[1], across / whole[0], down / whole[1]))


def panels(
    count: int, columns: int, height: float, *, above: float = 0.3, top: float = 0.0
) -> tuple[Figure, list[Axes]]:
    """Rows of panels of this height, each with room `above` it, and more at the `top` of them all."""
    rows, pitch, step = math.ceil(count / columns), WIDTH / columns, height + above + 0.55
    figure, grid = sheet(max(pitch * min(count, columns), 5.0 * bool(top)), rows * step + top), []
    for row, column in (divmod(index, columns) for index in range(count)):
        grid.append(place(figure, column * pitch + 0.8, (rows - 1 - row) * step + 0.5, pitch - 1.0, height))
        grid[-1].xaxis.set_major_locator(ticks(3 if columns > 3 else 5))
        grid[-1].yaxis.set_major_locator(ticks(5))
    return figure, grid


def label_axes(axes: Axes, x: str, y: str) -> None:
    """Labels at fixed places, in a size that fits."""
    across, down = axes.get_position().size * axes.get_figure(root=True).get_size_inches()  # type: ignore[union-attr]
    axes.set_xlabel(x, size=fitting(x, across + 0.4))
    axes.set_ylabel(y, size=fitting(y, down + 0.3))
    axes.xaxis.set_label_coords(0.5, -0.25 / down)
    axes.yaxis.set_label_coords(-0.6 / across, 0.5)
