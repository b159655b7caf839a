"""What the models share that give all observables of a point in one go."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from littlebang.runners.formulas import Function
from littlebang.runners.model import (
    Estimate,
    ModelInputError,
    Parameters,
    Request,
    Summary,
    Task,
    fingerprint,
)
from littlebang.runners.settings import suggest


def refuse_systems(systems: Mapping[str, Any]) -> None:
    if systems:
        raise ModelInputError('systems: only a model of kind "chain" has systems. Remove the table.')


class WholeModel:
    """One task per point, whose summary has [value, error] of all observables, asked for or not."""

    def __init__(self, name: str, identity: str, requests: Sequence[Request]) -> None:
        self._name, self._identity, self._requests = name, identity, list(requests)
        self._needs = tuple(dict.fromkeys(request.observable for request in requests))

    def functions(self, parameters: Parameters) -> dict[str, Function]:
        return {}

    def sources(self, parameters: Parameters) -> list[str]:
        return []

    def shortfalls(self, parameters: Parameters) -> dict[str, bool]:
        return {}

    def tasks(self, parameters: Parameters) -> list[Task]:
        key = fingerprint(self._identity, {name: float(value) for name, value in parameters.items()})
        return [Task(key=key, label=self._name, needs=self._needs, summary_bytes=16 * len(self._needs))]

    def _lacking(self, given: Mapping[str, object]) -> str:
        """What to say if an observable is not among those given."""
        for request in self._requests:
            if request.observable not in given:
                return (
                    f"{request.place}: {self._name} gives no observable {request.observable!r}. "
                    + suggest(request.observable, given)
                )
        return ""

    def reduce(self, parameters: Parameters, summaries: Sequence[Summary]) -> Estimate:
        values, errors = np.transpose([summaries[0][request.observable] for request in self._requests])
        warnings = [
            f"{request.place}: {self._name} gave {value} for {request.observable}."
            for request, value in zip(self._requests, values, strict=True)
            if not np.isfinite(value)
        ]
        return Estimate(np.where(np.isfinite(values), values, np.nan), errors, warnings)
