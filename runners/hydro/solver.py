"""A viscous fluid on a grid in two or three dimensions, advanced by the midpoint rule."""

from collections.abc import Sequence
from functools import lru_cache

import numpy as np

from littlebang.runners.hydro import chunk, lookup, update
from littlebang.runners.hydro.cell import Couplings
from littlebang.runners.hydro.dense import dense_matter
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.hydro.fluxes import BLOCK
from littlebang.runners.hydro.layout import (
    BULK,
    CHUNK,
    ENERGY,
    FIELDS,
    GHOST,
    GUESS,
    LOAD,
    PLANAR_FIELDS,
    RATIO,
    STRESSES,
    VELOCITY,
)
from littlebang.runners.hydro.lookup import VACUUM, Lookup
from littlebang.runners.hydro.transport import Transport
from littlebang.runners.medium import Medium, Volume
from littlebang.runners.model import Array

DILUTE = 0.01
"""GeV/fm^3. Viscous stresses are faded out below this energy density, a temperature of about 0.09 GeV."""
COURANT = 0.8
"""dt times the sum of 1 / dx over the axes. The splitting of the fluxes keeps densities positive up to 1."""
_SHEAR = [field for field in STRESSES if field != BULK]


@lru_cache(maxsize=1)
def coefficients(eos: EquationOfState, transport: Transport, baryons: bool, precision: type) -> Lookup:
    """The fields from `RATIO` on."""
    energy = lookup.energies(eos.max_energy)
    column = energy[:, None]
    if baryons:
        ratio, cs2, temperature, potential = dense_matter(eos).table(energy)
    else:
        ratio, cs2, temperature = eos.pressure(column) / column, eos.cs2(column), eos.temperature(column)
        potential = np.zeros(2)
    rates = transport.rates(column, cs2, temperature, potential)
    return lookup.tabulate(energy, [ratio + 0 * potential, cs2, *rates], precision)


class Fluid:
    """Starts from `medium`, on its grid. Matter flows out freely at the edges.

    `corner` and `spacings` are along x, y and eta, and arrays have their axes in the opposite order.
    """

    def __init__(
        self,
        medium: Medium | Volume,
        eos: EquationOfState,
        transport: Transport,
        *,
        precision: type = np.float32,
    ) -> None:
        self.tau, self.spacing, self.corner = medium.tau, medium.spacing, medium.corner
        self.spacings: tuple[float, ...] = medium.spacing, medium.spacing
        load = None
        if isinstance(medium, Volume):
            self.spacings, load = (*self.spacings, medium.eta_spacing), medium.load
        self._real, self._last_dt = precision, np.inf
        self._table = coefficients(eos, transport, load is not None, precision)
        self._couplings = Couplings(*map(self._real, transport.couplings()))

        given: dict[int, Array] = {ENERGY: np.maximum(medium.energy, VACUUM)}
        if load is not None:
            given[LOAD] = load
        if medium.velocity is not None:
            for rows in (VELOCITY, GUESS):
                given |= zip(rows, medium.velocity, strict=False)
        self._lay_out(medium.energy.shape)
        self._now = self._empty()
        self._complete(given)
        stresses = dict(zip(_SHEAR, medium.shear, strict=False)) if medium.shear is not None else {}
        stresses |= {BULK: medium.bulk} if medium.bulk is not None else {}
        if stresses:
            enthalpy = given[ENERGY] * (1 + self.fields[RATIO])
            self._complete({field: values / enthalpy for field, values in stresses.items()})
        self._half, self._before = self._now.copy(), self._now.copy()

    def _complete(self, given: dict[int, Array]) -> None:
        for field, values in given.items():
            self._fill(
                self._now[field, None], values[None].astype(self._real), [(0, size) for size in values.shape]
            )
        update.complete(self._now, self._scalars(self.tau, 0, 0), self._table, self._scratch)

    def _lay_out(self, shape: Sequence[int]) -> None:
        self._framed = tuple(size + 2 * GHOST for size in shape)
        nz, ny, nx = (1, *self._framed)[-3:]
        self._grid = update.Grid(nz, ny, nx, (ny * nx // CHUNK + 2) * CHUNK)
        work: Array = np.zeros(chunk.SCRATCH, self._real)
        faces: Array = np.zeros((*update.FACES, self._grid.plane), self._real)
        self._scratch = update.Scratch(work, work.reshape(-1, CHUNK), faces, np.zeros(4 * BLOCK, self._real))

    def _empty(self) -> Array:
        fields = FIELDS if len(self.spacings) == 3 else PLANAR_FIELDS
        return np.zeros((fields, self._grid.nz * self._grid.plane), self._real)

    def _fill(self, rows: Array, values: Array, ranges: Sequence[tuple[int, int]]) -> None:
        """Lay these index ranges of some fields into their rows, with the ghosts."""
        picks = [
            np.arange(low - GHOST, high + GHOST).clip(low, high - 1).clip(0, size - 1).astype(np.uint64)
            for (low, high), size in zip(ranges, values.shape[1:], strict=True)
        ]
        if len(ranges) == 2:
            values, picks = values[:, None], [np.zeros(1, np.uint64), *picks]
        update.lay_out(values, (picks[0], picks[1], picks[2]), self._grid.plane, rows)

    def _interior(self, state: Array) -> Array:
        nz, ny, nx, plane = self._grid
        framed = state.reshape(-1, nz, plane)[..., : ny * nx].reshape(-1, *self._framed)
        return framed[:, *[slice(GHOST, -GHOST)] * len(self._framed)]

    @property
    def fields(self) -> Array:
        """A view [field, y, x] or [field, eta, y, x] of the present state, with the fields of `layout`."""
        return self._interior(self._now)

    def reframe(self, ranges: Sequence[tuple[int, int]]) -> None:
        """Keep these index ranges of the grid. Where they reach past it, the edge cells are repeated."""
        now = self._interior(self._now)
        stresses = [field for field in STRESSES if field < len(now)]
        earlier = self._interior(self._half)[stresses]  # The next step reads no more of that state.
        del self._now, self._half, self._before  # At most three states are held at a time.
        self._lay_out([high - low for low, high in ranges])
        self._now = self._empty()
        self._fill(self._now, now, ranges)
        del now
        self._half, self._before = self._now.copy(), self._now.copy()
        for field, values in zip(stresses, earlier, strict=True):
            self._fill(self._half[field, None], values[None], ranges)
        moves = zip(self.corner, self.spacings, ranges[::-1], strict=True)
        self.corner = tuple(start + low * spacing for start, spacing, (low, _) in moves)

    def sides(self, tau: float) -> tuple[float, ...]:
        """Of a cell, in fm."""
        return (*self.spacings[:2], *(tau * spacing for spacing in self.spacings[2:]))

    def longest_step(self) -> float:
        """The Courant limit, shortened early on, when the longitudinal expansion is the fastest change."""
        early = COURANT / 2 * self.spacing * self.tau
        return min(early, COURANT / sum(1 / side for side in self.sides(self.tau)))

    def step(self, dt: float) -> None:
        now, half, new = self._now, self._half, self._before
        rest = self._couplings, self._table, self._scratch
        first = self._scalars(self.tau, dt / 2, dt / self._last_dt)
        update.advance((now, now, half, half), self._grid, first, *rest)
        update.advance((now, half, now, new), self._grid, self._scalars(self.tau + dt / 2, dt, 1.0), *rest)
        self._now, self._before = new, now
        self.tau += dt
        self._last_dt = dt

    def _scalars(self, tau_mid: float, dt: float, reach: float) -> chunk.Stage:
        scalars = map(self._real, (tau_mid, self.tau + dt, dt, reach, VACUUM, DILUTE))
        return chunk.Stage._make([*scalars, tuple(map(self._real, self.sides(tau_mid)))])

    def advance(self, tau: float) -> None:
        """Step to the proper time `tau`."""
        while (left := tau - self.tau) > 1e-9:
            self.step(left / np.ceil(left / self.longest_step()))

    def medium(self) -> Medium | Volume:
        fields, dimensions = self.fields.astype(float), len(self.spacings)
        enthalpy = fields[ENERGY] * (1 + fields[RATIO])
        own = {
            "tau": self.tau,
            "spacing": self.spacing,
            "corner": self.corner,
            "energy": fields[ENERGY],
            "velocity": fields[list(VELOCITY[:dimensions])],
            "shear": fields[_SHEAR[: 2 * dimensions - 1]] * enthalpy,
            "bulk": fields[BULK] * enthalpy,
        }
        return (
            Volume(**own, eta_spacing=self.spacings[2], load=fields[LOAD])
            if dimensions == 3
            else Medium(**own)
        )
