"""The hadrons of the first samples of each hydro event, which a summary keeps if it is asked to."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from littlebang.runners.lorentz import along_z
from littlebang.runners.model import Array, Summary
from littlebang.runners.particles import Particles

SAMPLES = "kept_samples"
"""The entry that holds the number of samples per hydro event."""
BYTES_PER_HADRON = 36


def needs(samples: int) -> tuple[str, ...]:
    return (SAMPLES, f"kept_{samples}", "kept_position") if samples else ()


class Keeper:
    """`reach` is the largest rapidity at which the events are complete."""

    def __init__(self, samples: int, reach: float) -> None:
        self._samples, self._reach = samples, reach
        self._sizes: list[Array] = []
        self._pdg: list[Array] = []
        self._momentum: list[Array] = []
        self._position: list[Array] = []
        self._period = 0.0

    def watch(self, groups: Iterable[Particles]) -> Iterator[Particles]:
        """Pass on the samples of one hydro event."""
        left = self._samples
        for particles in groups:
            if left > 0:
                offsets, self._period = particles.offsets[: left + 1], particles.period or 0.0
                self._sizes.append(np.diff(offsets))
                self._pdg.append(particles.pdg[: offsets[-1]].copy())
                self._momentum.append(particles.momentum[: offsets[-1]].astype(np.float32))
                self._position.append(particles.position[: offsets[-1]].astype(np.float32))
                left -= particles.events
            yield particles

    def summary(self, centrality: tuple[float, float], activity: Array) -> Summary:
        """The events are of this class, in which their `activity` ranks them. It is NaN if they are alike."""
        if not self._samples:
            return {}
        return {
            SAMPLES: np.array(self._samples),
            needs(self._samples)[1]: np.concatenate(self._sizes),
            "kept_pdg": np.concatenate(self._pdg),
            "kept_momentum": np.concatenate(self._momentum),
            "kept_position": np.concatenate(self._position),
            "kept_period": np.array(self._period),
            "kept_reach": np.array(self._reach),
            "kept_centrality": np.array(centrality),
            "kept_activity": activity,
        }


def check_window(summary: Summary, eta: tuple[float, float]) -> None:
    """Raise `ValueError` unless the events fill this range once, and whole."""
    period, reach = float(summary["kept_period"]), float(summary["kept_reach"])
    if period and eta[1] - eta[0] > period:
        raise ValueError(f"the events repeat after {period:g} units of rapidity, so eta cannot span more.")
    if max(map(abs, eta)) > reach:
        raise ValueError(f"the events feel their open ends beyond a rapidity of {reach:g}.")


def opened(particles: Particles) -> Particles:
    """Cyclic events as open ones, in which each hadron has its image with the rapidity nearest to zero."""
    if not particles.period:
        return particles
    rapidity = np.arctanh(particles.momentum[:, 3] / particles.momentum[:, 0])
    shift = -particles.period * np.round(rapidity / particles.period)
    return replace(
        particles,
        period=None,
        position=along_z(particles.position, shift),
        momentum=along_z(particles.momentum, shift),
    )


def unpack(summary: Summary, chosen: Array) -> Particles:
    """The samples of the hydro events in the mask `chosen`."""
    sizes = summary[needs(int(summary[SAMPLES]))[1]]
    samples = np.repeat(chosen, int(summary[SAMPLES]))
    rows = np.repeat(samples, sizes)
    momentum = summary["kept_momentum"][rows].astype(float)
    return Particles(
        offsets=np.concatenate([[0], np.cumsum(sizes[samples])]),
        pdg=summary["kept_pdg"][rows],
        position=summary["kept_position"][rows].astype(float)
        if "kept_position" in summary
        else momentum * np.nan,
        momentum=momentum,
        period=float(summary["kept_period"]) or None,
    )
