"""A viscous fluid on a grid, advanced by the midpoint rule."""

import numpy as np

from littlebang.runners.hydro import update
from littlebang.runners.hydro.cell import Couplings
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.hydro.layout import (
    BULK,
    CHUNK,
    ENERGY,
    FIELDS,
    FLUX,
    GHOST,
    GUESS_UX,
    GUESS_UY,
    RATIO,
    UX,
    UY,
    WXX,
    WYY,
)
from littlebang.runners.hydro.transport import Transport
from littlebang.runners.medium import Medium
from littlebang.runners.model import Array

VACUUM = 1e-6
"""GeV/fm^3."""
DILUTE = 0.01
"""GeV/fm^3. Viscous stresses are faded out below this energy density, a temperature of about 0.09 GeV."""
COURANT = 0.4
"""dt / dx. The splitting of the fluxes keeps densities positive up to 1/2."""


def _coefficient_table(eos: EquationOfState, transport: Transport) -> tuple[Array, int]:
    """Value and rise of each looked-up field, at energy densities with evenly spaced float32 bits."""
    first, last = np.array([VACUUM / 256, eos.max_energy], np.float32).view(np.int32) >> update.TABLE_SHIFT
    energy = (np.arange(first, last + 3, dtype=np.int32) << update.TABLE_SHIFT).view(np.float32).astype(float)
    values = np.column_stack([eos.pressure(energy) / energy, eos.cs2(energy), *transport.rates(eos, energy)])
    return np.stack([values[:-1], np.diff(values, axis=0)], axis=1), int(first)


class Fluid:
    """Starts from `medium`, on its grid. Matter flows out freely at the edges."""

    def __init__(
        self, medium: Medium, eos: EquationOfState, transport: Transport, *, precision: type = np.float32
    ) -> None:
        self.tau = medium.tau
        self.spacing = medium.spacing
        self.corner = medium.corner
        self._real = precision
        table, self._first_row = _coefficient_table(eos, transport)
        self._table: Array = table.astype(precision)
        self._couplings = Couplings(*map(self._real, transport.couplings()))
        work: Array = np.zeros(update.SCRATCH, precision)
        self._scratch = work, work.reshape(-1, CHUNK)
        self._last_dt = np.inf

        fields: Array = np.zeros((FIELDS, *medium.energy.shape), precision)
        fields[ENERGY] = energy = np.maximum(medium.energy, VACUUM)
        if medium.velocity is not None:
            fields[UX : UY + 1] = fields[GUESS_UX : GUESS_UY + 1] = medium.velocity
        if medium.shear is not None:
            fields[WXX : WYY + 1] = medium.shear / (energy + eos.pressure(energy))
        if medium.bulk is not None:
            fields[BULK] = medium.bulk / (energy + eos.pressure(energy))
        self._allocate(fields, fields)
        update.complete(self._now, self._real(self.tau), self._table, self._first_row, self._scratch)

    def _allocate(self, now: Array, half: Array) -> None:
        ny, nx = self._shape = now.shape[1] + 2 * GHOST, now.shape[2] + 2 * GHOST
        # The last chunk runs past the grid, so its stencil needs valid cells there.
        length = ((ny * nx) // CHUNK + 2) * CHUNK

        def flatten(fields: Array) -> Array:
            framed = np.pad(fields, [(0, 0), (GHOST, GHOST), (GHOST, GHOST)], mode="edge").reshape(FIELDS, -1)
            return np.pad(framed, [(0, 0), (0, length - ny * nx)], mode="edge")

        self._now, self._half = flatten(now), flatten(half)
        self._before = self._now.copy()
        self._faces = np.zeros((2 + np.size(FLUX), length), self._real)

    def _interior(self, state: Array) -> Array:
        ny, nx = self._shape
        return state[:, : ny * nx].reshape(FIELDS, ny, nx)[:, GHOST:-GHOST, GHOST:-GHOST]

    @property
    def fields(self) -> Array:
        """A view [field, y, x] of the present state, with the fields of `layout`."""
        return self._interior(self._now)

    @property
    def previous_fields(self) -> Array:
        """`fields` before the last step."""
        return self._interior(self._before)

    def reframe(self, rows: tuple[int, int], columns: tuple[int, int]) -> None:
        """Keep these index ranges of the grid. Where they reach past it, the edge cells are repeated."""
        ny, nx = self.fields.shape[1:]
        y, x = np.arange(*rows).clip(0, ny - 1), np.arange(*columns).clip(0, nx - 1)
        self._allocate(*(self._interior(state).take(y, 1).take(x, 2) for state in (self._now, self._half)))
        self.corner = self.corner[0] + columns[0] * self.spacing, self.corner[1] + rows[0] * self.spacing

    def longest_step(self) -> float:
        """The Courant limit, shortened early on, when the longitudinal expansion is the fastest change."""
        return COURANT * self.spacing * min(1.0, self.tau)

    def step(self, dt: float) -> None:
        now, half, new = self._now, self._half, self._before
        self._stage((now, now, half, half), self.tau, dt / 2, dt / self._last_dt)
        self._stage((now, half, now, new), self.tau + dt / 2, dt, 1.0)
        self._now, self._before = new, now
        self.tau += dt
        self._last_dt = dt

    def _stage(
        self, states: tuple[Array, Array, Array, Array], tau_mid: float, dt: float, reach: float
    ) -> None:
        stage = update.Stage(
            *map(self._real, (tau_mid, self.tau + dt, dt, self.spacing, reach, VACUUM, DILUTE))
        )
        update.advance(
            states,
            self._shape,
            stage,
            self._couplings,
            self._table,
            self._first_row,
            self._faces,
            self._scratch,
        )

    def advance(self, tau: float) -> None:
        """Step to the proper time `tau`."""
        while (left := tau - self.tau) > 1e-9:
            self.step(left / np.ceil(left / self.longest_step()))

    def medium(self) -> Medium:
        fields = self.fields.astype(float)
        enthalpy = fields[ENERGY] * (1 + fields[RATIO])
        return Medium(
            tau=self.tau,
            spacing=self.spacing,
            corner=self.corner,
            energy=fields[ENERGY],
            velocity=fields[UX : UY + 1],
            shear=fields[WXX : WYY + 1] * enthalpy,
            bulk=fields[BULK] * enthalpy,
        )
