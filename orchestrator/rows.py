"""The rows of the data table that the settings of the emulator and of the calibrations pick."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from littlebang.analysis.settings import CalibrationSettings, EmulatorSettings
from littlebang.orchestrator.errors import InputError
from littlebang.runners.model import Array
from littlebang.runners.settings import suggest
from littlebang.runners.tables import Table


@dataclass(frozen=True)
class Rows:
    """Errors start with the key of the setting that is at fault."""

    table: Table
    names: list[str]
    observables: list[str]
    groups: list[str]
    measured: Array

    def _in_group(self, group: str, place: str) -> Array:
        if group not in self.groups:
            raise InputError(
                f"{place}: no row of {self.table.path.name} has the group {group!r}. "
                f"{suggest(group, filter(None, self.groups))}"
            )
        return np.array(self.groups) == group

    def _matching(self, pattern: str, place: str) -> Array:
        """The rows with this group, name or observable, where * stands for any text."""
        # Each piece takes its first match for good, which keeps the search linear.
        first, *middle = map(re.escape, pattern.split("*"))
        fits = re.compile(
            first
            + "".join(f"(?>.*?{piece})" for piece in middle[:-1])
            + "".join(f".*{piece}" for piece in middle[-1:]),
            re.DOTALL,
        )
        rows = zip(self.names, self.observables, self.groups, strict=True)
        mask = np.array([any(text and fits.fullmatch(text) for text in texts) for texts in rows])
        if not mask.any():
            choices = [*filter(None, dict.fromkeys(self.groups)), *self.names]
            hint = suggest(pattern, choices)
            raise InputError(f"{place}: {pattern!r} matches no row of {self.table.path.name}. {hint[:300]}")
        return mask

    def spread(self, by_pattern: Mapping[str, Any], default: Any, place: str) -> list[Any]:
        """A value per row: that of the last pattern that matches it."""
        values = [default] * len(self.names)
        for pattern, value in by_pattern.items():
            for row in np.flatnonzero(self._matching(pattern, place)):
                values[row] = value
        return values

    def _check_spelling(self, groups: Sequence[str], name: str) -> None:
        chosen = {group.casefold(): group for group in groups}
        for row, other in enumerate(self.groups):
            if other not in groups and other.casefold() in chosen:
                raise InputError(
                    f"{self.table.place(row)}: calibration {name!r} would leave this row out, because "
                    f"its group is {other!r} and not {chosen[other.casefold()]!r}. Spell them alike."
                )

    def used(self, name: str, settings: CalibrationSettings) -> Array:
        """A mask of the rows that a calibration fits."""
        place, mask = (
            f"calibration.{name}",
            np.full(len(self.names), not (settings.groups or settings.observables)),
        )
        for group in settings.groups or ():
            mask |= self._in_group(group, f"{place}.groups")
        self._check_spelling(settings.groups or (), name)
        for pattern in settings.observables or ():
            mask |= self._matching(pattern, f"{place}.observables")
        for pattern in settings.exclude or ():
            mask &= ~self._matching(pattern, f"{place}.exclude")
        if not mask.any():
            raise InputError(f"{place}.exclude: no row is left to fit.")
        if not (mask & self.measured).any():
            raise InputError(f"{place}: none of its rows has a measured value.")
        return mask & self.measured

    def decomposed_by(self, settings: EmulatorSettings) -> list[str]:
        """For each row, a name that it shares with the rows that it is decomposed with."""
        if settings.decomposition == "group" and not any(self.groups):
            raise InputError(f"emulator.decomposition: {self.table.path.name} has no column 'group'.")
        for group in settings.components if isinstance(settings.components, dict) else ():
            self._in_group(group, "emulator.components")
        return {"joint": [""] * len(self.names), "group": self.groups, "none": self.names}[
            settings.decomposition
        ]

    def check(self, emulator: EmulatorSettings, calibrations: Mapping[str, CalibrationSettings]) -> None:
        self.spread(emulator.transform, None, "emulator.transform")
        self.spread(emulator.weights, None, "emulator.weights")
        together = np.array(self.decomposed_by(emulator))
        for name, settings in calibrations.items():
            used = self.used(name, settings)
            if settings.likelihood != "full" and np.isin(together[used], together[~used]).any():
                raise InputError(
                    f"calibration.{name}.likelihood: {settings.likelihood!r} fits components, which mix "
                    'fitted rows with others. Set emulator.decomposition = "group", and fit whole groups.'
                )
