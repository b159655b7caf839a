"""Draws an index in constant time, by the guide table of Chen and Asau."""

from typing import NamedTuple

import numpy as np

from littlebang.runners.jit import algebra
from littlebang.runners.model import Array


class Choice(NamedTuple):
    cumulative: Array
    guide: Array


def choice(weights: Array) -> Choice:
    cumulative = np.concatenate([[0], np.cumsum(weights)])
    cumulative /= cumulative[-1]
    starts = np.ceil(cumulative[1:] * len(weights)).astype(np.int64)
    return Choice(
        cumulative, np.bincount(starts, minlength=len(weights)).cumsum()[: len(weights)].astype(np.uint32)
    )


def choices(weights: Array) -> Choice:
    """One for each row, all in one. That of row k out of n takes the uniform numbers from k / n on."""
    return choice((weights / weights.sum(axis=-1, keepdims=True)).ravel())


@algebra
def choose(among: Choice, uniform: float) -> int:
    index = np.int64(among.guide[np.uint64(uniform * len(among.guide))])
    while among.cumulative[np.uint64(index + 1)] <= uniform:
        index += 1
    return index  # type: ignore[return-value]


@algebra
def choose_in(among: Choice, row: int, width: int, uniform: float) -> int:
    """From a row of `choices`. Rounding cannot lead into another."""
    return choose(among, (row + 1e-8 + (1 - 2e-8) * uniform) * width / len(among.guide))


@algebra
def within(among: Choice, index: np.uint64, uniform: float) -> float:
    """Where a uniform number fell within its bin, which is a new uniform number."""
    low = among.cumulative[index]
    return (uniform - low) / (among.cumulative[index + np.uint64(1)] - low)
