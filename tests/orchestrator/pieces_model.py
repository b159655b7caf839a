"""A model shaped like the chain: placeholders, several tasks per point, and summaries of what is asked."""

import os
import time

import numpy as np
from pydantic import Field

from littlebang.runners.model import Estimate, SimulationError, Task, fingerprint, random_stream
from littlebang.runners.settings import Settings, find_placeholders, substitute, validate


class PiecesSettings(Settings):
    kind: str
    events: int
    width: float = Field(ge=0)
    shift: float
    fragile: bool = False
    sleep: float = 0


class PiecesModel:
    def __init__(self, table, *, systems, requests, folder):
        self.table, self.folder, self.systems = table, folder, list(systems) or [""]
        self.names = tuple(request.observable for request in requests)

    def placeholders(self):
        return find_placeholders(self.table, "model")

    def functions(self, parameters):
        return {}

    def provenance(self, parameters):
        return []

    def sources(self, parameters):
        return []

    def check(self, parameters):
        return validate(PiecesSettings, substitute(self.table, parameters), "model")

    def shortfalls(self, parameters):
        return {}

    def freeze(self, folder):
        pass

    def prepare(self):
        with open(self.folder / "prepared", "a") as file:
            print(os.getpid(), file=file)

    def tasks(self, parameters):
        return [
            Task(
                key=fingerprint(parameters, system, n),
                label=f"{system} event {n}".strip(),
                system=system,
                needs=self.names,
                cpu_seconds=36,
                spec=n,
            )
            for system in self.systems
            for n in range(self.check(parameters).events)
        ]

    def run(self, parameters, task, seed):
        settings = self.check(parameters)
        with open(self.folder / "calls", "a") as file:
            print(os.getpid(), settings.width, task.spec, file=file)
        time.sleep(settings.sleep)
        if settings.fragile and task.spec == 1 and settings.width > 0.75:
            raise SimulationError("the fluid left the grid")
        draws = random_stream(seed, task.key).normal(settings.shift, settings.width, 5 + task.spec)
        return {name: draws * len(name) for name in task.needs}

    def reduce(self, parameters, summaries):
        order = [task.spec for task in self.tasks(parameters)]
        assert [len(summary[self.names[0]]) - 5 for summary in summaries] == order
        draws = np.array([np.concatenate([summary[name] for summary in summaries]) for name in self.names])
        return Estimate(draws.mean(axis=1), draws.std(axis=1))
