"""The temperature of a fluid through its life."""

import numpy as np
from scipy.ndimage import map_coordinates

from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.hydro.evolution import evolve
from littlebang.runners.hydro.layout import ENERGY
from littlebang.runners.hydro.solver import Fluid
from littlebang.runners.hydro.transport import Transport
from littlebang.runners.medium import History, Medium
from littlebang.runners.model import Array

_MARGIN = 1.0
"""fm."""


def history(medium: Medium, eos: EquationOfState, transport: Transport, coldest: float) -> History:
    """Until all is below `coldest`, on a grid that holds any light ray for as long as it is above that."""
    assert medium.collisions is not None
    frames: list[Medium] = []

    def watch(fluid: Fluid) -> None:
        frames.append(
            Medium(
                tau=fluid.tau,
                spacing=fluid.spacing,
                corner=fluid.corner,
                energy=fluid.fields[ENERGY].astype(float),
            )
        )

    def extent(own: Medium, present: Array) -> float:
        return float(
            np.maximum(*map(np.abs, np.broadcast_arrays(*own.coordinates())))[present].max(initial=0)
        )

    def on_grid(own: Medium, values: Array) -> Array:
        places = [(axis - corner) / own.spacing for corner in own.corner[::-1]]
        return map_coordinates(values, np.meshgrid(*places, indexing="ij"), order=1, mode="grid-constant")

    evolve(medium, eos, transport, coldest, watch=watch)
    hot = max(extent(own, own.energy > eos.energy_at_temperature(coldest)) for own in frames)
    born = extent(medium, medium.collisions > 1e-4 * medium.collisions.max())
    half = int((max(hot, born + medium.tau) + _MARGIN) / medium.spacing) + 1
    axis = medium.spacing * np.arange(-half, half + 1)
    temperature = np.array([on_grid(own, eos.temperature(own.energy)) for own in frames])
    return History(
        times=np.array([own.tau for own in frames]),
        axis=axis,
        temperature=temperature,
        collisions=on_grid(medium, medium.collisions),
    )
