"""Finds the texts of a figure that run into each other, or off its edge."""

from itertools import combinations
from unittest.mock import patch

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.text import Text


def overlaps(figure):
    drawn, draw = {}, Text.draw

    def watched(text, renderer):
        draw(text, renderer)
        if text.get_visible() and text.get_text().strip():
            drawn[id(text)] = text.get_text(), text.get_window_extent(renderer).padded(-1)

    canvas = FigureCanvasAgg(figure)
    figure.draw_without_rendering()
    with patch.object(Text, "draw", watched):
        canvas.draw()
    cut = [
        (name, "the edge") for name, box in drawn.values() if figure.bbox.count_contains(box.corners()) < 4
    ]
    return cut + [(a, b) for (a, one), (b, other) in combinations(drawn.values(), 2) if one.overlaps(other)]
