"""MUSIC, of Schenke, Jeon, Gale, Shen and others, in its boost-invariant mode."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from littlebang.runners.adapters.options import Options, key_lines, known_options
from littlebang.runners.adapters.planar import NearEdge, PlanarProgram, eos_table, fields
from littlebang.runners.formats.grids import read_music_surface
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.hydro.evolution import MAX_LIFETIME
from littlebang.runners.hydro.transport import Cauchy, Constant, Linear, Transport, as_cauchy, as_linear
from littlebang.runners.medium import Medium, Surface
from littlebang.runners.model import SimulationError
from littlebang.runners.programs.run import Run
from littlebang.runners.programs.templates import Value
from littlebang.runners.stage import Context
from littlebang.runners.units import HBARC

_OPTIONS = (
    *("Delta_Tau", "Minmod_Theta", "Runge_Kutta_order", "quest_revert_strength", "Include_vorticity_terms"),
    *("Bulk_relaxation_time_type", "bulk_relax_time_factor"),
    *("average_surface_over_this_many_time_steps", "freeze_Ncell_x_step"),
)
_FIXED: dict[str, Value] = {
    "mode": 2,
    "echo_level": 1,
    "boost_invariant": 1,
    "Grid_size_in_eta": 1,
    "Initial_Distribution_input_filename": "initial.dat",
    "initialize_with_entropy": 0,
    "s_factor": 1,
    "EOS_to_use": 9,
    "Total_evolution_time_tau": MAX_LIFETIME,
    "reset_dtau_use_CFL_condition": 0,
    "Minmod_Theta": 1.8,
    "Runge_Kutta_order": 2,
    "Viscosity_Flag_Yes_1_No_0": 1,
    "Include_Shear_Visc_Yes_1_No_0": 1,
    "T_dependent_Shear_to_S_ratio": 3,
    "T_dependent_Bulk_to_S_ratio": 2,
    "Include_Rhob_Yes_1_No_0": 0,
    "output_evolution_data": 0,
    "Do_FreezeOut_Yes_1_No_0": 1,
    "Do_FreezeOut_lowtemp": 0,
    "freeze_out_tau_start_max": 0,
    "freeze_out_method": 4,
    "freeze_surface_in_binary": 1,
    "average_surface_over_this_many_time_steps": 2,
    "freeze_Ncell_x_step": 1,
    "use_eps_for_freeze_out": 1,
    "N_freeze_out": 1,
}


def _initial_file(run: Run, medium: Medium) -> None:
    """In the layout of IP-Glasma, with y running fastest. The program completes pi from its spatial part."""
    energy, ux, uy, xx, xy, yy, _ = fields(medium).mT.reshape(7, -1)
    x, y = (values.T.ravel() for values in np.broadcast_arrays(*medium.coordinates()))
    rows = np.zeros((len(x), 18))
    rows[:, 1:7] = np.column_stack([x, y, energy, np.sqrt(1 + ux**2 + uy**2), ux, uy])
    rows[:, [12, 13, 15]] = np.column_stack([xx, xy, yy]) / HBARC
    size, step = len(medium.energy), medium.spacing
    header = f"tau_in_fm {medium.tau} etamax= 1 xmax= {size} ymax= {size} deta= 0.1 dx= {step} dy= {step}"
    np.savetxt(run.path("initial.dat"), rows, fmt="%.9g", header=header)


class Music(PlanarProgram, Transport):
    kind: Literal["music"] = "music"
    command: tuple[str, ...] = Field(default=("MUSIChydro",), exclude=True)
    shear: Annotated[Constant | Linear, Field(discriminator="form")] = Constant(value=0.08)
    bulk: Annotated[Constant | Cauchy, Field(discriminator="form")] | None = None
    bulk_relaxation: None = None
    second_order: Literal["full", "minimal"] = "full"
    options: Options = Field(default_factory=dict)

    @field_validator("options")
    @classmethod
    def _known(cls, options: Options) -> Options:
        return known_options(options, _OPTIONS, "MUSIC")

    def _keys(self, medium: Medium, switch_energy: float) -> dict[str, Value]:
        shear, bulk, size = as_linear(self.shear), as_cauchy(self.bulk), len(medium.energy)
        own: dict[str, Value] = {
            "Initial_profile": 93 if medium.bulk is None or not self.bulk else 9,
            "Initial_time_tau_0": medium.tau,
            "Delta_Tau": min(0.2 * medium.spacing, 0.1 * medium.tau),
            **dict.fromkeys(("Grid_size_in_x", "Grid_size_in_y"), size),
            **dict.fromkeys(("X_grid_size_in_fm", "Y_grid_size_in_fm"), (size - 1) * medium.spacing),
            **dict.fromkeys(("epsilon_freeze", "eps_freeze_min", "eps_freeze_max"), switch_energy),
            "shear_viscosity_3_at_kink": shear.min,
            "shear_viscosity_3_T_kink_in_GeV": shear.t0,
            "shear_viscosity_3_low_T_slope_in_GeV": shear.slope_below,
            "shear_viscosity_3_high_T_slope_in_GeV": shear.slope,
            "shear_relax_time_factor": self.shear_relaxation,
            "Include_Bulk_Visc_Yes_1_No_0": self.bulk is not None,
            "bulk_viscosity_2_normalisation": bulk.max,
            "bulk_viscosity_2_peak_in_GeV": bulk.t0,
            "bulk_viscosity_2_width_in_GeV": bulk.width,
            "Include_second_order_terms": self.second_order == "full",
        }
        return _FIXED | own | self.options

    def evolve(self, run: Run, medium: Medium, eos: EquationOfState, context: Context) -> Surface:
        keys = self._keys(medium, eos.energy_at_temperature(self.switch_temperature))
        run.path("music_input").write_text(key_lines(keys) + "EndOfData\n")
        eos_table(medium, eos).T.tofile(run.path("EOS/hotQCD/hrg_hotqcd_eos_binary.dat"))
        _initial_file(run, medium)
        try:
            run.call("music_input", environment={"HYDROPROGRAMPATH": "."})
        except SimulationError:
            if "Freeze-out cell at the boundary" in run.log():
                raise NearEdge("The fireball reached the edge of the grid.") from None
            raise
        if "All cells frozen out" not in run.log():
            raise SimulationError("It stopped while the fluid was still hot.")
        return read_music_surface(run.output("surface_eps_*.dat"), self.switch_temperature)
