"""The observables that a data table can name, with the tallies and the formula of each."""

import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache, lru_cache, partial
from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np

from littlebang.runners import plugins
from littlebang.runners.hard.probe import Probe
from littlebang.runners.model import Array, ModelInputError, Provenance, Request
from littlebang.runners.observables import femtoscopy, flow_pca, formulas, quenched
from littlebang.runners.observables.correlators import Correlator, Leg
from littlebang.runners.observables.cuts import Cuts, window
from littlebang.runners.observables.femtoscopy import Correlation, Femtoscopy
from littlebang.runners.observables.flow_pca import Azimuthal
from littlebang.runners.observables.formulas import Tallies
from littlebang.runners.observables.geometry import GEOMETRY, OF_FLUIDS
from littlebang.runners.observables.moments import HARMONICS, Moments, TransverseEnergy
from littlebang.runners.observables.tally import Jackknife, Tally
from littlebang.runners.settings import suggest

MAX_KT = 5.0
"""GeV."""
BOSONS = (111, 211, 311, 321)
_CUMULANTS = (2, 3, 4, 5, 6)
_PAIR_IN_BRACKETS = re.compile(r"(n?sc)\W*(\d)\W*(\d)\W*")


class Method(NamedTuple):
    """The settings of a model that bear on its tallies."""

    femtoscopy: Femtoscopy = Femtoscopy()
    mixed: bool = False
    """See `Correlator`."""
    probes: Literal["smooth", "lumpy"] | None = None
    """The kind of media that hard partons cross, if there are any."""


def _moments(cuts: Cuts, method: Method) -> Tallies:
    return tuple(Moments(cuts.selection, pt) for pt in cuts.pts)


def _transverse_energy(cuts: Cuts, method: Method) -> Tallies:
    return (TransverseEnergy(cuts.selection, cuts.pts[0]),)


def _correlations(cuts: Cuts, method: Method) -> Tallies:
    if cuts.pts[-1][1] > MAX_KT:
        raise ValueError(f"radii are limited to kT below {MAX_KT:g} GeV. Are the numbers in GeV?")
    if not any(set(cuts.selection.codes) <= {code, -code} for code in BOSONS):
        raise ValueError("radii need one kind of pion or kaon, such as 'pi+' or 'pi+ + pi-'.")
    fit = method.femtoscopy
    return tuple(Correlation(cuts.selection, pt, fit.q_max, fit.q_min) for pt in cuts.pts)


def _correlator(left: Cuts, right: Cuts, harmonics: tuple[int, ...], method: Method) -> Correlator:
    """Each harmonic on one side of the gap, against its opposite on the other."""
    legs = [Leg(left.sides()[0], left.pts[0], n) for n in harmonics]
    return Correlator((*legs, *(Leg(right.sides()[1], right.pts[0], -n) for n in harmonics)), method.mixed)


def _cumulant(harmonics: tuple[int, ...], cuts: Cuts, method: Method) -> Tallies:
    lower = [(n,) for n in harmonics if len(harmonics) > 1]
    return tuple(_correlator(cuts, cuts, each, method) for each in [harmonics, *lower])


def _against_reference(harmonic: int, cuts: Cuts, method: Method) -> Tallies:
    reference = cuts.reference()
    if cuts.reference_eta:  # The gap is then the reference's own.
        cuts = replace(cuts, gap=None)
    pairs = [(reference, reference), (cuts, reference), (reference, cuts)][
        : 2 if reference.gap is None else 3
    ]
    return tuple(_correlator(left, right, (harmonic,), method) for left, right in pairs)


def _pt_pairs(cuts: Cuts, method: Method) -> Tallies:
    def pair(*powers: int) -> Correlator:
        legs = (Leg(side, cuts.pts[0], 0, power) for side, power in zip(cuts.sides(), powers, strict=True))
        return Correlator(tuple(legs), method.mixed)

    return *_moments(cuts, method), pair(1, 1), pair(1, 0), pair(1, 0) if cuts.gap is None else pair(0, 1)


def _azimuthal(cuts: Cuts, method: Method) -> Tallies:
    return (Azimuthal(cuts.selection, cuts.pts[0]),)


@dataclass(frozen=True)
class Kind:
    formula: Callable[[Jackknife, Tallies], Array]
    tallies: Callable[[Cuts, Method], Tallies] = _moments
    per: Literal["y", "eta"] | None = None
    """The window that it is divided by."""
    pt: Literal["any", "bin", "bins"] = "any"
    """Whether it needs a finite range of pT, and whether it takes several."""
    species: str = "charged"
    root: int = 1
    """The value is this root of the formula, or minus that of its size."""
    least_events: int = 2
    """With fewer hydro events in a class, neither the value nor its error means much."""
    divisors: tuple[int, ...] = ()
    """The tallies whose cumulants it is divided by."""


def _radius(column: int) -> Kind:
    return Kind(partial(formulas.fitted, column), _correlations, pt="bins", species="pi+ + pi-")


def _flows(n: int) -> dict[str, Kind]:
    two, four = partial(_cumulant, (n,)), partial(_cumulant, (n, n))
    return {
        f"v{n}{{2}}": Kind(formulas.two_particle, two, root=2, least_events=4),
        f"c{n}{{2}}": Kind(formulas.two_particle, two, least_events=4),
        f"v{n}{{4}}": Kind(partial(formulas.four_particle, -1), four, root=4, least_events=10),
        f"c{n}{{4}}": Kind(partial(formulas.four_particle, 1), four, least_events=10),
        f"v{n}{{SP}}": Kind(
            formulas.scalar_product, partial(_against_reference, n), least_events=4, divisors=(0,)
        ),
    }


KINDS: dict[str, Kind] = {
    "dN_dy": Kind(partial(formulas.density, "y"), per="y"),
    "dNch_deta": Kind(partial(formulas.density, "eta"), per="eta"),
    "dET_deta": Kind(partial(formulas.density, "eta"), _transverse_energy, per="eta", species="all + gamma"),
    "dN_dpT_dy": Kind(formulas.spectrum, per="y", pt="bin"),
    "invariant_yield": Kind(formulas.invariant_spectrum, per="y", pt="bin"),
    "mean_pT": Kind(formulas.mean_pt),
    "pT_fluctuation": Kind(formulas.pt_covariance, _pt_pairs, root=2, least_events=10),
    **{f"v{n}": Kind(partial(formulas.plane_flow, n)) for n in HARMONICS},
    **{name: kind for n in _CUMULANTS for name, kind in _flows(n).items()},
    **{
        f"{'N' * normalised}SC{m}{n}": Kind(
            partial(formulas.symmetric_cumulant, normalised),
            partial(_cumulant, (m, n)),
            least_events=20,
            divisors=(1, 2) * normalised,
        )
        for n, m in combinations(_CUMULANTS, 2)
        for normalised in (False, True)
    },
    **{
        f"v{n}{{PCA}}": Kind(partial(formulas.principal_flow, n), _azimuthal, root=2, least_events=4)
        for n in flow_pca.HARMONICS
    },
    "v2_pt_weighted": Kind(formulas.pt_weighted_v2, pt="bins"),
    "R_out": _radius(femtoscopy.R_OUT),
    "R_side": _radius(femtoscopy.R_SIDE),
    "R_long": _radius(femtoscopy.R_LONG),
    "lambda": _radius(femtoscopy.LAMBDA),
}


def _geometric(entry: str, power: int) -> Kind:
    return Kind(partial(formulas.entry, f"{entry}^{power}"), root=power)


KINDS |= {name: _geometric(*definition) for name, definition in GEOMETRY.items()}
KINDS |= {name: Kind(partial(formulas.entry, name)) for name in OF_FLUIDS}
KINDS["R_AA"] = Kind(quenched.suppression)
_NAMES = {name.lower(): name for name in KINDS}
_SOFT_FLOWS = re.compile(r"(v|c|N?SC)\d")
_HARD_FLOWS = {f"v{n}{method}": n for n in HARMONICS for method in ("", "{2}", "{SP}")}


@cache
def _kind(name: str) -> Kind:
    kind: Kind = KINDS.get(name) or plugins.load(plugins.offered("observables")[name], Kind, name)
    return kind


def provenance(name: str) -> list[Provenance]:
    """Of the plug-in that an observable comes from, if it does."""
    if name in KINDS or not _kind(name):
        return []
    return plugins.provenance(plugins.offered("observables")[name].module, name)


def rooted(value: float, error: float, root: int) -> tuple[float, float]:
    """The signed root, and half the width of its interval, which stays finite where `value` is near zero."""
    ends = np.array([value, value - error, value + error])
    middle, low, high = np.sign(ends) * np.abs(ends) ** (1 / root)
    return (value, error) if root == 1 else (float(middle), float(high - low) / 2)


@dataclass(frozen=True)
class Observable:
    """One row of the data table. One of the initial state has no bins.

    Nor has one of a `probe`, unless it is measured against soft hadrons.
    """

    name: str
    place: str
    bins: tuple[Tally, ...] = ()
    probe: Probe | None = None

    @property
    def kind(self) -> Kind:
        if not (self.probe and (n := _HARD_FLOWS.get(self.name))):
            return _kind(self.name)
        if self.bins:
            return Kind(partial(quenched.scalar_product, n), least_events=4, divisors=(0,))
        return Kind(partial(quenched.plane_flow, n))

    def before_root(self, sums: Jackknife) -> tuple[float, float]:
        with np.errstate(divide="ignore", invalid="ignore"):
            values = self.kind.formula(sums, (*self.bins, self.probe) if self.probe else self.bins)
            values = np.where(np.isfinite(values), values, np.nan)
            return float(values[0]), sums.error(values)

    def estimate(self, sums: Jackknife) -> tuple[float, float]:
        """The value and its statistical error. Either is NaN where there are too few hadrons for it."""
        return rooted(*self.before_root(sums), self.kind.root)


def _name(text: str) -> str:
    """SC(2,3) is SC32."""
    spelt = text.strip().lower()
    if found := _PAIR_IN_BRACKETS.fullmatch(spelt):
        spelt = found[1] + max(found[2], found[3]) + min(found[2], found[3])
    names = (
        _NAMES
        if spelt in _NAMES
        else {name.lower(): name for name in plugins.offered("observables")} | _NAMES
    )
    if spelt not in names:
        raise ValueError(f"the observable {text!r} is unknown. {suggest(text, names.values())}")
    return names[spelt]


def _hard(request: Request, name: str, species: str, method: Method) -> Observable:
    pt = window(request, "pt")
    if request.pt_edges or not pt or not np.isfinite(pt[1]):
        raise ValueError(f"{name} of {species} needs pt_min and pt_max, in GeV, and no pt_edges.")
    for axis in ("y", "eta"):
        if (own := window(request, axis)) and not own[0] <= 0 <= own[1]:
            raise ValueError(f"hard probes are at midrapidity, but {axis} is from {own[0]:g} to {own[1]:g}.")
    bins: Tallies = ()
    if method.probes == "lumpy" and name.endswith("}"):
        soft = Cuts.of(replace(request, species=None), "charged", "y").reference()
        bins = _correlator(soft, soft, (_HARD_FLOWS[name],), method), *_moments(soft, method)
    return Observable(name, request.place, bins, Probe(species, pt))


def _tallies(request: Request, name: str, method: Method) -> Tallies:
    kind = _kind(name)
    if kind.per and (window(request, "y") or window(request, "eta")) and not window(request, kind.per):
        raise ValueError(f"{name} is per unit of {kind.per}, so give {kind.per}_min and {kind.per}_max.")
    if request.pt_edges and kind.pt != "bins":
        raise ValueError(f"{name} takes pt_min and pt_max, but no pt_edges.")
    if name == "v2_pt_weighted" and not request.pt_edges:
        raise ValueError(f"{name} needs pt_edges, such as '0.2 0.4 0.6'.")
    for axis in ("ref_pt", "ref_eta"):
        if window(request, axis) and not name.endswith("{SP}"):
            raise ValueError(
                f"{name} has no reference hadrons. Empty {axis}_min and {axis}_max, or use v2{{SP}}."
            )
    cuts = Cuts.of(request, kind.species, kind.per or "y")
    if kind.pt != "any" and not np.isfinite(cuts.pts[-1][1]):
        raise ValueError(f"{name} needs pt_min and pt_max, in GeV.")
    tallies = kind.tallies(cuts, method)
    if request.eta_gap and not isinstance(tallies[-1], Correlator):
        raise ValueError(f"{name} is no correlation of two sides, so leave eta_gap empty.")
    return tallies


@lru_cache(maxsize=2**14)
def resolve(request: Request, method: Method) -> Observable:
    """Raises `ModelInputError` if the row asks for something that cannot be computed."""
    try:
        name = _name(request.observable)
        if name in OF_FLUIDS and not method.probes:
            raise ValueError(f"{name} is a property of the fluid, which a list of particles does not tell.")
        if (
            method.probes
            and (name == "R_AA" or name in _HARD_FLOWS)
            and (own := quenched.species(request, name))
        ):
            return _hard(request, name, own, method)
        if method.probes and _SOFT_FLOWS.match(name) and (request.pt_min or 0) >= quenched.HARD_FROM:
            raise ValueError(
                f"the fluid emits too few hadrons above {quenched.HARD_FROM:g} GeV for {name}. Hard probes "
                "have R_AA, and v2, v2{2} and v2{SP} up to the fourth harmonic."
            )
        return Observable(
            name, request.place, () if name in (*GEOMETRY, "R_AA") else _tallies(request, name, method)
        )
    except ValueError as cause:
        raise ModelInputError(f"{request.place}: {cause}") from None
