"""DREENA-A, of Zigic, Salom, Auvinen, Huovinen and Djordjevic."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from littlebang.runners.files import InputFiles, Pinned
from littlebang.runners.formats.grids import text_rows
from littlebang.runners.hard.stage import HARMONICS, EnergyLossStage, Quenching
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.medium import History
from littlebang.runners.model import Array, ModelInputError, SimulationError
from littlebang.runners.programs.program import Program
from littlebang.runners.programs.run import Run, running
from littlebang.runners.programs.templates import Value, as_text
from littlebang.runners.stage import Context

_ENERGIES = (200, 2760, 5020, 5440)
_HEAVY = ("Charm", "Bottom")
_FEW_COLLISIONS = 1e-4
"""Partons start within the square where the density of collisions is above this share of its peak."""


def _name(parton: str) -> str:
    return parton.capitalize().replace("bar", "Bar")


def angles(count: int) -> Array:
    """Gauss-Legendre nodes and weights on a full turn."""
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return np.pi * np.column_stack([nodes + 1, weights])


def read_distribution(path: Path) -> tuple[Array, Array]:
    """pT and `Quenching.moments`, from the program's R_AA at each pT and angle."""
    rows = text_rows(path, 3)
    count = len(np.unique(rows[:, 1]))
    if not count or len(rows) % count or np.abs(rows[:count, 1] - angles(count)[:, 0]).max() > 1e-6:
        raise ModelInputError(f"{path}: does not hold each pT at all angles of a Gauss-Legendre rule.")
    (phi, weights), ratio = angles(count).T, rows[:, 2].reshape(-1, count)
    return rows[::count, 0], weights / (2 * np.pi) * np.exp(1j * np.outer(HARMONICS, phi)) @ ratio.T


def _write_grid(path: Path, axes: list[Array], values: Array) -> None:
    """`values` end in [y, x], and the program wants y to run fastest."""
    columns = [*np.meshgrid(*axes, indexing="ij"), values.mT]
    np.savetxt(path, np.reshape(columns, (len(columns), -1)).T, "%.7g")


class DreenaA(Program, EnergyLossStage):
    place = "model.energy_loss"
    seeding = "deterministic"

    kind: Literal["dreena-a"] = "dreena-a"
    command: tuple[str, ...] = Field(default=("DREENAA",), exclude=True)
    tables: str = Field(default=".", exclude=True)
    """The folder that holds the program's ltables and ptDists."""
    magnetic_ratio: float = Field(default=0.6, gt=0, lt=1)
    end_temperature: float = Field(default=0.155, ge=0.1, le=0.25)
    points: int = Field(default=25, ge=2, le=200)
    angles: int = Field(default=25, ge=4, le=100)
    time_step: float = Field(default=0.1, ge=0.01, le=1)

    @field_validator("magnetic_ratio")
    @classmethod
    def _tabulated(cls, ratio: float) -> float:
        if abs(ratio - round(ratio, 1)) > 1e-9:
            raise ValueError(
                f"is {ratio:g}, but the program would round it to one decimal to find its tables."
            )
        return ratio

    def coldest(self) -> float:
        return self.end_temperature

    def rough_seconds(self, hadrons: float) -> float:
        return 0.015 * (self.points + 1) ** 2 * self.angles

    def _energy(self, collision: Collision) -> int:
        if not collision.system or collision.system.sqrt_s_nn not in _ENERGIES:
            raise ModelInputError(f"{self.place}: DREENA-A needs a system at one of {_ENERGIES} GeV.")
        return int(collision.system.sqrt_s_nn)

    def _tables(self, parton: str, collision: Collision, files: InputFiles) -> dict[str, Pinned]:
        """The spectrum comes first."""
        energy, name = self._energy(collision), _name(parton)
        kind = f"nf={2.5 if energy == 200 else 3.0}_{name if name in (*_HEAVY, 'Gluon') else 'LQuarks'}"
        names = [f"ptDists/ptDist{energy}GeV/ptDist_{energy}GeV_{name}.dat", f"ltables/lcoll_{kind}.dat"]
        names += [f"ltables/{table}_{kind}_xB={self.magnetic_ratio:.1f}.dat" for table in ("ldndx", "lnorm")]
        return {name: files.pinned(f"{self.tables}/{name}", f"{self.place}.tables") for name in names}

    def parton_identity(self, parton: str, collision: Collision, files: InputFiles) -> list[str]:
        return [pin.digest for pin in self._tables(parton, collision, files).values()]

    def span(self, parton: str, collision: Collision, files: InputFiles) -> tuple[float, float]:
        return 5, [[100, 50], [400, 150]][self._energy(collision) > 200][_name(parton) in _HEAVY]

    def _write(self, run: Run, history: History) -> None:
        axis, present = history.axis, history.collisions > _FEW_COLLISIONS * history.collisions.max()
        inner = np.abs(axis) < np.abs(axis)[present.any(axis=0) | present.any(axis=1)].max() + 0.5
        density = history.collisions[inner][:, inner]
        _write_grid(
            run.path("binarycolldensities/binarycolldensity_cent=0-100%.dat"), [axis[inner]] * 2, density
        )
        # A path looks one step past the last hot time.
        times = np.append(history.times, history.times[-1] + 2 * self.time_step)
        temperature = history.temperature[[*range(len(history.times)), -1]]
        _write_grid(run.path("evols/tempevol_cent=0-100%.dat"), [times, axis, axis], temperature)
        np.savetxt(run.path(f"phiGaussPts/phiptsgauss{self.angles}.dat"), angles(self.angles))

    def quench(self, history: History, partons: Sequence[str], context: Context) -> dict[str, Quenching]:
        return {parton: self._quench(history, parton, context) for parton in partons}

    def _quench(self, history: History, parton: str, context: Context) -> Quenching:
        name, tables = _name(parton), self._tables(parton, context.collision, context.files)
        keys: dict[str, Value] = {
            "sNN": f"{self._energy(context.collision)}GeV",
            "pName": name,
            "centrality": "0-100%",
        }
        keys |= {"xB": self.magnetic_ratio, "TCRIT": self.end_temperature, "TIMESTEP": self.time_step}
        keys |= {"xGridN": self.points, "yGridN": self.points, "phiGridN": self.angles}
        with running(self, context.files, tables) as run:
            self._write(run, history)
            (run.folder / f"results/results{name}").mkdir(parents=True)
            # The status is 1 after a success too.
            run.call(
                "AverageEL", *(f"--{key}={as_text(value)}" for key, value in keys.items()), exit_codes=(0, 1)
            )
            if "Error" in run.log():
                raise SimulationError("It printed an error.")
            pt, moments = read_distribution(run.output("results/*/*_dist.dat"))
            spectrum = np.log(text_rows(next(iter(tables.values())).path, 2))
        grid = np.geomspace(pt[0], pt[-1], 64)
        before = np.exp(np.interp(np.log(grid), *spectrum.T))
        return Quenching(grid, before, np.array([np.interp(grid, pt, own) for own in moments]))
