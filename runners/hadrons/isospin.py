"""How a decay between isospin multiplets splits into charge states.

Every spin and projection here is doubled, so that it is an integer.
"""

from collections import defaultdict
from functools import cache
from math import factorial, prod


def _factorials(*doubled: int) -> int:
    return prod(factorial(value // 2) for value in doubled)


def clebsch_gordan_squared(j1: int, m1: int, j2: int, m2: int, j: int) -> float:
    """|<j1 m1; j2 m2 | j, m1 + m2>|^2, by Racah's formula."""
    m = m1 + m2
    triangle = (j1 + j2 - j, j1 - j2 + j, j2 - j1 + j)
    projections = (j1 + m1, j1 - m1, j2 + m2, j2 - m2, j + m, j - m)
    if any(value < 0 or value % 2 for value in triangle + projections):
        return 0.0
    series = 0.0
    for k in range(0, j1 + j2 - j + 1, 2):
        terms = (k, j1 + j2 - j - k, j1 - m1 - k, j2 + m2 - k, j - j2 + m1 + k, j - j1 - m2 + k)
        if min(terms) >= 0:
            series += (-1) ** (k // 2) / _factorials(*terms)
    return (j + 1) * _factorials(*triangle, *projections) / _factorials(j1 + j2 + j + 2) * series**2


@cache
def couplings(total: int, projection: int, parts: tuple[int, ...]) -> dict[tuple[int, ...], float]:
    """The weight of each set of projections of the isospins `parts` in the state |total, projection>.

    Three or more parts can couple in several ways. These are added with equal weight and without
    interference, so the weights sum to the number of ways. The result is empty if there is none.
    """
    first, rest = parts[0], parts[1:]
    if not rest:
        return {(projection,): 1.0} if first == total else {}
    weights: dict[tuple[int, ...], float] = defaultdict(float)
    for inner in range(abs(total - first), total + first + 1, 2):
        for m in range(-first, first + 1, 2):
            share = clebsch_gordan_squared(first, m, inner, projection - m, total)
            if share > 1e-12:
                for others, weight in couplings(inner, projection - m, rest).items():
                    weights[m, *others] += share * weight
    return dict(weights)
