"""Evolve a fireball until it has cooled, on a grid that follows it, and check that it stays physical."""

from collections.abc import Callable

import numpy as np

from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.hydro.layout import ENERGY, REPAIR, TT
from littlebang.runners.hydro.solver import Fluid
from littlebang.runners.hydro.surface import SurfaceFinder
from littlebang.runners.hydro.transport import Transport
from littlebang.runners.medium import Medium, Surface
from littlebang.runners.model import Array, SimulationError

WARM = 0.25
"""The grid holds all matter above this share of the switching energy density, with a margin."""
MARGIN = 1.5
"""fm."""
MAX_LIFETIME = 100.0
"""fm."""
MAX_REPAIR = 0.01
"""Share of the initial energy by which densities may be moved, in all, to keep them timelike."""


def _frame(warm: Array, margin: int) -> tuple[int, int]:
    """The index range that holds the true entries and a margin."""
    indices = np.flatnonzero(warm)
    return int(indices[0]) - margin, int(indices[-1]) + 1 + margin


def _fit_grid(fluid: Fluid, threshold: float) -> None:
    """Keep between one and three margins around the warm matter. Flow at the edges is outwards."""
    warm = fluid.fields[ENERGY] > WARM * threshold
    margin = int(np.ceil(MARGIN / fluid.spacing))
    frames = _frame(warm.any(axis=1), margin), _frame(warm.any(axis=0), margin)
    spare = [
        room for (low, high), size in zip(frames, warm.shape, strict=True) for room in (low, size - high)
    ]
    if min(spare) < 0 or max(spare) > margin:
        rows, columns = ((low - margin // 2, high + margin // 2) for low, high in frames)
        fluid.reframe(rows, columns)


def evolve(
    medium: Medium,
    eos: EquationOfState,
    transport: Transport,
    switch_temperature: float,
    *,
    precision: type = np.float32,
    watch: Callable[[Fluid], None] = lambda fluid: None,
) -> Surface:
    """The isotherm at `switch_temperature`. Matter that starts below it emits nothing.

    `watch` sees the fluid at the start and after each step.
    """
    energy = eos.energy_at_temperature(switch_temperature)
    finder = SurfaceFinder(
        temperature=switch_temperature, energy=energy, pressure=float(eos.pressure(np.array(energy)))
    )
    fluid = Fluid(medium, eos, transport, precision=precision)
    watch(fluid)
    allowance = MAX_REPAIR * float(fluid.fields[TT].sum())
    while not (hottest := float(fluid.fields[ENERGY].max())) <= finder.threshold:
        if hottest > eos.max_energy:
            raise _failure(
                fluid,
                f"the energy density is {hottest:.4g} GeV/fm^3, but the equation of state ends at "
                f"{eos.max_energy:.4g} GeV/fm^3 (T = {eos.max_temperature:.3g} GeV)",
            )
        if not np.isfinite(hottest + allowance):
            raise _failure(fluid, "the fields are no longer finite")
        if fluid.tau > MAX_LIFETIME:
            raise _failure(fluid, "the fireball has still not cooled")
        _fit_grid(fluid, finder.threshold)
        corner, dt = (*fluid.corner, fluid.tau), fluid.longest_step()
        fluid.step(dt)
        allowance -= float(fluid.fields[REPAIR].sum())
        if allowance < 0:
            raise _failure(
                fluid,
                f"more than {MAX_REPAIR:.0%} of the energy has flowed faster than light. The viscosities or "
                "the gradients are too large for hydrodynamics, or for this grid",
            )
        finder.add(fluid.previous_fields, fluid.fields, corner, fluid.spacing, dt)
        watch(fluid)
    if not np.isfinite(allowance):
        raise _failure(fluid, "the fields are no longer finite")
    return finder.surface()


def _failure(fluid: Fluid, cause: str) -> SimulationError:
    return SimulationError(f"Hydro failed at tau = {fluid.tau:.2f} fm: {cause}.")
