"""Which hadrons an observable counts."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import count

import numpy as np

from littlebang.runners.hadrons.codes import is_hadron, quantum_numbers
from littlebang.runners.hadrons.table import hadron_list
from littlebang.runners.jit import inline, kernel
from littlebang.runners.model import Array
from littlebang.runners.particles import Particles
from littlebang.runners.settings import suggest

Window = tuple[float, float]
EVERYWHERE: Window = (-np.inf, np.inf)
PHOTON = 22
_MOST_SHIFTS = 16


@cache
def _names() -> dict[str, frozenset[int]]:
    species = hadron_list().species
    names = {
        name: frozenset([int(code)]) for name, code in zip(hadron_list().names, species.pdg, strict=True)
    }
    return names | {
        "charged": frozenset(species.pdg[species.charge != 0].tolist()),
        "all": frozenset(species.pdg.tolist()),
        "gamma": frozenset([PHOTON]),
    }


def _codes(text: str) -> frozenset[int] | None:
    text = text.strip()
    alike = [name for name in _names() if name == text] or [
        name for name in _names() if name.lower() == text.lower()
    ]
    if len(alike) == 1:
        return _names()[alike[0]]
    # A plus sign is a charge or a sum, so try each.
    for plus in re.finditer(r"\+", text):
        if text[: plus.start()].strip().lower() in map(str.lower, _names()):
            first, rest = _codes(text[: plus.start()]), _codes(text[plus.end() :])
            if first and rest:
                return first | rest
    return None


def parse_species(text: str) -> frozenset[int]:
    """The codes that "pi+", "K+ + K-", "charged" or "all" stands for. Raises `ValueError` for other text."""
    if len(text) <= 200 and (codes := _codes(text)):
        return codes
    unknown = next((part for part in text[:200].split(" + ") if not _codes(part)), text[:200])
    hint = suggest(unknown, _names())
    if not hint.startswith("Did"):
        hint = "Write names such as 'pi+', 'K+ + K-', 'p + pbar' or 'charged'."
    raise ValueError(f"the species {unknown!r} is unknown. {hint}")


@lru_cache(maxsize=256)
def _lookup(codes: tuple[int, ...]) -> Array:
    """A table that has each code at its remainder."""
    size = next(
        size
        for size in count(2 * len(codes) + 1)
        if len({code % 2**32 % size for code in codes}) == len(codes)
    )
    table = np.full(size, codes[0], np.int32)
    table[np.array(codes) % 2**32 % size] = codes
    return table


@inline
def _is_among(code: int, table: Array) -> bool:
    return table[np.uint32(code) % np.uint32(len(table))] == code


@kernel
def _others(pdg: Array, table: Array) -> Array:
    return pdg[np.array([not _is_among(code, table) for code in pdg])]


@kernel
def _select(
    pdg: Array, momentum: Array, table: Array, y: Window, eta: Window, period: float
) -> tuple[Array, Array, Array, Array]:
    rows, (weights, firsts, pts) = np.empty(len(pdg), np.int64), np.empty((3, len(pdg)))
    has_eta = np.isfinite(eta[0])
    sinh_low, sinh_high = np.sinh(eta[0]), np.sinh(eta[1])
    slowest, fastest = (np.tanh(y[0]), np.tanh(y[1])) if np.isfinite(y[0]) else y
    found = 0
    for i in range(len(pdg)):
        energy, px, py, pz = momentum[i, 0], momentum[i, 1], momentum[i, 2], momentum[i, 3]
        pt, (first, last), wanted = np.sqrt(px * px + py * py), y, _is_among(pdg[i], table)
        if not period:
            within = (slowest * energy <= pz) & (pz < fastest * energy)
            weight = 1.0 * (
                wanted & within & ((not has_eta) | ((sinh_low * pt <= pz) & (pz < sinh_high * pt)))
            )
        elif not wanted:
            continue
        else:
            if has_eta:
                speed = np.sqrt((px * px + py * py) / (energy * energy - pz * pz))  # pT / mT
                first, last = (
                    max(first, np.arcsinh(speed * sinh_low)),
                    min(last, np.arcsinh(speed * sinh_high)),
                )
            weight = (last - first) / period
        rows[found], weights[found], firsts[found], pts[found] = i, weight, first, pt
        found += weight > 0
    return rows[:found], weights[:found], firsts[:found], pts[:found]


@inline
def inside(weight: float, entry: float, shift: float) -> bool:
    """Whether a hadron has an image within the windows after a shift by this share of the period."""
    return (shift - entry if shift >= entry else shift - entry + 1) < weight


@dataclass(frozen=True)
class Selected:
    """In a cyclic event every hadron counts, weighted by the number of its images within the windows.

    That number is averaged over the rapidity, in which such events are flat.
    """

    particles: Particles
    rows: Array
    weights: Array
    first: Array
    """The rapidity at which each hadron of a cyclic event would enter the windows."""
    pt: Array

    @cached_property
    def entries(self) -> Array:
        """The shift that takes each hadron to `first`, as a share of the period."""
        if not self.particles.period:
            return np.zeros(len(self.rows))
        energy, pz = self.particles.momentum[self.rows, 0], self.particles.momentum[self.rows, 3]
        return (self.first - np.arctanh(pz / energy)) / self.particles.period % 1


@dataclass(frozen=True)
class Selection:
    """Species within windows of rapidity and pseudorapidity, of which at least one is finite."""

    codes: tuple[int, ...]
    """Rising."""
    y: Window
    eta: Window

    @property
    def window(self) -> Window:
        """The narrower one."""
        return min(self.y, self.eta, key=lambda window: window[1] - window[0])


class Selector:
    """Selects from one list of particles, and does each selection once."""

    def __init__(self, particles: Particles) -> None:
        self.particles = particles
        self._known: dict[tuple[Selection, Window | None], Selected] = {}

    def __call__(self, selection: Selection, pt: Window | None = None) -> Selected:
        if (selection, pt) not in self._known:
            self._known[selection, pt] = self._cut(self(selection), pt) if pt else self._select(selection)
        return self._known[selection, pt]

    @cached_property
    def _unlisted(self) -> dict[str, list[int]]:
        """Hadrons and nuclei that other programs make, and that "charged" and "all" stand for too."""
        codes = np.unique(_others(self.particles.pdg, _lookup(tuple(_names()["all"] | {PHOTON}))))
        codes = codes[is_hadron(codes)]
        return (
            {"all": codes.tolist(), "charged": codes[quantum_numbers(codes)[0] != 0].tolist()}
            if len(codes)
            else {}
        )

    def _select(self, selection: Selection) -> Selected:
        own, codes = self.particles, selection.codes
        if group := next((name for name in ("all", "charged") if _names()[name].issubset(codes)), None):
            codes += tuple(self._unlisted.get(group, ()))
        windows = selection.y, selection.eta, own.period or 0.0
        return Selected(own, *_select(own.pdg, own.momentum, _lookup(codes), *windows))

    def _cut(self, chosen: Selected, pt: Window) -> Selected:
        kept = np.flatnonzero((pt[0] < chosen.pt) & (chosen.pt <= pt[1]))
        return Selected(
            self.particles, chosen.rows[kept], chosen.weights[kept], chosen.first[kept], chosen.pt[kept]
        )

    def shifts(self, selections: Iterable[Selection]) -> int:
        """So many evenly spaced places of the windows use all the hadrons of a cyclic event."""
        narrowest = min(selection.window[1] - selection.window[0] for selection in selections)
        return int(np.clip(np.ceil(2 * (self.particles.period or 0) / narrowest), 1, _MOST_SHIFTS))
