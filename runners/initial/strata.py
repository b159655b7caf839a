"""Which events to evolve: a few out of a large pool of initial states, spread evenly over its entropy.

Each event of the pool has the same chance, so the choice has no bias. What the pool knows beyond the chosen
events is kept for `littlebang.runners.observables.centrality`.
"""

from typing import NamedTuple

import numpy as np

from littlebang.runners.initial.collider import Collider
from littlebang.runners.model import Array, Summary

EVERYTHING = (0.0, 100.0)
POOL_PER_EVENT = 128
"""Initial states in the pool for each event that is evolved, if the pool is of all centralities."""
CLASS_POOL_PER_EVENT = 32
"""The least number of them within a class."""
_LEAST_POOL = 512
_BITS = 32


class Choice(NamedTuple):
    events: Array
    """Surveyed events."""
    pool: Array
    """The `predictors` of all events that these were chosen from, in float16."""


def predictors(events: Array | Summary, precision: type = np.float16) -> Array:
    """(events, 3): what the final yields, v2 and v3 are nearly proportional to."""
    return np.abs(np.column_stack([events["mult"], events["ecc2"], events["ecc3"]])).astype(precision)


def class_members(
    collider: Collider, centrality: tuple[float, float], least: int, rng: np.random.Generator, pool: int = 0
) -> Array:
    """At least `least` events of a class, by falling entropy, out of at least `pool` minimum-bias ones."""
    size = max(pool, _LEAST_POOL, int(np.ceil((least + 1) * 100 / (centrality[1] - centrality[0]))))
    events = collider.survey(size, rng, even=True)
    return events[members(events["mult"], centrality, rng)]


def members(entropy: Array, centrality: tuple[float, float], rng: np.random.Generator) -> Array:
    """The indices of a class, by falling entropy. A random start rounds its edges without bias."""
    low, high = (np.multiply(centrality, len(entropy) / 100) + rng.random()).astype(int)
    return np.argsort(-entropy)[low:high]


def ranks(first: int, count: int, rng: np.random.Generator) -> Array:
    """Terms of van der Corput's sequence with its bits flipped at random: uniform, but never bunched."""
    indices = np.arange(first, first + count)
    mirrored = sum((indices >> bit & 1) << (_BITS - 1 - bit) for bit in range(_BITS))
    return (mirrored ^ rng.integers(2**_BITS)) / 2**_BITS


def choose(
    collider: Collider, centrality: tuple[float, float], at: Array, rng: np.random.Generator
) -> Choice:
    """The events at these `ranks` within a class."""
    pool = class_members(collider, centrality, CLASS_POOL_PER_EVENT * len(at), rng, POOL_PER_EVENT * len(at))
    return Choice(pool[(at * len(pool)).astype(int)], predictors(pool))


def choose_blindly(
    collider: Collider, centrality: tuple[float, float], count: int, rng: np.random.Generator
) -> Choice:
    """Independent events of a class, and no pool."""
    if centrality == EVERYTHING:
        return Choice(collider.survey(count, rng), np.zeros((0, 3), np.float16))
    pool = class_members(collider, centrality, CLASS_POOL_PER_EVENT * count, rng)
    return Choice(rng.choice(pool, count, replace=False), np.zeros((0, 3), np.float16))
