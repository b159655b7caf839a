"""What the boost-invariant hydro programs share: a square grid, and a table of the equation of state."""

from abc import abstractmethod
from dataclasses import replace

import numpy as np

from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.hydro.stage import PlanarHydro
from littlebang.runners.lorentz import moving_stress
from littlebang.runners.medium import Medium, Surface
from littlebang.runners.model import Array, SimulationError
from littlebang.runners.programs.program import Program
from littlebang.runners.programs.run import Run, running
from littlebang.runners.stage import Context

EOS_ROWS = 100_000
_MARGINS = (4.0, 8.0, 16.0)
"""fm around the matter that is hot at the start. A run that comes near the edge is repeated with the next."""
_CLEARANCE = 1.5


class NearEdge(SimulationError):
    """The fireball has outgrown the grid."""


def eos_table(medium: Medium, eos: EquationOfState) -> Array:
    """e, p, s and T, at even steps of e."""
    if (hottest := float(medium.energy.max())) > eos.max_energy:
        raise SimulationError(f"The energy density is {hottest:.4g} GeV/fm^3, beyond the equation of state.")
    energy = min(max(1.5 * hottest, 50), eos.max_energy) * (np.arange(EOS_ROWS) + 0.1) / EOS_ROWS
    return np.array([energy, eos.pressure(energy), eos.entropy(energy), eos.temperature(energy)])


def fields(medium: Medium) -> Array:
    """[field, y, x]: e, u^x, u^y, pi^xx, pi^xy, pi^yy and Pi."""
    zero = np.zeros(medium.energy.size)
    ux, uy = (zero, zero) if medium.velocity is None else medium.velocity.reshape(2, -1)
    xx, xy, yy = (zero, zero, zero) if medium.shear is None else medium.shear.reshape(3, -1)
    stress = moving_stress(
        np.column_stack([xx, xy, zero, yy, zero, -xx - yy]), np.column_stack([ux, uy, zero])
    )
    bulk = zero if medium.bulk is None else medium.bulk.ravel()
    found = [medium.energy.ravel(), ux, uy, stress[:, 1, 1], stress[:, 1, 2], stress[:, 2, 2], bulk]
    return np.reshape(found, (-1, *medium.energy.shape))


def _square(medium: Medium, centre: Array, half: int) -> Medium:
    """So many points each way from the point `centre`, which becomes the origin."""

    def cut(values: Array | None) -> Array | None:
        if values is None:
            return None
        room = [(0, 0)] * (values.ndim - 2) + [(half, half)] * 2
        return np.pad(values, room)[
            ..., centre[0] : centre[0] + 2 * half + 1, centre[1] : centre[1] + 2 * half + 1
        ]

    own = {name: cut(getattr(medium, name)) for name in ("energy", "velocity", "shear", "bulk", "collisions")}
    return replace(medium, corner=(-half * medium.spacing,) * 2, **own)  # type: ignore[arg-type]


class PlanarProgram(Program, PlanarHydro):
    place = "model.hydro"
    seeding = "deterministic"

    @abstractmethod
    def evolve(self, run: Run, medium: Medium, eos: EquationOfState, context: Context) -> Surface:
        """`medium` is on a square grid, with a point at its centre, the origin."""

    def rough_seconds(self, hadrons: float) -> float:
        return 30.0

    def surface(self, state: Medium, eos: EquationOfState, context: Context) -> Surface:
        hot = np.argwhere(state.energy > eos.energy_at_temperature(self.switch_temperature))
        if not len(hot):
            empty = {
                name: np.empty((0, size))
                for name, size in (("position", 3), ("normal", 4), ("velocity", 3), ("shear", 6))
            }
            return Surface(temperature=self.switch_temperature, bulk=np.empty(0), **empty)
        centre = (hot.min(axis=0) + hot.max(axis=0)) // 2
        radius = np.linalg.norm(hot - centre, axis=1).max()
        for margin in _MARGINS:
            square = _square(state, centre, int(radius + margin / state.spacing))
            with running(self, context.files) as run:
                try:
                    surface = self.evolve(run, square, eos, context)
                    if not len(surface.bulk):
                        raise SimulationError("Its surface is empty, though the medium is hot.")
                    if np.hypot(*surface.position[:, 1:].T).max() > -square.corner[0] - _CLEARANCE:
                        raise NearEdge(
                            f"The fireball reached the edge of a grid with a margin of {margin:g} fm."
                        )
                    break
                except NearEdge:
                    if margin == _MARGINS[-1]:
                        raise
        shift = np.array(state.corner) + state.spacing * centre[::-1]
        return replace(surface, position=surface.position + np.array([0, *shift]))
