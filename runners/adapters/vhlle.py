"""vHLLE, of Karpenko, Huovinen and Bleicher, started from a list of hadrons."""

import re
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat, field_validator

from littlebang.runners.adapters.options import Options, key_lines
from littlebang.runners.files import InputFiles, Pinned
from littlebang.runners.formats.grids import text_rows
from littlebang.runners.hadrons.gas import HadronGas
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.hydro.stage import HydroStage
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.medium import Hypersurface, Participants
from littlebang.runners.model import ModelInputError, SimulationError
from littlebang.runners.programs.program import Program
from littlebang.runners.programs.run import Refusal, Run, probing, running
from littlebang.runners.programs.templates import Value
from littlebang.runners.stage import Context

_DEFAULTS: dict[str, Value] = {
    **{"eosType": 1, "eosTypeHadron": 1, "etaSparam": 0, "zetaSparam": 0, "nx": 161, "ny": 161, "nz": 71},
    **{"xmin": -20, "xmax": 20, "ymin": -20, "ymax": 20, "etamin": -5, "etamax": 5},
    **{"dtau": 0.05, "tauMax": 40, "tauGridResize": 1000},
}
_FIXED: dict[str, Value] = {"icModel": 6, "freezeoutOnly": 1, "freezeoutExtend": 0, "vorticity": 0}
_UNUSED = ("tau0", "epsilon0", "impactPar", "s0ScaleFactor", "glauberVar")
"""The program knows these, but not for a list of hadrons."""
_MODES: dict[str, dict[int, set[str]]] = {
    "etaSparam": {
        0: {"etaS"},
        1: {"al", "ah", "etaSMin", "T0"},
        2: {"al", "ah", "etaSMin", "aRho", "etaSEpsilonMin"},
        3: {"al", "ah", "etaSMin", "T0", "etaSShiftMuB", "etaSScaleMuB"},
    },
    "zetaSparam": {mode: set() for mode in range(4)}
    | {4: {"zetaSScaleBeta", "zetaSPeakEpsilon", "zetaSSigmaMinus", "zetaSSigmaPlus"}},
}
"""The keys that act in each mode of the viscosities."""
_HADRON_TABLE, _HADRON_ROWS = "hadgas_eos_SMASH.dat", 101 * 51 * 51
_TABLES = {
    "eosType": (
        ["Laine_nf3.dat"],
        ["chiraleos.dat", "chiralsmall.dat"],
        ["azhydro0p2"],
        ["CMF_eos.dat"],
        ["cmfe.dat", "cmfe_small.dat"],
    ),
    "eosTypeHadron": (["eosHadronLog.dat"], [_HADRON_TABLE]),
}
_HEADER = """# Initial conditions
# tau x y eta mt px py Rap pdg charge baryon_number strangeness
# fm fm fm none GeV GeV GeV none none e none none
# event 0 start"""


class Vhlle(Program, HydroStage):
    place = "model.hydro"
    seeding = "deterministic"
    takes = Participants
    gives = Hypersurface

    kind: Literal["vhlle"] = "vhlle"
    command: tuple[str, ...] = Field(default=("hlle_visc",), exclude=True)
    tables: str = Field(default="eos", exclude=True)
    """The folder of the equations of state."""
    switch_energy: PositiveFloat = 0.5
    options: Options = Field(default_factory=dict)

    @field_validator("options")
    @classmethod
    def _acting(cls, options: Options) -> Options:
        keys = _DEFAULTS | options
        for key in options.keys() & {*_FIXED, *_UNUSED, "e_crit"}:
            cause = "would be ignored" if key in _UNUSED else "is set by the adapter"
            raise ValueError(f"{key} {cause}.{' Use switch_energy.' * (key == 'e_crit')}")
        for name, choices in (_MODES | _TABLES).items():
            if keys[name] not in range(len(choices)):
                raise ValueError(f"{name} is {keys[name]}, but should be 0 to {len(choices) - 1}.")
        for name, modes in _MODES.items():
            for key in sorted(options.keys() & set().union(*modes.values()) - modes[int(keys[name])]):
                raise ValueError(f"{key} would be ignored with {name} = {int(keys[name])}.")
        return options

    def data(self, files: InputFiles) -> dict[str, Pinned]:
        names = [name for key, own in _TABLES.items() for name in own[int((_DEFAULTS | self.options)[key])]]
        pins = {
            f"eos/{name}": files.pinned(f"{self.tables}/{name}", f"{self.place}.tables") for name in names
        }
        return super().data(files) | pins

    def _call(self, run: Run, **more: Value) -> None:
        keys = _DEFAULTS | self.options | _FIXED | {"e_crit": self.switch_energy} | more
        run.path("vhlle.conf").write_text(key_lines(keys))
        run.call("-params", "vhlle.conf", "-ISinput", "hadrons.dat", "-outputDir", "out")
        if ignored := re.findall(r"^UUU (\S+)", run.log(), re.MULTILINE):
            raise Refusal(f"{self.place}.options: {run.name} does not know {', '.join(ignored)}.")

    def inspect(self, collision: Collision, files: InputFiles) -> None:
        def trial() -> None:
            with probing(self, files) as run:
                self._call(run, eosType=-1)  # It then ends as soon as it has read the keys.
            if table := self.data(files).get(f"eos/{_HADRON_TABLE}"):
                with table.path.open("rb") as file:
                    rows = sum(bool(line.strip()) for line in file) - 1
                if rows != _HADRON_ROWS:
                    raise ModelInputError(
                        f"{table.path}: has {rows:,} rows, but vHLLE reads {_HADRON_ROWS:,}."
                    )

        files.once((self.kind, self.command, self.tables, *self.options), trial)

    def warnings(self, gas: HadronGas, eos: EquationOfState) -> list[str]:
        if self.options.get("zetaSparam") != 4:
            return []
        return [
            "With zetaSparam = 4, the bulk viscosity of public vHLLE (commit 3ae575a) has no peak, so the "
            "peak's place and widths do next to nothing."
        ]

    def rough_seconds(self, hadrons: float) -> float:
        keys = _DEFAULTS | self.options
        return 6e-5 * float(np.prod([float(keys[name]) for name in ("nx", "ny", "nz")])) / float(keys["dtau"])

    def _check(self, elements: np.ndarray) -> None:
        """The program ends well even if the surface has holes."""
        keys = {key: float(value) for key, value in (_DEFAULTS | self.options).items() if key in _DEFAULTS}
        later = elements[elements[:, 0] > elements[:, 0].min(initial=np.inf)]
        if (later[:, 0] > keys["tauMax"] - keys["dtau"]).any():
            raise SimulationError("It stopped at tauMax while the fluid was still hot. Raise that option.")
        for axis, places in zip("xy", later[later[:, 0] < keys["tauGridResize"], 1:3].T, strict=True):
            low, high = keys[f"{axis}min"], keys[f"{axis}max"]
            if (np.abs(places - (low + high) / 2) > (high - low) * (0.5 - 3 / (keys[f"n{axis}"] - 1))).any():
                raise SimulationError(
                    f"The fireball reached the edge of the grid. Widen {axis}min and {axis}max."
                )

    def surface(self, state: Participants, eos: EquationOfState, context: Context) -> Hypersurface:
        with running(self, context.files) as run:
            layout = ["%.9g"] * 8 + ["%d"] * 4
            np.savetxt(
                run.path("hadrons.dat"),
                state.hadrons,
                layout,
                header=_HEADER,
                footer="# event 0 end",
                comments="",
            )
            self._call(run)
            self._check(elements := text_rows(run.output("out/freezeout.dat"), 27))
        return Hypersurface(
            energy=self.switch_energy, elements=elements.astype(np.float32), spectators=state.spectators
        )
