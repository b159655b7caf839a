"""`flow-pca`: the principal components of particle files, or of the events that a campaign has kept."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from littlebang.orchestrator.csv_output import write_csv
from littlebang.orchestrator.errors import InputError
from littlebang.orchestrator.particle_files import Files, Range, check_covers, existing, readers

if TYPE_CHECKING:
    from littlebang.runners.observables.flow_pca import FlowPCA
    from littlebang.runners.particles import Particles

MOST_BINS = 4096
_AXES = ("phi", "eta", "eta-phi")
_COMPONENTS_WRITTEN = 50
_FILES_AT_ONCE = 64
"""Each has a covariance matrix until its turn comes."""


@dataclass(frozen=True)
class FlowComponents:
    """The dictionaries have the keys "phi", "eta" and "eta-phi"."""

    events: int
    eta: Range
    harmonics: pd.DataFrame
    """For each `n`: `vn` and its `error`; vn as `observed`, and as `random` angles would give it; the numbers
    of its `first` and `second` component in phi, and their `purity`."""
    explained: dict[str, np.ndarray]
    """Each component's share of the variance, the largest first."""
    vectors: dict[str, np.ndarray]
    """[component, eta, phi], without the axis that is summed over. Phi runs from 0 to 2 pi."""

    def table(self, axes: str) -> pd.DataFrame:
        """A row per bin of each leading component."""
        vectors = self.vectors[axes][:_COMPONENTS_WRITTEN]
        number, *cells = np.indices(vectors.shape).reshape(vectors.ndim, -1)
        ranges = {"eta": self.eta, "phi": (0, 2 * np.pi)}
        centres = {
            axis: np.interp(cell + 0.5, (0, cell.max() + 1), ranges[axis])
            for axis, cell in zip(axes.split("-"), cells, strict=True)
        }
        columns = {"component": number + 1, "explained": self.explained[axes][number]}
        return pd.DataFrame(columns | centres | {"value": vectors.ravel()})

    def write(self, folder: Path | str) -> None:
        """`harmonics.csv`, a table for each of the axes, and `components.png`."""
        from littlebang.analysis.reporting.flow import flow_figure

        folder = Path(folder)
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"{folder}: cannot make this folder: {error.strerror}.") from None
        write_csv(self.harmonics, folder / "harmonics.csv")
        for axes in _AXES:
            write_csv(self.table(axes), folder / f"{axes}.csv")
        figure = flow_figure(self.explained, self.vectors, self.harmonics, self.eta)
        figure.savefig(folder / "components.png", dpi=130)


def _check(ranges: dict[str, Range | None], phi_bins: int, eta_bins: int) -> None:
    for name, ends in ranges.items():
        if ends and not (ends[0] < ends[1] and (name == "pt" or np.isfinite(ends).all())):
            raise InputError(
                f"The range of {name} must rise and be finite, but is {ends[0]:g} to {ends[1]:g}."
            )
    if phi_bins < 10 or eta_bins < 2 or phi_bins * eta_bins > MOST_BINS:
        raise InputError(
            f"There must be at least 10 bins in phi and 2 in eta, and at most {MOST_BINS} in both together."
        )


def _of_files(
    paths: list[Path],
    begin: Callable[[int], "FlowPCA"],
    add: Callable[["FlowPCA", "Particles"], None],
    centrality: Range | None,
    covers: Range | None,
    workers: int | None,
) -> "FlowPCA":
    from littlebang.runners.events.recorded import FILES_AS_GROUPS, Ranking, check_covered
    from littlebang.runners.formats.particle_files import read_particles

    def of_file(number: int) -> "FlowPCA":
        own, seen = begin(number), 0
        for listed in read_particles(paths[number]):
            wanted = ~listed.missed
            if ranking and centrality:
                places = ranking.percentiles(listed, seen)
                wanted &= (centrality[0] < places) & (places <= centrality[1])
            add(own, listed.of_events(np.flatnonzero(wanted)))
            seen += listed.events
        return own

    if centrality:
        try:
            check_covered(centrality, covers)
        except ValueError as cause:
            raise InputError(f"{paths[0]}: {cause}") from None
    with readers(workers) as executor:
        ranking = Ranking(paths, covers, executor) if centrality and tuple(centrality) != covers else None
        total = begin(0)
        for start in range(0, len(paths), _FILES_AT_ONCE):
            for own in executor.map(of_file, range(len(paths))[start : start + _FILES_AT_ONCE]):
                total.absorb(own, as_family=len(paths) >= FILES_AS_GROUPS)
    return total


def flow_pca(
    source: Files,
    *,
    point: int = 0,
    system: str | None = None,
    centrality: Range | None = None,
    covers: Range | None = None,
    workers: int | None = None,
    species: str = "charged",
    eta: Range = (-0.8, 0.8),
    pt: Range = (0.2, 5.0),
    phi_bins: int = 48,
    eta_bins: int = 10,
    rotate: bool = True,
) -> FlowComponents:
    """The PCA of particle files, or of the samples that a campaign's folder has kept of one `point`.

    Without `rotate`, the impact parameter stays along x, and so the mean flow drops out.
    """
    from littlebang.runners.observables.catalog import rooted
    from littlebang.runners.observables.flow_pca import FlowPCA, angles
    from littlebang.runners.observables.selection import EVERYWHERE, Selection, Selector, parse_species

    _check({"centrality": centrality, "eta": eta, "pt": pt}, phi_bins, eta_bins)
    eta, pt = (float(eta[0]), float(eta[1])), (max(float(pt[0]), 0.0), float(pt[1]))
    try:
        selection = Selection(tuple(sorted(parse_species(species))), EVERYWHERE, eta)
    except ValueError as cause:
        raise InputError(f"species: {cause}") from None

    def begin(seed: int) -> FlowPCA:
        return FlowPCA(eta, eta_bins, phi_bins, seed=seed if rotate else None)

    def add(pca: FlowPCA, particles: "Particles", family: int = 1) -> None:
        pca.add(*angles(Selector(particles)(selection, pt)), family=family)

    sources = [source] if isinstance(source, Path | str) else list(source)
    if len(sources) == 1 and Path(sources[0]).is_dir():
        from littlebang.orchestrator.results import Results

        pca, kind, more = begin(0), "kept samples", " Raise model.keep_samples or model.events."
        for batch in Results(sources[0]).kept(point, system).batches(centrality, eta):
            add(pca, *batch)
    else:
        kind, more = "events", ""
        pca = _of_files(existing(sources), begin, add, centrality, check_covers(covers), workers)
    if pca.events <= phi_bins:
        raise InputError(
            f"{sources[0]}: {pca.events} {kind} have such hadrons, but {phi_bins} bins in phi need at "
            f"least {phi_bins + 1}, and better ten times that.{more}"
        )
    rows = [
        (n, *rooted(h.corrected, h.error, 2), h.observed**0.5, h.random**0.5, *(h.components + 1), h.purity)
        for n, h in pca.harmonics().items()
    ]
    names = ["n", "vn", "error", "observed", "random", "first", "second", "purity"]
    found = {axes: pca.components(axes) for axes in _AXES}
    return FlowComponents(
        pca.events,
        eta,
        pd.DataFrame(rows, columns=names),
        {axes: own.explained for axes, own in found.items()},
        {axes: own.vectors for axes, own in found.items()},
    )
