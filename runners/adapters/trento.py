"""The trento program, of Moreland, Bernhard and Bass."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Literal

import numpy as np
from pydantic import Field, field_validator

from littlebang.runners.adapters.options import Options, known_options
from littlebang.runners.files import InputFiles
from littlebang.runners.formats.grids import text_rows, trento_header
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.initial.base import Candidates, PooledState
from littlebang.runners.initial.file import Profile
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.initial.trento import TrentoRules
from littlebang.runners.medium import Medium
from littlebang.runners.model import SimulationError, Summary
from littlebang.runners.programs.program import Program
from littlebang.runners.programs.run import Run, draw_seed, probing, running
from littlebang.runners.programs.templates import Value, as_text
from littlebang.runners.stage import Context

_OPTIONS = ("constit-width", "constit-number", "b-min", "b-max", "grid-max", "grid-step")


class TrentoProgram(Program, TrentoRules, PooledState):
    place = "model.initial"

    kind: Literal["trento-program"] = "trento-program"
    command: tuple[str, ...] = Field(default=("trento",), exclude=True)
    options: Options = Field(default_factory=dict)

    @field_validator("options")
    @classmethod
    def _known(cls, options: Options) -> Options:
        return known_options(options, _OPTIONS, "trento")

    def _step(self) -> float:
        return float(
            self.options.get("grid-step", min(0.2, float(self.options.get("constit-width", self.width)) / 2))
        )

    def _call(self, run: Run, collision: Collision, count: int, seed: int) -> None:
        keys: dict[str, Value] = {
            "reduced-thickness": self.p,
            "fluctuation": self.k,
            "nucleon-width": self.width,
            "nucleon-min-dist": self.min_distance,
            "cross-section": self.cross_section(collision),
            "grid-max": round(max(nucleus.extent for nucleus in collision.pair) + 2 + 4 * self.width),
            "grid-step": self._step(),
            "random-seed": seed,
            "output": "events",
        }
        assert collision.system
        flags = [f"--{key}={as_text(value)}" for key, value in (keys | self.options).items()]
        # The program keeps a cache there, which many runs at once would spoil.
        run.call(
            *collision.system.nuclei,
            str(count),
            "--quiet",
            "--ncoll",
            *flags,
            environment={"XDG_DATA_HOME": str(run.folder)},
        )

    def inspect(self, collision: Collision, files: InputFiles) -> None:
        def trial() -> None:
            with probing(self, files) as run:
                self._call(run, collision, 0, 1)

        self.cross_section(collision)
        files.once((self.kind, self.command, collision.system, *self.options), trial)

    def rough_seconds(self, hadrons: float) -> float:
        return 0.003

    @contextmanager
    def candidates(self, count: int, context: Context) -> Iterator[Candidates]:
        with running(self, context.files) as run:
            self._call(run, context.collision, count, draw_seed(context.rng))
            if len(paths := run.outputs("events/*.dat")) != count:
                raise SimulationError(f"It wrote {len(paths)} of {count} events.")
            headers = list(map(trento_header, paths))
            geometry = {
                name: np.array([own[name.replace("ecc", "e")] for own in headers]) for name in self.entries
            }
            yield Candidates(
                geometry, lambda event: {"thickness": text_rows(paths[event]).astype(np.float32)}
            )

    def state(self, event: Summary, eos: EquationOfState, spacing: float | None) -> Medium:
        profile = Profile(event["thickness"].astype(float), self._step(), self.tau0)
        return profile.medium(
            spacing or min(self.spacing(), 1.25 * self._step()), partial(self.energy, eos=eos)
        )
