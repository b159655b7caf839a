"""Any program as one stage of a chain."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import Field, PositiveFloat

from littlebang.runners.adapters.exchange import Drawn, regrouped, through
from littlebang.runners.adapters.planar import PlanarProgram, eos_table, fields
from littlebang.runners.cascade.stage import CascadeStage
from littlebang.runners.files import InputFiles
from littlebang.runners.formats.grids import read_music_surface, read_osu_surface, text_rows
from littlebang.runners.formats.particle_files import read_particles
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.initial.base import Candidates, PooledState
from littlebang.runners.initial.file import Profile, checked_profile, read_profile
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.initial.thickness import moments
from littlebang.runners.medium import AnySurface, Hypersurface, Medium, Shell, Surface
from littlebang.runners.model import ModelInputError, SimulationError, Summary
from littlebang.runners.particles import Particles
from littlebang.runners.particlization.stage import ParticlizationStage
from littlebang.runners.programs.command import Command
from littlebang.runners.programs.program import ScratchPath
from littlebang.runners.programs.run import Run, running
from littlebang.runners.programs.templates import Value
from littlebang.runners.stage import Context

_OF_SYSTEM = ("projectile", "target", "sqrt_s_nn")


class _WithInput(Command):
    input: ScratchPath

    def outputs(self) -> tuple[str, ...]:
        return self.input, self.output


class InitialCommand(Command, PooledState):
    place = "model.initial"
    provides = ("seed", "events", *_OF_SYSTEM)

    norm: PositiveFloat = 1.0
    tau0: float | None = Field(default=None, ge=0.01, le=20)
    spacing: float | None = Field(default=None, ge=0.001, le=2)
    """Of a grid in text. An archive has its own."""

    def start(self, files: InputFiles) -> float:
        return self.tau0 or 0.01

    def inspect(self, collision: Collision, files: InputFiles) -> None:
        if not self.output.endswith(".npz") and not (self.tau0 and self.spacing):
            raise ModelInputError(f"{self.place}: a grid in text needs spacing and tau0.")
        if self.output.endswith(".npz") and self.spacing:
            raise ModelInputError(f"{self.place}.spacing: an archive has its own dx. Remove this key.")
        assert not any(self.uses(name, files) for name in _OF_SYSTEM) or collision.pair

    def _read(self, path: Path) -> Summary:
        if self.output.endswith(".npz"):
            profile = read_profile(path)
        else:
            profile = checked_profile(
                path, {"s": text_rows(path), "dx": np.array(self.spacing), "tau0": np.array(self.tau0)}
            )
        return {
            "s": profile.entropy.astype(np.float32),
            "grid": np.array([profile.spacing, self.tau0 or profile.tau]),
        }

    @contextmanager
    def candidates(self, count: int, context: Context) -> Iterator[Candidates]:
        system = context.collision.system
        events: list[Summary] = []
        values: dict[str, Value] = (
            dict(zip(_OF_SYSTEM, (*system.nuclei, system.sqrt_s_nn), strict=True)) if system else {}
        )
        each = count if self.uses("events", context.files) else 1
        while len(events) < count:
            with running(self, context.files) as run:
                self.perform(run, context.rng, events=each, **values)
                if len(paths := run.outputs(self.output)) != each:
                    raise SimulationError(f"It wrote {len(paths)} files {self.output}, in place of {each}.")
                events += map(self._read, paths)
        sums = [moments(event["s"].astype(float)) for event in events]
        mult = [own[0] * event["grid"][0] ** 2 for own, event in zip(sums, events, strict=True)]
        geometry = dict(
            zip(self.entries, [np.array(mult), *np.abs([own[2:] for own in sums]).T], strict=True)
        )
        yield Candidates(geometry, events.__getitem__)

    def state(self, event: Summary, eos: EquationOfState, spacing: float | None) -> Medium:
        profile = Profile(self.norm * event["s"].astype(float), *event["grid"].tolist())
        return profile.medium(spacing or profile.resolving_spacing, eos.energy_at_entropy)


class HydroCommand(_WithInput, PlanarProgram):
    place = "model.hydro"
    provides = ("seed", "start_time", "grid_points", "grid_spacing", "switch_energy")
    seeding = "seeded"

    input: ScratchPath = "medium.dat"
    format: Literal["text", "osu-hydro", "music"] = "text"

    def evolve(self, run: Run, medium: Medium, eos: EquationOfState, context: Context) -> Surface:
        columns = np.array([*np.broadcast_arrays(*medium.coordinates()), *fields(medium)])
        np.savetxt(
            run.path(self.input), columns.reshape(9, -1).T, "%.9g", header="x y e ux uy pixx pixy piyy Pi"
        )
        np.savetxt(run.path("eos.dat"), eos_table(medium, eos)[:, ::10].T, "%.9g", header="e p s T")
        self.perform(
            run,
            context.rng,
            start_time=medium.tau,
            grid_points=len(medium.energy),
            grid_spacing=medium.spacing,
            switch_energy=eos.energy_at_temperature(self.switch_temperature),
        )
        if self.format == "music":
            return read_music_surface(run.output(self.output), self.switch_temperature)
        return read_osu_surface(run.output(self.output), self.switch_temperature, text=self.format == "text")


class ParticlizationCommand(_WithInput, ParticlizationStage):
    place = "model.particlization"
    provides = ("seed", "events", "switch_energy")
    takes = (Surface, Shell, Hypersurface)

    input: ScratchPath = "surface.dat"

    def emitter(self, surface: AnySurface, context: Context) -> Drawn:
        def draw(own: Hypersurface, sizes: Sequence[int], rng: np.random.Generator) -> Iterator[Particles]:
            with running(self, context.files) as run:
                np.savetxt(run.path(self.input), own.elements, "%.12g")
                self.perform(run, rng, events=sum(sizes), switch_energy=own.energy)
                yield from regrouped(read_particles(run.output(self.output)), sizes)

        return Drawn(self, surface, draw)


class CascadeCommand(_WithInput, CascadeStage):
    place = "model.cascade"
    provides = ("seed", "events")

    input: ScratchPath = "particles.oscar"

    def finals(self, groups: Iterable[Particles], context: Context) -> Iterator[Particles]:
        def call(run: Run, events: int) -> str:
            self.perform(run, context.rng, events=events)
            return self.output

        return through(self, groups, self.input, call, context.files)
