"""Rows of energy loss. A task takes one kind of parton through the one fluid of a class."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from littlebang.runners.events.scheme import Done, Scheme, Sums
from littlebang.runners.hard.stage import QUENCHING
from littlebang.runners.hydro.history import history
from littlebang.runners.hydro.stage import Hydro
from littlebang.runners.initial.file import FromFile
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.model import Summary, Task
from littlebang.runners.observables.catalog import Observable
from littlebang.runners.observables.tally import Jackknife


class Passage(NamedTuple):
    parton: str
    collision: Collision


class Probes(Scheme):
    count = 1

    def events_in(self, collision: Collision) -> float:
        return np.inf

    def check_stages(self) -> None:
        assert self.settings.energy_loss
        for collision in self.pipeline.collisions:
            self.settings.energy_loss.inspect(collision, self.pipeline.files)
        self.pipeline.check_initial()

    def check_row(self, row: Observable, collision: Collision) -> None:
        settings = self.settings
        if not settings.energy_loss:
            raise ValueError(f"{row.name} needs [model.energy_loss].")
        if not isinstance(settings.hydro, Hydro):
            raise ValueError(f"{row.name} needs the built-in hydro, for its temperatures.")
        if settings.initial.fluctuates or isinstance(settings.initial, FromFile):
            raise ValueError(
                f'{row.name} needs the initial state "glauber-saturation", or "trento" with average.'
            )
        assert row.probe
        settings.energy_loss.check_probe(row.probe, collision, self.pipeline.files)

    def tasks(self) -> Iterator[Task]:
        stage, pipeline = self.settings.energy_loss, self.pipeline
        assert stage
        for parton, collision in dict.fromkeys(
            (row.probe.parton, own) for row, own in pipeline.rows if row.probe
        ):
            tables = stage.parton_identity(parton, collision, pipeline.files)
            yield Task(
                key=pipeline.key(
                    collision, "hydro", stage.model_dump(), pipeline.outside("energy_loss"), parton, tables
                ),
                label=f"{collision} {parton}",
                needs=(QUENCHING,),
                system=collision.name or "",
                cpu_seconds=0.1 + stage.rough_seconds(0),
                summary_bytes=1600,
                spec=Passage(parton, collision),
            )

    def simulate(self, task: Task, seed: int) -> Summary:
        (parton, collision), pipeline = task.spec, self.pipeline
        stage, hydro = self.settings.energy_loss, self.settings.hydro
        assert stage and isinstance(hydro, Hydro)
        medium = pipeline.streamed(
            self.settings.initial.medium(collision, pipeline.eos, hydro.spacing, pipeline.files)
        )
        past = history(medium, pipeline.eos, hydro, stage.coldest())
        return {QUENCHING: stage.quench(past, parton, pipeline.context(collision, seed, task.key))}

    def sums(self, done: Done) -> Sums:
        found = {task.spec: summary[QUENCHING] for task, summary in done}

        def of_row(row: Observable, collision: Collision) -> Jackknife:
            assert row.probe
            ratio, flow = row.probe.means(found[row.probe.parton, collision])
            return Jackknife.exact({"R_AA": np.array([ratio]), "v2_AA": np.array([flow])})

        return of_row
