"""SMASH, from version 3.2, as the initial state and as the afterburner."""

import re
import shutil
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import yaml
from filelock import FileLock
from pydantic import Field, NonNegativeFloat, PositiveFloat, field_validator

from littlebang.runners.adapters.exchange import through
from littlebang.runners.cascade.stage import CascadeStage
from littlebang.runners.files import InputFiles, private_folder
from littlebang.runners.formats.particle_files import read_particles
from littlebang.runners.hadrons.codes import is_hadron
from littlebang.runners.hadrons.stand_ins import Known, among
from littlebang.runners.hadrons.states import Force
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.initial.base import Candidates, PooledState
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.medium import Participants
from littlebang.runners.model import Array, ModelInputError, SimulationError, Summary, fingerprint
from littlebang.runners.particles import Particles
from littlebang.runners.programs.program import Program
from littlebang.runners.programs.run import Run, draw_seed, probing, running
from littlebang.runners.settings import merged
from littlebang.runners.stage import Context

_NUCLEI = {
    "p": (1, 0.0),
    "O": (8, 3.024),
    "Cu": (29, 4.20641),
    "Xe": (54, 5.36),
    "Au": (79, 6.55),
    "Pb": (82, 6.67),
}
"""Protons, and the radius in fm that SMASH takes."""
_NUCLEON_MASS = 0.938
_EARLIEST = 0.5
_SPECIES = "species.txt"
_LIST = {"General": {"Modus": "List", "Time_Step_Mode": "None", "Delta_Time": 0.1, "End_Time": 10_000.0}}


def _paths(table: Mapping[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        yield from (f"{key}.{rest}" for rest in _paths(value)) if isinstance(value, Mapping) else [str(key)]


def _read_species(path: Path) -> Known:
    """From the table that SMASH prints for iSS. It leaves out antibaryons."""
    mass, decays, baryons = {}, {}, []  # type: ignore[var-annotated]
    for words in map(str.split, path.read_text(encoding="utf-8", errors="replace").splitlines()):
        if len(words) >= 12 and re.fullmatch(r"-?\d+", words[-12]):
            code = int(words[-12])
            mass[code], decays[code] = float(words[-10]), []
            baryons += [code] * (words[-7] != "0")
        elif len(words) == 8 and words[1] == "2" and re.fullmatch(r"-?\d+", words[0]):
            decays[int(words[0])].append((int(words[3]), int(words[4])))

    def lightest(code: int) -> float:
        code = code if code in mass else -code
        channels = [own for own in decays.get(code, ()) if all(is_hadron(np.array(own)))]
        return min((sum(map(lightest, own)) for own in channels), default=mass.get(code, 0.0))

    codes = np.array([*mass, *(-code for code in baryons)])
    if not len(codes := codes[is_hadron(codes)] if len(codes) else codes):
        raise SimulationError("It printed no table of hadrons.")
    poles = np.array([mass.get(code) or mass[-code] for code in codes.tolist()])
    return Known(codes, poles, np.minimum(list(map(lightest, codes.tolist())), poles))


class _Smash(Program):
    own_keys: ClassVar[tuple[str, ...]] = ()

    kind: Literal["smash"] = "smash"
    command: tuple[str, ...] = Field(default=("smash",), exclude=True)
    options: dict[str, Any] = Field(default_factory=dict)
    """As nested in SMASH's own configuration."""

    @field_validator("options")
    @classmethod
    def _free(cls, options: dict[str, Any]) -> dict[str, Any]:
        taken = (
            "Output",
            "Logging",
            *(f"General.{key}" for key in ("Modus", "Randomseed", "Nevents", "Ensembles", "Testparticles")),
        )
        for path in _paths(options):
            if any(
                f"{path}.".startswith(f"{key}.") or key.startswith(f"{path}.")
                for key in (*taken, *cls.own_keys)
            ):
                raise ValueError(f"{path} is set by the adapter.")
        return options

    def _start(self, run: Run, configuration: Mapping[str, Any], *arguments: str, **more: Any) -> None:
        run.path("smash.yaml").write_text(yaml.safe_dump(configuration), encoding="utf-8")
        run.call("-i", "smash.yaml", "-o", "smash/out", *arguments, **more)

    def _try(self, configuration: Mapping[str, Any], files: InputFiles) -> None:
        """SMASH refuses keys that it does not use before it starts on its integrals."""

        def trial() -> None:
            with probing(self, files) as run:
                run.path("hadrons.oscar").write_text("0 0 0 0 0.138 0.138 0 0 0 211 0 1\n# event 0 end\n")
                self._start(run, configuration, until="Tabulating")

        files.once((self.place, self.command, *_paths(configuration)), trial)

    def _cache(self, files: InputFiles) -> Path:
        """SMASH's integrals and hadrons, made once on each node."""
        folder = private_folder("smash") / fingerprint(self.identity(files))
        with FileLock(folder.with_suffix(".lock")):
            if not (folder / _SPECIES).exists():
                with running(self, files) as run:
                    self._start(run, _LIST, "-x", stdout=_SPECIES)
                    _read_species(run.output(_SPECIES))
                    shutil.copytree(
                        run.folder / "smash/tabulations", folder / "tabulations", dirs_exist_ok=True
                    )
                    Path(shutil.copy(run.folder / _SPECIES, folder / "unfinished")).replace(folder / _SPECIES)
        return folder

    def _call(self, run: Run, configuration: Mapping[str, Any], context: Context) -> None:
        """Each run gets a copy of the cache, since SMASH does without one that another run has locked."""
        shutil.copytree(self._cache(context.files) / "tabulations", run.folder / "smash/tabulations")
        self._start(run, merged(configuration, {"General": {"Randomseed": draw_seed(context.rng)}}))


def hadrons_of(rows: Array, tau: float, nucleons: int) -> Summary:
    """A spectator is one of the nuclei's own nucleons that has not collided."""
    spectator = (rows["ncoll"] == 0) & (rows["ID"] < nucleons)
    own, rest = rows[~spectator], rows[spectator]
    mt = np.sqrt(own["mass"] ** 2 + own["px"] ** 2 + own["py"] ** 2)
    columns = [
        np.full(len(own), tau),
        own["x"],
        own["y"],
        np.arcsinh(own["z"] / tau),
        mt,
        own["px"],
        own["py"],
    ]
    columns += [
        np.arcsinh(own["pz"] / mt),
        *(own[name] for name in ("pdg", "charge", "baryon_number", "strangeness")),
    ]
    energy = np.sqrt(sum(rest[name] ** 2 for name in ("mass", "px", "py", "pz")))
    apart = [
        rest["pdg"],
        np.hypot(tau, rest["z"]),
        rest["x"],
        rest["y"],
        rest["z"],
        energy,
        rest["px"],
        rest["py"],
        rest["pz"],
    ]
    return {"hadrons": np.column_stack(columns), "spectators": np.column_stack(apart)}


def _geometry(event: Summary, nucleons: int) -> list[float]:
    """The number of hadrons stands for the entropy, and their energy settles ties."""
    _, x, y, _, mt = event["hadrons"].T[:5]
    places = x + 1j * y - np.average(x + 1j * y, weights=mt)
    eccentricities = [abs(mt @ places**n) / (mt @ abs(places) ** n or 1) for n in (2, 3)]
    return [nucleons - len(event["spectators"]), len(mt) + mt.mean() / (1 + mt.mean()), *eccentricities]


class SmashInitial(_Smash, PooledState):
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
        return self.time_scale * _EARLIEST

    def _nuclei(self, collision: Collision) -> tuple[list[dict[int, int]], float, float]:
        """Their nucleons, the sum of their radii, and the proper time of the switch."""
        assert collision.pair and collision.system
        names, gamma = collision.system.nuclei, collision.system.sqrt_s_nn / (2 * _NUCLEON_MASS)
        if not set(names) <= _NUCLEI.keys() or gamma <= 1:
            raise ModelInputError(
                f"systems.{collision.name}: SMASH's initial state takes {', '.join(_NUCLEI)}, above "
                f"{2 * _NUCLEON_MASS} GeV."
            )
        contents = [
            {2212: _NUCLEI[name][0], 2112: own.nucleons - _NUCLEI[name][0]}
            for name, own in zip(names, collision.pair, strict=True)
        ]
        radii = sum(_NUCLEI[name][1] for name in names)
        return contents, radii, self.time_scale * max(radii / (gamma**2 - 1) ** 0.5, _EARLIEST)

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
        if not any(path.startswith("Modi.Collider.Impact") for path in _paths(self.options)):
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


class SmashAfterburner(_Smash, CascadeStage):
    place = "model.cascade"
    own_keys = ("Modi", "Collision_Term.Cross_Section_Scaling")

    cross_section_scale: NonNegativeFloat = 1.0

    def _configuration(self, events: int) -> dict[str, Any]:
        own = {
            "General": {"Nevents": events, "Randomseed": 1},
            "Collision_Term": {
                "Cross_Section_Scaling": self.cross_section_scale,
                "String_Parameters": {"Use_Monash_Tune": False},
            },
            "Modi": {"List": {"File_Directory": ".", "Filename": "hadrons.oscar"}},
            "Output": {"Particles": {"Format": ["Oscar2013_bin"]}},
        }
        if self.options.get("Collision_Term", {}).get("Strings") is False:
            del own["Collision_Term"]["String_Parameters"]  # type: ignore[attr-defined]
        return dict(merged(merged(_LIST, own), self.options))

    def inspect(self, collision: Collision, files: InputFiles) -> None:
        self._try(self._configuration(1), files)

    def decaying(self) -> frozenset[Force]:
        forced = self.options.get("Collision_Term", {}).get("Force_Decays_At_End", True)
        return frozenset([Force.STRONG] if forced else [])

    def rough_seconds(self, hadrons: float) -> float:
        return 15 + 4e-4 * hadrons

    def finals(self, groups: Iterable[Particles], context: Context) -> Iterator[Particles]:
        known = _read_species(self._cache(context.files) / _SPECIES)

        def call(run: Run, events: int) -> str:
            self._call(run, self._configuration(events), context)
            if dropped := re.search(r"does not recognize pdg code (\S+)", run.log()):
                raise SimulationError(f"It dropped particles with the code {dropped[1]}.")
            return "smash/out/particles*.bin"

        return through(
            self, (among(particles, known) for particles in groups), "hadrons.oscar", call, context.files
        )
