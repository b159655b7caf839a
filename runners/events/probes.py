"""Hard probes, which cross the fluid that also emits the soft hadrons."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np

from littlebang.runners.clock import timed
from littlebang.runners.events.pipeline import Pipeline
from littlebang.runners.hard.probe import Probe
from littlebang.runners.hard.stage import HARMONICS
from littlebang.runners.hydro.history import with_history
from littlebang.runners.hydro.stage import Hydro
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.medium import AnySurface, Medium, Participants
from littlebang.runners.model import Array, Summary, fingerprint
from littlebang.runners.observables import quenched
from littlebang.runners.observables.moments import Moments
from littlebang.runners.observables.tally import EVENTS, tally_name
from littlebang.runners.stage import Context

_SECONDS_PER_PARTON = 0.02


def check_probe(pipeline: Pipeline, probe: Probe, collision: Collision) -> None:
    """Raise `ValueError` unless the stages can give it."""
    settings = pipeline.settings
    if not isinstance(settings.hydro, Hydro):
        raise ValueError("a hard probe needs the built-in hydro, for its temperatures.")
    if settings.initial.kind not in ("trento", "glauber-saturation"):
        raise ValueError('a hard probe needs the binary collisions of "trento" or "glauber-saturation".')
    settings.energy_loss.inspect(collision, pipeline.files)
    for parton in probe.partons:
        probe.check(*settings.energy_loss.span(parton, collision, pipeline.files))


class Probes:
    """Those of some classes of one system. A summary has an entry for each, with a row per hydro event."""

    def __init__(self, pipeline: Pipeline, collisions: Sequence[Collision]) -> None:
        self._pipeline, self._collisions, self._stage = pipeline, collisions, pipeline.settings.energy_loss
        self._probes = pipeline.probes(collisions)
        self._partons = list(dict.fromkeys(parton for probe in self._probes for parton in probe.partons))
        self.seconds = len(self._partons) * (_SECONDS_PER_PARTON + self._stage.rough_seconds(0))
        self.bytes_per_event = len(self._probes) * 8 * (1 + 2 * len(HARMONICS))

    def __bool__(self) -> bool:
        return bool(self._probes)

    @cached_property
    def identity(self) -> str:
        outside = self._pipeline.outside("energy_loss")
        return fingerprint(outside, self._pipeline.files.by_content(self._stage.model_dump()))

    @cached_property
    def entries(self) -> tuple[str, ...]:
        def name(probe: Probe) -> str:
            files, system = self._pipeline.files, self._collisions[0]
            tables = [self._stage.parton_identity(parton, system, files) for parton in probe.partons]
            return f"probe-{fingerprint(self.identity, repr(probe), tables)[:16]}"

        return tuple(map(name, self._probes))

    def evolve(self, state: Medium | Participants, context: Context) -> tuple[AnySurface, Summary]:
        """The surface of one event, and its rows."""
        pipeline, hydro = self._pipeline, self._pipeline.settings.hydro
        if not self:
            return pipeline.surface(state, context), {}
        assert isinstance(state, Medium) and isinstance(hydro, Hydro) and state.collisions is not None
        with timed("hydro"):
            surface, past = with_history(pipeline.streamed(state), pipeline.eos, hydro, self._stage.coldest())
        with timed("energy loss"):
            found = self._stage.quench(past, self._partons, context)
        collisions = state.collisions.sum() * state.spacing**2
        moments = (probe.moments(found) for probe in self._probes)
        rows = [np.array([[collisions, *own.real, *own.imag]]) for own in moments]
        return surface, dict(zip(self.entries, rows, strict=True))

    def sums(self, summary: Summary, owners: Array) -> Summary:
        """What the formulas need, for groups of samples. `owners` are the hydro events of those."""
        stored, found = dict(zip(self._probes, self.entries, strict=True)), {}
        for row, collision in self._pipeline.rows:
            if row.probe and collision in self._collisions:
                soft = next((one for one in row.bins if isinstance(one, Moments)), None)
                if soft:
                    reference = quenched.soft_reference(summary[tally_name(soft)])
                else:
                    reference = np.outer(summary.get(EVENTS, 1), np.ones(len(HARMONICS)))
                hard = summary[stored[row.probe]][owners]
                found[quenched.entry(row.probe, soft)] = quenched.sums(hard, reference)
        return found
