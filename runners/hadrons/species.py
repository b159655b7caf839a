"""The properties of a list of hadron species."""

from dataclasses import dataclass

from littlebang.runners.model import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class Species:
    """One entry per charge state, antiparticles included. Units are GeV."""

    pdg: Array
    """int32 Particle Data Group codes."""
    mass: Array
    """Pole masses."""
    degeneracy: Array
    """2J + 1."""
    baryon: Array
    strangeness: Array
    charge: Array
    mass_edges: Array
    """(species, bins + 1): rising edges of mass bins. All equal the pole mass where the width is ignored."""
    mass_weights: Array
    """(species, bins): the vacuum spectral function, as the probability of each bin, flat within it."""
