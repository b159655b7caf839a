"""The settings of `[model.hydro]` in three dimensions, and the way from a list of hadrons to its surface."""

from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from littlebang.runners.hydro import lookup
from littlebang.runners.hydro.balance import outflow
from littlebang.runners.hydro.dense import dense_matter
from littlebang.runners.hydro.eos import SOURCES as EOS_SOURCES
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.hydro.evolution import ETA_MARGIN, MARGIN, cool, frame
from littlebang.runners.hydro.layout import ENERGY, LOAD
from littlebang.runners.hydro.smearing import smear
from littlebang.runners.hydro.solver import Fluid, coefficients
from littlebang.runners.hydro.stage import HydroStage
from littlebang.runners.hydro.surface import Elements
from littlebang.runners.hydro.transport import SOURCES, Transport
from littlebang.runners.medium import Participants, Shell, Volume
from littlebang.runners.model import Array, SimulationError
from littlebang.runners.stage import Context

THINNEST = 1e-5
"""GeV/fm^3. Thinner matter is no part of the corona."""
AFFORDABLE_CELLS = 4 * 10**6
"""They take about 2 GB."""
MAX_IMBALANCE = 0.25
"""Of the energy or the baryon number, between the initial state and the surface."""
MAX_LACK = 0.05
"""The share of the energy that may be lacking for the masses of the baryons on the surface."""


def _corona(start: Volume, threshold: float, table: lookup.Lookup) -> tuple[Elements, Array]:
    """The cells that are cold from the start, and their energy densities."""
    assert start.velocity is not None and start.load is not None
    cells = np.nonzero((start.energy > THINNEST) & (start.energy <= threshold))
    energy, load = start.energy[cells], start.load[cells]
    steps = start.spacing, start.spacing, start.eta_spacing
    place = [
        corner + step * index for corner, step, index in zip(start.corner, steps, cells[::-1], strict=True)
    ]
    zero = np.zeros_like(energy)
    return Elements(
        position=np.column_stack([zero + start.tau, *place]).astype(np.float32),
        normal=np.column_stack([zero + start.tau * float(np.prod(steps)), zero, zero, zero]),
        velocity=np.column_stack([own[cells] for own in start.velocity]),
        shear=np.zeros((len(zero), 6), np.float32),
        bulk=zero,
        load=load,
        ratio=lookup.interpolate(table, energy, load, 0),
    ), energy


def _warm_part(start: Volume, threshold: float) -> Volume:
    assert start.velocity is not None and start.load is not None
    steps = start.spacing, start.spacing, start.eta_spacing
    ranges = frame(start.energy, start.velocity[2], threshold, steps, start.tau)
    box = tuple(slice(max(low, 0), high) for low, high, _ in ranges)
    return replace(
        start,
        corner=tuple(np.add(start.corner, np.multiply(steps, [own.start for own in box[::-1]])).tolist()),
        energy=start.energy[box],
        velocity=start.velocity[:, *box],
        load=start.load[box],
    )


def _balanced(shell: Shell, pressure: Array) -> Shell:
    """With what it carries, which is checked and never corrected."""
    *carried, lacking = outflow(shell, pressure)
    if not lacking <= MAX_LACK * shell.given[0]:
        raise SimulationError(
            f"Hydro left the equation of state: its baryons lack {lacking / shell.given[0]:.0%} of the "
            "energy for their masses. Raise model.hydro.r_perp or r_eta."
        )
    for name, got, given in zip(("energy", "baryon number"), carried, shell.given, strict=True):
        if not abs(got - given) <= MAX_IMBALANCE * abs(given) + 1:
            raise SimulationError(
                f"Hydro lost track of the {name}: {given:.4g} went in, and {got:.4g} came out. Under "
                "[model.hydro], raise r_perp and r_eta, or lower the spacings."
            )
    return replace(shell, carried=np.array(carried))


class Fireball(Transport, HydroStage):
    takes = Participants
    gives = Shell

    kind: Literal["builtin"] = Field(default="builtin", exclude=True)
    switch_energy: float = Field(default=0.5, ge=0.05, le=1.5)
    """GeV/fm^3."""
    r_perp: float = Field(default=1.0, ge=0.1, le=4)
    r_eta: float = Field(default=1.0, ge=0.1, le=6)
    """fm."""
    spacing: float | None = Field(default=None, ge=0.05, le=1.5)
    eta_spacing: float | None = Field(default=None, ge=0.005, le=1)

    def spacings(self, hadrons: Array) -> tuple[float, float]:
        """By default, ones that resolve the smeared hadrons, as far as `AFFORDABLE_CELLS` allow."""
        # A few hadrons do not smooth each other out, and their grid is cheap.
        tau, coarsest = hadrons[0, 0], np.clip(0.2 * np.cbrt(len(hadrons) / 300), 0.06, 0.2)
        wanted = np.array(
            [min(0.06 + 0.39 * self.r_perp, 0.45), min((0.07 + 0.33 * self.r_eta) / tau, coarsest)]
        )
        box = np.prod(
            np.ptp(hadrons[:, 1:4], axis=0) + 2 * np.array([MARGIN, MARGIN, min(MARGIN / tau, ETA_MARGIN)])
        )
        wanted *= max(np.cbrt(box / (wanted[0] ** 2 * wanted[1] * AFFORDABLE_CELLS)), 1)
        return self.spacing or float(wanted[0]), self.eta_spacing or float(wanted[1])

    def sources(self) -> list[str]:
        return [*SOURCES, EOS_SOURCES["hotqcd"], "Its dependence on mu_B: Borsanyi et al., arXiv:2102.06660"]

    def _rough_size(self, hadrons: float) -> float:
        """Against that of a central event at 7.7 GeV with the default radii."""
        return float((hadrons / 1000) ** 0.7 / (min(self.r_perp, 1) ** 1.7 * min(self.r_eta, 1) ** 0.7))

    def rough_seconds(self, hadrons: float) -> float:
        return self._rough_size(hadrons)

    def rough_bytes(self, hadrons: float) -> int:
        return int(6e6 * self._rough_size(hadrons))

    def surface(
        self,
        state: Participants,
        eos: EquationOfState,
        context: Context,
        watch: Callable[[Fluid], None] = lambda fluid: None,
    ) -> Shell:
        table, threshold = coefficients(eos, self, True, np.float32), float(np.float32(self.switch_energy))
        start = smear(state.hadrons, (self.r_perp, self.r_eta), self.spacings(state.hadrons), table)
        corona, energy = _corona(start, threshold, table)
        parts, tally = [corona], np.zeros(2)

        def count_outside(fluid: Fluid) -> None:
            watch(fluid)
            hot = fluid.fields[ENERGY] > threshold
            own, load = fluid.fields[ENERGY][hot], fluid.fields[LOAD][hot]
            outside = np.abs(load) > dense_matter(eos).edge(own)
            tally[:] += fluid.tau * fluid.longest_step() * np.array([outside.sum(), len(own)])

        if start.energy.max() > threshold:
            parts.append(cool(Fluid(_warm_part(start, threshold), eos, self), eos, threshold, count_outside))
        found = Elements(*map(np.concatenate, zip(*parts, strict=True)))
        energy = np.pad(energy, (0, len(found.bulk) - len(energy)), constant_values=threshold)
        enthalpy = energy * (1 + found.ratio)
        shell = Shell(
            switch_energy=threshold,
            charge_ratio=context.collision.charge_ratio,
            position=found.position,
            normal=found.normal,
            velocity=found.velocity,
            shear=found.shear * enthalpy[:, None],
            bulk=found.bulk * enthalpy,
            energy=energy,
            load=found.load,
            spectators=state.spectators,
            given=state.totals(),
            carried=np.zeros(2),
            outside=float(tally[0] / (tally[1] or 1)),
        )
        return _balanced(shell, energy * found.ratio)
