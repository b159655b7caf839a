"""What every stage of a chain offers, whether it is built in, a program or a plug-in."""

from typing import Any, NamedTuple

import numpy as np

from littlebang.runners.files import InputFiles
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.model import Provenance
from littlebang.runners.settings import Settings


class Context(NamedTuple):
    """What a stage may use beside its input."""

    files: InputFiles
    rng: np.random.Generator
    collision: Collision


class Stage(Settings):
    """Its fields are its table in the campaign file."""

    kind: str = ""

    def identity(self, files: InputFiles) -> list[Any]:
        """What the results depend on beside the fields."""
        return []

    def provenance(self, files: InputFiles) -> list[Provenance]:
        return []

    def sources(self) -> list[str]:
        """Its methods, each with where it was published."""
        return []

    def inspect(self, collision: Collision, files: InputFiles) -> None:
        """Raise `ModelInputError` if the stage cannot run. This is before any job starts."""

    def rough_seconds(self, hadrons: float) -> float:
        """The cost of one use that handles so many hadrons, if it is far above that of the built-in kind."""
        return 0.0
