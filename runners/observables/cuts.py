"""The hadrons that a row of the data table is about. Faults raise `ValueError`."""

from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from littlebang.runners.model import Request
from littlebang.runners.observables.selection import EVERYWHERE, Selection, Window, parse_species

MIDRAPIDITY: Window = (-0.5, 0.5)
REFERENCE_PT: Window = (0.2, 5.0)
"""GeV."""
NARROWEST_CLASS = 0.01
"""Percent."""


def window(request: Request, axis: str) -> Window | None:
    """The range from AXIS_min to AXIS_max. Half a range is a fault, except in pT."""
    low, high = getattr(request, f"{axis}_min"), getattr(request, f"{axis}_max")
    if low is None and high is None:
        return None
    if axis.endswith("pt"):
        low, high = low or 0.0, np.inf if high is None else high
        if low < 0:
            raise ValueError("a transverse momentum cannot be negative.")
    if low is None or high is None:
        raise ValueError(f"give both {axis}_min and {axis}_max, or neither.")
    if not low < high:
        raise ValueError(f"{axis}_min = {low:g} must be below {axis}_max = {high:g}.")
    return float(low), float(high)


def centrality_of(request: Request) -> Window | None:
    centrality = window(request, "cent")
    if centrality and (centrality[0] < 0 or centrality[1] > 100):
        raise ValueError("a centrality lies between 0 and 100 percent.")
    if centrality and centrality[1] - centrality[0] < NARROWEST_CLASS * (1 - 1e-9):
        raise ValueError(f"a centrality class is at least {NARROWEST_CLASS:g} percent wide.")
    return centrality


def _pt_edges(request: Request) -> list[float]:
    if not request.pt_edges:
        return list(window(request, "pt") or (0.0, np.inf))
    try:
        listed = [float(edge) for edge in request.pt_edges.replace(",", ".").split()]
    except ValueError:
        listed = []
    if len(listed) < 2 or not all(0 <= low < high for low, high in pairwise(listed)):
        raise ValueError(
            f"pt_edges must be rising numbers from 0 up, with spaces between, but is {request.pt_edges!r}."
        )
    if window(request, "pt") not in (None, (listed[0], listed[-1])):
        raise ValueError("pt_min and pt_max differ from the ends of pt_edges.")
    return listed


@dataclass(frozen=True)
class Cuts:
    selection: Selection
    pts: tuple[Window, ...]
    gap: float | None
    reference_pt: Window
    reference_eta: Window | None = None

    @classmethod
    def of(cls, request: Request, species: str, axis: str) -> "Cuts":
        """`species` is the default, and `axis` the one that has the default window."""
        y, eta, gap = window(request, "y"), window(request, "eta"), request.eta_gap
        reference_eta = window(request, "ref_eta")
        split, name = (reference_eta, "ref_eta") if reference_eta else (eta, "eta")
        if gap is not None and not split:
            raise ValueError("eta_gap needs eta_min and eta_max.")
        if gap is not None and split and not 0 <= gap < split[1] - split[0]:
            raise ValueError(
                f"eta_gap = {gap:g} must be from 0 up, and narrower than {name}_min to {name}_max."
            )
        if not (y or eta):
            y, eta = (None, MIDRAPIDITY) if axis == "eta" else (MIDRAPIDITY, None)
        codes = tuple(sorted(parse_species(request.species or species)))
        selection = Selection(codes, y or EVERYWHERE, eta or EVERYWHERE)
        return cls(
            selection,
            tuple(pairwise(_pt_edges(request))),
            gap,
            window(request, "ref_pt") or REFERENCE_PT,
            reference_eta,
        )

    def sides(self) -> tuple[Selection, Selection]:
        """The two subevents that the gap leaves. Without a gap, each is the whole."""
        if self.gap is None:
            return self.selection, self.selection
        low, high = self.selection.eta
        left, right = (low + high - self.gap) / 2, (low + high + self.gap) / 2
        return replace(self.selection, eta=(low, left)), replace(self.selection, eta=(right, high))

    def reference(self) -> "Cuts":
        charged = replace(self.selection, codes=tuple(sorted(parse_species("charged"))))
        if self.reference_eta:
            charged = replace(charged, y=EVERYWHERE, eta=self.reference_eta)
        return replace(self, selection=charged, pts=(self.reference_pt,))
