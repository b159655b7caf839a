"""The stages of the chain, and its `[model]` table."""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import EntryPoint
from typing import Any, Literal

from pydantic import Field, create_model, model_validator

from littlebang.runners import plugins
from littlebang.runners.cascade.stage import VERSION as CASCADE_VERSION
from littlebang.runners.cascade.stage import BuiltinCascade, CascadeStage
from littlebang.runners.hard.builtin import EnergyLoss
from littlebang.runners.hard.stage import EnergyLossStage
from littlebang.runners.hydro.fireball import Fireball
from littlebang.runners.hydro.stage import VERSION as HYDRO_VERSION
from littlebang.runners.hydro.stage import Hydro, HydroStage
from littlebang.runners.initial.base import VERSION as INITIAL_VERSION
from littlebang.runners.initial.base import InitialState
from littlebang.runners.initial.saturation import GlauberSaturation
from littlebang.runners.initial.streaming import VERSION as STREAMING_VERSION
from littlebang.runners.initial.streaming import FreeStreaming
from littlebang.runners.medium import Hypersurface, Medium, Participants, Shell, Surface
from littlebang.runners.model import ModelInputError
from littlebang.runners.observables.femtoscopy import Femtoscopy
from littlebang.runners.particlization.stage import VERSION as PARTICLIZATION_VERSION
from littlebang.runners.particlization.stage import Particlization, ParticlizationStage
from littlebang.runners.settings import Settings, known_kind, validate
from littlebang.runners.stage import Stage

KINDS = {
    "initial": {
        "glauber-saturation": "initial.saturation:GlauberSaturation",
        "trento": "initial.trento:Trento",
        "file": "initial.file:FromFile",
        "participants": "initial.participants:ParticipantModel",
        "smash-file": "initial.smash_file:SmashFile",
        "trento-program": "adapters.trento:TrentoProgram",
        "smash": "adapters.smash_initial:SmashInitial",
        "command": "adapters.commands:InitialCommand",
    },
    "hydro": {
        "builtin": "hydro.stage:Hydro",
        "osu-hydro": "adapters.osu_hydro:OsuHydro",
        "music": "adapters.music:Music",
        "vhlle": "adapters.vhlle:Vhlle",
        "command": "adapters.commands:HydroCommand",
    },
    "particlization": {
        "builtin": "particlization.stage:Particlization",
        "smash-sampler": "adapters.sampler:SmashSampler",
        "command": "adapters.commands:ParticlizationCommand",
    },
    "cascade": {
        "builtin": "cascade.stage:BuiltinCascade",
        "decays": "cascade.stage:Decays",
        "none": "cascade.stage:NoCascade",
        "smash": "adapters.smash_afterburner:SmashAfterburner",
        "command": "adapters.commands:CascadeCommand",
    },
    "energy_loss": {"builtin": "hard.builtin:EnergyLoss", "dreena-a": "adapters.dreena:DreenaA"},
}
"""The first of each stage is its default. A kind is imported when a campaign names it."""
_HANDED_ON = {
    Medium: "a boost-invariant medium",
    Participants: "a list of hadrons",
    Surface: "a boost-invariant surface",
    Shell: "the built-in surface in three dimensions",
    Hypersurface: "a Cartesian surface in three dimensions",
}

VERSIONS = {
    "initial": INITIAL_VERSION,
    "free_streaming": STREAMING_VERSION,
    "hydro": HYDRO_VERSION,
    "particlization": PARTICLIZATION_VERSION,
    "cascade": CASCADE_VERSION,
}
"""In the order of the chain. Each rises with the stage's numerics, so that old results never mix with new."""

BLOCK = 250
"""Samples per task. It is fixed, so that a campaign with more samples keeps its finished tasks."""
MAX_TASKS = 100_000
"""Per point and class."""
MAX_HYDRO_EVENTS = 200_000
EARLIEST_HYDRO = 0.01
"""fm."""


class ChainSettings(Settings):
    kind: Literal["chain"] = "chain"
    events: int | None = Field(default=None, ge=1, le=5 * 10**6)
    """Hydro events per point and system; per class where those come from the initial state."""
    samples: int | None = Field(default=None, ge=1)
    """Sampled events per hydro event. Event by event, this is the least number."""
    hadrons: int = Field(default=20_000, ge=0, le=10**8)
    """Event by event, a small event is sampled until it has given about so many, or `BLOCK` times."""
    centrality: Literal["multiplicity", "entropy"] = "multiplicity"
    stratify: bool = True
    nonflow: bool = True
    """Whether correlations are taken within each sample, as in an experiment, or else between samples."""
    keep_samples: int = Field(default=0, ge=0, le=BLOCK)
    """Of each hydro event, so many have their hadrons stored."""
    keep_surfaces: bool = False
    initial: InitialState = GlauberSaturation()
    free_streaming: FreeStreaming | None = None
    hydro: HydroStage = Hydro()
    particlization: ParticlizationStage = Particlization()
    cascade: CascadeStage = BuiltinCascade()
    energy_loss: EnergyLossStage = EnergyLoss()
    femtoscopy: Femtoscopy = Femtoscopy()

    @property
    def least_samples(self) -> int:
        return self.samples or max(4 if self.initial.fluctuates else 1000, self.keep_samples)

    @model_validator(mode="after")
    def _bounded(self) -> "ChainSettings":
        events = 1 if self.initial.fluctuates else self.events or 1
        if events * -(-self.least_samples // BLOCK) > MAX_TASKS:
            raise ValueError(f"events and samples make more than {MAX_TASKS:,} tasks of {BLOCK} samples")
        if self.keep_samples > self.least_samples:
            raise ValueError(f"keep_samples is {self.keep_samples}, but samples is only {self.samples}")
        if self.free_streaming and isinstance(self.initial, GlauberSaturation) and self.initial.flow:
            raise ValueError("free streaming starts from rest, so set flow = 0 under [model.initial]")
        return self

    def check_fit(self) -> None:
        """Raise `ModelInputError` unless each stage takes what the one before it gives."""
        joints: list[tuple[str, str, type, tuple[type, ...]]] = [
            ("initial", "hydro", self.initial.gives, (self.hydro.takes,))
        ]
        joints += [("initial", "free_streaming", self.initial.gives, (Medium,))] * bool(self.free_streaming)
        joints += [("hydro", "particlization", self.hydro.gives, self.particlization.takes)]
        for before, after, given, taken in joints:
            if given not in taken:
                raise ModelInputError(
                    f"model.{after}: takes {_HANDED_ON[taken[0]]}, but model.{before} of kind "
                    f"{getattr(self, before).kind!r} gives {_HANDED_ON[given]}. Change the kind of either."
                )
        ranged = self.particlization.model_fields_set & {"boundary", "half_width"}
        if self.hydro.gives is not Surface and ranged:
            raise ModelInputError(
                f"model.particlization.{min(ranged)}: is for boost-invariant hydro. Remove it."
            )
        if "boundary" in ranged and self.particlization.boundary == "cyclic" and not self.cascade.cyclic:
            raise ModelInputError(
                f"model.particlization.boundary: a cascade of kind {self.cascade.kind!r} needs 'open'."
            )

    def check_start(self, tau: float) -> None:
        """Raise `ModelInputError` unless the next stage can start from an initial state at this time."""
        if self.free_streaming and self.free_streaming.time < tau:
            raise ModelInputError(
                f"model.free_streaming.time: is {self.free_streaming.time:g} fm, but the initial state's "
                f"tau0 is {tau:g} fm. Streaming ends at that time, so it cannot be earlier."
            )
        if not self.free_streaming and tau < EARLIEST_HYDRO:
            raise ModelInputError(
                f"model.initial.tau0: is {tau:g} fm, but hydro starts at {EARLIEST_HYDRO:g} fm or later. "
                "Raise it, or add [model.free_streaming]."
            )


def with_kinds(table: Mapping[str, Any]) -> dict[str, Any]:
    """A `[model]` table in which each stage's table has its `kind`."""
    given = [stage for stage in KINDS if isinstance(table.get(stage), Mapping)]
    return {**table, **{stage: {"kind": next(iter(KINDS[stage])), **table[stage]} for stage in given}}


@cache
def _stage_class(stage: str, kind: str) -> type[Stage]:
    place, own = f"model.{stage}.kind", KINDS[stage]
    if kind in own:
        point = EntryPoint(kind, f"littlebang.runners.{own[kind]}", "")
    else:
        point = plugins.offered(stage)[known_kind(kind, [*own, *plugins.offered(stage)], place)]
    base: Any = ChainSettings.model_fields[stage].annotation
    found: type[Stage] = plugins.load(point, base, place)
    return found


def stage_classes(table: Mapping[str, Any]) -> dict[str, type[Stage]]:
    """Those of the stages that have a table. The built-in hydro has the dimensions of the initial state."""
    table = with_kinds(table)
    classes = {
        stage: _stage_class(stage, str(table[stage]["kind"]))
        for stage in KINDS
        if isinstance(table.get(stage), Mapping)
    }
    if (
        getattr(classes.get("initial"), "gives", None) is Participants
        and classes.get("hydro", Hydro) is Hydro
    ):
        classes["hydro"] = Fireball
    return classes


@cache
def _schema(*classes: tuple[str, type[Stage]]) -> type[ChainSettings]:
    fields: dict[str, Any] = {stage: (own, ...) for stage, own in classes}
    return create_model("ChainSettings", __base__=ChainSettings, **fields)


def read_chain(table: Mapping[str, Any]) -> ChainSettings:
    """Read a `[model]` table that has no placeholders left, or raise `ModelInputError`."""
    classes = stage_classes(table)
    return validate(_schema(*classes.items()), {stage: {} for stage in classes} | with_kinds(table), "model")
