"""SMASH as the initial state."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
from pydantic import PositiveFloat

from littlebang.runners.adapters.smash import Smash, paths
from littlebang.runners.files import InputFiles
from littlebang.runners.formats.particle_files import read_particles
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.initial.base import Candidates, PooledState
from littlebang.runners.initial.nuclei import EARLIEST_SWITCH, Collision, switching_time
from littlebang.runners.initial.smash_file import hadrons_of
from littlebang.runners.medium import Participants
from littlebang.runners.model import ModelInputError, SimulationError, Summary
from littlebang.runners.programs.run import running
from littlebang.runners.settings import merged
from littlebang.runners.stage import Context

_RADII = {"p": 0.0, "O": 3.024, "Cu": 4.20641, "Xe": 5.36, "Au": 6.55, "Pb": 6.67}
"""fm, as SMASH takes them."""
_NUCLEON_MASS = 0.938


def _geometry(event: Summary, nucleons: int) -> list[float]:
    """The number of hadrons stands for the entropy, and their energy settles ties."""
    _, x, y, _, mt = event["hadrons"].T[:5]
    places = x + 1j * y - np.average(x + 1j * y, weights=mt)
    eccentricities = [abs(mt @ places**n) / (mt @ abs(places) ** n or 1) for n in (2, 3)]
    return [nucleons - len(event["spectators"]), len(mt) + mt.mean() / (1 + mt.mean()), *eccentricities]


class SmashInitial(Smash, PooledState):
    place = "model.initial"
    gives = Participants
    own_keys = (
        "General.Minimum_Nonempty_Ensembles",
        *(f"Modi.Collider.{key}" for key in ("Sqrtsnn", "Projectile.Particles", "Target.Particles")),
        *(
            f"Modi.Collider.Initial_Conditions.{key}"
            for key in ("Type", "Proper_Time", "Proper_Time_Scaling", "Lower_Bound")
        ),
    )

    time_scale: PositiveFloat = 1.0
    """Hydro starts at this multiple of the time in which the nuclei pass each other, or of 0.5 fm."""
    spectators: bool = True

    @property
    def entries(self) -> tuple[str, ...]:
        return "npart", "mult", "ecc2", "ecc3"

    def start(self, files: InputFiles) -> float:
        return self.time_scale * EARLIEST_SWITCH

    def _nuclei(self, collision: Collision) -> tuple[list[dict[int, int]], float, float]:
        """Their nucleons, the sum of their radii, and the proper time of the switch."""
        assert collision.pair and collision.system
        names, gamma = collision.system.nuclei, collision.system.sqrt_s_nn / (2 * _NUCLEON_MASS)
        if not set(names) <= _RADII.keys() or gamma <= 1:
            raise ModelInputError(
                f"systems.{collision.name}: SMASH's initial state takes {', '.join(_RADII)}, above "
                f"{2 * _NUCLEON_MASS} GeV."
            )
        contents = [{2212: own.protons, 2112: own.nucleons - own.protons} for own in collision.pair]
        radii = sum(_RADII[name] for name in names)
        return contents, radii, self.time_scale * switching_time(radii, collision.system.sqrt_s_nn)

    def _configuration(self, collision: Collision, count: int) -> dict[str, Any]:
        (projectile, target), radii, tau = self._nuclei(collision)
        assert collision.system
        general = {
            "Modus": "Collider",
            "Time_Step_Mode": "Fixed",
            "Delta_Time": 1.0,
            "End_Time": 2000.0,
            "Randomseed": 1,
        }
        general["Minimum_Nonempty_Ensembles"] = {"Number": count, "Maximum_Ensembles_Run": 100 * count}
        collider = {
            "Projectile": {"Particles": projectile},
            "Target": {"Particles": target},
            "Sqrtsnn": collision.system.sqrt_s_nn,
            "Fermi_Motion": "frozen",
            "Initial_Conditions": {"Type": "Constant_Tau", "Proper_Time": tau},
        }
        if not any(path.startswith("Modi.Collider.Impact") for path in paths(self.options)):
            collider["Impact"] = {"Max": radii + 4}
        output = {"Initial_Conditions": {"Format": ["Oscar2013"], "Extended": True}}
        return dict(
            merged({"General": general, "Modi": {"Collider": collider}, "Output": output}, self.options)
        )

    def inspect(self, collision: Collision, files: InputFiles) -> None:
        self._try(self._configuration(collision, 1), files)

    def rough_seconds(self, hadrons: float) -> float:
        return 0.5

    @contextmanager
    def candidates(self, count: int, context: Context) -> Iterator[Candidates]:
        tau, nucleons = (
            self._nuclei(context.collision)[2],
            sum(own.nucleons for own in context.collision.pair),
        )
        self._cache(context.files)
        with running(self, context.files) as run:
            self._call(run, self._configuration(context.collision, count), context)
            batches = read_particles(run.output("smash/out/SMASH_IC*.oscar"))
            lists = (rows for batch in batches for rows in np.split(batch.columns, batch.offsets[1:-1]))
            events = [
                own for own in (hadrons_of(rows, tau, nucleons) for rows in lists) if len(own["hadrons"])
            ][:count]
            if len(events) < count:
                raise SimulationError(f"It wrote {len(events)} of {count} events with a collision.")
        geometry = np.transpose([_geometry(event, nucleons) for event in events])
        yield Candidates(dict(zip(self.entries, geometry, strict=True)), events.__getitem__)

    def state(self, event: Summary, eos: EquationOfState, spacing: float | None) -> Participants:
        return Participants(
            hadrons=event["hadrons"], spectators=event["spectators"][: None if self.spectators else 0]
        )
