"""The `[systems]` tables: what collides, settings of a system's own, and each row's class of events."""

import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from littlebang.runners.files import InputFiles
from littlebang.runners.initial.nuclei import Collision, System
from littlebang.runners.model import ModelInputError, Request
from littlebang.runners.observables.cuts import centrality_of
from littlebang.runners.programs.program import Program
from littlebang.runners.settings import find_placeholders, merged, suggest, validate
from littlebang.runners.stages import ChainSettings, stage_classes

_OWN = ChainSettings.model_fields.keys() - {"kind"}


class Systems:
    """Any key of `[model]` may stand in a system's table too, and then holds for that system."""

    def __init__(self, model: Mapping[str, Any], tables: Mapping[str, Any], files: InputFiles) -> None:
        self._model, self._files = dict(model), files
        self.own = {
            name: {key: value for key, value in table.items() if key in _OWN}
            for name, table in tables.items()
            if isinstance(table, Mapping)
        }
        self._rest = {
            name: {key: table[key] for key in table if key not in _OWN} if name in self.own else table
            for name, table in tables.items()
        }

    def _bound(self, name: str | None) -> tuple[dict[str, Any], dict[str, str]]:
        table = dict(merged(self._model, self.own.get(name or "", {})))
        places: dict[str, str] = {}
        with self.placed(name):
            for stage, own in stage_classes(table).items():
                if issubclass(own, Program):
                    table[stage], found = own.bind(table[stage], self._files)
                    places |= found
        return table, find_placeholders(table, "model") | places

    def model(self, name: str | None) -> dict[str, Any]:
        """The `[model]` table as it holds for a system."""
        return self._files.once(("system", name or ""), lambda: self._bound(name))[0]

    def _place(self, name: str | None, place: str) -> str:
        table: Any = self.own.get(name or "", {})
        for key in place.split(".")[1:] if place.startswith("model") else [""]:
            if not isinstance(table, Mapping) or key not in table:
                return place
            table = table[key]
        return f"systems.{name}{place.removeprefix('model')}"

    def placeholders(self) -> dict[str, str]:
        return {
            parameter: self._place(name, place)
            for name in self.own or [""]
            for parameter, place in self._bound(name)[1].items()
        }

    def relabel(self, name: str | None, text: str) -> str:
        """Point the keys in a message to a system's table, where it has them."""
        return re.sub(r"\bmodel(\.\w+)+", lambda found: self._place(name, found[0]), text)

    @contextmanager
    def placed(self, name: str | None) -> Iterator[None]:
        try:
            yield
        except ModelInputError as error:
            raise ModelInputError(self.relabel(name, str(error))) from None

    def collisions(self, requests: list[Request]) -> list[Collision]:
        known = {name: validate(System, table, f"systems.{name}") for name, table in self._rest.items()}
        found = []
        for request in requests:
            try:
                found.append(_collision(request, known))
            except ValueError as cause:
                raise ModelInputError(f"{request.place}: {cause}") from None
        return found


def _collision(request: Request, systems: Mapping[str, System]) -> Collision:
    name = request.system
    if name is None and len(systems) > 1:
        raise ValueError(f"the system is missing. Choose from: {', '.join(systems)}.")
    if systems and name is not None and name not in systems:
        raise ValueError(f"the system {name!r} has no [systems] table. {suggest(name, systems)}")
    name = name or next(iter(systems), None)
    return Collision(name, systems.get(name or ""), centrality_of(request))
