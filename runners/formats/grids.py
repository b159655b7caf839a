"""Fields and surfaces as hydro programs write them."""

import warnings
from pathlib import Path

import numpy as np

from littlebang.runners.lorentz import resting_stress
from littlebang.runners.medium import Surface
from littlebang.runners.model import Array, ModelInputError
from littlebang.runners.units import HBARC


def _finite(path: Path, rows: Array) -> Array:
    if not (finite := np.isfinite(rows).all(axis=1)).all():
        raise ModelInputError(f"{path}: row {finite.argmin() + 1} holds a number that is not finite.")
    return rows


def text_rows(path: Path, columns: int | None = None) -> Array:
    """Numbers with spaces between. Lines that start with # are skipped."""
    try:
        with warnings.catch_warnings(action="ignore"):  # Of a file without rows.
            rows = np.loadtxt(path, ndmin=2)
    except ValueError as cause:
        raise ModelInputError(f"{path}: {str(cause).partition('; use')[0]}.") from None
    if columns and len(rows) and rows.shape[1] != columns:
        raise ModelInputError(f"{path}: there are {rows.shape[1]} columns, but there should be {columns}.")
    return _finite(path, rows.reshape(len(rows), columns or rows.shape[1]))


def binary_rows(path: Path, dtype: str, columns: int) -> Array:
    size, row = path.stat().st_size, columns * np.dtype(dtype).itemsize
    if size % row:
        raise ModelInputError(f"{path}, byte {size - size % row}: the last row is cut short.")
    return _finite(path, np.fromfile(path, dtype).reshape(-1, columns).astype(float))


def trento_header(path: Path) -> dict[str, float]:
    """b, npart, mult, e2 and the others, from an event in text."""
    with path.open(encoding="ascii", errors="replace") as file:
        lines = [file.readline().lstrip("#").split() for _ in range(12)]
    return {words[0]: float(words[2]) for words in lines if words[1:2] == ["="]}


def _planar(
    temperature: float, position: Array, normal: Array, u: Array, stress: Array, bulk: Array
) -> Surface:
    """`normal` lacks the factor tau. `stress` is pi^xx, pi^xy, pi^yy and tau^2 pi^eta eta."""
    zero, (xx, xy, yy, zz) = np.zeros(len(bulk)), stress.T
    velocity = np.column_stack([u, zero])
    return Surface(
        temperature=temperature,
        position=np.ascontiguousarray(position),
        normal=np.column_stack([normal, zero]) * position[:, :1],
        velocity=velocity,
        shear=np.ascontiguousarray(resting_stress(np.column_stack([xx, xy, zero, yy, zero, zz]), velocity)),
        bulk=np.ascontiguousarray(bulk),
    )


def read_osu_surface(path: Path, temperature: float, *, text: bool = False) -> Surface:
    rows = text_rows(path, 16) if text else binary_rows(path, "<f8", 16)
    if (fast := (speed2 := np.sum(rows[:, 6:8] ** 2, axis=1, keepdims=True)) >= 1).any():
        raise ModelInputError(f"{path}: in row {fast.argmax() + 1}, the flow is faster than light.")
    return _planar(
        temperature,
        rows[:, :3],
        rows[:, 3:6],
        rows[:, 6:8] / np.sqrt(1 - speed2),
        rows[:, 11:15],
        rows[:, 15],
    )


def read_music_surface(path: Path, temperature: float) -> Surface:
    """Of a boost-invariant run, in binary."""
    rows = binary_rows(path, "<f4", 34)
    stress = HBARC * rows[:, [22, 23, 25, 27]]
    return _planar(temperature, rows[:, :3], rows[:, 4:7], rows[:, 9:11], stress, HBARC * rows[:, 28])
