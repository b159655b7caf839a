"""The switching surface between two time steps.

By the divergence theorem, the surface within a cell of (tau, y, x) has the normal that closes the hot parts
of the cell's faces. Neighbours share those faces, so the surface is watertight whatever its shape.
"""

import numpy as np

from littlebang.runners.hydro.layout import BULK, ENERGY, UX
from littlebang.runners.jit import inline, kernel, leaf
from littlebang.runners.medium import Surface
from littlebang.runners.model import Array

# An element's columns: its place in the grid and its normal, both in cells along (x, y, tau), then fields.
_PLACE, _NORMAL, _FIELDS = 0, 3, 6
_COLUMNS = _FIELDS + BULK + 1 - UX


@inline
def _hot_triangle(a: float, b: float, c: float) -> float:
    """The share of a triangle where the linear function with these corner values is positive."""
    low, high = min(a, b, c), max(a, b, c)
    middle = max(min(a, b), min(max(a, b), c))
    if high <= 0 or low > 0:
        return 1.0 if low > 0 else 0.0
    if middle <= 0:
        return high * high / ((high - low) * (high - middle))
    return 1 - low * low / ((high - low) * (middle - low))


@inline
def _hot_face(level: Array, origin: int, one: int, other: int) -> float:
    """The hot share of a face, cut into four triangles so that no diagonal is preferred."""
    a, b, c, d = level[origin], level[origin + one], level[origin + one + other], level[origin + other]
    centre = (a + b + c + d) / 4
    halves = _hot_triangle(a, b, centre) + _hot_triangle(b, c, centre)
    return (halves + _hot_triangle(c, d, centre) + _hot_triangle(d, a, centre)) / 4


@leaf
def _element(
    before: Array, after: Array, y: int, x: int, threshold: float, corners: Array, out: Array
) -> None:
    """Place and fields are means over the edges that the surface cuts. Bit k of a corner is its axis k."""
    level = corners[0]
    for corner in range(8):
        fields = after if corner & 4 else before
        row, column = y + (corner >> 1 & 1), x + (corner & 1)
        level[corner] = np.log(fields[ENERGY, row, column] / threshold)
        for field in range(_COLUMNS - _FIELDS):
            corners[1 + field, corner] = fields[UX + field, row, column]

    cuts = 0
    for axis in range(3):
        step, one, other = 1 << axis, 1 << (axis + 1) % 3, 1 << (axis + 2) % 3
        out[_NORMAL + axis] = _hot_face(level, 0, one, other) - _hot_face(level, step, one, other)
        for low in (0, one, other, one + other):
            if (level[low] > 0) != (level[low + step] > 0):
                share = level[low] / (level[low] - level[low + step])
                cuts += 1
                for k in range(3):
                    out[_PLACE + k] += share if k == axis else low >> k & 1
                for field in range(_COLUMNS - _FIELDS):
                    values = corners[1 + field]
                    out[_FIELDS + field] += values[low] + share * (values[low + step] - values[low])
    for column in range(_COLUMNS):
        if not _NORMAL <= column < _FIELDS:
            out[column] /= cuts
    out[_PLACE] += x
    out[_PLACE + 1] += y


@kernel
def _elements(before: Array, after: Array, threshold: float, rows: Array, columns: Array) -> Array:
    out = np.zeros((len(rows), _COLUMNS))
    corners = np.empty((1 + _COLUMNS - _FIELDS, 8))
    for i in range(len(rows)):
        _element(before, after, rows[i], columns[i], threshold, corners, out[i])
    return out


class SurfaceFinder:
    """Collects the elements where the energy density is `energy`."""

    def __init__(self, *, temperature: float, energy: float, pressure: float) -> None:
        self._temperature, self._enthalpy = temperature, energy + pressure
        self.threshold = float(np.float32(energy))
        self._found = [np.empty((0, _COLUMNS))]

    def add(
        self, before: Array, after: Array, corner: tuple[float, float, float], dx: float, dt: float
    ) -> None:
        """Search between two states [field, y, x]. `corner` is (x, y, tau) of `before[:, 0, 0]`."""
        hot = (before[ENERGY] > self.threshold).view(np.uint8) + (after[ENERGY] > self.threshold)
        hot = hot[1:] + hot[:-1]
        rows, columns = np.divmod(np.flatnonzero((hot[:, 1:] + hot[:, :-1]) & 7), hot.shape[1] - 1)
        found = _elements(before, after, self.threshold, rows, columns)
        sides = np.array([dx, dx, dt])
        found[:, _PLACE:_NORMAL] = corner + sides * found[:, _PLACE:_NORMAL]
        found[:, _NORMAL:_FIELDS] *= dx * dx * dt / sides
        self._found.append(found)

    def surface(self) -> Surface:
        x, y, tau, nx, ny, nt, ux, uy, wxx, wxy, wyy, bulk = np.concatenate(self._found).T
        zero = np.zeros_like(tau)
        return Surface(
            temperature=self._temperature,
            position=np.column_stack([tau, x, y]),
            normal=np.column_stack([nt, nx, ny, zero]) * tau[:, None],
            velocity=np.column_stack([ux, uy, zero]),
            shear=np.column_stack([wxx, wxy, zero, wyy, zero, -wxx - wyy]) * self._enthalpy,
            bulk=bulk * self._enthalpy,
        )
