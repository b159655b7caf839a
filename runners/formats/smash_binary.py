"""SMASH's binary particle lists, of versions 9 and 10."""

import struct
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import numpy as np

from littlebang.runners.formats.listed import (
    DEFAULT_COLUMNS,
    EXTENDED_COLUMNS,
    MOST_PER_EVENT,
    WHOLE_COLUMNS,
    Batch,
    Listed,
)
from littlebang.runners.model import ModelInputError

_HEADER = struct.Struct("<4sHHI")
_BLOCKS = {
    9: (struct.Struct("<0sI"), struct.Struct("<0s4xd?")),
    10: (struct.Struct("<8sI"), struct.Struct("<8sd?")),
}
"""By version, the start of a list and the end of an event. The first field tells events apart."""
_LONGEST_NAME = 1000


def read_binary(path: Path, file: IO[bytes]) -> Iterator[Listed]:
    offset = 0

    def fault(cause: str) -> ModelInputError:
        return ModelInputError(f"{path}, byte {offset}: {cause}")

    def read(size: int, what: str) -> bytes:
        if len(found := file.read(size)) < size:
            raise fault(f"{what} needs {size} bytes, but {len(found)} are left. Is the file cut short?")
        return found

    def checked() -> Listed:
        nonlocal offset
        listed = batch.take()
        if not (np.isfinite(listed.momentum).all() and np.isfinite(listed.position).all()):
            row = int(np.isfinite(listed.momentum + listed.position).all(axis=1).argmin())
            event = int(np.searchsorted(listed.offsets, row, side="right")) - 1
            offset = starts[event] + (row - listed.offsets[event]) * dtype.itemsize
            raise fault("the particle's position or momentum is not finite.")
        starts.clear()
        return listed

    _, version, variant, length = _HEADER.unpack(read(_HEADER.size, "the header"))
    if version not in _BLOCKS or variant > 1 or length > _LONGEST_NAME:
        raise fault(
            f"the format is version {version}, variant {variant}. Only versions 9 and 10 can be read, with "
            "default or extended columns."
        )
    offset = _HEADER.size + len(read(length, "the header"))
    names, (head, end) = EXTENDED_COLUMNS if variant else DEFAULT_COLUMNS, _BLOCKS[version]
    dtype = np.dtype([(name, "<i4" if name in WHOLE_COLUMNS else "<f8") for name in names])
    batch, opened, start = Batch(dtype), None, 0
    starts: list[int] = []
    while kind := file.read(1):
        if kind not in b"pf":
            collisions = "this is a history of collisions. Give a list of particles."
            raise fault(collisions if kind == b"i" else f"{kind!r} starts no block. The file is damaged.")
        layout = head if kind == b"p" else end
        event, *facts = layout.unpack(read(layout.size, "the block"))
        if opened not in (None, event):
            raise fault("the event before this block has no end.")
        if kind == b"p":
            if facts[0] > MOST_PER_EVENT:
                raise fault(f"the event has {facts[0]:,} particles, but the limit is {MOST_PER_EVENT:,}.")
            batch.open_list()
            batch.add(read(facts[0] * dtype.itemsize, f"the list of {facts[0]} particles"))
            opened, start = event, offset + 1 + layout.size
            offset = start + facts[0] * dtype.itemsize
            continue
        if opened is not None:
            batch.end_event(facts[0], untouched=facts[1])
            starts.append(start)
        opened, offset = None, offset + 1 + layout.size
        if batch.is_full:
            yield checked()
    if opened is not None:
        raise fault("the last event has no end. Is the file cut short?")
    if batch:
        yield checked()
