"""Space-filling designs in the unit cube, as arrays of shape (points, dimensions)."""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import qmc

from littlebang.analysis.arrays import Array
from littlebang.analysis.settings import DesignSettings

_ROUNDS = 100
_SWAPS_PER_ROUND = 40


def sobol(points: int, dimensions: int, rng: np.random.Generator) -> Array:
    """The start of a scrambled Sobol sequence, so a larger design begins with the smaller one."""
    return qmc.Sobol(dimensions, rng=rng).random_base2(max(points - 1, 0).bit_length())[:points]


def maximin_latin_hypercube(points: int, dimensions: int, rng: np.random.Generator) -> Array:
    """A Latin hypercube of cell centres whose closest points have been moved apart.

    The most crowded points swap a coordinate with a random partner, and a swap stays if the pair's nearest
    neighbour is then further away. The search works on integers, so every CPU finds the same design.
    """
    cells = np.column_stack([rng.permutation(points) for _ in range(dimensions)])

    def clearance(pair: list[int]) -> int:
        offsets = cells - cells[pair, None]
        squared = np.einsum("pnd,pnd->pn", offsets, offsets)
        return int(squared[squared > 0].min())

    for _ in range(_ROUNDS):
        nearest = KDTree(cells).query(cells, k=2)[0][:, 1]
        for point in np.resize(np.argsort(nearest, kind="stable")[:10], _SWAPS_PER_ROUND):
            pair, axis = [int(point), int(rng.integers(points))], rng.integers(dimensions)
            before = clearance(pair)
            cells[pair, axis] = cells[pair[::-1], axis]
            if clearance(pair) <= before:
                cells[pair, axis] = cells[pair[::-1], axis]
    return (cells + 0.5) / points


METHODS = {"sobol": sobol, "lhs": maximin_latin_hypercube}


def draw_design(settings: DesignSettings, dimensions: int, seed: int) -> tuple[Array, Array]:
    """The training and validation points. Each has its own stream, so neither moves when the other grows."""
    training = METHODS[settings.method](settings.points, dimensions, np.random.default_rng([seed, 1]))
    return training, sobol(settings.validation, dimensions, np.random.default_rng([seed, 2]))
