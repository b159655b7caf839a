"""The kinds of initial state."""

from typing import Annotated

from pydantic import Field

from littlebang.runners.initial.file import FromFile
from littlebang.runners.initial.saturation import GlauberSaturation
from littlebang.runners.initial.trento import Trento

VERSION = 1

InitialSettings = Annotated[GlauberSaturation | FromFile | Trento, Field(discriminator="kind")]
