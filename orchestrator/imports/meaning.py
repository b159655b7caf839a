"""What the texts of a HEPData table mean: its axes, ranges, numbers and errors."""

import math
import re
from pathlib import Path

from littlebang.orchestrator.errors import InputError
from littlebang.orchestrator.imports.hepdata import Bin, Point, Variable, read_variables
from littlebang.orchestrator.imports.source import Axis, Part

_SPELLINGS: dict[Axis, str] = {
    "cent": r"(event|collision)?cent(rality|r)?",
    "pt": r"pt|kt|pperp|transversemomentum",
    "eta": r"etarap|eta|η|pseudorapidity",
    "y": r"yrap|rapidity|y(?![aei])",
}
_SUFFIXES = r"(bins?|range|interval|window|class|percentile|pct|percent|lab|cms?|ch)*"
_DECORATION = re.compile(
    r"\\(math\w+|text\w*|rm|it|left|right|[lr]?vert)|abs\b|\[.*?\]|\([^()]*(ev|%|=)[^()]*\)|[\W_]"
)
_GAP = re.compile(r"(?:delta|δ)\W*(?:eta(?:rap)?|η)(?:\\rvert|[^\w>])*>[\s$]*(\d+\.?\d*)")
_TOTAL = re.compile(r"stat\w*\W*(\+|⊕|oplus|and)\W*sys|sys\w*\W*(\+|⊕|oplus|and)\W*stat")
_NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?"
_RANGE = re.compile(
    rf"({_NUMBER})\s*%?\s*(?:-|\N{{EN DASH}}|to)\s*({_NUMBER})\s*(?:%|pct|gev\S*)?|<\s*({_NUMBER})"
)
MISSING = ("-", "", "nan", "--")
Row = dict[str, str | float]


def axis_of(name: str, *, loosely: bool = False) -> Axis | None:
    """`loosely`, a name need only start as an axis does, as that of a trigger's pT would."""
    plain, rest = _DECORATION.sub("", name.lower()), r"\w*" if loosely else _SUFFIXES
    return next((axis for axis, own in _SPELLINGS.items() if re.fullmatch(f"(?:{own}){rest}", plain)), None)


def gap_in(text: str) -> Row:
    return {"eta_gap": float(found[1])} if (found := _GAP.search(text.lower())) else {}


def _kind(label: str) -> str:
    """Of an error with a label."""
    if re.search(r"norm|global|lumi", label):
        return "overall"
    whole, systematic = re.search(r"(?<![a-z])(tot|combined)", label), label.find("sys")
    if _TOTAL.search(label) or (whole and systematic < 0 and "stat" not in label):
        return "total"
    if "stat" in label[: None if systematic < 0 else systematic]:
        return "stat"
    return "all sys" if whole else "sys"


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
        kinds = [_kind(label) if label not in ("", "error") else "" for label in labels]
        bare = "stat" if any("sys" in label for label in labels) and "stat" not in kinds else "sys"
        sums: dict[str, float] = {}
        for kind, error in zip(kinds, point.errors, strict=True):
            sums[kind or bare] = math.hypot(
                sums.get(kind or bare, 0), (size(error.plus) + size(error.minus)) / 2
            )
        # A total stands for its parts, but for a normalisation, which is quoted apart.
        found: dict[Part, float] = {"stat": sums["stat"]} if "stat" in sums else {}
        if sums.keys() & {"sys", "all sys", "overall"}:
            found["sys"] = math.hypot(sums.get("all sys", sums.get("sys", 0)), sums.get("overall", 0))
        if "total" in sums:
            found["total"] = math.hypot(sums["total"], sums.get("overall", 0))
        return found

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
