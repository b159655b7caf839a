"""Random numbers for kernels that give every event a stream of its own."""

from typing import Any

import numpy as np

from littlebang.runners.jit import inline


@inline
def uniform(state: Any) -> float:
    """A number in (0, 1), from the SplitMix64 generator of Steele, Lea and Flood.

    `state` is a record with the 64-bit field `random`.
    """
    state.random += np.uint64(0x9E3779B97F4A7C15)
    bits = state.random
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return (float(np.int64((bits ^ (bits >> np.uint64(31))) >> np.uint64(12))) + 0.5) * 2.0**-52
