"""What is known of each fluid beside its hadrons. Like any sum, it stands once for each sample."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from littlebang.runners.hadrons.codes import quantum_numbers
from littlebang.runners.medium import AnySurface, Hypersurface, Shell
from littlebang.runners.model import Array, Summary
from littlebang.runners.observables.geometry import OF_SHELLS
from littlebang.runners.observables.tally import EVENTS
from littlebang.runners.particles import Particles


def _given(shell: Shell) -> Array:
    return np.where(shell.given == 0, np.nan, shell.given)


def _facts(surface: AnySurface) -> dict[str, float]:
    times = (surface.elements if isinstance(surface, Hypersurface) else surface.position)[:, 0]
    facts = {"lifetime": float(np.ptp(times)) if len(times) else 0.0}
    if isinstance(surface, Shell):
        energy, baryons = surface.carried / _given(surface)
        facts |= {"surface_energy": energy, "surface_baryons": baryons, "outside_eos": surface.outside}
    return facts


def _sampled(shell: Shell, particles: Particles) -> dict[str, float]:
    codes, counts = np.unique(particles.pdg, return_counts=True)
    found = np.array([particles.momentum[:, 0].sum(), quantum_numbers(codes)[1] @ counts])
    apart = np.array([shell.spectators[:, 5].sum(), len(shell.spectators)])
    return dict(
        zip(
            ("sampled_energy", "sampled_baryons"),
            (found - apart * particles.events) / _given(shell),
            strict=True,
        )
    )


class Audit:
    def __init__(self) -> None:
        self._rows: list[dict[str, float]] = []

    def watch(self, surface: AnySurface, groups: Iterable[Particles]) -> Iterator[Particles]:
        """Pass on the thermal hadrons of one surface."""
        facts = _facts(surface)
        for particles in groups:
            row = {name: value * particles.events for name, value in facts.items()}
            self._rows.append(row | _sampled(surface, particles) if isinstance(surface, Shell) else row)
            yield particles

    def summary(self) -> Summary:
        return {name: np.array([row[name] for row in self._rows]) for name in self._rows[0]}


def warnings(summaries: Sequence[Summary]) -> Iterator[str]:
    if not (own := [summary for summary in summaries if OF_SHELLS[0] in summary]):
        return
    mean = {name: np.mean([each[name].sum() / each[EVENTS].sum() for each in own]) for name in OF_SHELLS}
    if abs(mean["surface_energy"] - 1) > 0.05:
        yield (
            "The energy through the surface is over 5% from that of the initial state. Narrow smearing with "
            "little viscosity makes shocks, which the surface does not resolve. The observable "
            "surface_energy has the figure."
        )
    if mean["sampled_energy"] - mean["surface_energy"] > 0.1:
        yield (
            "The sampled hadrons have over 10% more energy than flows through the surface, since what goes "
            "back into the fluid is not subtracted. The observable sampled_energy has the figure."
        )
    if mean["outside_eos"] > 0.25:
        yield (
            "Over a quarter of the fluid is denser in baryons than the range of the equation of state, and "
            "follows its continuation. Wider smearing avoids that."
        )
