"""What other packages add through entry points."""

import inspect
import sys
from functools import cache
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path
from typing import Any

from littlebang.runners.files import Pinned
from littlebang.runners.model import ModelInputError, Provenance


@cache
def offered(group: str) -> dict[str, EntryPoint]:
    """Those of littlebang.GROUP. Nothing is imported until a campaign names it."""
    return {point.name: point for point in entry_points(group=f"littlebang.{group}")}


def load(point: EntryPoint, base: type, place: str) -> Any:
    """The entry's object, which is a subclass or an instance of `base`."""
    try:
        found = point.load()
    except Exception as error:
        raise ModelInputError(
            f"{place}: cannot load {point.value}: {type(error).__name__}: {error}"
        ) from error
    if not issubclass(found if isinstance(found, type) else type(found), base):
        raise ModelInputError(f"{place}: {point.value} should be a {base.__name__}.")
    return found


@cache
def _source(package: str) -> Pinned:
    file = Path(inspect.getfile(sys.modules[package]))
    return Pinned(file.parent if file.stem == "__init__" else file)


def provenance(module: str, place: str) -> list[Provenance]:
    """Of the outermost package that holds a loaded module, unless that is ours."""
    parts = module.split(".")
    if parts[0] == "littlebang":
        return []
    names = (".".join(parts[: depth + 1]) for depth in range(len(parts)))
    source = _source(next(name for name in names if getattr(sys.modules[name], "__file__", None)))
    return [
        {"place": place, "path": str(source.path), "sha256": source.digest, "random": "given a generator"}
    ]
