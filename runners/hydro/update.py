"""One Runge-Kutta stage of the whole grid, plane by plane, so that the fluxes stay in the cache."""

from typing import NamedTuple

import numpy as np

from littlebang.runners.hydro import chunk
from littlebang.runners.hydro.cell import Couplings
from littlebang.runners.hydro.chunk import CARRIED, COURANT, MID, OLD, SLOPES, Stage, deep
from littlebang.runners.hydro.fluxes import BLOCK, advect, differentiate, face_fluxes, fluxes_alike
from littlebang.runners.hydro.layout import (
    CHUNK,
    DENSITIES,
    ENERGY,
    FLUXES,
    GHOST,
    GUESS,
    RATIO,
    REPAIR,
    STRESSES,
    TT,
    TZ,
    VELOCITY,
    ZZ,
    planar,
)
from littlebang.runners.hydro.lookup import Lookup
from littlebang.runners.jit import inline, leaf
from littlebang.runners.model import Array
from littlebang.runners.tensors import HALF, ONE

FACES = 4, len(DENSITIES)
"""Fluxes along x and y, and in turn those ahead of and behind a plane."""
_PARTNERS = (DENSITIES.index(TT), DENSITIES.index(TZ)), (DENSITIES.index(TZ), DENSITIES.index(TT))


class Grid(NamedTuple):
    """Cells along each axis, with the ghosts. A boost-invariant grid is one plane."""

    nz: int
    ny: int
    nx: int
    plane: int
    """The room for a plane. Its last chunk runs past the grid, and needs valid cells there."""


class Scratch(NamedTuple):
    work: Array
    rows: Array
    """The same `chunk.SCRATCH` numbers, as rows of `CHUNK`."""
    faces: Array
    """(*FACES, plane)."""
    weights: Array


@inline
def _size(group: tuple[int, ...], stage: Stage) -> int:
    return len(group) if deep(stage) else planar(group)


@leaf
def _copy(source: Array, target: Array) -> None:
    for i in range(CHUNK):
        target[i] = source[i]


@leaf
def _fill_ghosts(state: Array, grid: Grid, z: int) -> None:
    """Copy the outermost cells outwards, which lets matter leave."""
    nz, ny, nx, plane = grid
    for field in range(len(state)):
        row = state[field, z * plane :]
        for y in range(GHOST, ny - GHOST):
            left, right = row[np.uint64(y * nx + GHOST)], row[np.uint64((y + 1) * nx - 1 - GHOST)]
            for ghost in range(GHOST):
                row[np.uint64(y * nx + ghost)], row[np.uint64((y + 1) * nx - 1 - ghost)] = left, right
        for ghost in range(GHOST):
            for source, target in ((GHOST, ghost), (ny - 1 - GHOST, ny - 1 - ghost)):
                inner, outer = row[source * nx :], row[target * nx :]
                for x in range(nx):
                    outer[x] = inner[x]
            for source, target in ((GHOST, ghost), (nz - 1 - GHOST, nz - 1 - ghost)):
                if z == source and nz > 1:
                    for start in range(0, plane, CHUNK):
                        _copy(row[start:], state[field, target * plane + start :])


@leaf
def lay_out(values: Array, picks: tuple[Array, Array, Array], plane: int, rows: Array) -> None:
    """Fill `rows` with the cells of `values` [field, z, y, x] that have these indices along each axis."""
    zs, ys, xs = picks
    for field in range(len(rows)):
        for k, z in enumerate(zs):
            target = rows[field, k * plane : (k + 1) * plane]
            for j, y in enumerate(ys):
                source, line = values[field, z, y], target[j * len(xs) :]
                for i, x in enumerate(xs):
                    line[i] = source[x]
            for i in range(len(ys) * len(xs), plane):
                target[i] = target[i - 1]


@leaf
def complete(state: Array, stage: Stage, table: Lookup, scratch: Scratch) -> None:
    """Fill in all fields from the energy density, load, velocity and stresses."""
    for start in range(0, state.shape[1], CHUNK):
        for field in range(len(state)):
            _copy(state[field, start:], scratch.rows[field])
        chunk.look_up(scratch.work, table, stage)
        chunk.set_currents(scratch.work, stage, np.bool_(True))
        for field in range(len(state)):
            _copy(scratch.rows[field], state[field, start:])


@leaf
def _plane_fluxes(mid: Array, grid: Grid, stage: Stage, z: int, axis: int, scratch: Scratch) -> None:
    stride = (1, grid.nx, grid.plane)[axis]
    first, stop = GHOST * grid.nx - (stride if axis < 2 else 0), (grid.ny - GHOST) * grid.nx
    out = scratch.faces[axis + (axis == 2) * (z % 2)]
    if not deep(stage):
        for k in range(planar(DENSITIES)):
            face_fluxes(mid[DENSITIES[k]], mid[FLUXES[axis][k]], first, stride, None, out[k, first:stop])
        return
    # With the energy's weights for all, a cell's velocity and load also stay near those of its neighbours.
    for place in range(first, stop, BLOCK):
        start, end = z * grid.plane + place, min(place + BLOCK, stop)
        face_fluxes(mid[TT], mid[FLUXES[axis][0]], start, stride, scratch.weights, out[0, place:end])
        for k in range(1, len(DENSITIES)):
            fluxes_alike(
                mid[DENSITIES[k]], mid[FLUXES[axis][k]], start, stride, scratch.weights, out[k, place:end]
            )


@leaf
def _subtract(total: Array, ahead: Array, behind: Array, factor: float, factor_behind: float) -> None:
    for i in range(CHUNK):
        total[i] -= factor * ahead[i] + factor_behind * behind[i]


@leaf
def _conserve(mid: Array, grid: Grid, stage: Stage, z: int, place: int, scratch: Scratch) -> None:
    """Add the flow through the faces to the densities.

    The frames of the two faces in eta are boosted against the cell's. With that taken exactly, Cartesian
    energy and momentum are conserved, and what is left in a boost-invariant fluid is the longitudinal work.
    """
    rows, faces = scratch.rows, scratch.faces
    for k in range(_size(DENSITIES, stage)):
        for axis, stride in enumerate((1, grid.nx)):
            flux, ratio = faces[axis, k], stage.dt / stage.sides[axis]
            _subtract(rows[DENSITIES[k]], flux[place:], flux[place - stride :], ratio, -ratio)
    tilt = HALF * stage.dt / stage.tau_mid
    if not deep(stage):
        _subtract(rows[TT], mid[ZZ, place:], mid[ZZ, place:], tilt, tilt)
        return
    ahead, behind = faces[2 + z % 2], faces[3 - z % 2]
    for k, field in enumerate(DENSITIES):
        ratio = stage.dt / stage.sides[-1]
        if field in (TT, TZ):
            ratio = tilt / np.tanh(HALF * stage.sides[-1] / stage.tau_mid)
        _subtract(rows[field], ahead[k, place:], behind[k, place:], ratio, -ratio)
    for k, partner in _PARTNERS:
        _subtract(rows[DENSITIES[k]], ahead[partner, place:], behind[partner, place:], tilt, tilt)


@leaf
def _gather(
    old: Array, mid: Array, earlier: Array, start: int, grid: Grid, stage: Stage, scratch: Scratch
) -> None:
    """Fill the scratch rows of one chunk."""
    work, rows = scratch.work, scratch.rows
    dimensions, stresses = len(stage.sides), _size(STRESSES, stage)
    for k in range(_size(DENSITIES, stage)):
        _copy(old[DENSITIES[k], start:], rows[DENSITIES[k]])
    for field in range(RATIO, REPAIR):
        _copy(mid[field, start:], rows[MID + field])
    for field, target in ((RATIO, RATIO), (ENERGY, ENERGY), (ENERGY, MID + ENERGY)):
        _copy(mid[field, start:], rows[target])
    for k in range(dimensions):
        _copy(mid[VELOCITY[k], start:], rows[MID + VELOCITY[k]])
        _copy(mid[VELOCITY[k], start:], rows[VELOCITY[k]])
        _copy(old[GUESS[k], start:], rows[OLD + GUESS[k]])
    for k in range(stresses):
        field = STRESSES[k]
        _copy(earlier[field, start:], rows[field])
        _copy(mid[field, start:], rows[MID + field])
        _copy(old[field, start:], rows[OLD + field])
    chunk.set_courant(work, stage)
    for axis in range(dimensions):
        stride, inverse = (1, grid.nx, grid.plane)[axis], ONE / stage.sides[axis]
        for k in range(dimensions):
            differentiate(mid[VELOCITY[k]], start, stride, inverse, rows[SLOPES + 3 * axis + k])
    for k in range(stresses):
        row, courant, out = mid[STRESSES[k]], rows[COURANT:], rows[CARRIED + STRESSES[k]]
        if deep(stage):
            advect(row, start, (1, grid.nx, grid.plane), courant, out)
        else:
            advect(row, start, (1, grid.nx), courant, out)


@leaf
def advance(
    states: tuple[Array, Array, Array, Array],
    grid: Grid,
    stage: Stage,
    couplings: Couplings,
    table: Lookup,
    scratch: Scratch,
) -> None:
    """new = old + dt rates(mid), where `states` is (old, mid, the state before mid, new).

    `new` may be the same array as the state before mid.
    """
    old, mid, earlier, new = states
    work, rows = scratch.work, scratch.rows
    ghosts = GHOST * deep(stage)
    if deep(stage):
        _plane_fluxes(mid, grid, stage, ghosts - 1, 2, scratch)
    for z in range(ghosts, grid.nz - ghosts):
        for axis in range(len(stage.sides)):
            _plane_fluxes(mid, grid, stage, z, axis, scratch)
        for place in range(GHOST * grid.nx, (grid.ny - GHOST) * grid.nx, CHUNK):
            start = z * grid.plane + place
            _gather(old, mid, earlier, start, grid, stage, scratch)
            _conserve(mid, grid, stage, z, place, scratch)
            chunk.guess(work, stage)
            chunk.find_rest_frame(work, stage)
            chunk.look_up(work, table, stage)
            chunk.find_rest_frame(work, stage)
            for k in range(len(stage.sides)):
                _copy(rows[VELOCITY[k]], rows[GUESS[k]])
            chunk.relax(work, stage, couplings)
            chunk.find_rest_frame(work, stage)
            chunk.set_currents(work, stage, np.bool_(False))
            for field in range(len(new)):
                _copy(rows[field], new[field, start:])
        _fill_ghosts(new, grid, z)
