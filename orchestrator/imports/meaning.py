"""What the texts of a HEPData table mean: its axes, ranges, numbers and errors."""

import math
import re
from pathlib import Path

from littlebang.orchestrator.errors import InputError
from littlebang.orchestrator.imports.hepdata import Bin, Point, Variable, read_variables
from littlebang.orchestrator.imports.source import Axis, Part

_SPELLINGS: dict[Axis, str] = {
    "cent": r"(event)?centr\w*|cent",
    "pt": r"(pt|kt|pperp|transversemomentum)(bins?|range|interval)?",
    "eta": r"eta|etarap|η|pseudorapidity",
    "y": r"y|yrap|rapidity",
}
_DECORATION = re.compile(
    r"\\(math\w+|text\w*|rm|it|left|right|[lr]?vert)|abs\b|\[.*?\]|\([^()]*(ev|%)[^()]*\)|[\W_]"
)
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_RANGE = re.compile(
    rf"({_NUMBER})\s*%?\s*(?:-|\N{{EN DASH}}|to)\s*({_NUMBER})\s*(?:%|pct|gev\S*)?|<\s*({_NUMBER})"
)
MISSING = ("-", "", "nan", "--")
Row = dict[str, str | float]


def axis_of(name: str) -> Axis | None:
    plain = _DECORATION.sub("", name.lower())
    return next((axis for axis, spelling in _SPELLINGS.items() if re.fullmatch(spelling, plain)), None)


def is_absolute(name: str) -> bool:
    return bool(re.search(r"\||vert|abs", name.lower()))


def range_columns(name: str, axis: Axis, low: float, high: float) -> Row:
    """A range of |eta| or |y| becomes one of eta or y only if it starts at zero."""
    if axis in ("y", "eta") and is_absolute(name):
        if low > 0:
            return {}
        low = -high
    unit = 1e-3 if axis == "pt" and "mev" in name.lower() else 1
    return {f"{axis}_min": low * unit, f"{axis}_max": high * unit}


def parse_range(text: str) -> tuple[float, float] | None:
    found = _RANGE.fullmatch(text.lower().replace("\\%", "%").replace(",", ".").strip("$ "))
    return found and ((0.0, float(found[3])) if found[3] else (float(found[1]), float(found[2])))


class Reader:
    def __init__(self, path: Path) -> None:
        self.path, self.variables = path, read_variables(path)

    def number(self, point: Point, text: str) -> float:
        """HEPData has no thousands separators, so a comma marks decimals."""
        try:
            if math.isfinite(value := float(text.replace(",", ".").replace("\N{MINUS SIGN}", "-"))):
                return value
        except ValueError:
            pass
        raise InputError(f"{self.path}, line {point.line}: {text[:40]!r} is not a number.")

    def ends(self, point: Point, own: Bin) -> tuple[float, float] | None:
        return (
            (self.number(point, own.low), self.number(point, own.high)) if own.low else parse_range(own.value)
        )

    def errors(self, point: Point, value: float) -> dict[Part, float]:
        """Each is the mean of its two sides' sizes. Those of a kind add in quadrature."""

        def size(text: str) -> float:
            number = 0.0 if text in MISSING else self.number(point, text.removesuffix("%"))
            return abs(number * value / 100 if text.endswith("%") else number)

        labels = [error.label.lower() for error in point.errors]
        bare: Part = (
            "stat"
            if any("sys" in own for own in labels) and not any("stat" in own for own in labels)
            else "sys"
        )
        found: dict[Part, float] = {}
        summed = 0.0
        for label, error in zip(labels, point.errors, strict=True):
            part: Part = "stat" if "stat" in label else bare if label in ("", "error") else "sys"
            amount = (size(error.plus) + size(error.minus)) / 2
            if re.fullmatch(
                r"(total|tot\.?)( (err|unc)\w*\.?)?|stat\w*\.?\W+(and |oplus\W*)?sys\w*\.?", label
            ):
                part = "total"
            elif "sys" in label and re.search(r"\btot", label):  # The others are its parts.
                summed = amount
            found[part] = math.hypot(found.get(part, 0), amount)
        return found | ({"sys": summed} if summed else {})

    def listing(self) -> str:
        shared = set.intersection(*(set(own.qualifiers) for own in self.variables))
        texts = (
            ", ".join([own.name, *(q[1] for q in own.qualifiers if q not in shared)])
            for own in self.variables[:30]
        )
        return "".join(f"\n  {number}: {text}" for number, text in enumerate(texts, 1))

    def chosen(self, wanted: int | str) -> Variable:
        found = self.variables[wanted - 1 : wanted] if isinstance(wanted, int) and wanted > 0 else []
        if isinstance(wanted, str):
            texts = [
                [text.lower() for text in (own.name, *(q[1] for q in own.qualifiers))]
                for own in self.variables
            ]
            exact = [wanted.strip().lower() in own for own in texts]
            hits = exact if any(exact) else [any(wanted.lower() in text for text in own) for own in texts]
            found = [own for own, hit in zip(self.variables, hits, strict=True) if hit]
        if len(found) != 1:
            raise InputError(
                f"{self.path}: {len(found)} variables match {wanted!r}. They are:{self.listing()}"
            )
        return found[0]
