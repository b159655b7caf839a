"""The steps of an update that need no neighbours, for `CHUNK` cells in one scratch array.

Every loop has constant offsets and a constant length, so the compiler can prove that nothing overlaps and
vectorises all of them. The length of `Stage.sides` is part of its type. So each function is compiled once
for two dimensions, where the terms along eta vanish, and once for three.
"""

from typing import NamedTuple

import numpy as np

from littlebang.runners.hydro import cell, lookup
from littlebang.runners.hydro import layout as at
from littlebang.runners.hydro.layout import CHUNK, ENERGY, FIELDS, GUESS, RATIO, TT, VELOCITY
from littlebang.runners.hydro.lookup import Lookup
from littlebang.runners.jit import algebra, inline, leaf
from littlebang.runners.model import Array
from littlebang.runners.tensors import HALF, ONE, ZERO, Real, Tensor, Vector, add, dot, scale, shift, times

# Blocks of scratch rows: the new state, the state that gives the rates, the state at the start, what the flow
# carries, the derivatives of the velocity, and the velocity in cells per step.
NEW, MID, OLD = 0, FIELDS, 2 * FIELDS
CARRIED, SLOPES, COURANT = 3 * FIELDS, 4 * FIELDS, 4 * FIELDS + 9
SCRATCH = (COURANT + 3) * CHUNK

_MOMENTUM = at.TX, at.TY, at.TZ
_RESOLVED = np.float32(0.7)
"""The largest change of the flow's rapidity across a cell that is still smooth."""
_SOFTEST = np.float32(0.13)
"""A p / e that only cold baryons fall below."""


class Stage(NamedTuple):
    """The scalars of a stage, in the precision of the fields."""

    tau_mid: Real
    """When the rates are taken."""
    tau_new: Real
    dt: Real
    reach: Real
    """How far to extrapolate the stresses for a first guess, in units of their last change."""
    floor: Real
    """Energy density of the vacuum."""
    dilute: Real
    """Energy density below which the limits on the stresses close."""
    sides: tuple[Real, ...]
    """Of a cell at `tau_mid`, in fm, along each axis that the grid has."""


@inline
def deep(stage: Stage) -> bool:
    return len(stage.sides) == 3


@algebra
def _get(work: Array, row: int, i: int) -> Real:
    return work[row * CHUNK + i]


@algebra
def _put(work: Array, row: int, i: int, value: Real) -> None:
    work[row * CHUNK + i] = value


@algebra
def _vector(work: Array, block: int, rows: tuple[int, int, int], i: int, stage: Stage) -> Vector:
    z = _get(work, block + rows[2], i) if deep(stage) else ZERO
    return _get(work, block + rows[0], i), _get(work, block + rows[1], i), z


@algebra
def _set_vector(work: Array, rows: tuple[int, int, int], i: int, stage: Stage, vector: Vector) -> None:
    _put(work, rows[0], i, vector[0])
    _put(work, rows[1], i, vector[1])
    if deep(stage):
        _put(work, rows[2], i, vector[2])


@algebra
def _stresses(work: Array, block: int, i: int, stage: Stage) -> tuple[Tensor, Real]:
    xx, xy, xz = _vector(work, block, (at.WXX, at.WXY, at.WXZ), i, stage)
    yy, b, yz = _vector(work, block, (at.WYY, at.BULK, at.WYZ), i, stage)
    return (xx, xy, xz, yy, yz, -xx - yy), b


@algebra
def _set_stresses(work: Array, i: int, w: Tensor, b: Real, stage: Stage, roughness: Real) -> None:
    """The limits close in thin matter, in cold baryons, and where the grid does not resolve the flow.

    Large stresses there would feed a ripple from cell to cell, which heats the fluid without end.
    """
    e = _get(work, MID + ENERGY, i)
    weight = e * e / ((e * e + stage.dilute * stage.dilute) * (ONE + roughness * roughness))
    if deep(stage):
        weight *= min(ONE, _get(work, MID + RATIO, i) / _SOFTEST) ** 2
    w, b = cell.regulate(w, b, weight)
    first = cell.flush(w[0], ONE), cell.flush(w[1], ONE), cell.flush(w[2], ONE)
    second = cell.flush(w[3], ONE), cell.flush(b, ONE), cell.flush(w[4], ONE)
    _set_vector(work, (at.WXX, at.WXY, at.WXZ), i, stage, first)
    _set_vector(work, (at.WYY, at.BULK, at.WYZ), i, stage, second)


@leaf
def guess(work: Array, stage: Stage) -> None:
    """Repair the new densities, and start from extrapolated stresses. Their rows hold the earlier ones."""
    for i in range(CHUNK):
        energy, momentum = _get(work, TT, i), _vector(work, NEW, _MOMENTUM, i, stage)
        new_energy, new_momentum = cell.make_timelike(energy, momentum, stage.floor * stage.tau_new)
        moved = shift(new_momentum, -ONE, momentum)
        _put(work, at.REPAIR, i, new_energy - energy + abs(moved[0]) + abs(moved[1]) + abs(moved[2]))
        _put(work, TT, i, new_energy)
        _set_vector(work, _MOMENTUM, i, stage, new_momentum)
        if deep(stage):
            _put(work, at.JT, i, cell.flush(_get(work, at.JT, i), new_energy))

        w, b = _stresses(work, MID, i, stage)
        earlier_w, earlier_b = _stresses(work, NEW, i, stage)
        ahead = add(scale(ONE + stage.reach, w), -stage.reach, earlier_w)
        _set_stresses(work, i, ahead, b + stage.reach * (b - earlier_b), stage, ZERO)


@leaf
def find_rest_frame(work: Array, stage: Stage) -> None:
    tau = stage.tau_new
    for i in range(CHUNK):
        w, b = _stresses(work, NEW, i, stage)
        energy, momentum = _get(work, TT, i) / tau, times(ONE / tau, _vector(work, NEW, _MOMENTUM, i, stage))
        # A guess left over from a far denser state would tilt the flow by any angle.
        e, u = min(_get(work, ENERGY, i), energy), _vector(work, NEW, VELOCITY, i, stage)
        e, u = cell.landau_step(energy, momentum, e, u, _get(work, RATIO, i), w, b)
        _put(work, ENERGY, i, e)
        _set_vector(work, VELOCITY, i, stage, u)
        if deep(stage):
            _put(work, at.LOAD, i, _get(work, at.JT, i) / (tau * e * np.sqrt(ONE + dot(u, u))))


@leaf
def look_up(work: Array, table: Lookup, stage: Stage) -> None:
    for i in range(CHUNK):
        row = lookup.energy_place(table, _get(work, ENERGY, i))
        if deep(stage):
            column = lookup.load_place(table, _get(work, at.LOAD, i))
            _put(work, RATIO, i, lookup.blend(table, row, column, 0))
            nearest = column[0] + np.uint64(column[1] > HALF)
            for quantity in range(1, at.REPAIR - RATIO):
                _put(work, RATIO + quantity, i, lookup.read(table, row, nearest, quantity))
        else:
            for quantity in range(at.REPAIR - RATIO):
                _put(work, RATIO + quantity, i, lookup.read(table, row, np.uint64(0), quantity))


@leaf
def set_courant(work: Array, stage: Stage) -> None:
    for i in range(CHUNK):
        u = _vector(work, MID, VELOCITY, i, stage)
        v = times(stage.dt / np.sqrt(ONE + dot(u, u)), u)
        courant = v[0] / stage.sides[0], v[1] / stage.sides[1], v[2] / stage.sides[-1]
        _set_vector(work, (COURANT, COURANT + 1, COURANT + 2), i, stage, courant)


@leaf
def relax(work: Array, stage: Stage, couplings: cell.Couplings) -> None:
    """Advance the stresses. The new velocity is known by now, so its time derivative is centred."""
    for i in range(CHUNK):
        u = _vector(work, MID, VELOCITY, i, stage)
        gamma = np.sqrt(ONE + dot(u, u))
        change = shift(_vector(work, NEW, VELOCITY, i, stage), -ONE, _vector(work, OLD, GUESS, i, stage))
        du_dtau = times(ONE / stage.dt, change)
        du_dx, du_dy = _vector(work, SLOPES, (0, 1, 2), i, stage), _vector(work, SLOPES, (3, 4, 5), i, stage)
        du_dz = _vector(work, SLOPES, (6, 7, 8), i, stage) if deep(stage) else (ZERO, ZERO, ZERO)
        gradient, precession = cell.kinematics(u, du_dtau, du_dx, du_dy, du_dz, ONE / stage.tau_mid)
        across = dot(du_dtau, du_dtau) * min(stage.sides[0], stage.sides[-1]) ** 2
        across += (dot(du_dx, du_dx) + dot(du_dy, du_dy)) * stage.sides[0] ** 2
        roughness = (across + dot(du_dz, du_dz) * stage.sides[-1] ** 2) / (_RESOLVED * gamma) ** 2
        w, b = _stresses(work, MID, i, stage)
        shear_rate = _get(work, MID + at.SHEAR_RATE, i)
        local = _get(work, MID + at.CS2, i), shear_rate, _get(work, MID + at.BULK_MODULUS, i)
        push_w, push_b = cell.driving(gradient, precession, w, b, local, couplings)

        proper = stage.dt / gamma
        old_w, old_b = _stresses(work, OLD, i, stage)
        carried_w, carried_b = _stresses(work, CARRIED, i, stage)
        left, gained = cell.decay(proper * shear_rate)
        w = add(scale(left, old_w), gained, add(carried_w, proper, push_w))
        left, gained = cell.decay(proper * _get(work, MID + at.BULK_RATE, i))
        _set_stresses(work, i, w, left * old_b + gained * (carried_b + proper * push_b), stage, roughness)


@leaf
def set_currents(work: Array, stage: Stage, densities_too: np.bool_) -> None:
    for i in range(CHUNK):
        w, b = _stresses(work, NEW, i, stage)
        e, u = stage.tau_new * _get(work, ENERGY, i), _vector(work, NEW, VELOCITY, i, stage)
        energy, momentum, flux = cell.stress_energy(e, u, _get(work, RATIO, i), w, b)
        _set_vector(work, (at.XX, at.XY, at.XZ), i, stage, (flux[0], flux[1], flux[2]))
        _set_vector(work, (at.YY, at.ZZ, at.YZ), i, stage, (flux[3], flux[5], flux[4]))
        if deep(stage):
            _set_vector(work, (at.JX, at.JY, at.JZ), i, stage, times(e * _get(work, at.LOAD, i), u))
        if densities_too:
            _put(work, TT, i, energy)
            _set_vector(work, _MOMENTUM, i, stage, momentum)
            if deep(stage):
                _put(work, at.JT, i, e * _get(work, at.LOAD, i) * np.sqrt(ONE + dot(u, u)))
