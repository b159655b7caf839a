"""Particle lists as text: OSCAR2013 and OSCAR1997A."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO

import numpy as np

from littlebang.runners.formats.lines import LONGEST_LINE, Lines
from littlebang.runners.formats.listed import (
    DEFAULT_COLUMNS,
    EXTENDED_COLUMNS,
    MOMENTUM,
    MOST_PER_EVENT,
    OPENERS,
    POSITION,
    WHOLE_COLUMNS,
    Batch,
    Listed,
)
from littlebang.runners.formats.numbers import number_lines
from littlebang.runners.hadrons.codes import quantum_numbers
from littlebang.runners.model import Array, ModelInputError
from littlebang.runners.particles import Particles

_EVENT = re.compile(
    r"#\s*event\s+(?P<event>\d+(?:\s+ensemble\s+\d+)?)\s+(?:(?:in|out)\s+(?P<count>\d+)$|start$|"
    r"(?P<end>end)\b(?:.*?impact\s+(?P<impact>-?\d+\.?\d*))?(?P<rest>.*))"
)
_CUT_SHORT = "Is the file cut short?"
_COLUMNS_1997 = ("ID", "pdg", "px", "py", "pz", "p0", "mass", "x", "y", "z", "t")
_EVENT_1997 = re.compile(r"\d+\s+(\d+)\s+(\S+)\s+\S+")
_UNITS = dict.fromkeys([*POSITION, "form_time", "time_last_coll"], "fm")
_UNITS |= dict.fromkeys(["mass", *MOMENTUM], "GeV") | {"charge": "e"}


def _placed(path: Path, lines: Lines, batches: Iterator[Listed]) -> Iterator[Listed]:
    try:
        yield from batches
    except ValueError as cause:
        raise ModelInputError(f"{path}, line {lines.number}: {cause}") from None


def _add(batch: Batch, records: memoryview) -> None:
    batch.add(records)
    if batch.count > MOST_PER_EVENT:
        raise ValueError(f"the event has more particles than the limit of {MOST_PER_EVENT:,}.")


def _with_last(lines: Lines) -> Iterator[memoryview | str]:
    """A last line needs no newline if it is plainly whole."""
    yield from lines
    if (last := " ".join(lines.unended.decode(errors="replace").split())).endswith((" yes", " no")):
        yield last
    elif last:
        raise ValueError(f"the last line has no end. {_CUT_SHORT}")


def _events_2013(lines: Lines, *, counted: bool) -> Iterator[Listed]:
    batch, opened, began = Batch(lines.dtype), None, 0
    for item in _with_last(lines):
        if not isinstance(item, str):
            if not opened:
                raise ValueError("a particle stands outside of any event.")
            _add(batch, item)
        elif not item.startswith("#"):
            raise ValueError(lines.fault(item))
        elif found := _EVENT.match(item):
            if opened and opened["event"] != found["event"]:
                raise ValueError(f"the event that began on line {began} has no end.")
            if opened and counted and opened["count"] and int(opened["count"]) != batch.count:
                raise ValueError(
                    f"line {began} announces {opened['count']} particles, but {batch.count} follow."
                )
            if not found["end"]:
                batch.open_list()
            elif opened:
                untouched = found["rest"].endswith(("target no", "empty yes"))
                batch.end_event(float(found["impact"] or "nan"), untouched=untouched)
                if batch.is_full:
                    yield batch.take()
            opened, began = None if found["end"] else found, lines.number
        elif item.lstrip("# ").startswith("interaction"):
            raise ValueError("this is a history of collisions. Give a list of particles.")
    if opened:
        raise ValueError(f"the event that began on line {began} has no end. {_CUT_SHORT}")
    if batch:
        yield batch.take()


def read_2013(path: Path, file: IO[bytes]) -> Iterator[Listed]:
    _, content, *columns = [*file.readline(LONGEST_LINE).decode("utf-8-sig", "replace").split(), "", ""]
    columns = ["ID" if name == "id" else name for name in map(str.lower, columns) if name]
    if content == "full_event_history":
        raise ModelInputError(f"{path}, line 1: this is a history of collisions. Give a list of particles.")
    for name in (*MOMENTUM, "pdg", *columns):
        if columns.count(name) != 1:
            raise ModelInputError(f"{path}, line 1: {columns.count(name)} columns are called {name!r}.")
    lines = Lines(file, columns, 2)
    # The count of SMASH's initial conditions is that of the nucleons before the collision.
    return _placed(path, lines, _events_2013(lines, counted=content != "SMASH_IC"))


def _events_1997(lines: Lines) -> Iterator[Listed]:
    batch, count, impact, began = Batch(lines.dtype), 0, np.nan, 0
    for item in lines:
        if not isinstance(item, str):
            _add(batch, item)
            if batch.count > count:
                raise ValueError("a particle stands outside of any event. Is the event's count too low?")
        elif item.startswith("#"):
            continue
        elif not (found := _EVENT_1997.fullmatch(item)):
            raise ValueError(
                lines.fault(item) if count else "an event's number, count, b and angle should be here."
            )
        elif count:
            raise ValueError(f"line {began} announces {count} particles, but {batch.count} follow.")
        else:
            count, impact, began = int(found[1]), float(found[2].lower().replace("d", "e")), lines.number
        if batch.count == count:
            batch.end_event(impact)
            count = 0
            if batch.is_full:
                yield batch.take()
    if lines.unended.strip():
        raise ValueError(f"the last line has no end. {_CUT_SHORT}")
    if count:
        raise ValueError(f"line {began} announces {count} particles, but {batch.count} follow. {_CUT_SHORT}")
    if batch:
        yield batch.take()


def read_1997(path: Path, file: IO[bytes]) -> Iterator[Listed]:
    _, content, _ = (file.readline(LONGEST_LINE).decode(errors="replace").strip() for _ in range(3))
    if content.lower() != "final_id_p_x":
        raise ModelInputError(f"{path}, line 2: the content is {content[:40]!r}, but should be final_id_p_x.")
    lines = Lines(file, _COLUMNS_1997, 4)
    return _placed(path, lines, _events_1997(lines))


def _columns(particles: Particles, names: Iterable[str]) -> Array:
    """Those that the particles lack follow from the others, or are as for a hadron that has just formed."""
    (energy, *p), time = particles.momentum.T, particles.position[:, 0]
    known = dict(zip(POSITION + MOMENTUM, [*particles.position.T, energy, *p], strict=True))
    known |= dict(
        zip(("charge", "baryon_number", "strangeness"), quantum_numbers(particles.pdg), strict=True)
    )
    known |= {"pdg": particles.pdg, "form_time": time, "time_last_coll": time, "xsecfac": np.ones_like(time)}
    known["mass"] = np.sqrt(np.maximum(energy**2 - np.sum(np.square(p), axis=0), 0))
    known["ID"] = np.arange(len(time)) - np.repeat(particles.offsets[:-1], np.diff(particles.offsets))
    if isinstance(particles, Listed):
        known |= {name: particles.columns[name] for name in particles.columns.dtype.names or ()}
    return np.column_stack([known.get(name, np.zeros_like(time)) for name in names])


def write_oscar(path: Path | str, batches: Iterable[Particles], *, extended: bool = False) -> int:
    """Write OSCAR2013 losslessly, and return the number of events. The file appears once it is whole."""
    path, names, event = Path(path), EXTENDED_COLUMNS if extended else DEFAULT_COLUMNS, 0
    kinds = [int if name in WHOLE_COLUMNS else float for name in names]
    unfinished = path.with_name(f"{path.name}.unfinished")
    try:
        with OPENERS.get(path.suffix, open)(unfinished, "wt", encoding="ascii") as file:
            file.write(f"#!OSCAR2013{'Extended' * extended} particle_lists {' '.join(names)}\n")
            file.write(f"# Units: {' '.join(_UNITS.get(name, 'none') for name in names)}\n# littlebang\n")
            for particles in batches:
                if not np.isfinite(columns := _columns(particles, names)).all():
                    raise ModelInputError(f"{path}: OSCAR2013 needs finite positions and momenta.")
                for own, rows in enumerate(np.split(columns, particles.offsets[1:])[:-1]):
                    impact, touched = 0.0, "yes"
                    if isinstance(particles, Listed):
                        impact = np.nan_to_num(particles.impact[own])
                        touched = "no" if particles.missed[own] else "yes"
                    file.write(f"# event {event} ensemble 0 out {len(rows)}\n")
                    typed = [column.astype(kind) for column, kind in zip(rows.T, kinds, strict=True)]
                    file.writelines(number_lines(typed, " "))
                    file.write(f"# event {event} ensemble 0 end 0 impact {impact:7.3f} ")
                    file.write(f"scattering_projectile_target {touched}\n")
                    event += 1
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)
    return event
