"""How each observable follows from its tallies. Every result has a row per replicate of the jackknife."""

from typing import Any

import numpy as np

from littlebang.runners.model import Array
from littlebang.runners.observables import flow_pca, moments
from littlebang.runners.observables.moments import WEIGHT, flow_vector
from littlebang.runners.observables.selection import Window
from littlebang.runners.observables.tally import Jackknife

Tallies = tuple[Any, ...]


def _width(window: Window) -> float:
    return window[1] - window[0]


def entry(name: str, sums: Jackknife, bins: Tallies) -> Array:
    return sums.replicates(name) / sums.events


def density(axis: str, sums: Jackknife, bins: Tallies, column: int = WEIGHT) -> Array:
    return sums[bins[0]][:, column] / sums.events / _width(getattr(bins[0].selection, axis))


def spectrum(sums: Jackknife, bins: Tallies) -> Array:
    return density("y", sums, bins) / _width(bins[0].pt)


def invariant_spectrum(sums: Jackknife, bins: Tallies) -> Array:
    return density("y", sums, bins, moments.INVERSE_PT) / (2 * np.pi * _width(bins[0].pt))


def mean_pt(sums: Jackknife, bins: Tallies) -> Array:
    return sums[bins[0]][:, moments.PT] / sums[bins[0]][:, WEIGHT]


def plane_flow(harmonic: int, sums: Jackknife, bins: Tallies) -> Array:
    return flow_vector(sums[bins[0]], harmonic).real / sums[bins[0]][:, WEIGHT]


def pt_weighted_v2(sums: Jackknife, bins: Tallies) -> Array:
    """Novak et al., arXiv:1303.5769, eq. 16."""
    flows = [plane_flow(2, sums, (one,)) for one in bins]
    weights = [mean_pt(sums, (one,)) for one in bins]
    return np.sum(np.multiply(flows, weights), axis=0) / np.sum(weights, axis=0)


def fitted(column: int, sums: Jackknife, bins: Tallies) -> Array:
    return np.mean([sums[one][:, column] for one in bins], axis=0)


def two_particle(sums: Jackknife, bins: Tallies) -> Array:
    return sums[bins[0]]


def four_particle(sign: int, sums: Jackknife, bins: Tallies) -> Array:
    """c_n{4}, times `sign`."""
    return sign * (sums[bins[0]] - 2 * sums[bins[1]] ** 2)


def symmetric_cumulant(normalised: bool, sums: Jackknife, bins: Tallies) -> Array:
    four, product = np.mean([(own[bins[0]], own[bins[1]] * own[bins[2]]) for own in sums.narrow], axis=0)
    return (four - product) / (product if normalised else 1)


def scalar_product(sums: Jackknife, bins: Tallies) -> Array:
    """The first tally is of the reference alone. The others pair it with the row's hadrons."""
    return np.mean([sums[one] for one in bins[1:]], axis=0) / np.sqrt(np.abs(sums[bins[0]]))


def pt_covariance(sums: Jackknife, bins: Tallies) -> Array:
    """The mean over pairs of (pT1 - M) (pT2 - M) / M^2, with M the mean pT."""

    def within(own: Jackknife) -> Array:
        mean = mean_pt(own, bins)
        return (own[bins[1]] - mean * (own[bins[2]] + own[bins[3]])) / mean**2 + 1

    return np.mean([within(own) for own in sums.narrow], axis=0)


def principal_flow(harmonic: int, sums: Jackknife, bins: Tallies) -> Array:
    return sums[bins[0]][:, flow_pca.HARMONICS.index(harmonic)]
