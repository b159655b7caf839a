"""The built-in multistage model: initial state, hydro, particlization, cascade and observables."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from littlebang.runners.cascade.stage import NoCascade
from littlebang.runners.classes import collisions
from littlebang.runners.files import InputFiles
from littlebang.runners.formulas import Function
from littlebang.runners.hadrons.gas import hadron_gas
from littlebang.runners.hadrons.table import hadron_list
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.initial.file import FromFile
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.jit import compile_lock
from littlebang.runners.medium import Medium
from littlebang.runners.model import (
    Estimate,
    ModelInputError,
    Parameters,
    Request,
    Summary,
    Task,
    fingerprint,
    random_stream,
)
from littlebang.runners.observables import tally
from littlebang.runners.observables.catalog import Bin, Observable, resolve
from littlebang.runners.observables.geometry import GEOMETRY, geometry
from littlebang.runners.particlization.stage import EDGE
from littlebang.runners.settings import find_placeholders, substitute, validate
from littlebang.runners.stages import BLOCK, VERSIONS, ChainSettings

UNMATCHED = "unmatched"
"""The entry of a summary that holds `Sampler.unmatched`."""
_SECONDS_PER_ENTROPY = 4e-7
"""A rough cost of one sample, per unit of entropy in it."""


@dataclass(frozen=True)
class _Piece:
    """What a task simulates. Without groups, it measures the initial state."""

    collision: Collision
    groups: tuple[int, ...] = ()
    """The number of samples in each group of the jackknife."""
    hadrons_key: str = ""
    """Leaves out the cascade's settings, so that all cascades start from the same hadrons."""


@cache
def _hadrons_key() -> str:
    """Masses and widths come from a library, so a new edition of it must not mix with the old."""
    hadrons = hadron_list()
    facts = hadrons.species.mass, hadrons.species.mass_edges[:, [0, -1]], hadrons.channels.ratio
    return fingerprint([values.round(6).tolist() for values in facts])


def _groups(block: int, samples: int) -> tuple[int, ...]:
    """The first blocks have enough groups for an error by themselves. Later ones save space."""
    count = min(samples, max(4, 16 >> block))
    return tuple((samples + group) // count for group in range(count))


class _Point:
    """The chain with the parameters filled in."""

    def __init__(
        self,
        settings: ChainSettings,
        systems: Mapping[str, Any],
        requests: Sequence[Request],
        files: InputFiles,
    ) -> None:
        self.settings, self.files = settings, files
        self.observables = [resolve(request, settings.femtoscopy) for request in requests]
        self.collisions = collisions(requests, systems, single=isinstance(settings.initial, FromFile))
        self.eos: EquationOfState = settings.hydro.equation_of_state(hadron_gas(), files)

    def rows(self, collision: Collision) -> list[Observable]:
        return [row for row, own in zip(self.observables, self.collisions, strict=True) if own == collision]

    def tallies(self, collision: Collision) -> list[Bin]:
        return list(dict.fromkeys(one for row in self.rows(collision) for one in row.bins))

    def medium(self, collision: Collision) -> Medium:
        return self.settings.initial.medium(collision, self.eos, self.settings.hydro.spacing, self.files)

    def _key(self, collision: Collision, *stages: str) -> str:
        return fingerprint(
            self.files.by_content(self.settings.model_dump(include=set(stages))),
            [VERSIONS[stage] for stage in stages],
            tally.VERSION,
            _hadrons_key(),
            collision.system and collision.system.model_dump(),
            collision.centrality,
        )

    def tasks(self, collision: Collision) -> Iterator[Task]:
        settings, medium, system = self.settings, self.medium(collision), collision.name or ""
        if any(row.name in GEOMETRY for row in self.rows(collision)):
            key, label = self._key(collision, "initial", "hydro"), f"{collision} initial state".strip()
            yield Task(
                key=key, label=label, needs=GEOMETRY, system=system, cpu_seconds=0.01, spec=_Piece(collision)
            )
        if not (tallies := self.tallies(collision)):
            return
        sampled = self._key(collision, "initial", "hydro", "particlization")
        scattered = self._key(collision, "initial", "hydro", "particlization", "cascade")
        entropy = medium.tau * medium.spacing**2 * float(self.eos.entropy(medium.energy).sum())
        per_sample = _SECONDS_PER_ENTROPY * entropy * 2 * settings.particlization.reach
        for event in range(settings.events):
            for block, first in enumerate(range(0, settings.samples, BLOCK)):
                samples = min(BLOCK, settings.samples - first)
                groups = _groups(block, samples)
                yield Task(
                    key=fingerprint(scattered, event, block, samples),
                    label=f"{collision} event {event} samples {first}-{first + samples - 1}".strip(),
                    needs=(tally.EVENTS, UNMATCHED, *map(tally.tally_name, tallies)),
                    system=system,
                    cpu_seconds=0.05 + samples * per_sample,
                    summary_bytes=len(groups) * sum(one.bytes_per_group for one in tallies),
                    spec=_Piece(collision, groups, fingerprint(sampled, event, block, samples)),
                )

    def simulate(self, task: Task, seed: int) -> Summary:
        settings, piece = self.settings, task.spec
        medium = self.medium(piece.collision)
        if not piece.groups:
            return geometry(
                medium, self.eos.entropy(medium.energy), settings.initial.participants(piece.collision)
            )
        sampler = settings.particlization.sampler(settings.hydro.run(medium, self.eos), hadron_gas())
        sampling, scattering = random_stream(seed, piece.hadrons_key), random_stream(seed, task.key)
        groups = (settings.cascade.run(sampler.sample(size, sampling), scattering) for size in piece.groups)
        return tally.summarise(groups, self.tallies(piece.collision)) | {
            UNMATCHED: np.array([sampler.unmatched])
        }

    def warnings(self, sampled: Mapping[Collision, Sequence[Summary]]) -> Iterator[str]:
        if sampled:
            yield from self.settings.hydro.warnings(hadron_gas(), self.eos)
        for collision in dict.fromkeys(self.collisions):
            yield from self.settings.initial.warnings(collision, self.files)
        if any(own[0][UNMATCHED][0] > 0.1 for own in sampled.values()):
            yield (
                "Over a tenth of the hadrons come from fluid with a principal pressure near or below zero, "
                "which particles cannot have. Their viscous corrections were scaled back."
            )

    def check_row(self, row: Observable) -> None:
        """Raise `ValueError` if these stages cannot give the observable."""
        if row.name == "npart" and isinstance(self.settings.initial, FromFile):
            raise ValueError("an initial state from a file has no npart. It has ecc2 and ecc3.")
        if not row.bins:
            return
        selection = row.bins[0].selection
        stage, hadrons = self.settings.cascade, hadron_list()
        decaying = [] if isinstance(stage, NoCascade) else list(stage.decaying())
        left = set(hadrons.species.pdg[~np.isin(hadrons.force, decaying)].tolist())
        gone = [code for code in selection.codes if code not in left]
        if gone and (len(selection.codes) < 30 or len(gone) == len(selection.codes)):
            name = hadrons.names[list(hadrons.species.pdg).index(gone[0])]
            raise ValueError(
                f"no {name} is left after the decays. Choose a species that lasts, or change [model.cascade]."
            )
        reach = min(max(map(abs, window)) for window in (selection.y, selection.eta))
        if reach > (usable := self.settings.particlization.usable_rapidity):
            raise ValueError(
                f"the row reaches a rapidity of {reach:g}, but the open range serves only {usable:g}. "
                f"Raise model.particlization.half_width to {reach + EDGE:g}."
            )


class ChainModel:
    """See `littlebang.runners.model.Model`."""

    def __init__(
        self,
        table: Mapping[str, Any],
        *,
        systems: Mapping[str, Any],
        requests: Sequence[Request],
        folder: Path,
    ) -> None:
        self._table, self._systems, self._requests = dict(table), dict(systems), list(requests)
        self._files = InputFiles(folder)

    def _at(self, parameters: Parameters) -> _Point:
        settings = validate(ChainSettings, substitute(self._table, parameters), "model")
        return _Point(settings, self._systems, self._requests, self._files)

    def placeholders(self) -> Mapping[str, str]:
        return find_placeholders(self._table, "model")

    def functions(self, parameters: Parameters) -> dict[str, Function]:
        """The viscosities that depend on a parameter."""
        hydro, given = self._at(parameters).settings.hydro, self._table.get("hydro", {})
        found = {}
        for key, name, label in (("shear", "eta_over_s", r"$\eta/s$"), ("bulk", "zeta_over_s", r"$\zeta/s$")):
            if own := find_placeholders(given.get(key), key):
                elsewhere = find_placeholders(self._table | {"hydro": given | {key: None}}, "model")
                function = getattr(hydro, key).function(given[key], hydro.switch_temperature, label)
                found[name] = function.model_copy(update={"keep": sorted(own.keys() & elsewhere.keys())})
        return found

    def check(self, parameters: Parameters) -> None:
        point = self._at(parameters)
        for request, row in zip(self._requests, point.observables, strict=True):
            try:
                point.check_row(row)
            except ValueError as cause:
                raise ModelInputError(f"{request.place}: {cause}") from None
        for collision in dict.fromkeys(point.collisions):
            point.medium(collision)

    def freeze(self, folder: Path) -> None:
        """`check` has read all files into memory."""

    def prepare(self) -> None:
        """Kernels compile on their first call, so run one small event, in one process of a node at a time."""
        if all(request.observable.strip().lower() in GEOMETRY for request in self._requests):
            return
        table = {"samples": 1, "hydro": {"spacing": 0.8}}
        if isinstance(kind := self._table.get("cascade", {}).get("kind"), str):
            table["cascade"] = {"kind": kind}
        rows = [Request(observable=name, cent_min=50, cent_max=60, pt_max=1) for name in ("mean_pT", "R_out")]
        small = ChainModel(
            table, systems={"AuAu": {"nuclei": ["Au", "Au"], "sqrt_s_nn": 200}}, requests=rows, folder=Path()
        )
        with compile_lock():
            small.run({}, small.tasks({})[0], 0)

    def tasks(self, parameters: Parameters) -> list[Task]:
        point = self._at(parameters)
        return [task for collision in dict.fromkeys(point.collisions) for task in point.tasks(collision)]

    def run(self, parameters: Parameters, task: Task, seed: int) -> Summary:
        return self._at(parameters).simulate(task, seed)

    def reduce(self, parameters: Parameters, summaries: Sequence[Summary]) -> Estimate:
        point = self._at(parameters)
        shapes: dict[Collision, Summary] = {}
        sampled: dict[Collision, list[Summary]] = {}
        for task, summary in zip(self.tasks(parameters), summaries, strict=True):
            if task.spec.groups:
                sampled.setdefault(task.spec.collision, []).append(summary)
            else:
                shapes[task.spec.collision] = summary
        sums = {collision: tally.Jackknife(own) for collision, own in sampled.items()}
        results = [
            row.estimate(sums[collision]) if row.bins else (shapes[collision][row.name][0], 0.0)
            for row, collision in zip(point.observables, point.collisions, strict=True)
        ]

        warnings = list(point.warnings(sampled))
        for request, (value, error) in zip(self._requests, results, strict=True):
            if np.isnan(value + error):
                lacking = "a value" if np.isnan(value) else "an error"
                warnings.append(
                    f"{request.place}: too few hadrons for {lacking} of {request.observable}. "
                    "Raise model.samples."
                )
        values, errors = np.array(results, float).reshape(-1, 2).T
        return Estimate(values, errors, warnings)
