"""One Runge-Kutta stage of the whole grid.

Cells are copied, `CHUNK` at a time, into one scratch array. Every loop over it has constant offsets and a
constant length, so the compiler can prove that nothing overlaps and vectorises all of them.
"""

from typing import NamedTuple

import numpy as np

from littlebang.runners.hydro import cell
from littlebang.runners.hydro.fluxes import advect, differentiate, face_fluxes
from littlebang.runners.hydro.layout import (
    BULK,
    BULK_MODULUS,
    BULK_RATE,
    CHUNK,
    CS2,
    ENERGY,
    FIELDS,
    FLUX,
    GHOST,
    GUESS_UX,
    GUESS_UY,
    RATIO,
    REPAIR,
    SHEAR_RATE,
    TT,
    TX,
    TY,
    UX,
    UY,
    WXX,
    WXY,
    WYY,
    XX,
    XY,
    YY,
    ZZ,
)
from littlebang.runners.jit import algebra, leaf
from littlebang.runners.model import Array
from littlebang.runners.tensors import ONE, ZERO, Real, Tensor, Vector, add, dot, scale, shift, times

# Scratch rows: the new state, the state that gives the rates, the state at the start, then single rows.
_MID, _OLD = FIELDS, 2 * FIELDS
_DU, _COURANT, _CARRIED = 3 * FIELDS, 3 * FIELDS + 4, 3 * FIELDS + 6
SCRATCH = (_CARRIED + 4) * CHUNK

# The bits of a float32 are nearly its logarithm, so they index the table: 2^5 rows per factor of two.
TABLE_SHIFT = 18
_TABLE_MASK = (1 << TABLE_SHIFT) - 1
_TABLE_STEP = np.float32(0.5**TABLE_SHIFT)
_RESOLVED = np.float32(0.7)
"""The largest change of the flow's rapidity across a cell that is still smooth."""


class Stage(NamedTuple):
    """The scalars of a stage, in the precision of the fields."""

    tau_mid: Real
    """When the rates are taken."""
    tau_new: Real
    dt: Real
    dx: Real
    reach: Real
    """How far to extrapolate the stresses for a first guess, in units of their last change."""
    floor: Real
    """Energy density of the vacuum."""
    dilute: Real
    """Energy density below which the limits on the stresses close."""


@algebra
def _vector(work: Array, x: int, i: int) -> Vector:
    return work[x * CHUNK + i], work[(x + 1) * CHUNK + i], ZERO


@algebra
def _stresses(work: Array, first: int, i: int) -> tuple[Tensor, Real]:
    xx, xy, yy = work[first * CHUNK + i], work[(first + 1) * CHUNK + i], work[(first + 2) * CHUNK + i]
    return (xx, xy, ZERO, yy, ZERO, -xx - yy), work[(first + 3) * CHUNK + i]


@algebra
def _set_stresses(work: Array, i: int, w: Tensor, b: Real, stage: Stage, roughness: Real) -> None:
    """The limits close in thin matter, and where the grid does not resolve the flow.

    Large stresses there would feed a ripple from cell to cell, which heats the fluid without end.
    """
    e = work[(_MID + ENERGY) * CHUNK + i]
    w, b = cell.regulate(
        w, b, e * e / ((e * e + stage.dilute * stage.dilute) * (ONE + roughness * roughness))
    )
    work[WXX * CHUNK + i], work[WXY * CHUNK + i] = cell.flush(w[0], ONE), cell.flush(w[1], ONE)
    work[WYY * CHUNK + i], work[BULK * CHUNK + i] = cell.flush(w[3], ONE), cell.flush(b, ONE)


@leaf
def _copy(source: Array, target: Array) -> None:
    for i in range(CHUNK):
        target[i] = source[i]


@leaf
def _guess(work: Array, stage: Stage) -> None:
    """Repair the new densities, and start from extrapolated stresses. Their rows hold the earlier ones."""
    for i in range(CHUNK):
        energy, momentum = work[TT * CHUNK + i], _vector(work, TX, i)
        new_energy, new_momentum = cell.make_timelike(energy, momentum, stage.floor * stage.tau_new)
        moved = shift(new_momentum, -ONE, momentum)
        work[REPAIR * CHUNK + i] = new_energy - energy + abs(moved[0]) + abs(moved[1])
        work[TT * CHUNK + i] = new_energy
        work[TX * CHUNK + i], work[TY * CHUNK + i] = new_momentum[0], new_momentum[1]

        w, b = _stresses(work, _MID + WXX, i)
        earlier_w, earlier_b = _stresses(work, WXX, i)
        ahead = add(scale(ONE + stage.reach, w), -stage.reach, earlier_w)
        _set_stresses(work, i, ahead, b + stage.reach * (b - earlier_b), stage, ZERO)


@leaf
def _find_rest_frame(work: Array, tau: Real) -> None:
    for i in range(CHUNK):
        w, b = _stresses(work, WXX, i)
        energy, momentum = work[TT * CHUNK + i] / tau, times(ONE / tau, _vector(work, TX, i))
        # A guess left over from a far denser state would tilt the flow by any angle.
        guess = min(work[ENERGY * CHUNK + i], energy)
        e, u = cell.landau_step(energy, momentum, guess, _vector(work, UX, i), work[RATIO * CHUNK + i], w, b)
        work[ENERGY * CHUNK + i], work[UX * CHUNK + i], work[UY * CHUNK + i] = e, u[0], u[1]


@leaf
def _look_up(work: Array, table: Array, first_row: int) -> None:
    last = len(table) - 2
    for i in range(CHUNK):
        bits = np.float32(work[ENERGY * CHUNK + i]).view(np.int32)
        row = np.uint64(min(max(int(bits >> TABLE_SHIFT) - first_row, 0), last))
        share = np.float32(bits & _TABLE_MASK) * _TABLE_STEP
        for column in range(BULK_MODULUS + 1 - RATIO):
            work[(RATIO + column) * CHUNK + i] = table[row, 0, column] + share * table[row, 1, column]


@leaf
def _set_courant(work: Array, factor: Real) -> None:
    for i in range(CHUNK):
        u = _vector(work, _MID + UX, i)
        v = times(factor / np.sqrt(ONE + dot(u, u)), u)
        work[_COURANT * CHUNK + i], work[(_COURANT + 1) * CHUNK + i] = v[0], v[1]


@leaf
def _relax(work: Array, stage: Stage, couplings: cell.Couplings) -> None:
    """Advance the stresses. The new velocity is known by now, so its time derivative is centred."""
    for i in range(CHUNK):
        u = _vector(work, _MID + UX, i)
        gamma = np.sqrt(ONE + dot(u, u))
        du_dtau = times(ONE / stage.dt, shift(_vector(work, UX, i), -ONE, _vector(work, _OLD + GUESS_UX, i)))
        du_dx, du_dy = _vector(work, _DU, i), _vector(work, _DU + 2, i)
        gradient, precession = cell.kinematics(u, du_dtau, du_dx, du_dy, (ZERO, ZERO, gamma / stage.tau_mid))
        steepness = dot(du_dtau, du_dtau) + dot(du_dx, du_dx) + dot(du_dy, du_dy)
        roughness = steepness * (stage.dx / (_RESOLVED * gamma)) ** 2
        w, b = _stresses(work, _MID + WXX, i)
        shear_rate = work[(_MID + SHEAR_RATE) * CHUNK + i]
        local = work[(_MID + CS2) * CHUNK + i], shear_rate, work[(_MID + BULK_MODULUS) * CHUNK + i]
        push_w, push_b = cell.driving(gradient, precession, w, b, local, couplings)

        proper = stage.dt / gamma
        old_w, old_b = _stresses(work, _OLD + WXX, i)
        carried_w, carried_b = _stresses(work, _CARRIED, i)
        left, gained = cell.decay(proper * shear_rate)
        w = add(scale(left, old_w), gained, add(carried_w, proper, push_w))
        left, gained = cell.decay(proper * work[(_MID + BULK_RATE) * CHUNK + i])
        _set_stresses(work, i, w, left * old_b + gained * (carried_b + proper * push_b), stage, roughness)


@leaf
def _set_stress_energy(work: Array, tau: Real, conserved_too: np.bool_) -> None:
    for i in range(CHUNK):
        w, b = _stresses(work, WXX, i)
        e, u = tau * work[ENERGY * CHUNK + i], _vector(work, UX, i)
        energy, momentum, flux = cell.stress_energy(e, u, work[RATIO * CHUNK + i], w, b)
        work[XX * CHUNK + i], work[XY * CHUNK + i] = flux[0], flux[1]
        work[YY * CHUNK + i], work[ZZ * CHUNK + i] = flux[3], flux[5]
        if conserved_too:
            work[TT * CHUNK + i], work[TX * CHUNK + i], work[TY * CHUNK + i] = (
                energy,
                momentum[0],
                momentum[1],
            )


@leaf
def _fill_ghosts(state: Array, ny: int, nx: int) -> None:
    """Copy the outermost cells outwards, which lets matter leave."""
    for field in range(FIELDS):
        row = state[field]
        for y in range(GHOST, ny - GHOST):
            for ghost in range(GHOST):
                row[y * nx + ghost] = row[y * nx + GHOST]
                row[(y + 1) * nx - 1 - ghost] = row[(y + 1) * nx - 1 - GHOST]
        for ghost in range(GHOST):
            for source, target in ((GHOST, ghost), (ny - 1 - GHOST, ny - 1 - ghost)):
                inner, outer = row[source * nx :], row[target * nx :]
                for x in range(nx):
                    outer[x] = inner[x]


@leaf
def complete(state: Array, tau: Real, table: Array, first_row: int, scratch: tuple[Array, Array]) -> None:
    """Fill in all fields from the energy density, velocity and stresses."""
    work, rows = scratch
    for start in range(0, state.shape[1], CHUNK):
        for field in range(FIELDS):
            _copy(state[field, start:], rows[field])
        _look_up(work, table, first_row)
        _set_stress_energy(work, tau, np.bool_(True))
        for field in range(FIELDS):
            _copy(rows[field], state[field, start:])


@leaf
def advance(
    states: tuple[Array, Array, Array, Array],
    shape: tuple[int, int],
    stage: Stage,
    couplings: cell.Couplings,
    table: Array,
    first_row: int,
    faces: Array,
    scratch: tuple[Array, Array],
) -> None:
    """new = old + dt rates(mid), where `states` is (old, mid, the state before mid, new).

    `new` may be the same array as the state before mid. `faces` has a scratch row for each flux, and two
    more. `scratch` is `SCRATCH` numbers, both flat and as rows of `CHUNK`.
    """
    old, mid, earlier, new = states
    work, rows = scratch
    ny, nx = shape
    strides = (1, nx)
    first, stop = GHOST * nx, (ny - GHOST) * nx
    densities = len(FLUX[0])
    for axis, stride in enumerate(strides):
        for density in range(densities):
            out = faces[2 + axis * densities + density]
            face_fluxes(mid[density], mid[FLUX[axis][density]], first - stride, stop, stride, faces, out)

    ratio = stage.dt / stage.dx
    for start in range(first, stop, CHUNK):
        for field in range(ENERGY, REPAIR):
            _copy(mid[field, start:], rows[_MID + field])
            _copy((earlier if WXX <= field <= BULK else mid)[field, start:], rows[field])
        for field in (WXX, WXY, WYY, BULK, GUESS_UX, GUESS_UY):
            _copy(old[field, start:], rows[_OLD + field])

        for density in range(densities):
            total = rows[density]
            _copy(old[density, start:], total)
            for axis, stride in enumerate(strides):
                flux = faces[2 + axis * densities + density]
                ahead, behind = flux[start:], flux[start - stride :]
                for i in range(CHUNK):
                    total[i] -= ratio * (ahead[i] - behind[i])
        longitudinal = mid[ZZ, start:]
        for i in range(CHUNK):
            work[TT * CHUNK + i] -= stage.dt / stage.tau_mid * longitudinal[i]

        _set_courant(work, ratio)
        for i in range(_CARRIED * CHUNK, SCRATCH):
            work[i] = 0
        for axis, stride in enumerate(strides):
            for k in range(2):
                differentiate(mid[UX + k], start, stride, ONE / stage.dx, rows[_DU + 2 * axis + k])
            for k in range(4):
                advect(mid[WXX + k], start, stride, rows[_COURANT + axis], rows[_CARRIED + k])

        _guess(work, stage)
        _find_rest_frame(work, stage.tau_new)
        _look_up(work, table, first_row)
        _find_rest_frame(work, stage.tau_new)
        _copy(rows[UX], rows[GUESS_UX])
        _copy(rows[UY], rows[GUESS_UY])
        _relax(work, stage, couplings)
        _find_rest_frame(work, stage.tau_new)
        _set_stress_energy(work, stage.tau_new, np.bool_(False))
        for field in range(FIELDS):
            _copy(rows[field], new[field, start:])
    _fill_ghosts(new, ny, nx)
