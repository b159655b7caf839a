"""The surface of constant energy density between two times, in two or three dimensions of space.

By the divergence theorem, the surface within a cell of space and time has the normal that closes the hot
parts of the cell's faces. Neighbours share those faces, so the surface is watertight whatever its shape.
Bit k of a corner's number is its place along axis k, and time is the last axis.
"""

from typing import NamedTuple

import numpy as np

from littlebang.runners.hydro import layout as at
from littlebang.runners.hydro.solver import Fluid
from littlebang.runners.jit import algebra, kernel, leaf
from littlebang.runners.model import Array

_FIELDS = at.ENERGY, at.UX, at.UY, at.WXX, at.WXY, at.WYY, at.BULK, at.UZ, at.WXZ, at.WYZ, at.LOAD, at.RATIO
_BATCH = 128
_MOST_BEND = 4.0
_MOST_LOAD = 1.25
"""Next to the vacuum, the load is a ratio of two errors."""


@algebra
def _hot_triangle(a: float, b: float, c: float) -> float:
    """The share of a triangle where the linear function with these corner values is positive."""
    low, high = min(a, b, c), max(a, b, c)
    middle = max(min(a, b), min(max(a, b), c))
    if high <= 0 or low > 0:
        return 1.0 if low > 0 else 0.0
    if middle <= 0:
        return high * high / ((high - low) * (high - middle))
    return 1 - low * low / ((high - low) * (middle - low))


@algebra
def _hot_tetrahedron(a: float, b: float, c: float, d: float) -> float:
    a, b, c, d = max(a, b), min(a, b), max(c, d), min(c, d)
    a, b, c, d = max(a, c), max(min(a, c), max(b, d)), min(min(a, c), max(b, d)), min(b, d)
    if b <= 0:
        hot, whole = max(a, 0.0) ** 3, (a - b) * (a - c) * (a - d)
    elif c <= 0:
        hot = a * b * (a * b - (a + b) * (c + d)) + c * d * (a * a + a * b + b * b)
        whole = (a - c) * (a - d) * (b - c) * (b - d)
    else:
        whole = (a - d) * (b - d) * (c - d) + 1e-100
        hot = whole + min(d, 0.0) ** 3
    return hot / max(whole, 1e-100)


@leaf
def _add_square(
    level: Array, corners: tuple[int, int, int], apex: Array | None, weight: float, out: Array
) -> None:
    """The hot share of a square, or of its pyramid. It is cut in four, so that no diagonal is preferred."""
    origin, one, other = corners
    first, second, third, fourth = (
        level[origin],
        level[origin + one],
        level[origin + one + other],
        level[origin + other],
    )
    for i in range(len(out)):
        a, b, c, d = first[i], second[i], third[i], fourth[i]
        centre = (a + b + c + d) / 4
        if apex is None:
            hot = _hot_triangle(a, b, centre) + _hot_triangle(b, c, centre)
            hot += _hot_triangle(c, d, centre) + _hot_triangle(d, a, centre)
        else:
            hot = _hot_tetrahedron(a, b, centre, apex[i]) + _hot_tetrahedron(b, c, centre, apex[i])
            hot += _hot_tetrahedron(c, d, centre, apex[i]) + _hot_tetrahedron(d, a, centre, apex[i])
        out[i] += weight / 4 * hot


@leaf
def _add_face(level: Array, axes: int, axis: int, side: int, apex: Array, out: Array) -> None:
    """The hot share of the lower face along an axis, or minus that of the upper one."""
    origin, sign = side << axis, 1.0 - 2 * side
    steps = 1 << (axis + 1) % axes, 1 << (axis + 2) % axes, 1 << (axis + 3) % axes
    if axes == 3:
        _add_square(level, (origin, steps[0], steps[1]), None, sign, out)
        return
    for corner in range(8):
        own = level[
            origin + (corner & 1) * steps[0] + (corner >> 1 & 1) * steps[1] + (corner >> 2) * steps[2]
        ]
        for i in range(len(out)):
            apex[i] = own[i] / 8 + (apex[i] if corner else 0.0)
    for k in range(6):
        square = origin + k // 3 * steps[k % 3], steps[(k + 1) % 3], steps[(k + 2) % 3]
        _add_square(level, square, apex, sign / 6, out)


@leaf
def _weigh_corners(level: Array, axes: int, weights: Array) -> None:
    """Weights that give the mean over the points where the surface cuts the edges."""
    cuts = 0
    for corner in range(1 << axes):
        weights[corner] = 0
    for low in range(1 << axes):
        for axis in range(axes):
            high = low | 1 << axis
            if (level[low] > 0) != (level[high] > 0):
                share = level[low] / (level[low] - level[high])
                weights[low] += 1 - share
                weights[high] += share
                cuts += 1
    for corner in range(1 << axes):
        weights[corner] /= cuts


@kernel
def _cut_cells(before: Array, after: Array, threshold: float, sizes: Array, strides: Array) -> Array:
    """Those with hot and cold corners, by their first one."""
    hot, spare, count = np.empty(len(before), np.uint8), np.empty(len(before), np.uint8), len(before)
    for i in range(count):
        hot[i] = (before[i] > np.float32(threshold)) + (after[i] > np.float32(threshold))
    for stride in strides:
        count, ahead = count - stride, hot[stride:]
        for i in range(count):
            spare[i] = hot[i] + ahead[i]
        hot, spare = spare, hot
    cells = np.nonzero(hot[:count] & np.uint8((2 << len(sizes)) - 1))[0]
    for axis in range(len(sizes) - 1):  # None wraps around an edge.
        cells = cells[cells // strides[axis] % sizes[axis] + 1 < sizes[axis]]
    return cells


@kernel
def _elements(before: Array, after: Array, threshold: float, sizes: Array, grid: Array) -> Array:
    """Rows: the place and the normal along each axis, then the other fields.

    The states are [field, cell], with the energy density first. `grid` has the first cell's place and sides.
    """
    strides, axes, fields = np.cumprod(sizes) // sizes, len(sizes) + 1, len(before) - 1
    cells = _cut_cells(before[0], after[0], threshold, sizes, strides)
    out, later = np.zeros((2 * axes + fields, len(cells))), 1 << len(strides)
    level, apex, weights = np.empty((2 * later, _BATCH)), np.empty(_BATCH), np.empty(2 * later)
    offsets = np.zeros(2 * later, np.int64)
    for corner in range(2 * later):
        for axis, stride in enumerate(strides):
            offsets[corner] += (corner >> axis & 1) * stride
    for first in range(0, len(cells), _BATCH):
        batch = cells[first : first + _BATCH]
        for corner, offset in enumerate(offsets):
            energy = after[0] if corner & later else before[0]
            for i, cell in enumerate(batch):
                level[corner, i] = np.log(energy[cell + offset] / threshold)
        for face in range(2 * axes):
            _add_face(level, axes, face // 2, face % 2, apex, out[axes + face // 2][first : first + _BATCH])
        for i, cell in enumerate(batch):
            _weigh_corners(level[:, i], axes, weights)
            for corner, weight in enumerate(weights):
                if weight:
                    state, place = after if corner & later else before, np.uint64(cell + offsets[corner])
                    for axis in range(axes):
                        out[axis, first + i] += weight * (corner >> axis & 1)
                    for field in range(fields):
                        out[2 * axes + field, first + i] += weight * state[1 + field, place]
    tau = out[axes - 1] = grid[0, -1] + grid[1, -1] * out[axes - 1]
    for axis in range(axes):
        if axis < axes - 1:
            out[axis] = grid[0, axis] + grid[1, axis] * (out[axis] + cells // strides[axis] % sizes[axis])
        out[axes + axis] *= grid[1].prod() / grid[1, axis]
        if axes == 3 or axis != 2:  # The other faces extend along eta.
            out[axes + axis] *= tau
    return out


def _undo_curvature(energy: Array) -> None:
    """Between the points, linear interpolation misses ln e by a twelfth of its second differences on average.

    Without this, the coarse grids of three dimensions would lose 2% of the energy at the surface.
    """
    level, bend = np.log(energy), np.zeros_like(energy)
    for axis in range(level.ndim):
        bend.swapaxes(0, axis)[1:-1] += np.diff(level.swapaxes(0, axis), 2, axis=0)
    energy *= np.exp(bend.clip(-_MOST_BEND, _MOST_BEND) / -12)


class Elements(NamedTuple):
    """As in `Surface`, with eta as a fourth coordinate if there is one. Stresses are over the enthalpy."""

    position: Array
    normal: Array
    velocity: Array
    shear: Array
    bulk: Array
    load: Array
    ratio: Array


class SurfaceFinder:
    """Collects the elements where the energy density is `energy`."""

    def __init__(self, energy: float, dimensions: int) -> None:
        self.threshold, self._dimensions = float(np.float32(energy)), dimensions
        self._fields = list(_FIELDS if dimensions == 3 else _FIELDS[: at.planar(_FIELDS[:-1])])
        self._real = np.float32 if dimensions == 3 else np.float64
        self._found: list[Array] = [np.empty((2 * dimensions + 1 + len(self._fields), 0), self._real)]
        self._tau, self._before = np.nan, np.empty(0)

    def start(self, fluid: Fluid) -> None:
        """Take this state as the earlier one."""
        self._tau, self._before = fluid.tau, np.ascontiguousarray(fluid.fields[self._fields])
        if self._dimensions == 3:
            _undo_curvature(self._before[0])
            load = self._before[_FIELDS.index(at.LOAD)]
            load.clip(-_MOST_LOAD, _MOST_LOAD, out=load)

    def add(self, fluid: Fluid) -> None:
        """Search from the earlier state up to this one, which is on the same grid and takes its place."""
        tau, before = self._tau, self._before
        self.start(fluid)
        earlier, later = before.reshape(len(before), -1), self._before.reshape(len(before), -1)
        grid = np.array([(*fluid.corner, tau), (*fluid.spacings, fluid.tau - tau)])
        found = _elements(earlier, later, self.threshold, np.array(before.shape[:0:-1]), grid)
        self._found.append(found.astype(self._real, copy=False))

    def elements(self) -> Elements:
        axes, found = self._dimensions + 1, np.concatenate(self._found, axis=1)
        self._found, zero = [found], np.zeros_like(found[0])
        (*place, tau), (*normal, timelike) = found[:axes], found[axes : 2 * axes]
        own = dict.fromkeys(_FIELDS, zero) | dict(zip(self._fields[1:], found[2 * axes :], strict=True))
        shear = [
            *(own[field] for field in (at.WXX, at.WXY, at.WXZ, at.WYY, at.WYZ)),
            -own[at.WXX] - own[at.WYY],
        ]
        return Elements(
            position=np.column_stack([tau, *place]),
            normal=np.column_stack([timelike, *normal, zero][:4]),
            velocity=np.column_stack([own[field] for field in at.VELOCITY]),
            shear=np.column_stack(shear),
            bulk=own[at.BULK],
            load=own[at.LOAD],
            ratio=own[at.RATIO],
        )
