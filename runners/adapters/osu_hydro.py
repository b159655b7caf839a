"""osu-hydro, the VISH2+1 of Song and Heinz as Bernhard keeps it."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator, model_validator

from littlebang.runners.adapters.options import Options, known_options
from littlebang.runners.adapters.planar import PlanarProgram, eos_table, fields
from littlebang.runners.formats.grids import read_osu_surface
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.hydro.transport import Cauchy, Constant, Linear, Transport, as_cauchy, as_linear
from littlebang.runners.medium import Medium, Surface
from littlebang.runners.model import SimulationError
from littlebang.runners.programs.run import Refusal, Run
from littlebang.runners.programs.templates import Value, as_text
from littlebang.runners.stage import Context

_OPTIONS = (
    "DT",
    "NDT",
    "NDXY",
    "Initialpitensor",
    "ViscousEqsType",
    "VisHRG",
    "VisCrv",
    "IRelaxBulk",
    "BulkTau",
)
_LONGEST = 40.0
"""fm. The program then stops, whatever the state of the fluid."""


class OsuHydro(PlanarProgram, Transport):
    kind: Literal["osu-hydro"] = "osu-hydro"
    command: tuple[str, ...] = Field(default=("osu-hydro",), exclude=True)
    spacing: float | None = Field(default=0.1, ge=0.02, le=1)
    shear: Annotated[Constant | Linear, Field(discriminator="form")] = Constant(value=0.08)
    bulk: Annotated[Constant | Cauchy, Field(discriminator="form")] | None = None
    bulk_relaxation: None = None
    second_order: Literal["full"] = "full"
    options: Options = Field(default_factory=dict)

    @field_validator("options")
    @classmethod
    def _known(cls, options: Options) -> Options:
        return known_options(options, _OPTIONS, "osu-hydro")

    @model_validator(mode="after")
    def _supported(self) -> "OsuHydro":
        if (shear := as_linear(self.shear)).slope_below or shear.slope < 0:
            raise ValueError("osu-hydro's eta/s is flat below t0, and does not fall above it.")
        return self

    def _configuration(self, medium: Medium, switch_energy: float) -> str:
        """The program reads the values by their lines."""
        shear, bulk = as_linear(self.shear), as_cauchy(self.bulk)
        blocks: list[dict[str, Value]] = [
            {"T0": medium.tau, "IEin": 0, "InitialURead": medium.bulk is not None, "Initialpitensor": 0},
            {
                "DT": min(medium.spacing, medium.tau) / 4,
                "DXY": medium.spacing,
                "NLS": len(medium.energy) // 2,
            },
            {"Edec": switch_energy, "NDT": 1, "NDXY": 1},
            {"ViscousEqsType": 2},
            {
                "VisT0": shear.t0,
                "VisHRG": shear.min,
                "VisMin": shear.min,
                "VisSlope": shear.slope,
                "VisCrv": 0,
                "VisBeta": self.shear_relaxation / 6,
            },
            {
                "VisBulkT0": bulk.t0,
                "VisBulkMax": bulk.max,
                "VisBulkWidth": bulk.width,
                "IRelaxBulk": 4,
                "BulkTau": 5,
            },
        ]
        return "\n".join(
            "".join(f"{as_text(self.options.get(key, value))} ! {key}\n" for key, value in block.items())
            for block in blocks
        )

    def evolve(self, run: Run, medium: Medium, eos: EquationOfState, context: Context) -> Surface:
        if medium.bulk is None and medium.velocity is not None and medium.velocity.any():
            raise Refusal(
                "model.hydro: osu-hydro gives any initial flow the bulk pressure of free streaming. Set "
                "flow = 0 under [model.initial]."
            )
        switch_energy, table = eos.energy_at_temperature(self.switch_temperature), eos_table(medium, eos)
        run.path("osu-hydro.conf").write_text(self._configuration(medium, switch_energy))
        np.concatenate([table[0, [0, -1]], *table[1:]]).tofile(run.path("eos.dat"))
        for name, values in zip(("ed", "u1", "u2", "pi11", "pi12", "pi22"), fields(medium), strict=False):
            values.tofile(run.path(f"{name}.dat"))
        run.call()
        surface = read_osu_surface(run.output("surface.dat"), self.switch_temperature)
        if surface.position[:, 0].max(initial=0) > medium.tau + _LONGEST - 0.5:
            raise SimulationError(f"It stopped after {_LONGEST:g} fm, while the fluid was still hot.")
        return surface
