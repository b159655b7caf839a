"""Principal components of the distributions of hadrons in phi and eta, after I. Altsybeev.

Each event is a histogram that sums to one. Only the sums of those and of their outer products are held, so
the memory does not grow with the events.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import circulant
from scipy.linalg.blas import dsyrk

from littlebang.runners.jit import kernel
from littlebang.runners.model import Array
from littlebang.runners.observables.selection import Selected, Selection, Selector, Window, inside

HARMONICS = (1, 2, 3, 4)
PHI_BINS = 48
_GROUPS = 32
_CELLS_AT_ONCE = 2**21


@kernel
def _histograms(offsets: Array, phi: Array, eta: Array, turns: Array, bins: tuple[int, int]) -> Array:
    """[event, eta, phi], for `eta` from 0 to 1. Each event is turned by its share of a full circle."""
    counts = np.zeros((len(turns), bins[0], bins[1]))
    for event in range(len(turns)):
        for i in range(offsets[event], offsets[event + 1]):
            if 0 <= eta[i] < 1 and np.isfinite(phi[i]):
                angle = phi[i] / (2 * np.pi) + turns[event]
                sector = min(int((angle - np.floor(angle)) * bins[1]), bins[1] - 1)
                counts[event, int(eta[i] * bins[0]), sector] += 1
    return counts


@kernel
def _present(weights: Array, entries: Array, shift: float) -> Array:
    return np.array([inside(weights[i], entries[i], shift) for i in range(len(weights))])


def angles(chosen: Selected, shift: float = 0.0) -> tuple[Array, Array, Array]:
    """Offsets, phi and eta of the hadrons that are within the windows when a cyclic event is shifted."""
    particles, present = chosen.particles, _present(chosen.weights, chosen.entries, shift)
    rows, pt = chosen.rows[present], chosen.pt[present]
    energy, px, py, pz = particles.momentum[rows].T
    if particles.period:
        rapidity = chosen.first[present] + (shift - chosen.entries[present]) % 1 * particles.period
        pz = np.sqrt((energy - pz) * (energy + pz)) * np.sinh(rapidity)
    return np.searchsorted(rows, particles.offsets), np.arctan2(py, px), np.arcsinh(pz / pt)


@dataclass(frozen=True)
class Components:
    """By falling variance. The last has none, since each histogram sums to one."""

    variances: Array
    vectors: Array
    """[component, *bins], of unit length."""

    @classmethod
    def of(cls, covariance: Array, bins: tuple[int, ...]) -> "Components":
        variances, vectors = np.linalg.eigh(covariance)
        largest = vectors[np.abs(vectors).argmax(axis=0), np.arange(len(vectors))]
        return cls(variances[::-1].clip(0), (vectors * np.sign(largest)).T[::-1].reshape(-1, *bins))

    @property
    def explained(self) -> Array:
        return self.variances / self.variances.sum()

    def shares(self, harmonic: int) -> Array:
        """Of each component in phi, the part that is this harmonic. The parts sum to two."""
        return 2 * np.abs(np.fft.rfft(self.vectors)[:, harmonic]) ** 2 / len(self.vectors)

    def observed(self, harmonic: int) -> float:
        """<v_n^2> with its noise. For a pure pair this is the paper's M / 2 times their two variances.

        A weak harmonic is spread over many components, whose largest variances alone would overstate it.
        """
        return float(len(self.vectors) / 2 * self.variances @ self.shares(harmonic))


def corrected(observed: float, noise: float, harmonic: int, bins: int) -> float:
    """<v_n^2> from the observed one, and from `noise`, the mean of 1/N.

    That mean is what events with random angles give, so this is the paper's eq. 3 without their scatter. The
    divisors undo the width of the bins, and that N hadrons make N (N - 1) pairs.
    """
    return float((observed - noise) / (1 - noise) / np.sinc(harmonic / bins) ** 2)


@dataclass(frozen=True)
class Harmonic:
    """The squares of v_n, and the `error` of the corrected one."""

    components: Array
    """The two that are most like the harmonic."""
    purity: float
    """The share of those that it makes up."""
    observed: float
    random: float
    corrected: float
    error: float


class FlowPCA:
    """Takes events in batches. With a `seed`, each is turned by a random angle, as a detector sees it."""

    def __init__(
        self, eta: Window, eta_bins: int = 10, phi_bins: int = PHI_BINS, seed: int | None = 0
    ) -> None:
        self.eta, self.bins = eta, (eta_bins, phi_bins)
        self._rng = None if seed is None else np.random.default_rng(seed)
        size = eta_bins * phi_bins
        self._sum, self._outer = np.zeros(size), np.zeros((size, size), order="F")
        # For the errors: by group, the events, their 1/N, and the outer products in phi.
        self._groups, self._group_outer = np.zeros((2, _GROUPS)), np.zeros((_GROUPS, phi_bins, phi_bins))
        self._families = 0

    @property
    def events(self) -> int:
        """Those that had a hadron within the range of eta."""
        return int(self._groups[0].sum())

    def add(self, offsets: Array, phi: Array, eta: Array, family: int = 1) -> None:
        """Event i owns the hadrons from `offsets[i]` up to the next. Each `family` in a row share a fluid."""
        offsets, phi, eta = np.asarray(offsets, np.int64), np.asarray(phi, float), np.asarray(eta, float)
        if phi.shape != eta.shape or np.any(np.diff(offsets, prepend=0, append=len(phi)) < 0):
            raise ValueError("phi and eta must be of one length, and the offsets must rise within it.")
        scaled, events = (eta - self.eta[0]) / (self.eta[1] - self.eta[0]), len(offsets) - 1
        turns = self._rng.random(events) if self._rng else np.zeros(events)
        groups = (self._families + np.arange(events) // family) % _GROUPS
        self._families += -(-events // family)
        step = _CELLS_AT_ONCE // len(self._sum)
        for start in range(0, events, step):
            part = slice(start, start + step)
            self._add(_histograms(offsets[start:], phi, scaled, turns[part], self.bins), groups[part])

    def _add(self, counts: Array, groups: Array) -> None:
        hadrons = counts.sum(axis=(1, 2))
        if not (seen := hadrons > 0).any():
            return
        groups, inverse = groups[seen], 1 / hadrons[seen]
        shares = counts[seen] * inverse[:, None, None] - 1 / len(self._sum)
        flat, in_phi = shares.reshape(len(shares), -1), shares.sum(axis=1)
        self._sum += flat.sum(axis=0)
        self._outer = dsyrk(1.0, flat.T, beta=1.0, c=self._outer, overwrite_c=True)
        self._groups += [np.bincount(groups, weights, _GROUPS) for weights in (None, inverse)]
        for group in np.unique(groups):
            self._group_outer[group] += in_phi[groups == group].T @ in_phi[groups == group]

    def absorb(self, other: "FlowPCA", *, as_family: bool) -> None:
        """Take in another's events. As one family, they do not count as independent of each other."""
        self._sum += other._sum
        self._outer += other._outer
        groups = (self._families + np.arange(_GROUPS) * (not as_family)) % _GROUPS
        np.add.at(self._groups.T, groups, other._groups.T)
        np.add.at(self._group_outer, groups, other._group_outer)
        self._families += 1 if as_family else other._families

    def components(self, axes: str) -> Components:
        """`axes` is "phi", "eta" or "eta-phi"."""
        mean = self._sum / self.events
        covariance = (self._outer + np.triu(self._outer, 1).T) / self.events - np.outer(mean, mean)
        covariance *= self.events / (self.events - 1)
        if axes == "eta-phi":
            return Components.of(covariance, self.bins)
        summed = {"phi": 0, "eta": 1}[axes]
        covariance = covariance.reshape(self.bins * 2).sum(axis=(summed, summed + 2))
        return Components.of(covariance, (len(covariance),))

    def harmonics(self) -> dict[int, Harmonic]:
        """Errors come from the scatter between independent groups of events."""
        components, bins = self.components("phi"), self.bins[1]
        events, inverses = self._groups
        noise, used, found = inverses.sum() / self.events, events > 0, {}
        for n in HARMONICS:
            shares, observed = components.shares(n), components.observed(n)
            pair, wave = np.sort(np.argsort(shares)[-2:]), np.exp(2j * np.pi * n * np.arange(bins) / bins)
            by_group = (self._group_outer @ wave @ wave.conj()).real - inverses
            off = (by_group - events * by_group.sum() / self.events)[used] / self.events
            scatter = np.sqrt(off @ off * len(off) / (len(off) - 1)) if len(off) > 1 else np.nan
            value, high = (corrected(x, noise, n, bins) for x in (observed, observed + scatter))
            found[n] = Harmonic(pair, shares[pair].mean(), observed, noise, value, high - value)
        return found


@dataclass(frozen=True)
class Azimuthal:
    """The events, their 1/N, and the first row of their outer products in phi, averaged over all turns."""

    selection: Selection
    pt: Window

    bytes_per_group = 8 * (2 + PHI_BINS)

    @property
    def selections(self) -> tuple[Selection, ...]:
        return (self.selection,)

    def measure(self, select: Selector) -> Array:
        sums, shifts = np.zeros(2 + PHI_BINS), select.shifts(self.selections)
        for shift in range(shifts):
            offsets, phi, _ = angles(select(self.selection, self.pt), shift / shifts)
            counts = _histograms(offsets, phi, np.zeros_like(phi), np.zeros(len(offsets) - 1), (1, PHI_BINS))
            counts = counts[counts.sum(axis=(1, 2)) > 0, 0]
            inverse = 1 / counts.sum(axis=1)
            power = np.abs(np.fft.rfft(counts * inverse[:, None] - 1 / PHI_BINS)) ** 2
            sums += [len(counts), inverse.sum(), *np.fft.irfft(power.sum(axis=0)) / PHI_BINS]
        return sums / shifts

    def digest(self, sums: Array) -> Array:
        """[replicate, harmonic]: the corrected squares."""
        squares = np.full((len(sums), len(HARMONICS)), np.nan)
        for row in np.flatnonzero(sums[:, 0] > 0):
            noise, covariance = sums[row, 1] / sums[row, 0], circulant(sums[row, 2:] / sums[row, 0])
            components = Components.of(covariance, (PHI_BINS,))
            squares[row] = [corrected(components.observed(n), noise, n, PHI_BINS) for n in HARMONICS]
        return squares
