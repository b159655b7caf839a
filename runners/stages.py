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
from littlebang.runners.observables.femtoscopy import Femtoscopy
from littlebang.runners.particlization.stage import VERSION as PARTICLIZATION_VERSION
from littlebang.runners.particlization.stage import Particlization
from littlebang.runners.settings import Settings

VERSIONS = {
    "initial": INITIAL_VERSION,
    "hydro": HYDRO_VERSION,
    "particlization": PARTICLIZATION_VERSION,
    "cascade": CASCADE_VERSION,
}
"""Each rises when the stage's numerics change, so that stored results are not mixed with new ones."""

BLOCK = 250
"""Samples per task. It is fixed, so that a campaign with more samples keeps its finished tasks."""
MAX_TASKS = 100_000
"""Per point and class."""


class ChainSettings(Settings):
    kind: Literal["chain"] = "chain"
    events: int = Field(default=1, ge=1)
    """Hydro events per point and class."""
    samples: int = Field(default=1000, ge=1)
    """Sampled events per hydro event."""
    initial: InitialSettings = GlauberSaturation()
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

    @model_validator(mode="after")
    def _bounded(self) -> "ChainSettings":
        if self.events * -(-self.samples // BLOCK) > MAX_TASKS:
            raise ValueError(f"events and samples make more than {MAX_TASKS:,} tasks of {BLOCK} samples")
        return self
