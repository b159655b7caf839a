"""The kinds of initial state. Each offers `medium`, `participants` and `warnings`."""

from typing import Annotated

from pydantic import Field

from littlebang.runners.initial.file import FromFile
from littlebang.runners.initial.saturation import GlauberSaturation

VERSION = 1

InitialSettings = Annotated[GlauberSaturation | FromFile, Field(discriminator="kind")]
