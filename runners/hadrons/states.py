"""Reads the table of multiplets, expands it to charge states and checks it."""

import tomllib
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Any

from particle import Particle

from littlebang.runners.hadrons.isospin import couplings

END_PRODUCTS = {"gamma": 22, "K0L": 130}
"""Daughters that are not in the hadron list and never interact."""
NARROWEST = 1e-3
"""A width below this, in GeV, sets a lifetime but leaves the mass sharp."""
MOST_DAUGHTERS = 4
_SUM_TOLERANCE = 2.0  # percent: rounding and the rare channels that the table leaves out
_K0, _K0_SHORT = 311, 310
_SUFFIX = {-1: "-", 0: "0", 1: "+", 2: "++"}


class Force(IntEnum):
    """What makes a species decay. The eta', whose decays always count, is among the strong."""

    NONE = 0
    STRONG = 1
    ELECTROMAGNETIC = 2
    WEAK = 3


@dataclass(kw_only=True)
class State:
    """One charge state. Units are GeV."""

    name: str
    pdg: int
    mass: float
    width: float
    degeneracy: int
    parity: int
    """Intrinsic parity of the particle, also given to its antiparticle; zero if unknown."""
    baryon: int
    strangeness: int
    charge: int
    force: Force = Force.NONE
    decays: dict[tuple[int, ...], float] = field(default_factory=dict)
    """Branching ratios by the daughters' codes. A daughter with a width comes first."""

    @property
    def broad(self) -> bool:
        return self.width >= NARROWEST


def _state(name: str, particle: Particle, strangeness: int) -> State:
    return State(
        name=name,
        pdg=int(particle.pdgid),
        mass=(particle.mass or 0.0) / 1000,
        width=(particle.width or 0.0) / 1000,
        degeneracy=particle.pdgid.j_spin or 1,
        parity=int(particle.P) if abs(int(particle.P)) == 1 else 0,
        baryon=int(particle.pdgid.is_baryon),
        strangeness=strangeness,
        charge=round(particle.charge or 0),
    )


def _antiparticle(state: State) -> State:
    charged_meson = state.charge and not state.baryon
    return replace(
        state,
        name=state.name[:-1] + "-" if charged_meson else state.name + "bar",
        pdg=-state.pdg,
        baryon=-state.baryon,
        strangeness=-state.strangeness,
        charge=-state.charge,
    )


def _ratios(name: str, entry: Mapping[str, Any]) -> dict[str, float]:
    """The branching ratios of one entry, summing to one."""
    measured = entry.get("measured", {})
    shared = entry.get("scaled", {}) | entry.get("estimated", {})
    total = sum(measured.values())
    if total >= 100 if shared else abs(total - 100) > _SUM_TOLERANCE:
        raise ValueError(f"The measured branching ratios of {name} add up to {total:g}%.")
    ratios = measured | {key: value * (100 - total) / sum(shared.values()) for key, value in shared.items()}
    return {key: value / sum(ratios.values()) for key, value in ratios.items()}


class _Expansion:
    """The charge states of a table, by code, by name and by multiplet."""

    def __init__(self, multiplets: Mapping[str, Any]) -> None:
        known = {int(particle.pdgid): particle for particle in Particle.all()}
        self.multiplets: dict[str, list[State]] = {}
        for name, entry in multiplets.items():
            members = [known[code] for code in entry["codes"]]
            charges = [round(member.charge or 0) for member in members]
            names = entry.get("names", [name + _SUFFIX[q] for q in charges] if len(charges) > 1 else [name])
            # Gell-Mann-Nishijima: the mean charge of a multiplet is (B + S) / 2.
            strangeness = charges[0] + charges[-1] - members[0].pdgid.is_baryon
            states = [_state(*pair, strangeness) for pair in zip(names, members, strict=True)]
            self.multiplets[name] = states
            if strangeness or states[0].baryon:
                self.multiplets[name + "bar"] = [_antiparticle(state) for state in reversed(states)]
        listed = [state for states in self.multiplets.values() for state in states]
        listed += [replace(_state(name, known[code], 0), width=0.0) for name, code in END_PRODUCTS.items()]
        self.by_code = {state.pdg: state for state in listed}
        self.by_name = {state.name: state for state in listed}
        for code in (_K0, -_K0):
            self.by_code[code].width = (known[_K0_SHORT].width or 0.0) / 1000

    def conjugate(self, code: int) -> int:
        return -code if -code in self.by_code else code

    def ordered(self, codes: list[int]) -> tuple[int, ...]:
        return tuple(sorted(codes, key=lambda code: (not self.by_code[code].broad, abs(code), code)))

    def split(self, channel: str, isospin: int, projection: int) -> list[tuple[list[int], float]]:
        """The daughters' codes in each charge state of `channel`, with its share. Isospins are doubled."""
        names = channel.split()
        if not all(name in self.multiplets for name in names):
            return [([self.by_name[name].pdg for name in names], 1.0)]
        parts = [self.multiplets[name] for name in names]
        weights = couplings(isospin, projection, tuple(len(part) - 1 for part in parts))
        if not weights:
            raise ValueError(f"The channel {channel!r} does not conserve isospin.")
        total = sum(weights.values())
        return [
            ([part[(m + len(part) - 1) // 2].pdg for part, m in zip(parts, ms, strict=True)], weight / total)
            for ms, weight in weights.items()
        ]

    def add_decays(self, members: list[State], force: Force, ratios: Mapping[str, float]) -> None:
        """Give the decays to each member of a multiplet and their mirror images to its antiparticle."""
        for place, state in enumerate(members):
            decays: dict[tuple[int, ...], float] = defaultdict(float)
            for channel, ratio in ratios.items():
                for codes, share in self.split(channel, len(members) - 1, 2 * place + 1 - len(members)):
                    decays[self.ordered(codes)] += ratio * share
            state.force, state.decays = force, dict(decays)
        # A multiplet that is its own antiparticle gets the mean of both: "K* Kbar" implies "K*bar K".
        both: dict[int, dict[tuple[int, ...], float]] = defaultdict(lambda: defaultdict(float))
        for state in members:
            for daughters, ratio in state.decays.items():
                both[state.pdg][daughters] += ratio
                both[self.conjugate(state.pdg)][self.ordered(list(map(self.conjugate, daughters)))] += ratio
        for code, decays in both.items():
            total = sum(decays.values())
            self.by_code[code].force = force
            self.by_code[code].decays = {daughters: ratio / total for daughters, ratio in decays.items()}


def _check(state: State, states: Mapping[int, State]) -> None:
    if state.broad and not state.decays:
        raise ValueError(f"{state.name} has a width but no decays.")
    for codes in state.decays:
        daughters = [states[code] for code in codes]
        label = f"{state.name} -> {' '.join(daughter.name for daughter in daughters)}"
        for quantity in ("charge", "baryon", "strangeness")[: 2 if state.force == Force.WEAK else 3]:
            if getattr(state, quantity) != sum(getattr(daughter, quantity) for daughter in daughters):
                raise ValueError(f"{label} does not conserve {quantity.replace('baryon', 'baryon number')}.")
        if len(codes) > MOST_DAUGHTERS or sum(daughter.broad for daughter in daughters) > 1:
            raise ValueError(f"{label} has over {MOST_DAUGHTERS} daughters, or several with a width.")


def read_states(text: str) -> dict[int, State]:
    """The states of a table like `decays.toml` by code, `END_PRODUCTS` last. Faults raise `ValueError`."""
    table = tomllib.loads(text)
    expansion = _Expansion(table["multiplets"])
    for name, entry in table["multiplets"].items():
        if entry.keys() & {"measured", "scaled", "estimated"}:
            expansion.add_decays(expansion.multiplets[name], Force.STRONG, _ratios(name, entry))
    for force in (Force.ELECTROMAGNETIC, Force.WEAK):
        for name, measured in table.get(force.name.lower(), {}).items():
            expansion.add_decays([expansion.by_name[name]], force, _ratios(name, {"measured": measured}))
    for state in expansion.by_code.values():
        _check(state, expansion.by_code)
    return expansion.by_code
