"""Evolve a fireball until it has cooled, on a grid that follows it, and check that it stays physical."""

from collections.abc import Callable

import numpy as np

from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.hydro.layout import ENERGY, GHOST, REPAIR, TT, UZ
from littlebang.runners.hydro.solver import Fluid
from littlebang.runners.hydro.surface import Elements, SurfaceFinder
from littlebang.runners.hydro.transport import Transport
from littlebang.runners.medium import Medium, Surface
from littlebang.runners.model import Array, SimulationError

WARM = 0.25
"""The grid holds all matter above this share of the switching energy density, with a margin."""
MARGIN = 1.5
"""fm."""
ETA_MARGIN = 0.5
"""The margin in eta is no wider."""
MAX_LIFETIME = 100.0
"""fm."""
MAX_REPAIR = 0.01
"""Share of the initial energy by which densities may be moved, in all, to keep them timelike."""


def frame(
    energy: Array, along_eta: Array | None, threshold: float, spacings: tuple[float, ...], tau: float
) -> list[tuple[int, int, int]]:
    """For each axis of the arrays, the index range that holds the warm matter and a margin, and that margin.

    Thin matter counts as warm if it is fast in eta, since it may then be on its way in.
    """
    warm = (energy if along_eta is None else energy * (1 + along_eta**2)) > WARM * threshold
    margins = [int(np.ceil(MARGIN / spacings[0]))] * 2
    if along_eta is not None:
        margins.insert(0, max(int(np.ceil(min(MARGIN / tau, ETA_MARGIN) / spacings[2])), GHOST))
    ranges = []
    for margin in margins:
        indices = np.nonzero(warm.reshape(len(warm), -1).any(axis=1))[0]
        warm = warm.any(axis=0)
        ranges.append((int(indices[0]) - margin, int(indices[-1]) + 1 + margin, margin))
    return ranges


def _fit_grid(fluid: Fluid, threshold: float) -> bool:
    """Keep between one and two margins around the warm matter. Returns whether the grid has changed."""
    fields = fluid.fields
    ranges = frame(
        fields[ENERGY], fields[UZ] if fields.ndim == 4 else None, threshold, fluid.spacings, fluid.tau
    )
    fitting = all(
        0 <= room <= margin
        for (low, high, margin), size in zip(ranges, fields.shape[1:], strict=True)
        for room in (low, size - high)
    )
    del fields  # or else the old grid would outlive the change
    if not fitting:
        fluid.reframe([(low - margin // 2, high + margin // 2) for low, high, margin in ranges])
    return not fitting


def cool(fluid: Fluid, eos: EquationOfState, energy: float, watch: Callable[[Fluid], None]) -> Elements:
    """Evolve until all is below this energy density. `watch` sees the start, and each state of the search."""
    dimensions = len(fluid.spacings)
    finder = SurfaceFinder(energy, dimensions)
    watch(fluid)
    finder.start(fluid)
    # Lone hadrons meet the vacuum all around, so in three dimensions the balance of the surface is the test.
    allowance = (MAX_REPAIR if dimensions == 2 else 1) * float(fluid.fields[TT].sum())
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
        if _fit_grid(fluid, finder.threshold):
            finder.start(fluid)
        for _ in range(dimensions - 1):  # In three dimensions a step is shorter, and a search dearer.
            fluid.step(fluid.longest_step())
            allowance -= float(fluid.fields[REPAIR].sum())
        if allowance < 0:
            raise _failure(
                fluid,
                "too much of the energy has flowed faster than light. The viscosities or "
                "the gradients are too large for hydrodynamics, or for this grid",
            )
        finder.add(fluid)
        watch(fluid)
    if not np.isfinite(allowance):
        raise _failure(fluid, "the fields are no longer finite")
    return finder.elements()


def evolve(
    medium: Medium,
    eos: EquationOfState,
    transport: Transport,
    switch_temperature: float,
    *,
    precision: type = np.float32,
    watch: Callable[[Fluid], None] = lambda fluid: None,
) -> Surface:
    """The isotherm at `switch_temperature`. Matter that starts below it emits nothing."""
    energy = eos.energy_at_temperature(switch_temperature)
    found = cool(Fluid(medium, eos, transport, precision=precision), eos, energy, watch)
    enthalpy = energy + float(eos.pressure(np.array(energy)))
    return Surface(
        temperature=switch_temperature,
        position=found.position,
        normal=found.normal,
        velocity=found.velocity,
        shear=found.shear * enthalpy,
        bulk=found.bulk * enthalpy,
    )


def _failure(fluid: Fluid, cause: str) -> SimulationError:
    return SimulationError(f"Hydro failed at tau = {fluid.tau:.2f} fm: {cause}.")
