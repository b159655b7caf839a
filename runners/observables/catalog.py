"""The observables that a data table can name, and how each follows from its tallies."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Literal

import numpy as np

from littlebang.runners.model import Array, ModelInputError, Request
from littlebang.runners.observables import femtoscopy, moments
from littlebang.runners.observables.femtoscopy import Correlation, Femtoscopy
from littlebang.runners.observables.geometry import GEOMETRY
from littlebang.runners.observables.moments import HARMONICS, WEIGHT, Moments, flow_vector
from littlebang.runners.observables.selection import EVERYWHERE, Selection, Window, parse_species
from littlebang.runners.observables.tally import Jackknife
from littlebang.runners.settings import suggest

MIDRAPIDITY: Window = (-0.5, 0.5)
MAX_KT = 5.0
"""GeV."""
BOSONS = (111, 211, 311, 321)

Bin = Moments | Correlation
Formula = Callable[[Jackknife, tuple[Bin, ...]], Array]


def _width(window: Window) -> float:
    return window[1] - window[0]


def _density(axis: str, sums: Jackknife, bins: tuple[Bin, ...], column: int = WEIGHT) -> Array:
    return sums[bins[0]][:, column] / sums.events / _width(getattr(bins[0].selection, axis))


def _spectrum(sums: Jackknife, bins: tuple[Bin, ...]) -> Array:
    return _density("y", sums, bins) / _width(bins[0].pt)


def _invariant_spectrum(sums: Jackknife, bins: tuple[Bin, ...]) -> Array:
    return _density("y", sums, bins, moments.INVERSE_PT) / (2 * np.pi * _width(bins[0].pt))


def _mean_pt(sums: Jackknife, bins: tuple[Bin, ...]) -> Array:
    return sums[bins[0]][:, moments.PT] / sums[bins[0]][:, WEIGHT]


def _plane_flow(harmonic: int, sums: Jackknife, bins: tuple[Bin, ...]) -> Array:
    return flow_vector(sums[bins[0]], harmonic).real / sums[bins[0]][:, WEIGHT]


def _pair_flow(harmonic: int, sums: Jackknife, bins: tuple[Bin, ...]) -> Array:
    """Pairs come from all samples of the one fluid. A negative cumulant gives minus the root of its size."""
    total = sums[bins[0]]
    selves = total[:, moments.WEIGHT2]
    cumulant = (np.abs(flow_vector(total, harmonic)) ** 2 - selves) / (total[:, WEIGHT] ** 2 - selves)
    return np.sign(cumulant) * np.sqrt(np.abs(cumulant))


def _pt_weighted_v2(sums: Jackknife, bins: tuple[Bin, ...]) -> Array:
    """Novak et al., arXiv:1303.5769, eq. 16."""
    flows = [_plane_flow(2, sums, (one,)) for one in bins]
    weights = [_mean_pt(sums, (one,)) for one in bins]
    return np.sum(np.multiply(flows, weights), axis=0) / np.sum(weights, axis=0)


def _fitted(column: int, sums: Jackknife, bins: tuple[Bin, ...]) -> Array:
    return np.mean([sums[one][:, column] for one in bins], axis=0)


@dataclass(frozen=True)
class _Kind:
    formula: Formula
    per: Literal["y", "eta"] | None = None
    """The window that it is divided by."""
    pt: Literal["any", "bin", "bins"] = "any"
    """Whether it needs a finite range of pT, and whether it takes several."""
    pairs: bool = False


KINDS: dict[str, _Kind] = {
    "dN_dy": _Kind(partial(_density, "y"), per="y"),
    "dNch_deta": _Kind(partial(_density, "eta"), per="eta"),
    "dN_dpT_dy": _Kind(_spectrum, per="y", pt="bin"),
    "invariant_yield": _Kind(_invariant_spectrum, per="y", pt="bin"),
    "mean_pT": _Kind(_mean_pt),
    **{f"v{n}": _Kind(partial(_plane_flow, n)) for n in HARMONICS},
    **{f"v{n}{{2}}": _Kind(partial(_pair_flow, n)) for n in HARMONICS},
    "v2_pt_weighted": _Kind(_pt_weighted_v2, pt="bins"),
    "R_out": _Kind(partial(_fitted, femtoscopy.R_OUT), pt="bins", pairs=True),
    "R_side": _Kind(partial(_fitted, femtoscopy.R_SIDE), pt="bins", pairs=True),
    "R_long": _Kind(partial(_fitted, femtoscopy.R_LONG), pt="bins", pairs=True),
    "lambda": _Kind(partial(_fitted, femtoscopy.LAMBDA), pt="bins", pairs=True),
}


@dataclass(frozen=True)
class Observable:
    """One row of the data table. An observable of the initial state has no bins."""

    name: str
    bins: tuple[Bin, ...] = ()

    def estimate(self, sums: Jackknife) -> tuple[float, float]:
        """The value and its statistical error. Either is NaN where there are too few hadrons for it."""
        with np.errstate(divide="ignore", invalid="ignore"):
            values = KINDS[self.name].formula(sums, self.bins)
            values = np.where(np.isfinite(values), values, np.nan)
            return float(values[0]), sums.error(values)


def window(request: Request, axis: str) -> Window | None:
    """The range from AXIS_min to AXIS_max. Raises `ValueError` for half a range or an empty one."""
    low, high = getattr(request, f"{axis}_min"), getattr(request, f"{axis}_max")
    if low is None and high is None:
        return None
    if axis == "pt":
        low, high = low or 0.0, np.inf if high is None else high
    if low is None or high is None:
        raise ValueError(f"give both {axis}_min and {axis}_max, or neither.")
    if not low < high:
        raise ValueError(f"{axis}_min = {low:g} must be below {axis}_max = {high:g}.")
    return float(low), float(high)


def _pt_edges(request: Request, name: str) -> list[float]:
    kind, edges = KINDS[name], list(window(request, "pt") or (0.0, np.inf))
    if request.pt_edges:
        if kind.pt != "bins":
            raise ValueError(f"{name} takes pt_min and pt_max, but no pt_edges.")
        try:
            listed = [float(edge) for edge in request.pt_edges.replace(",", ".").split()]
        except ValueError:
            listed = []
        if len(listed) < 2 or not all(low < high for low, high in pairwise(listed)):
            raise ValueError(
                f"pt_edges must be rising numbers with spaces between, but is {request.pt_edges!r}."
            )
        if window(request, "pt") not in (None, (listed[0], listed[-1])):
            raise ValueError("pt_min and pt_max differ from the ends of pt_edges.")
        edges = listed
    elif name == "v2_pt_weighted":
        raise ValueError(f"{name} needs pt_edges, such as '0.2 0.4 0.6'.")
    if edges[0] < 0:
        raise ValueError("a transverse momentum cannot be negative.")
    if kind.pt != "any" and not np.isfinite(edges[-1]):
        raise ValueError(f"{name} needs pt_min and pt_max, in GeV.")
    if kind.pairs and edges[-1] > MAX_KT:
        raise ValueError(f"{name} is limited to kT below {MAX_KT:g} GeV. Are the numbers in GeV?")
    return edges


def _selection(request: Request, name: str) -> Selection:
    kind = KINDS[name]
    y, eta = window(request, "y"), window(request, "eta")
    if kind.per and (y or eta) and not window(request, kind.per):
        raise ValueError(f"{name} is per unit of {kind.per}, so give {kind.per}_min and {kind.per}_max.")
    if not (y or eta):
        y, eta = (None, MIDRAPIDITY) if kind.per == "eta" else (MIDRAPIDITY, None)
    codes = parse_species(request.species or ("pi+ + pi-" if kind.pairs else "charged"))
    if kind.pairs and not any(codes <= {code, -code} for code in BOSONS):
        raise ValueError(f"{name} needs one kind of pion or kaon, such as 'pi+' or 'pi+ + pi-'.")
    return Selection(tuple(sorted(codes)), y or EVERYWHERE, eta or EVERYWHERE)


def resolve(request: Request, settings: Femtoscopy) -> Observable:
    """Raises `ModelInputError` if the row asks for something that cannot be computed."""
    names = [*KINDS, *GEOMETRY]
    name = {known.lower(): known for known in names}.get(request.observable.strip().lower())
    try:
        if name is None:
            raise ValueError(
                f"the observable {request.observable!r} is unknown. {suggest(request.observable, names)}"
            )
        if name in GEOMETRY:
            return Observable(name)
        selection, bins = _selection(request, name), pairwise(_pt_edges(request, name))
    except ValueError as cause:
        raise ModelInputError(f"{request.place}: {cause}") from None
    if KINDS[name].pairs:
        return Observable(
            name, tuple(Correlation(selection, pt, settings.q_max, settings.q_min) for pt in bins)
        )
    return Observable(name, tuple(Moments(selection, pt) for pt in bins))
