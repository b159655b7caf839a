"""The SMASH hadron sampler, from version 3.2."""

from collections.abc import Iterator, Sequence
from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from littlebang.runners.adapters.exchange import Drawn, regrouped
from littlebang.runners.adapters.options import Options, key_lines, known_options
from littlebang.runners.files import InputFiles
from littlebang.runners.formats.particle_files import read_particles
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.medium import AnySurface, Hypersurface, Shell, Surface
from littlebang.runners.model import SimulationError
from littlebang.runners.particles import Particles
from littlebang.runners.particlization.stage import Corrected
from littlebang.runners.programs.program import Program
from littlebang.runners.programs.run import Run, probing, running
from littlebang.runners.programs.templates import Value
from littlebang.runners.stage import Context

_LEAST_ELEMENTS = 50
"""With fewer, the program divides by zero."""


class SmashSampler(Program, Corrected):
    place = "model.particlization"
    seeding = "not seeded: the program adds the clock to its seed"
    takes = (Surface, Shell, Hypersurface)

    kind: Literal["smash-sampler"] = "smash-sampler"
    command: tuple[str, ...] = Field(default=("sampler",), exclude=True)
    options: Options = Field(default_factory=dict)

    @field_validator("options")
    @classmethod
    def _known(cls, options: Options) -> Options:
        return known_options(options, ("cs2", "ratio_pressure_energydensity"), "the sampler")

    def _call(self, run: Run, elements: np.ndarray, energy: float, events: int, number: int) -> None:
        keys: dict[str, Value] = {
            "surface_file": "surface.dat",
            "output_dir": "out",
            "number_of_events": events,
        }
        keys |= {"ecrit": energy} | {name: name in self.corrections for name in ("shear", "bulk")}
        run.path("sampler.conf").write_text(key_lines(keys | self.options))
        cold = np.tile(np.eye(27)[8], (max(_LEAST_ELEMENTS - len(elements), 0), 1))
        np.savetxt(run.path("surface.dat"), np.concatenate([elements, cold]), fmt="%.12g")
        run.call("--config", "sampler.conf", "--num", str(number))
        if "Unknown parameters" in run.log():
            raise SimulationError("It ignored a key. The adapter is for version 3.2 and later.")

    def inspect(self, collision: Collision, files: InputFiles) -> None:
        def trial() -> None:
            with probing(self, files) as run:
                self._call(run, np.empty((0, 27)), 0.5, 1, 1)
                run.output("out/particle_lists.oscar")

        files.once((self.kind, self.command), trial)

    def rough_seconds(self, hadrons: float) -> float:
        return 20 + 2e-4 * hadrons

    def emitter(self, surface: AnySurface, context: Context) -> Drawn:
        def draw(own: Hypersurface, sizes: Sequence[int], rng: np.random.Generator) -> Iterator[Particles]:
            with running(self, context.files) as run:
                # The seed is the clock plus 16 times this number, so runs that start together still differ.
                self._call(run, own.elements, own.energy, sum(sizes), int(rng.integers(2**27)))
                yield from regrouped(read_particles(run.output("out/particle_lists.oscar")), sizes)

        return Drawn(self, surface, draw)
