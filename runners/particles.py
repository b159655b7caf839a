"""The particle list that particlization, the cascade and the observables hand to each other."""

from dataclasses import dataclass

from littlebang.runners.model import Array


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
