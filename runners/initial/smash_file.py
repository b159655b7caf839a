"""One event of SMASH's initial conditions, from the text for vHLLE or from the extended particle list."""

import re
from pathlib import Path
from typing import IO, Literal

import numpy as np
from pydantic import Field

from littlebang.runners.files import InputFiles
from littlebang.runners.formats.lines import Lines
from littlebang.runners.formats.particle_files import opened, read_particles, reader_of
from littlebang.runners.hydro.eos import EquationOfState
from littlebang.runners.initial.base import InitialState
from littlebang.runners.initial.nuclei import Collision
from littlebang.runners.medium import Participants
from littlebang.runners.model import Array, ModelInputError, Summary

MAX_BYTES = 256 << 20
COLUMNS = ("tau", "x", "y", "eta", "mt", "px", "py", "Rap", "pdg", "charge", "baryon_number", "strangeness")
_EVENT = re.compile(r"#\s*event\s+\d+\s+(?:ensemble\s+\d+\s+)?(start|end)\b", re.IGNORECASE)
_NO_SPECTATORS = np.empty((0, 9))


def hadrons_of(rows: Array, tau: float, nucleons: float) -> Summary:
    """A spectator is one of the nuclei's own nucleons that has not collided."""
    spectator = (rows["ncoll"] == 0) & (rows["ID"] < nucleons) & np.isin(rows["pdg"], (2112, 2212))
    own, rest = rows[~spectator], rows[spectator]
    mt = np.sqrt(own["mass"] ** 2 + own["px"] ** 2 + own["py"] ** 2)
    place = np.full(len(own), tau), own["x"], own["y"], np.arcsinh(own["z"] / tau)
    motion = mt, own["px"], own["py"], np.arcsinh(own["pz"] / mt)
    energy = np.sqrt(sum(rest[name] ** 2 for name in ("mass", "px", "py", "pz")))
    position = np.hypot(tau, rest["z"]), rest["x"], rest["y"], rest["z"]
    return {
        "hadrons": np.column_stack([*place, *motion, *(own[name] for name in COLUMNS[8:])]),
        "spectators": np.column_stack([rest["pdg"], *position, energy, rest["px"], rest["py"], rest["pz"]]),
    }


def _from_list(path: Path) -> list[Participants]:
    events = []
    for batch in read_particles(path):
        if missing := {"t", "z", "mass", "ID", "ncoll", *COLUMNS[8:]} - set(batch.columns.dtype.names or ()):
            raise ModelInputError(
                f"{path}: has no column {min(missing)}. Have SMASH write it with Extended: True."
            )
        for rows in np.split(batch.columns, batch.offsets[1:-1]):
            if not len(rows):
                events.append(Participants(**hadrons_of(rows, 1.0, 0)))
                continue
            times = np.sqrt(np.abs(rows["t"] ** 2 - rows["z"] ** 2))
            low, tau, high = np.quantile(times, [0.1, 0.5, 0.9])
            if not high - low < 0.01 * tau:
                raise ModelInputError(
                    f"{path}: the proper times run from {low:.3g} to {high:.3g} fm, so these are no initial "
                    "conditions. Take SMASH_IC.oscar."
                )
            events.append(Participants(**hadrons_of(rows, tau, np.inf)))
    return events


def _from_text(path: Path, file: IO[bytes]) -> list[Participants]:
    events: list[bytes] = []
    lines, rows = Lines(file, COLUMNS, 1), b""
    try:
        for piece in lines:
            if not isinstance(piece, str):
                rows += piece
            elif not piece.lstrip("\ufeff").startswith("#"):
                raise ValueError(lines.fault(piece))
            elif (mark := _EVENT.match(piece)) and mark[1].lower() == "end":
                events, rows = [*events, rows], b""
            elif mark and rows:
                raise ValueError("an event starts, but the one before it has not ended.")
            if len(rows) + sum(map(len, events)) > MAX_BYTES:
                raise ValueError(f"the hadrons exceed the limit of {MAX_BYTES >> 20} MiB.")
    except ValueError as cause:
        raise ModelInputError(f"{path}, line {lines.number}: {cause}") from None
    if (mark := _EVENT.match(lines.unended.decode(errors="replace"))) and mark[1].lower() == "end":
        events.append(rows)
    elif rows or lines.unended.strip():
        raise ModelInputError(f"{path}: the last event has no line that ends it, so it may be cut short.")
    tables = (np.frombuffer(own).reshape(-1, len(COLUMNS)) for own in events)
    return [Participants(hadrons=own, spectators=_NO_SPECTATORS) for own in tables]


def read_events(path: Path) -> list[Participants]:
    """Those without a collision have no hadrons."""
    if path.stat().st_size > MAX_BYTES:
        raise ModelInputError(f"{path}: exceeds the limit of {MAX_BYTES >> 20} MiB.")
    with opened(path) as file:
        events = _from_list(path) if reader_of(file) else _from_text(path, file)
    if not events:
        raise ModelInputError(f"{path}: holds no event.")
    for number, event in enumerate(events):
        tau, x, y, eta, mt, px, py, rapidity = event.hadrons.T[:8]
        for wrong, cause in (
            (~((tau >= 0.1) & (tau <= 50)), "has a tau outside 0.1 to 50 fm"),
            (np.abs(tau - tau[:1]) > 1e-3 * tau[:1], "has another tau than the first"),
            (np.hypot(x, y) > 100, "lies over 100 fm from the beam"),
            (np.maximum(np.abs(eta), np.abs(rapidity)) > 15, "has a rapidity beyond 15"),
            ((mt <= 0) | (mt < 0.999 * np.hypot(px, py)), "has an mt below its transverse momentum"),
        ):
            if wrong.any():
                raise ModelInputError(f"{path}: in event {number}, hadron {wrong.argmax() + 1} {cause}.")
    return events


class SmashFile(InitialState):
    gives = Participants

    kind: Literal["smash-file"] = "smash-file"
    path: str
    event: int | None = Field(default=None, ge=0)
    """Of several in the file, from 0."""
    spectators: bool = True

    @property
    def entries(self) -> tuple[str, ...]:
        return ()

    @property
    def single(self) -> str:
        return f"{self.path} {self.event}"

    def _event(self, files: InputFiles) -> Participants:
        events = files.read(self.path, read_events, "model.initial.path")
        if (self.event is None and len(events) > 1) or (self.event or 0) >= len(events):
            raise ModelInputError(
                f"model.initial.event: {self.path} holds {len(events)} events. Choose one, "
                f"from 0 to {len(events) - 1}."
            )
        if not len((event := events[self.event or 0]).hadrons):
            raise ModelInputError(f"{self.path}: event {self.event or 0} has no collision.")
        return event

    def start(self, files: InputFiles) -> float:
        return float(self._event(files).hadrons[0, 0])

    def medium(
        self, collision: Collision, eos: EquationOfState, spacing: float | None, files: InputFiles
    ) -> Participants:
        event = self._event(files)
        return event if self.spectators else Participants(hadrons=event.hadrons, spectators=_NO_SPECTATORS)
