"""A model that is an outside program."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from littlebang.runners.files import InputFiles
from littlebang.runners.model import (
    ModelInputError,
    Parameters,
    Provenance,
    Request,
    Summary,
    Task,
    fingerprint,
    random_stream,
)
from littlebang.runners.programs.command import Command
from littlebang.runners.programs.run import Refusal, running
from littlebang.runners.settings import substitute, validate
from littlebang.runners.tables import read_table
from littlebang.runners.whole_model import WholeModel, refuse_systems

VERSION = 1
_NAMES, _ERRORS = ("observable", "name"), ("error", "stat_err", "stat", "err", "uncertainty", "sigma")


def _results(path: Path) -> Summary:
    table = read_table(path, required=["value"], expected=_NAMES, unnamed=("observable", "value", "error"))
    first, last = (next((name for name in names if name in table), names[0]) for names in (_NAMES, _ERRORS))
    results: Summary = {}
    for row, (name, pair) in enumerate(zip(table.texts(first), table.matrix(["value", last]), strict=True)):
        if name in results or pair[1] < 0:
            cause = "is listed twice" if name in results else "has a negative error"
            raise ModelInputError(f"{table.place(row)}: {name!r} {cause}.")
        results[name] = np.array([pair[0], np.nan_to_num(pair[1])])
    return results


class CommandModel(WholeModel):
    def __init__(
        self,
        table: Mapping[str, Any],
        *,
        systems: Mapping[str, Any],
        requests: Sequence[Request],
        folder: Path,
    ) -> None:
        refuse_systems(systems)
        self._files = InputFiles(folder)
        self._table, self._places = Command.bind(table, self._files)
        self._bare = bare = self._at(dict.fromkeys(self._places, 0.0))
        identity = fingerprint("command", VERSION, bare.model_dump(), bare.identity(self._files))
        super().__init__(Path(bare.provenance(self._files)[-1]["path"]).name, identity, requests)

    def _at(self, parameters: Parameters) -> Command:
        return validate(
            Command, self._table | {"values": substitute(self._table["values"], parameters)}, "model"
        )

    def placeholders(self) -> Mapping[str, str]:
        return self._places

    def provenance(self, parameters: Parameters) -> list[Provenance]:
        return self._bare.provenance(self._files)

    def check(self, parameters: Parameters) -> None:
        """Any number may stand in a command."""

    def freeze(self, folder: Path) -> None:
        self._files.keep_failures_beside(folder)

    def prepare(self) -> None:
        """The program is ready as it is."""

    def run(self, parameters: Parameters, task: Task, seed: int) -> Summary:
        with running(command := self._at(parameters), self._files) as run:
            command.perform(run, random_stream(seed, task.key))
            results = _results(run.output(command.output))
            if lacking := self._lacking(results):
                raise Refusal(lacking)
        return results
