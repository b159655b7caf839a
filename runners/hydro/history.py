"""The temperature of a fluid through its life."""

import numpy as np

from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.hydro.evolution import evolve
from littlebang.runners.hydro.layout import ENERGY
from littlebang.runners.hydro.solver import Fluid
from littlebang.runners.hydro.stage import Hydro
from littlebang.runners.medium import History, Medium, Surface
from littlebang.runners.model import Array

_MARGIN = 1.0
"""fm."""


def _extent(own: Medium, present: Array) -> float:
    x, y = own.coordinates()
    return float(np.abs([*x[present.any(axis=0)], *y[present.any(axis=1), 0]]).max(initial=0))


def on_grid(own: Medium, values: Array, axis: Array) -> Array:
    x, y = (np.maximum(1 - np.abs(axis - each.reshape(-1, 1)) / own.spacing, 0) for each in own.coordinates())
    return y.T @ values @ x


def with_history(
    medium: Medium, eos: EquationOfState, hydro: Hydro, coldest: float
) -> tuple[Surface, History]:
    """The history lasts until all is below `coldest`. Its grid holds all that is hotter, and all starts."""
    assert medium.collisions is not None
    frames: list[Medium] = []

    def watch(fluid: Fluid) -> None:
        energy = fluid.fields[ENERGY].astype(float)
        frames.append(Medium(tau=fluid.tau, spacing=fluid.spacing, corner=fluid.corner, energy=energy))

    surface = evolve(medium, eos, hydro, min(coldest, hydro.switch_temperature), watch=watch)
    if coldest < hydro.switch_temperature:
        surface = hydro.run(medium, eos)
    threshold = eos.energy_at_temperature(coldest)
    hot = max(_extent(own, own.energy > threshold) for own in frames)
    born = _extent(medium, medium.collisions > 1e-4 * medium.collisions.max())
    half = int((max(hot, born + medium.tau) + _MARGIN) / medium.spacing) + 1
    axis = medium.spacing * np.arange(-half, half + 1)
    return surface, History(
        times=np.array([own.tau for own in frames]),
        axis=axis,
        temperature=np.array([on_grid(own, eos.temperature(own.energy), axis) for own in frames]),
        collisions=on_grid(medium, medium.collisions, axis),
    )
