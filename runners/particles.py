"""The particle list that particlization, the cascade and the observables hand to each other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from littlebang.runners.model import Array

_PER_HADRON = ("pdg", "position", "momentum")


@dataclass(frozen=True, kw_only=True)
class Particles:
    """The hadrons of several events, one event after the other. Units are GeV and fm."""

    offsets: Array
    """int64 (events + 1): event i owns the rows from `offsets[i]` up to `offsets[i + 1]`."""
    pdg: Array
    """int32 (hadrons): Particle Data Group codes."""
    position: Array
    """float64 (hadrons, 4): t, x, y and z of the last interaction."""
    momentum: Array
    """float64 (hadrons, 4): E, px, py and pz. A resonance carries its own mass in them."""
    period: float | None = None
    """Length of the cyclic range of space-time rapidity, which is centred on zero. None if open."""

    @property
    def events(self) -> int:
        return len(self.offsets) - 1

    def of_events(self, events: Array) -> "Particles":
        """Those with these rising numbers."""
        sizes = self.offsets[events + 1] - self.offsets[events]
        offsets = np.concatenate([[0], np.cumsum(sizes)])
        rows: slice | Array = slice(0, 0)
        if len(events) and events[-1] - events[0] < len(events):
            rows = slice(self.offsets[events[0]], self.offsets[events[-1] + 1])
        elif len(events):
            rows = np.arange(offsets[-1]) + np.repeat(self.offsets[events] - offsets[:-1], sizes)
        own = {name: getattr(self, name)[rows] for name in _PER_HADRON}
        return Particles(offsets=offsets, period=self.period, **own)

    def with_spectators(self, spectators: Array) -> "Particles":
        """Each event gets all of these rows of code, position and momentum."""
        ends, own = np.repeat(self.offsets[1:], len(spectators)), np.tile(spectators, (self.events, 1))
        return Particles(
            offsets=self.offsets + len(spectators) * np.arange(self.events + 1),
            pdg=np.insert(self.pdg, ends, own[:, 0]),
            position=np.insert(self.position, ends, own[:, 1:5], axis=0),
            momentum=np.insert(self.momentum, ends, own[:, 5:], axis=0),
        )


def joined(parts: Sequence[Particles]) -> Particles:
    """The events of all parts, which have one period."""
    offsets = np.cumsum(np.concatenate([[0], *(np.diff(part.offsets) for part in parts)]))
    own = {name: np.concatenate([getattr(part, name) for part in parts]) for name in _PER_HADRON}
    return Particles(offsets=offsets, period=parts[0].period, **own)
