"""The multistage model: initial state, hydro, particlization, cascade and observables."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from littlebang.runners.clock import timed
from littlebang.runners.events import estimates
from littlebang.runners.events.pipeline import Pipeline
from littlebang.runners.events.pooled import Pooled
from littlebang.runners.events.portrait import Portrait, portray
from littlebang.runners.events.scheme import Scheme
from littlebang.runners.events.smooth import Smooth
from littlebang.runners.events.stratified import Stratified
from littlebang.runners.events.survey import Survey
from littlebang.runners.files import InputFiles
from littlebang.runners.formulas import Function
from littlebang.runners.hydro.fireball import Fireball
from littlebang.runners.hydro.stage import PlanarHydro
from littlebang.runners.hydro.transport import Transport
from littlebang.runners.initial import streaming
from littlebang.runners.initial.base import PooledState
from littlebang.runners.initial.colliding import Surveyed
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.jit import compile_lock
from littlebang.runners.model import Estimate, ModelInputError, Parameters, Provenance, Request, Summary, Task
from littlebang.runners.observables.catalog import Method, provenance, resolve
from littlebang.runners.observables.correlators import Correlator
from littlebang.runners.observables.cuts import centrality_of
from littlebang.runners.observables.femtoscopy import Correlation
from littlebang.runners.observables.flow_pca import Azimuthal
from littlebang.runners.observables.moments import Moments, TransverseEnergy
from littlebang.runners.settings import find_placeholders, substitute, suggest
from littlebang.runners.stages import MAX_HYDRO_EVENTS, ChainSettings, read_chain, stage_classes
from littlebang.runners.systems import Systems

_EXERCISES = {
    type(None): "ecc2",
    Moments: "mean_pT",
    TransverseEnergy: "dET_deta",
    Correlator: "v2{2}",
    Azimuthal: "v2{PCA}",
    Correlation: "R_out",
}
"""An observable for each kind of tally."""
_SOURCES = {
    Correlator: "Multi-particle correlations: Bilandzic et al., Phys. Rev. C 89, 064904",
    Azimuthal: 'Flow PCA: Altsybeev, "Application of Principal Component Analysis to establish proper '
    'basis for flow studies in heavy-ion collisions"',
    Correlation: "Femtoscopic radii from the Koonin formula: Novak et al., arXiv:1303.5769",
}


def _scheme(pipeline: Pipeline) -> Scheme:
    initial = pipeline.settings.initial
    if not (isinstance(initial, Surveyed | PooledState) and initial.fluctuates):
        return Smooth(pipeline)
    if not (pipeline.tallies(pipeline.collisions) or pipeline.probes(pipeline.collisions)):
        return Survey(pipeline, initial)
    if (pipeline.settings.events or 0) > MAX_HYDRO_EVENTS:
        raise ModelInputError(f"model.events: the limit is {MAX_HYDRO_EVENTS:,} hydro events.")
    return Stratified(pipeline, initial) if isinstance(initial, Surveyed) else Pooled(pipeline, initial)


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
        self._files, self._requests = InputFiles(folder), list(requests)
        self._systems = Systems(table, systems, self._files)

    @cached_property
    def _rows(self) -> dict[str, dict[int, Collision]]:
        """The index of each request, with its class."""
        rows: dict[str, dict[int, Collision]] = defaultdict(dict)
        for index, collision in enumerate(self._systems.collisions(self._requests)):
            rows[collision.name or ""][index] = collision
        return dict(rows)

    def _settings(self, parameters: Parameters, system: str) -> ChainSettings:
        return read_chain(substitute(self._systems.model(system), parameters))

    def _at(self, parameters: Parameters, system: str) -> Scheme:
        with self._systems.placed(system):
            settings = self._settings(parameters, system)
            method = Method(
                settings.femtoscopy,
                not settings.nonflow,
                "lumpy" if settings.initial.fluctuates else "smooth",
            )
            rows = [
                (resolve(self._requests[index], method), own) for index, own in self._rows[system].items()
            ]
            for row, collision in rows:
                if collision.centrality is None and not settings.initial.single:
                    raise ModelInputError(
                        f"{row.place}: cent_min and cent_max are missing. Give the centrality in percent."
                    )
            pipeline = Pipeline(settings, rows, self._files)
            settings.initial.start(self._files)  # Keys hold a file's content, so it must have been read.
            return _scheme(pipeline)

    def _used(self, parameters: Parameters) -> Iterator[tuple[Pipeline, list[str]]]:
        """Each system's pipeline, and the stages that its rows need."""
        for system in self._rows:
            pipeline = self._at(parameters, system).pipeline
            later = ["hydro", "particlization", "cascade"] * bool(pipeline.tallies(pipeline.collisions))
            yield pipeline, ["initial", *later, *["energy_loss"] * bool(pipeline.probes(pipeline.collisions))]

    def provenance(self, parameters: Parameters) -> list[Provenance]:
        found = []
        for pipeline, stages in self._used(parameters):
            found += [each for stage in stages for each in pipeline.provenance(stage)]
            found += [each for row, _ in pipeline.rows for each in provenance(row.name)]
        return list({tuple(each.values()): each for each in found}.values())

    def sources(self, parameters: Parameters) -> list[str]:
        found = []
        for pipeline, stages in self._used(parameters):
            found += [each for stage in stages for each in getattr(pipeline.settings, stage).sources()]
            found += [streaming.SOURCE] * bool(pipeline.settings.free_streaming)
            found += [
                _SOURCES[type(one)] for row, _ in pipeline.rows for one in row.bins if type(one) in _SOURCES
            ]
        return list(dict.fromkeys(found))

    def placeholders(self) -> Mapping[str, str]:
        return self._systems.placeholders()

    def functions(self, parameters: Parameters) -> dict[str, Function]:
        """The viscosities that depend on a parameter, and are the same in all systems."""
        tables = [self._systems.model(system) for system in self._rows]
        found: dict[str, Function] = {}
        hydro, given = (
            self._settings(parameters, next(iter(self._rows))).hydro,
            tables[0].get("hydro", {}),
        )
        coldest = hydro.switch_temperature if isinstance(hydro, PlanarHydro) else 0.1
        for key, name, label in (("shear", "eta_over_s", r"$\eta/s$"), ("bulk", "zeta_over_s", r"$\zeta/s$")):
            shared = all(table.get("hydro", {}).get(key) == given.get(key) for table in tables)
            if isinstance(hydro, Transport) and shared and (own := find_placeholders(given.get(key), key)):
                rest = [table | {"hydro": table["hydro"] | {key: None}} for table in tables]
                function = getattr(hydro, key).function(given[key], coldest, label)
                elsewhere = (
                    own if "mu_B" in getattr(hydro, key).formula.names else find_placeholders(rest, "model")
                )
                keep = sorted(own.keys() & elsewhere.keys())
                found[name] = function.model_copy(update={"keep": keep})
        return found

    def check(self, parameters: Parameters) -> None:
        for system in self._systems.own.keys() - self._rows.keys():
            with self._systems.placed(system):
                self._settings(parameters, system)
        files: dict[str, Collision] = {}
        for system in self._rows:
            scheme = self._at(parameters, system)
            pipeline, initial = scheme.pipeline, scheme.settings.initial
            for row, collision in pipeline.rows:
                try:
                    if initial.single and files.setdefault(initial.single, collision) != collision:
                        raise ValueError(
                            "the system or centrality is not the first row's, but the initial state is "
                            "one file."
                        )
                    scheme.check_row(row, collision)
                except ValueError as cause:
                    raise ModelInputError(f"{row.place}: {cause}") from None
            with self._systems.placed(system):
                scheme.check_stages()
                next(scheme.tasks())  # Its key needs all the files that the stages read.

    def shortfalls(self, parameters: Parameters) -> dict[str, bool]:
        return {
            self._systems.relabel(system, message): estimates.is_empty(scheme, collision)
            for system in self._rows
            for scheme in [self._at(parameters, system)]
            for row, collision in scheme.pipeline.rows
            if (message := estimates.thin(scheme, row, collision))
        }

    def freeze(self, folder: Path) -> None:
        """`check` has read all files into memory, but for those of programs, which are watched."""
        self._files.keep_failures_beside(folder)

    def prepare(self) -> None:
        """Kernels compile on their first call, so run small events, in one process of a node at a time."""
        with compile_lock():
            for system, rows in self._rows.items():
                small = _small_model(self._systems.model(system), [self._requests[index] for index in rows])
                for task in small.tasks({}):
                    small.run({}, task, 0)

    def tasks(self, parameters: Parameters) -> list[Task]:
        return [task for system in self._rows for task in self._at(parameters, system).tasks()]

    def run(self, parameters: Parameters, task: Task, seed: int) -> Summary:
        with timed("observables"):
            return self._at(parameters, task.system).simulate(task, seed)

    def portrait(
        self, parameters: Parameters, seed: int, system: str | None, centrality: tuple[float, float] | None
    ) -> Portrait:
        """By default, of the first row's class."""
        if system is not None and system not in self._rows:
            raise ModelInputError(f"No row has the system {system!r}. {suggest(system, self._rows)}")
        pipeline = self._at(parameters, system := system or next(iter(self._rows))).pipeline
        collision = pipeline.collisions[0]
        if centrality:
            if pipeline.settings.initial.single:
                raise ModelInputError("centrality: the initial state is one event, which has no classes.")
            try:
                own = centrality_of(Request(observable="", cent_min=centrality[0], cent_max=centrality[1]))
            except ValueError as cause:
                raise ModelInputError(f"centrality: {cause}") from None
            collision = replace(collision, centrality=own)
        with self._systems.placed(system):
            return portray(pipeline, collision, seed)

    def reduce(self, parameters: Parameters, summaries: Sequence[Summary]) -> Estimate:
        done = list(
            zip((task for task in self.tasks(parameters) if not task.interim), summaries, strict=True)
        )
        values, errors = np.empty((2, len(self._requests)))
        warnings: list[str] = []
        for system, rows in self._rows.items():
            found = estimates.estimate(
                self._at(parameters, system), [d for d in done if d[0].system == system]
            )
            values[list(rows)], errors[list(rows)] = found.values, found.errors
            warnings += [self._systems.relabel(system, warning) for warning in found.warnings]
        return Estimate(values, errors, list(dict.fromkeys(warnings)))


def _small_model(table: Mapping[str, Any], requests: Sequence[Request]) -> ChainModel:
    """One that is quick, and calls the same kernels."""
    small: dict[str, Any] = {"events": 1, "samples": 4, "hydro": {"spacing": 0.8}}
    small["nonflow"] = table.get("nonflow") is not False
    if table.get("initial", {}).get("kind") == "trento":
        small |= {"hadrons": 0, "centrality": "entropy", "initial": {"kind": "trento"}}
    if stage_classes(table).get("hydro") is Fireball:
        small |= {"hadrons": 0, "centrality": "entropy", "initial": {"kind": "participants"}, "hydro": {}}
    if table.get("particlization", {}).get("method") == "grad":
        small["particlization"] = {"method": "grad"}
    if (kind := table.get("cascade", {}).get("kind")) in ("decays", "none"):
        small["cascade"] = {"kind": kind}
    kinds = {
        type(one) for request in requests for one in resolve(request, Method(probes="lumpy")).bins or [None]
    }
    names = [name for kind, name in _EXERCISES.items() if kind in kinds]
    rows = [Request(observable=name, cent_min=50, cent_max=70, pt_max=1) for name in names]
    systems = {"AuAu": {"nuclei": ["Au", "Au"], "sqrt_s_nn": 200}}
    return ChainModel(small, systems=systems, requests=rows, folder=Path())
