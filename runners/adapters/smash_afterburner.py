"""SMASH as the afterburner."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from pydantic import NonNegativeFloat

from littlebang.runners.adapters.exchange import through
from littlebang.runners.adapters.smash import LIST_MODE, SPECIES, Smash, read_species
from littlebang.runners.cascade.stage import CascadeStage
from littlebang.runners.files import InputFiles
from littlebang.runners.hadrons.stand_ins import among
from littlebang.runners.hadrons.states import Force
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.model import SimulationError
from littlebang.runners.particles import Particles
from littlebang.runners.programs.run import Run
from littlebang.runners.settings import merged
from littlebang.runners.stage import Context


class SmashAfterburner(Smash, CascadeStage):
    place = "model.cascade"
    own_keys = ("Modi", "Collision_Term.Cross_Section_Scaling")

    cross_section_scale: NonNegativeFloat = 1.0

    def _configuration(self, events: int) -> dict[str, Any]:
        own: dict[str, dict[str, Any]] = {
            "General": {"Nevents": events, "Randomseed": 1},
            "Collision_Term": {
                "Cross_Section_Scaling": self.cross_section_scale,
                "String_Parameters": {"Use_Monash_Tune": False},
            },
            "Modi": {"List": {"File_Directory": ".", "Filename": "hadrons.oscar"}},
            "Output": {"Particles": {"Format": ["Oscar2013_bin"]}},
        }
        if self.options.get("Collision_Term", {}).get("Strings") is False:
            del own["Collision_Term"]["String_Parameters"]
        return dict(merged(merged(LIST_MODE, own), self.options))

    def inspect(self, collision: Collision, files: InputFiles) -> None:
        self._try(self._configuration(1), files)

    def decaying(self) -> frozenset[Force]:
        forced = self.options.get("Collision_Term", {}).get("Force_Decays_At_End", True)
        return frozenset([Force.STRONG] if forced else [])

    def rough_seconds(self, hadrons: float) -> float:
        return 15 + 4e-4 * hadrons

    def finals(self, groups: Iterable[Particles], context: Context) -> Iterator[Particles]:
        known = read_species(self._cache(context.files) / SPECIES)

        def call(run: Run, events: int) -> str:
            self._call(run, self._configuration(events), context)
            if dropped := re.search(r"does not recognize pdg code (\S+)", run.log()):
                raise SimulationError(f"It dropped particles with the code {dropped[1]}.")
            return "smash/out/particles*.bin"

        return through(
            self, (among(particles, known) for particles in groups), "hadrons.oscar", call, context.files
        )
