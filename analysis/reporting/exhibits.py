"""The figures and tables of a report, each for the page and as files for a paper."""

import base64
import io
import re
from collections.abc import Mapping
from typing import NamedTuple

import pandas as pd
from matplotlib.figure import Figure

from littlebang.analysis.reporting.style import safe_label

_DPI = 110
_SPECIAL = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_SPECIAL |= {
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "*": "{*}",
}
_SPECIAL |= {mark: f"\\{mark}" for mark in "&%$#_{}"} | {"\n": " ", "\r": " "}


class Image(NamedTuple):
    source: str
    width: int
    """In the page's pixels."""
    file: str


class Table(NamedTuple):
    head: list[str]
    rows: list[list[str]]
    file: str


def data_address(png: bytes) -> str:
    return "data:image/png;base64," + base64.b64encode(png).decode()


def latex_text(text: str) -> str:
    return text.translate(str.maketrans(_SPECIAL))


def latex_label(label: str) -> str:
    """Mathematics stays if it is the harmless kind that matplotlib can typeset."""
    if (
        safe_label(label) != label
        or label.count("$") % 2
        or re.search(r"[%&#\n]|\^\^|\\\$", "".join(label.split("$")[1::2]))
    ):
        return latex_text(label)
    return "".join(f"${part}$" if k % 2 else latex_text(part) for k, part in enumerate(label.split("$")))


def _cell(value: object, form: str) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return value if isinstance(value, str) else "" if pd.isna(value) else format(value, form)  # type: ignore[call-overload]


class Exhibits:
    def __init__(self) -> None:
        self.files: dict[str, bytes | pd.DataFrame] = {}
        """By their paths. A frame is to be written as CSV."""

    def figure(self, name: str, figure: Figure) -> Image:
        png, pdf, path = io.BytesIO(), io.BytesIO(), f"report/{name}.pdf"
        figure.savefig(png, format="png", dpi=_DPI, pil_kwargs={"compress_level": 3})
        figure.savefig(pdf, format="pdf", dpi=200, metadata={"CreationDate": None})
        self.files[path] = pdf.getvalue()
        return Image(data_address(png.getvalue()), round(96 * figure.get_figwidth()), path)

    def table(
        self,
        name: str,
        frame: pd.DataFrame,
        columns: Mapping[str, tuple[str, str]],
        labels: Mapping[str, str] | None = None,
    ) -> Table:
        """`columns` gives each one's heading and format. In LaTeX, `labels` replace names in the first."""
        frame, head = frame[list(columns)], [heading for heading, _ in columns.values()]
        cells = [[_cell(value, form) for value in frame[key].tolist()] for key, (_, form) in columns.items()]
        rows = [list(row) for row in zip(*cells, strict=True)]

        def line(row: list[str]) -> str:
            first = latex_label(labels[row[0]]) if labels and row[0] in labels else latex_text(row[0])
            rest = (
                f"${cell}$" if re.fullmatch(r"[+-][\d.]+", cell) else latex_text(cell) for cell in row[1:]
            )
            return " & ".join([first, *rest]) + r" \\"

        body = [r"\hline", line(head), r"\hline", *map(line, rows), r"\hline"]
        latex = "\n".join([rf"\begin{{tabular}}{{l{'r' * (len(head) - 1)}}}", *body, "\\end{tabular}\n"])
        self.files |= {f"report/{name}.csv": frame, f"report/{name}.tex": latex.encode()}
        return Table(head, rows, f"report/{name}")
