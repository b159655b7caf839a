"""What the two uses of SMASH, from version 3.2, share: its configuration and its cache."""

import re
import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal

import numpy as np
import yaml
from filelock import FileLock
from pydantic import Field, field_validator

from littlebang.runners.files import InputFiles, private_folder
from littlebang.runners.hadrons.codes import is_hadron
from littlebang.runners.hadrons.stand_ins import Known
from littlebang.runners.model import SimulationError, fingerprint
from littlebang.runners.programs.program import Program
from littlebang.runners.programs.run import Run, draw_seed, probing, running
from littlebang.runners.settings import merged
from littlebang.runners.stage import Context

SPECIES = "species.txt"
LIST_MODE = {"General": {"Modus": "List", "Time_Step_Mode": "None", "Delta_Time": 0.1, "End_Time": 10_000.0}}


def paths(table: Mapping[str, Any]) -> Iterator[str]:
    for key, value in table.items():
        yield from (f"{key}.{rest}" for rest in paths(value)) if isinstance(value, Mapping) else [str(key)]


def read_species(path: Path) -> Known:
    """From the table that SMASH prints for iSS. It leaves out antibaryons."""
    mass, baryons = {}, []
    decays: dict[int, list[tuple[int, int]]] = {}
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


class Smash(Program):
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
        for path in paths(options):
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

        files.once((self.place, self.command, *paths(configuration)), trial)

    def _cache(self, files: InputFiles) -> Path:
        """SMASH's integrals and hadrons, made once on each node."""
        folder = private_folder("smash") / fingerprint(self.identity(files))
        with FileLock(folder.with_suffix(".lock")):
            if not (folder / SPECIES).exists():
                with running(self, files) as run:
                    self._start(run, LIST_MODE, "-x", stdout=SPECIES)
                    read_species(run.output(SPECIES))
                    shutil.copytree(
                        run.folder / "smash/tabulations", folder / "tabulations", dirs_exist_ok=True
                    )
                    Path(shutil.copy(run.folder / SPECIES, folder / "unfinished")).replace(folder / SPECIES)
        return folder

    def _call(self, run: Run, configuration: Mapping[str, Any], context: Context) -> None:
        """Each run gets a copy of the cache, since SMASH does without one that another run has locked."""
        shutil.copytree(self._cache(context.files) / "tabulations", run.folder / "smash/tabulations")
        self._start(run, merged(configuration, {"General": {"Randomseed": draw_seed(context.rng)}}))
