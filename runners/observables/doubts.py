"""What a user has to know of a value with thin statistics."""

from typing import NamedTuple

import numpy as np

from littlebang.runners.observables.catalog import Observable
from littlebang.runners.observables.tally import Jackknife


class Count(NamedTuple):
    """What brings more statistics, and its value."""

    name: str
    value: int


def _noise(count: Count, row: Observable, value: float, error: float) -> str:
    if np.isnan(value + error):
        lacking = "a value" if np.isnan(value) else "an error"
        return (
            f"{row.place}: too few hadrons for {lacking} of {row.name}. Raise {count.name}, unless the "
            "matter is too cold to emit any."
        )
    if row.kind.root == 1 or value >= 0:
        return ""
    wrong = (
        f"{row.place}: the cumulant of {row.name} has the wrong sign, so the value is minus the root of "
        "its size."
    )
    if -value > 2 * error:
        return wrong
    # A round number, so that the warnings of many points are the same.
    needed = count.value * 4 ** np.ceil(np.log2(min(2 * error / -value, 32)))
    return f"{wrong} To tell that size from zero, raise {count.name} to about {needed:.0f}."


def _divisor(count: Count, row: Observable, sums: Jackknife) -> str:
    if not any(sums[row.bins[n]][0] < 2 * sums.error(sums[row.bins[n]]) for n in row.kind.divisors):
        return ""
    return (
        f"{row.place}: {row.name} is divided by a cumulant that is negative or within two errors of zero, so "
        f"it means little. Raise {count.name}."
    )


def doubt(count: Count, row: Observable, sums: Jackknife, value: float, error: float) -> str:
    """Why a value means little, if it does. The arguments are those before any root is taken."""
    return _noise(count, row, value, error) or _divisor(count, row, sums)
