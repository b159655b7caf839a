"""The one list of hadrons and decays that the equation of state, the sampler and the cascade share."""

from dataclasses import dataclass
from functools import cache
from importlib.resources import files

import numpy as np

from littlebang.runners.hadrons.species import Species
from littlebang.runners.hadrons.spectral import Spectrum, spectrum
from littlebang.runners.hadrons.states import END_PRODUCTS, MOST_DAUGHTERS, read_states
from littlebang.runners.model import Array


@dataclass(frozen=True, kw_only=True, eq=False)
class Channels:
    """Decay channels, sorted by parent. Units are GeV; `spectral` has the formulas."""

    parent: Array
    """Index into the species."""
    daughters: Array
    """(channels, 4): indices into the species followed by `END_PRODUCTS`, padded with -1.

    Only the first daughter may have a width.
    """
    ratio: Array
    """Branching ratios as listed."""
    orbital: Array
    """Orbital angular momentum."""
    threshold: Array
    """The least mass of the daughters together."""
    strength: Array
    """The partial width over its phase space. Zero if the parent's mass is sharp."""
    widths: Array
    """(channels, bins + 1): partial widths at the parent's `mass_edges`."""


@dataclass(frozen=True, kw_only=True, eq=False)
class HadronList:
    """Hadron species and their decays. The mass bins of one species are equally wide."""

    species: Species
    names: tuple[str, ...]
    """Such as pi+, K0bar, pbar, rho0, Delta++ and N(1440)+. "Xi-bar" is the antiparticle of the Xi-."""
    force: Array
    """The `Force` through which each species decays."""
    channels: Channels
    end_product_masses: Array
    """Masses of the `END_PRODUCTS`."""


def build_hadron_list(text: str) -> HadronList:
    """The list that a table in the form of `decays.toml` describes. A faulty table raises `ValueError`."""
    states = read_states(text)
    index = {code: place for place, code in enumerate(states)}
    hadrons = list(states.values())[: -len(END_PRODUCTS)]
    known: dict[int, Spectrum] = {}
    spectra = [spectrum(state, states, known) for state in hadrons]
    daughters = [[index[code] for code in codes] for state in hadrons for codes in state.decays]

    def column(name: str) -> Array:
        return np.array([getattr(state, name) for state in hadrons])

    def joined(name: str) -> Array:
        return np.concatenate([getattr(entry, name) for entry in spectra])

    return HadronList(
        species=Species(
            pdg=column("pdg").astype(np.int32),
            mass=column("mass"),
            degeneracy=column("degeneracy"),
            baryon=column("baryon"),
            strangeness=column("strangeness"),
            charge=column("charge"),
            mass_edges=np.array([entry.edges for entry in spectra]),
            mass_weights=np.array([entry.weights for entry in spectra]),
        ),
        names=tuple(state.name for state in hadrons),
        force=column("force"),
        channels=Channels(
            parent=np.repeat(np.arange(len(hadrons)), [len(state.decays) for state in hadrons]),
            daughters=np.array([row + [-1] * (MOST_DAUGHTERS - len(row)) for row in daughters]),
            ratio=np.array([ratio for state in hadrons for ratio in state.decays.values()]),
            orbital=joined("orbital"),
            threshold=joined("threshold"),
            strength=joined("strength"),
            widths=joined("widths"),
        ),
        end_product_masses=np.array([states[code].mass for code in END_PRODUCTS.values()]),
    )


@cache
def hadron_list() -> HadronList:
    """The established light and strange hadrons up to 2.2 GeV."""
    return build_hadron_list(files("littlebang.runners.hadrons").joinpath("decays.toml").read_text())
