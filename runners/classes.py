"""The class of events that each row of the data table asks about."""

from collections.abc import Mapping, Sequence
from typing import Any

from littlebang.runners.initial.nuclei import Collision, System
from littlebang.runners.model import ModelInputError, Request
from littlebang.runners.observables.catalog import window
from littlebang.runners.settings import suggest, validate


def _collision(request: Request, systems: Mapping[str, System]) -> Collision:
    name = request.system
    if name is None and len(systems) > 1:
        raise ValueError(f"the system is missing. Choose from: {', '.join(systems)}.")
    if systems and name is not None and name not in systems:
        raise ValueError(f"the system {name!r} has no [systems] table. {suggest(name, systems)}")
    name = name or next(iter(systems), None)
    centrality = window(request, "cent")
    if centrality and (centrality[0] < 0 or centrality[1] > 100):
        raise ValueError("a centrality lies between 0 and 100 percent.")
    return Collision(name, systems.get(name or ""), centrality)


def collisions(requests: Sequence[Request], systems: Mapping[str, Any], *, single: bool) -> list[Collision]:
    """One per request. If the initial state is a `single` event, all rows must be about the same class."""
    known = {name: validate(System, table, f"systems.{name}") for name, table in systems.items()}
    found: list[Collision] = []
    for request in requests:
        try:
            collision = _collision(request, known)
            if single and found and collision != found[0]:
                raise ValueError(
                    "the system or centrality is not the first row's, but the initial state is one file."
                )
            if not single and collision.centrality is None:
                raise ValueError("cent_min and cent_max are missing. Give the centrality class in percent.")
        except ValueError as cause:
            raise ModelInputError(f"{request.place}: {cause}") from None
        found.append(collision)
    return found
