"""TRENTo events of one system: many at once by their geometry alone, or one on a fine grid."""

from dataclasses import dataclass

import numpy as np

from littlebang.runners.initial import nucleons, thickness
from littlebang.runners.initial.nuclei import Nucleus
from littlebang.runners.initial.nucleons import Event, Rules, X, Y
from littlebang.runners.initial.thickness import Grid
from littlebang.runners.jit import kernel
from littlebang.runners.model import Array, SimulationError

SURVEYED = np.dtype(
    [("seed", np.uint64), ("b", float), ("npart", float), ("ncoll", float), ("mult", float)]
    + [(name, complex) for name in ("centre", "ecc2", "ecc3")]
)
"""An event is known by its `seed` and `b`. `mult` is the integral of T_R, and `centre` its x + iy."""
_GOLDEN = (np.sqrt(5) - 1) / 2
_MOST_TRIALS_PER_EVENT = 1000


@kernel
def _survey(rules: Rules, width: float, p: float, seeds: Array, bs: Array, event: Event, out: Array) -> int:
    """Fill `out` with the trials that collide. Returns their number."""
    spacing, count = 2 * thickness.TAIL * width / thickness.LANES, 0
    for trial in range(len(seeds)):
        if count == len(out):
            break
        participants = nucleons.generate(rules, seeds[trial], bs[trial], event)
        if participants > 0:
            grid = thickness.grid_around(event.nucleons, width, spacing)
            density = thickness.reduced_thickness(event.nucleons, width, p, grid)
            found = out[count]
            total, centre, found.ecc2, found.ecc3 = thickness.moments(density)
            found.mult = total * spacing**2
            found.centre = spacing * (centre + grid.left + 1j * grid.bottom)
            found.seed, found.b = seeds[trial], bs[trial]
            found.npart, found.ncoll = participants, event.state[0].collisions
            count += 1
    return count


@dataclass(frozen=True)
class Profile:
    """Densities [y, x] in fm^-2."""

    grid: Grid
    thickness: Array
    collisions: Array


class Collider:
    """Lengths are in fm, and `sigma_nn` in fm^2."""

    def __init__(
        self,
        pair: tuple[Nucleus, Nucleus],
        sigma_nn: float,
        *,
        p: float,
        k: float,
        width: float,
        min_distance: float = 0.0,
    ) -> None:
        self._p, self._width = float(p), float(width)
        reach, chances = nucleons.chances(sigma_nn, width)
        shapes = nucleons.shape_of(pair[0]), nucleons.shape_of(pair[1])
        self._rules = Rules(shapes, float(min_distance), reach, chances, float(k))
        self._event = nucleons.room(self._rules)
        self.max_b = pair[0].extent + pair[1].extent + reach

    def survey(self, count: int, rng: np.random.Generator, *, even: bool = False) -> Array:
        """Minimum-bias events as `SURVEYED`. With `even`, b^2 is spread evenly, from a random start."""
        found, filled, start, tried = np.zeros(count, SURVEYED), 0, rng.random(), 0
        while filled < count:
            if tried > _MOST_TRIALS_PER_EVENT * (filled + 100):
                raise SimulationError(f"Only {filled} of {tried} encounters have led to a collision.")
            seeds = rng.integers(2**64, size=4096, dtype=np.uint64)
            areas = (start + _GOLDEN * (tried + np.arange(4096))) % 1 if even else rng.random(4096)
            bs = self.max_b * np.sqrt(areas)
            filled += _survey(self._rules, self._width, self._p, seeds, bs, self._event, found[filled:])
            tried += len(seeds)
        return found

    def nucleons(self, event: np.void) -> tuple[tuple[Array, Array], Array]:
        """Those of a surveyed event, with its centre at the origin, and the pairs that collide."""
        nucleons.generate(self._rules, event["seed"], event["b"], self._event)
        for own in self._event.nucleons:
            own[X] -= event["centre"].real
            own[Y] -= event["centre"].imag
        return self._event.nucleons, self._event.pairs[:, : int(event["ncoll"])].astype(int)

    def profile(self, event: np.void, spacing: float, *, aligned: bool = False) -> Profile:
        """A surveyed event, with its centre at the origin. `aligned` turns its short axis to x."""
        nucleons.generate(self._rules, event["seed"], event["b"], self._event)
        both, places = self._event.nucleons, self._event.collisions[:, : int(event["ncoll"])]
        turn = np.exp(-0.5j * np.angle(-event["ecc2"])) if aligned else 1
        for own in (*both, places):
            z = (own[X] + 1j * own[Y] - event["centre"]) * turn
            own[X], own[Y] = z.real, z.imag
        grid = thickness.grid_around(both, self._width, spacing)
        reduced = thickness.reduced_thickness(both, self._width, self._p, grid)
        # Two nucleons overlap in a Gaussian that is narrower than either.
        narrow, ones = self._width / np.sqrt(2), np.ones(places.shape[1])
        collisions = thickness.deposit(places[X].copy(), places[Y].copy(), ones, narrow, grid)
        return Profile(grid, reduced, collisions.reshape(reduced.shape))

    def average(self, events: Array, spacing: float, *, aligned: bool) -> Profile:
        """The mean of the events' profiles and of their mirror images."""
        half = int((2 * self.max_b + thickness.TAIL * self._width) / spacing) + 2 * thickness.LANES
        total = np.zeros((2, 2 * half + 1, 2 * half + 1))
        for event in events:
            one = self.profile(event, spacing, aligned=aligned)
            part = total[:, half + one.grid.bottom :, half + one.grid.left :]
            part[:, : one.grid.rows, : one.grid.columns] += one.thickness, one.collisions
        total += total[:, ::-1]
        total = (total + total[:, :, ::-1]) / (4 * len(events))
        cut = int(np.argmax(total[0].max(axis=0) + total[0].max(axis=1) > 1e-7 * total[0].max()))
        total, size = total[:, cut : -cut or None, cut : -cut or None], 2 * (half - cut) + 1
        return Profile(Grid(spacing, cut - half, cut - half, size, size), total[0], total[1])
