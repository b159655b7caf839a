"""Sums over all pairs or quadruplets of distinct hadrons, in a time linear in their number.

The sum over distinct tuples follows from the sums over all hadrons of products of the legs' values, by
inclusion and exclusion (Bilandzic et al., Phys. Rev. C 89, 064904).
"""

from dataclasses import dataclass
from math import perm
from typing import NamedTuple

import numpy as np

from littlebang.runners.jit import kernel, leaf
from littlebang.runners.model import Array
from littlebang.runners.observables.selection import Selection, Selector, Window, inside


class Leg(NamedTuple):
    """One hadron of a tuple, which brings the factor pT^power exp(i harmonic phi)."""

    selection: Selection
    pt: Window
    harmonic: int = 0
    power: int = 0


@leaf
def _fill(
    momentum: Array, rows: Array, pts: Array, harmonic: int, power: int, places: Array, values: Array
) -> None:
    for i, row in enumerate(rows):
        value = complex(pts[i] if power else 1.0, 0.0)
        turn = complex(momentum[row, 1] / pts[i], np.sign(harmonic) * momentum[row, 2] / pts[i])
        for _ in range(abs(harmonic)):
            value *= turn
        values[places[i]] = value


@leaf
def _products(values: Array, out: Array) -> None:
    """`out[mask]` becomes the product of the values whose bits are set in `mask`."""
    out[0] = 1
    for leg in range(len(values)):
        for mask in range(1 << leg):
            out[(1 << leg) + mask] = out[mask] * values[leg]


@leaf
def _distinct(sums: Array, work: Array) -> float:
    """The sum over distinct tuples, from the `_products` summed over all units."""
    work[0] = 1
    for mask in range(1, len(sums)):
        work[mask], lowest = 0, mask & -mask
        for block in range(lowest, mask + 1):
            if block & mask == block and block & lowest:
                # A block of n legs on one unit has the factor (-1)^(n - 1) (n - 1)!.
                factor, size, rest = 1, 0, block ^ lowest
                while rest:
                    size, rest = size + 1, rest & (rest - 1)
                    factor *= -size
                work[mask] += factor * sums[block] * work[mask ^ block]
    return work[-1].real


@kernel
def _within_events(offsets: Array, values: Array, weights: Array, entries: Array, shifts: int) -> Array:
    """The arrays are [hadron, leg]. The windows take `shifts` places in a cyclic event."""
    size = 1 << values.shape[1]
    sums, products = np.empty((shifts, 2, size), np.complex128), np.empty(size, np.complex128)
    total = np.zeros(2)
    for event in range(len(offsets) - 1):
        sums.fill(0)
        for i in range(offsets[event], offsets[event + 1]):
            _products(values[i], products)
            for shift in range(shifts):
                present = 0
                for leg in range(values.shape[1]):
                    present |= int(inside(weights[i, leg], entries[i, leg], shift / shifts)) << leg
                mask = present
                while mask:
                    sums[shift, 0, mask] += products[mask]
                    sums[shift, 1, mask] += 1
                    mask = (mask - 1) & present
        for shift in range(shifts):
            for part in range(2):
                total[part] += _distinct(sums[shift, part], products) / shifts
    return total


@kernel
def _across_events(offsets: Array, values: Array, weights: Array) -> Array:
    """Here the events are the units that must be distinct."""
    legs = values.shape[1]
    sums, products = np.zeros((2, 1 << legs), np.complex128), np.empty(1 << legs, np.complex128)
    own = np.empty((2, legs), np.complex128)
    for event in range(len(offsets) - 1):
        own.fill(0)
        for i in range(offsets[event], offsets[event + 1]):
            for leg in range(legs):
                own[0, leg] += weights[i, leg] * values[i, leg]
                own[1, leg] += weights[i, leg]
        for part in range(2):
            _products(own[part], products)
            for mask in range(len(products)):
                sums[part, mask] += products[mask]
    return np.array([_distinct(sums[0], products), _distinct(sums[1], products)])


@dataclass(frozen=True)
class Correlator:
    """The sum over tuples of the product of their factors, and the number of tuples."""

    legs: tuple[Leg, ...]
    mixed: bool = False
    """Whether each hadron of a tuple is from another sample of the fluid, which leaves out non-flow."""

    bytes_per_group = 16

    @property
    def selections(self) -> tuple[Selection, ...]:
        return tuple(leg.selection for leg in self.legs)

    def measure(self, select: Selector) -> Array:
        particles = select.particles
        legs, used = [select(leg.selection, leg.pt) for leg in self.legs], np.zeros(len(particles.pdg), bool)
        for chosen in legs:
            used[chosen.rows] = True
        before = np.concatenate([[0], used.cumsum()])
        shape, offsets = (before[-1], len(legs)), before[particles.offsets]
        values, weights, entries = np.zeros(shape, complex), np.zeros(shape), np.zeros(shape)
        for column, (leg, chosen) in enumerate(zip(self.legs, legs, strict=True)):
            places = before[chosen.rows]
            _fill(
                particles.momentum, chosen.rows, chosen.pt, leg.harmonic, leg.power, places, values[:, column]
            )
            weights[places, column] = chosen.weights
            if particles.period and not self.mixed:
                entries[places, column] = chosen.entries
        if self.mixed:
            tuples = perm(particles.events, len(self.legs))
            return _across_events(offsets, values, weights) * (tuples and particles.events / tuples)
        return _within_events(offsets, values, weights, entries, select.shifts(self.selections))

    def digest(self, sums: Array) -> Array:
        """The mean over the tuples."""
        return sums[:, 0] / np.where(sums[:, 1] > 1e-9, sums[:, 1], np.nan)
