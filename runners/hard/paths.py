"""Light rays through a medium, and how long each sees each time and temperature of the rate tables."""

from typing import NamedTuple

import numpy as np

from littlebang.runners.hard.interpolation import basis, stencil
from littlebang.runners.hard.tables import TEMPERATURES, TIMES
from littlebang.runners.jit import inline, kernel
from littlebang.runners.medium import History
from littlebang.runners.model import Array, SimulationError

ANGLES = 2 * np.pi * (np.arange(16) + 0.5) / 16
STEP = 0.1
"""fm."""
_STARTS_APART = {True: 0.6, False: 0.3}
"""fm, by whether paths are whole. If not, the suppression jumps at the medium's edge."""
_FEW_COLLISIONS = 1e-4
"""The share of the peak below which a start is left out."""
_FIRST_TIME, _TIME_STEP = np.log(TIMES[0]), np.log(TIMES[1] / TIMES[0])
_COLDEST, _TEMPERATURE_STEP = np.log(TEMPERATURES[0]), np.log(TEMPERATURES[1] / TEMPERATURES[0])


class Paths(NamedTuple):
    weights: Array
    """[start], adding up to 1. Each start has a path at each of `ANGLES`."""
    stays: Array
    """[start and angle, row of a table]: fm."""


@inline
def _temperature(frames: Array, time: float, y: float, x: float) -> float:
    """The arguments count grid points. Outside all is cold."""
    if not (0 <= x < frames.shape[2] - 1 and 0 <= y < frames.shape[1] - 1):
        return 0.0
    n, j, i, total = min(int(time), len(frames) - 2), int(y), int(x), 0.0
    for frame, share in ((n, n + 1 - time), (n + 1, time - n)):
        low = frames[frame, j, i] + (x - i) * (frames[frame, j, i + 1] - frames[frame, j, i])
        high = frames[frame, j + 1, i] + (x - i) * (frames[frame, j + 1, i + 1] - frames[frame, j + 1, i])
        total += share * (low + (y - j) * (high - low))
    return total


@kernel
def _trace(
    frames: Array, times: Array, places: Array, starts: Array, speeds: Array, coldest: float, whole: bool
) -> Array:
    """`places` are the `times` among the frames. Lengths across the beam count grid points."""
    stays = np.zeros((len(starts), len(speeds), len(TIMES), len(TEMPERATURES)), np.float32)
    middles = (np.log((times[1:] + times[:-1]) / 2) - _FIRST_TIME) / _TIME_STEP
    for start in range(len(starts)):
        for angle in range(len(speeds)):
            (y, x), (vy, vx), before = starts[start], speeds[angle], 0.0
            for step, time in enumerate(times):
                now = _temperature(frames, places[step], y + vy * time, x + vx * time)
                hot, cold, before = max(now, before), min(now, before), now
                if now <= coldest and not whole:
                    break
                if not step or hot <= coldest:
                    continue
                length = STEP if cold > coldest else STEP * (hot - coldest) / (hot - cold)
                mean = (np.log((hot + max(cold, coldest)) / 2) - _COLDEST) / _TEMPERATURE_STEP
                row, in_time = stencil(middles[step - 1], len(TIMES))
                column, in_temperature = stencil(mean, len(TEMPERATURES))
                for n in range(4):
                    for m in range(4):
                        stays[start, angle, row + n, column + m] += length * in_time[n] * in_temperature[m]
    return stays.reshape(len(starts) * len(speeds), -1)


def _check(history: History, coldest: float) -> None:
    frames, times = history.temperature, history.times
    if (last := frames[-1].max()) > coldest * (1 + 1e-3):
        raise SimulationError(
            f"The temperature history ends at {times[-1]:.3g} fm with {last:.3g} GeV, but partons lose "
            f"energy down to {coldest:g} GeV."
        )
    if max(frames[:, [0, -1]].max(), frames[:, :, [0, -1]].max()) > coldest:
        raise SimulationError("The medium is still hot at the edge of the temperature history.")
    if not (hottest := frames.max()) <= TEMPERATURES[-1]:
        raise SimulationError(
            f"The medium reaches {hottest:.3g} GeV, but the rates of energy loss end at {TEMPERATURES[-1]:g} "
            "GeV. Start the fluid later."
        )
    if not TIMES[0] <= times[0] <= times[-1] <= TIMES[-1]:
        raise SimulationError(
            f"The medium lasts from {times[0]:g} to {times[-1]:g} fm, but the rates of energy loss cover "
            f"{TIMES[0]:g} to {TIMES[-1]:g} fm."
        )


def trace(history: History, coldest: float, *, whole: bool = True) -> Paths:
    """Unless it is `whole`, a path ends with the last step before it first meets cold matter."""
    _check(history, coldest)
    axis, half = history.axis, int(history.axis[-1] / _STARTS_APART[whole]) + 2
    lattice = _STARTS_APART[whole] * np.arange(-half, half + 1)
    # These weights interpolate the suppression between the starts, so the collisions keep their lumps.
    sharing = basis(lattice, axis)
    weights = sharing.T @ history.collisions @ sharing
    used, spacing = np.abs(weights) > _FEW_COLLISIONS * weights.max(), axis[1] - axis[0]
    times = np.arange(history.times[0], history.times[-1] + STEP, STEP)
    stays = _trace(
        np.ascontiguousarray(history.temperature[[0, 0]] if len(history.times) < 2 else history.temperature),
        times,
        np.interp(times, history.times, np.arange(len(history.times))),
        (lattice[np.argwhere(used)] - axis[0]) / spacing,
        np.column_stack([np.sin(ANGLES), np.cos(ANGLES)]) / spacing,
        coldest,
        whole,
    )
    return Paths(weights[used] / weights[used].sum(), stays)
