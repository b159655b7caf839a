"""Which hadrons an observable counts."""

import re
from dataclasses import dataclass
from functools import cache

import numpy as np

from littlebang.runners.hadrons.table import hadron_list
from littlebang.runners.jit import kernel
from littlebang.runners.model import Array
from littlebang.runners.particles import Particles
from littlebang.runners.settings import suggest

Window = tuple[float, float]
EVERYWHERE: Window = (-np.inf, np.inf)


@cache
def _names() -> dict[str, frozenset[int]]:
    species = hadron_list().species
    names = {
        name: frozenset([int(code)]) for name, code in zip(hadron_list().names, species.pdg, strict=True)
    }
    return names | {
        "charged": frozenset(species.pdg[species.charge != 0].tolist()),
        "all": frozenset(species.pdg.tolist()),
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


@kernel
def _select(
    pdg: Array, momentum: Array, codes: Array, y: Window, eta: Window, period: float
) -> tuple[Array, Array]:
    rows, weights = np.empty(len(pdg), np.int64), np.empty(len(pdg))
    has_eta = np.isfinite(eta[0])
    sinh_low, sinh_high = np.sinh(eta[0]), np.sinh(eta[1])
    count = 0
    for i in range(len(pdg)):
        low, size = 0, len(codes)
        while size > 1:
            low += size // 2 * (codes[low + size // 2] <= pdg[i])
            size -= size // 2
        if codes[low] != pdg[i]:
            continue
        energy, px, py, pz = momentum[i, 0], momentum[i, 1], momentum[i, 2], momentum[i, 3]
        first, last = y
        if has_eta:
            speed = np.sqrt((px * px + py * py) / (energy * energy - pz * pz))  # pT / mT
            first, last = max(first, np.arcsinh(speed * sinh_low)), min(last, np.arcsinh(speed * sinh_high))
        weight = (last - first) / period if period else 1.0 * (first <= np.arctanh(pz / energy) < last)
        if weight > 0:
            rows[count], weights[count] = i, weight
            count += 1
    return rows[:count], weights[:count]


@dataclass(frozen=True)
class Selected:
    particles: Particles
    rows: Array
    weights: Array
    pt: Array


@dataclass(frozen=True)
class Selection:
    """Species within windows of rapidity and pseudorapidity, of which at least one is finite."""

    codes: tuple[int, ...]
    """Rising."""
    y: Window
    eta: Window

    def apply(self, particles: Particles) -> Selected:
        """In a cyclic event every hadron counts, weighted by the number of its images within the windows.

        That number is averaged over the rapidity, in which such events are flat.
        """
        momentum, period = particles.momentum, particles.period or 0.0
        rows, weights = _select(
            particles.pdg, momentum, np.array(self.codes, np.int32), self.y, self.eta, period
        )
        return Selected(particles, rows, weights, np.sqrt(momentum[rows, 1] ** 2 + momentum[rows, 2] ** 2))
