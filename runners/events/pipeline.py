"""The stages of one collision system with the parameters filled in, and the rows that they serve."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from littlebang.runners.cascade.stage import NoCascade
from littlebang.runners.events.kept import Keeper
from littlebang.runners.files import InputFiles
from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.hadrons.table import hadron_list
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.medium import Medium
from littlebang.runners.model import fingerprint
from littlebang.runners.observables import tally
from littlebang.runners.observables.catalog import Observable
from littlebang.runners.observables.correlators import Correlator
from littlebang.runners.observables.flow_pca import Azimuthal
from littlebang.runners.observables.selection import PHOTON
from littlebang.runners.observables.tally import Tally
from littlebang.runners.particles import Particles
from littlebang.runners.particlization.sampler import Sampler
from littlebang.runners.particlization.stage import EDGE
from littlebang.runners.stages import VERSIONS, ChainSettings

UNMATCHED = "unmatched"
"""The entry of a summary that holds `Sampler.unmatched`."""
HADRONS_PER_ENTROPY, SECONDS_PER_HADRON = 0.15, 3e-6
"""Rough figures, for estimates of the cost."""
_NONFLOW_RANGE = 2.0
"""Units of rapidity over which decays and collisions correlate hadrons."""

Row = tuple[Observable, Collision]


@cache
def _hadrons_key() -> str:
    """Masses and widths come from a library, so a new edition of it must not mix with the old."""
    hadrons = hadron_list()
    facts = hadrons.species.mass, hadrons.species.mass_edges[:, [0, -1]], hadrons.channels.ratio
    return fingerprint([values.round(6).tolist() for values in facts])


def split(total: int, count: int) -> tuple[int, ...]:
    return tuple((total + part) // count for part in range(count))


def _correlated_range(one: Tally) -> tuple[float, float]:
    """The range of rapidity within which a tally correlates the hadrons of one sample, and its gap."""
    if not (isinstance(one, Azimuthal) or (isinstance(one, Correlator) and not one.mixed)):
        return 0.0, 0.0
    lows, highs = zip(*(selection.window for selection in one.selections), strict=True)
    return max(highs) - min(lows), max(max(lows) - min(highs), 0)


class Pipeline:
    def __init__(self, settings: ChainSettings, rows: Sequence[Row], files: InputFiles) -> None:
        widest = max((_correlated_range(one)[0] for row, _ in rows for one in row.bins), default=0)
        if widest and (own := settings.particlization).boundary == "cyclic" and own.half_width is None:
            # In a shorter period, hadrons would also meet their partners from behind.
            wider = own.model_copy(update={"half_width": round((widest + _NONFLOW_RANGE) / 2, 6)})
            settings = settings.model_copy(update={"particlization": wider})
        self.settings, self.rows, self.files = settings, rows, files
        self.eos = settings.hydro.equation_of_state(hadron_gas(), files)
        self.collisions = list(dict.fromkeys(collision for _, collision in rows))

    def tallies(self, collisions: Iterable[Collision]) -> list[Tally]:
        wanted = set(collisions)
        return list(dict.fromkeys(one for row, own in self.rows if own in wanted for one in row.bins))

    def key(self, collision: Collision, last: str, *more: Any) -> str:
        """A hash of a class of events, of the stages up to `last`, and of `more`."""
        stages = list(VERSIONS)[: list(VERSIONS).index(last) + 1]
        return fingerprint(
            self.files.by_content(self.settings.model_dump(include=set(stages))),
            [VERSIONS[stage] for stage in stages],
            tally.VERSION,
            _hadrons_key(),
            collision.system and collision.system.model_dump(),
            collision.centrality,
            *more,
        )

    def hadrons_per_sample(self, collision: Collision) -> float:
        """Roughly."""
        entropy = self.settings.initial.rough_entropy(collision, self.eos, self.files)
        return HADRONS_PER_ENTROPY * entropy * 2 * self.settings.particlization.reach

    def groups(self, samples: int, most: int) -> tuple[int, ...]:
        """Sizes for a jackknife over samples. Mixing takes four samples to a group."""
        return split(samples, max(1, min(most, samples // (1 if self.settings.nonflow else 4))))

    def keeper(self, samples: int) -> Keeper:
        return Keeper(samples, self.settings.particlization.usable_rapidity)

    def sampler(self, medium: Medium) -> Sampler:
        settings = self.settings
        if settings.free_streaming:
            medium = settings.free_streaming.run(medium, self.eos)
        return settings.particlization.sampler(settings.hydro.run(medium, self.eos), hadron_gas())

    def hadrons(
        self, sampler: Sampler, groups: Sequence[int], sampling: np.random.Generator, rng: np.random.Generator
    ) -> Iterator[Particles]:
        """The final hadrons of so many samples at a time. `rng` is the cascade's."""
        return (self.settings.cascade.run(sampler.sample(size, sampling), rng) for size in groups)

    def check_row(self, row: Observable) -> None:
        """Raise `ValueError` if these stages cannot give the hadrons that the observable needs."""
        stage, hadrons, own = self.settings.cascade, hadron_list(), self.settings.particlization
        decaying = [] if isinstance(stage, NoCascade) else list(stage.decaying())
        left = {PHOTON, *hadrons.species.pdg[~np.isin(hadrons.force, decaying)].tolist()}
        for selection in {selection for one in row.bins for selection in one.selections}:
            gone = [code for code in selection.codes if code not in left]
            if gone and (len(selection.codes) < 30 or len(gone) == len(selection.codes)):
                name = hadrons.names[list(hadrons.species.pdg).index(gone[0])]
                raise ValueError(
                    f"no {name} is left after the decays. Choose a species that lasts, or change "
                    "[model.cascade]."
                )
            reach = min(max(map(abs, window)) for window in (selection.y, selection.eta))
            if reach > own.usable_rapidity:
                raise ValueError(
                    f"the row reaches a rapidity of {reach:g}, but the open range serves only "
                    f"{own.usable_rapidity:g}. Raise model.particlization.half_width to {reach + EDGE:g}."
                )
        for one in row.bins:
            width, gap = _correlated_range(one)
            if own.boundary == "cyclic" and width + gap > 2 * own.reach + 1e-9:
                raise ValueError(
                    f"the row correlates hadrons over {width:g} units of rapidity, which is too much for the "
                    "cyclic range. Remove model.particlization.half_width, or raise it to "
                    f"{(width + gap) / 2:g}."
                )
            if isinstance(one, Correlator) and one.mixed and self.settings.least_samples < len(one.legs):
                raise ValueError(
                    f"with nonflow = false, {row.name} takes each hadron from another sample. Raise "
                    f"model.samples to {len(one.legs)}."
                )
