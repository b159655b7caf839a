"""Events as a file lists them, and their collection into batches."""

import bz2
import gzip
import lzma
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured

from littlebang.runners.model import Array
from littlebang.runners.particles import Particles

POSITION, MOMENTUM = ["t", "x", "y", "z"], ["p0", "px", "py", "pz"]
DEFAULT_COLUMNS = (*POSITION, "mass", *MOMENTUM, "pdg", "ID", "charge")
EXTENDED_COLUMNS = (
    *DEFAULT_COLUMNS,
    *("ncoll", "form_time", "xsecfac", "proc_id_origin", "proc_type_origin", "time_last_coll"),
    *("pdg_mother1", "pdg_mother2", "baryon_number", "strangeness"),
)
WHOLE_COLUMNS = {*EXTENDED_COLUMNS} - {*POSITION, *MOMENTUM, "mass", "form_time", "xsecfac", "time_last_coll"}
MOST_PER_EVENT = 5 * 10**6
BATCH_BYTES = 4 << 20
OPENERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}


@dataclass(frozen=True, kw_only=True)
class Listed(Particles):
    """Positions are NaN if the file has none."""

    columns: Array
    """A record per particle, with all that the file gives, under the names of OSCAR2013."""
    impact: Array
    """Each event's impact parameter in fm, or NaN."""
    missed: Array
    """Whether the file says that the nuclei of an event passed each other untouched."""


class Batch:
    """Collects the bytes of records of one `dtype`. Of an event's several lists, the last one counts."""

    def __init__(self, dtype: np.dtype) -> None:
        self._dtype = dtype
        self._pieces: list[memoryview | bytes] = []
        self._whole, self._offsets = 0, [0]
        self._ends: list[tuple[float, bool]] = []
        self.count = 0
        """The particles of the open list."""

    @property
    def is_full(self) -> bool:
        return (self._offsets[-1] + len(self._ends)) * self._dtype.itemsize >= BATCH_BYTES

    def __len__(self) -> int:
        return len(self._ends)

    def open_list(self) -> None:
        del self._pieces[self._whole :]
        self.count = 0

    def add(self, records: memoryview | bytes) -> None:
        self._pieces.append(records)
        self.count += len(records) // self._dtype.itemsize

    def end_event(self, impact: float = np.nan, *, untouched: bool = False) -> None:
        """An afterburner calls every event untouched, and gives it no positive impact parameter."""
        self._offsets.append(self._offsets[-1] + self.count)
        self._ends.append((impact, untouched and impact > 0))
        self._whole, self.count = len(self._pieces), 0

    def take(self) -> Listed:
        """The events that have ended since the last call. No list may be open."""
        columns = np.frombuffer(b"".join(self._pieces), self._dtype)
        (impact, missed), offsets = np.transpose(self._ends), np.array(self._offsets)
        self._pieces, self._whole, self._offsets, self._ends = [], 0, [0], []

        def vectors(names: list[str]) -> Array:
            if not set(names) <= set(self._dtype.names or ()):
                return np.full((len(columns), 4), np.nan)
            return np.array(structured_to_unstructured(columns[names]), order="C")

        return Listed(
            offsets=offsets,
            pdg=columns["pdg"].astype(np.int32),
            position=vectors(POSITION),
            momentum=vectors(MOMENTUM),
            columns=columns,
            impact=impact,
            missed=missed > 0,
        )
