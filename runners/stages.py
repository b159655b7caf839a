"""The stages of the chain, and its `[model]` table."""

from collections.abc import Mapping
from typing import Any, Literal

from pydantic import Field, model_validator

from littlebang.runners.cascade.stage import VERSION as CASCADE_VERSION
from littlebang.runners.cascade.stage import BuiltinCascade, CascadeSettings
from littlebang.runners.hydro.stage import VERSION as HYDRO_VERSION
from littlebang.runners.hydro.stage import Hydro
from littlebang.runners.initial.saturation import GlauberSaturation
from littlebang.runners.initial.stage import VERSION as INITIAL_VERSION
from littlebang.runners.initial.stage import InitialSettings
from littlebang.runners.initial.streaming import VERSION as STREAMING_VERSION
from littlebang.runners.initial.streaming import FreeStreaming
from littlebang.runners.model import ModelInputError
from littlebang.runners.observables.femtoscopy import Femtoscopy
from littlebang.runners.particlization.stage import VERSION as PARTICLIZATION_VERSION
from littlebang.runners.particlization.stage import Particlization
from littlebang.runners.settings import Settings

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
    """Of each hydro event, so many have their hadrons' momenta stored."""
    initial: InitialSettings = GlauberSaturation()
    free_streaming: FreeStreaming | None = None
    hydro: Hydro = Hydro()
    particlization: Particlization = Particlization()
    cascade: CascadeSettings = BuiltinCascade()
    femtoscopy: Femtoscopy = Femtoscopy()

    @model_validator(mode="before")
    @classmethod
    def _default_kinds(cls, table: Any) -> Any:
        for name in ("initial", "cascade"):
            if isinstance(table, Mapping) and isinstance(table.get(name), Mapping):
                table = {**table, name: {"kind": cls.model_fields[name].default.kind, **table[name]}}
        return table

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
