"""The stages of one collision system with the parameters filled in, and the rows that they serve."""

from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from typing import Any

import numpy as np

from littlebang.runners import plugins
from littlebang.runners.cascade.stage import Decaying
from littlebang.runners.clock import timed, timed_each
from littlebang.runners.events.kept import Keeper
from littlebang.runners.files import InputFiles
from littlebang.runners.hadrons import stand_ins
from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.hadrons.table import hadron_list
from littlebang.runners.hard.probe import Probe
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.medium import AnySurface, Medium, Participants, Shell, Surface
from littlebang.runners.model import Provenance, fingerprint, random_stream
from littlebang.runners.observables import tally
from littlebang.runners.observables.catalog import Observable
from littlebang.runners.observables.correlators import Correlator
from littlebang.runners.observables.flow_pca import Azimuthal
from littlebang.runners.observables.geometry import OF_FLUIDS, OF_SHELLS
from littlebang.runners.observables.selection import PHOTON
from littlebang.runners.observables.tally import Tally
from littlebang.runners.particles import Particles
from littlebang.runners.particlization.stage import EDGE, Particlization
from littlebang.runners.stage import Context, Stage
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
        own = settings.particlization
        if not settings.cascade.cyclic and "boundary" not in own.model_fields_set:
            own = own.model_copy(update={"boundary": "open"})
        if widest and own.boundary == "cyclic" and own.half_width is None and settings.hydro.gives is Surface:
            # In a shorter period, hadrons would also meet their partners from behind.
            own = own.model_copy(update={"half_width": round((widest + _NONFLOW_RANGE) / 2, 6)})
        self._as_given, settings = settings, settings.model_copy(update={"particlization": own})
        self.settings, self.rows, self.files = settings, rows, files
        self.eos = settings.hydro.equation_of_state(hadron_gas(), files)
        self.collisions = list(dict.fromkeys(collision for _, collision in rows))

    def tallies(self, collisions: Iterable[Collision]) -> list[Tally]:
        wanted = set(collisions)
        return list(dict.fromkeys(one for row, own in self.rows if own in wanted for one in row.bins))

    def probes(self, collisions: Iterable[Collision]) -> list[Probe]:
        wanted = set(collisions)
        return list(dict.fromkeys(row.probe for row, own in self.rows if own in wanted and row.probe))

    def audited(self, collisions: Iterable[Collision]) -> list[str]:
        """The entries of an `Audit` that their rows need."""
        wanted = set(collisions)
        return sorted({row.name for row, own in self.rows if own in wanted} & set(OF_FLUIDS))

    def provenance(self, stage: str) -> list[Provenance]:
        if not isinstance(own := getattr(self.settings, stage), Stage):
            return []
        return own.provenance(self.files) + plugins.provenance(type(own).__module__, f"model.{stage}")

    def outside(self, stage: str) -> list[Any]:
        """What a stage depends on beside its settings. Nothing, if it is built in."""
        if not isinstance(own := getattr(self.settings, stage), Stage):
            return []
        return own.identity(self.files) + [
            each["sha256"] for each in plugins.provenance(type(own).__module__, "")
        ]

    def key(self, collision: Collision, last: str, *more: Any) -> str:
        """A hash of a class of events, of the stages up to `last`, and of `more`."""
        stages = {
            name: getattr(self.settings, name) for name in list(VERSIONS)[: list(VERSIONS).index(last) + 1]
        }
        return fingerprint(
            self.files.by_content({name: stage and stage.model_dump() for name, stage in stages.items()}),
            [VERSIONS[stage] for stage in stages],
            tally.VERSION,
            _hadrons_key(),
            collision.system and collision.system.model_dump(),
            collision.centrality,
            *more,
            *filter(None, map(self.outside, stages)),
        )

    def context(self, collision: Collision, seed: int, identity: str) -> Context:
        return Context(self.files, random_stream(seed, identity), collision)

    def hadrons_per_sample(self, collision: Collision) -> float:
        """Roughly."""
        entropy = self.settings.initial.rough_entropy(collision, self.eos, self.files)
        return HADRONS_PER_ENTROPY * entropy * 2 * self.settings.particlization.reach

    def groups(self, samples: int, most: int) -> tuple[int, ...]:
        """Sizes for a jackknife over samples. Mixing takes four samples to a group."""
        return split(samples, max(1, min(most, samples // (1 if self.settings.nonflow else 4))))

    def later_seconds(self, hadrons: float) -> float:
        """Roughly, what it takes to sample and scatter so many."""
        stages = self.settings.particlization, self.settings.cascade
        return SECONDS_PER_HADRON * hadrons + sum(stage.rough_seconds(hadrons) for stage in stages)

    @property
    def usable_rapidity(self) -> float:
        return (
            self.settings.particlization.usable_rapidity if self.settings.hydro.gives is Surface else np.inf
        )

    def keeper(self, samples: int) -> Keeper:
        return Keeper(samples, self.usable_rapidity)

    def streamed(self, medium: Medium) -> Medium:
        self.settings.check_start(medium.tau)
        streaming = self.settings.free_streaming
        if not streaming:
            return medium
        with timed("free streaming"):
            return streaming.run(medium, self.eos)

    @timed("hydro")
    def surface(self, state: Medium | Participants, context: Context) -> AnySurface:
        return self.settings.hydro.surface(
            self.streamed(state) if isinstance(state, Medium) else state, self.eos, context
        )

    def finals(self, groups: Iterable[Particles], context: Context) -> Iterator[Particles]:
        """What the cascade makes of each group of samples."""
        if isinstance(self.settings.cascade, Decaying) and not isinstance(
            self.settings.particlization, Particlization
        ):
            groups = (stand_ins.among(particles, stand_ins.built_in()) for particles in groups)
        with timed("cascade"):
            finals = self.settings.cascade.finals(timed_each("particlization", groups), context)
        return timed_each("cascade", finals)

    def check_initial(self) -> None:
        initial = self.settings.initial
        for collision in self.collisions:
            initial.check(collision, self.eos, self.files)
            initial.inspect(collision, self.files)
        self.settings.check_start(initial.start(self.files))

    def check_later_stages(self) -> None:
        self._as_given.check_fit()
        for stage in (self.settings.hydro, self.settings.particlization, self.settings.cascade):
            stage.inspect(self.collisions[0], self.files)

    def check_row(self, row: Observable) -> None:
        """Raise `ValueError` if these stages cannot give the hadrons that the observable needs."""
        stage, hadrons, own = self.settings.cascade, hadron_list(), self.settings.particlization
        if row.name in OF_SHELLS and self.settings.hydro.gives is not Shell:
            raise ValueError(f"{row.name} needs the built-in hydro in three dimensions.")
        decaying = list(stage.decaying())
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
            if reach > self.usable_rapidity:
                raise ValueError(
                    f"the row reaches a rapidity of {reach:g}, but the open range serves only "
                    f"{own.usable_rapidity:g}. Raise model.particlization.half_width to {reach + EDGE:g}."
                )
        for one in row.bins:
            width, gap = _correlated_range(one)
            if (
                self.settings.hydro.gives is Surface
                and own.boundary == "cyclic"
                and width + gap > 2 * own.reach + 1e-9
            ):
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
