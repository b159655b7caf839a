"""Blocks: the Zarr groups that hold many records each, with an index. A block never changes."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import zarr

from littlebang.orchestrator import records
from littlebang.orchestrator.errors import Damaged
from littlebang.orchestrator.store import READ_ERRORS, Store, array_encoding
from littlebang.runners.model import Array

CHUNK_BYTES = 16 * 2**20
INDEX_FIELDS = ("key_high", "key_low", "size", "contents", "outcome", "microseconds")
_CHUNKS_REMEMBERED = 4


class Location(NamedTuple):
    """Where a record is: a block's group, and a range of its bytes."""

    block: str
    start: int
    size: int


def write_block(
    store: Store, block: str, index: Array, contents: list[list[str]], held: Sequence[bytes], task_blocks: int
) -> None:
    """Commit records with their index, whose field `contents` points into the list of that name."""
    payload = np.frombuffer(b"".join(held), dtype=np.uint8)
    attributes: dict[str, Any] = {
        "fields": INDEX_FIELDS,
        "contents": contents,
        "task_blocks": task_blocks,
        "index_crc32": zlib.crc32(index.tobytes()),
        "bytes": len(payload),
        "chunk_bytes": min(CHUNK_BYTES, len(payload)),
    }
    with store.committing(block) as staged:
        group = zarr.create_group(staged, zarr_format=3, attributes=attributes)
        for name, data, chunks, dimensions in (
            ("index", index, index.shape, ("record", "field")),
            ("records", payload, (attributes["chunk_bytes"],), ("byte",)),
        ):
            group.create_array(
                name,
                data=data,
                chunks=chunks,
                dimension_names=dimensions,
                config={"write_empty_chunks": True},
                **array_encoding(),
            )


class Block:
    """A block for reading. Whatever is missing or corrupt raises `Damaged`."""

    def __init__(self, store: Store, name: str) -> None:
        self._path, self._damaged = store.root / name, Damaged(store.root, name)
        self._facts = store.attributes(name)
        try:
            self.contents: list[list[str]] = self._facts["contents"]
            self.task_blocks = int(self._facts["task_blocks"])
            """How many blocks of tasks there were when this one was written."""
            self.size, self.chunk_bytes = int(self._facts["bytes"]), int(self._facts["chunk_bytes"])
        except READ_ERRORS as error:
            raise self._damaged from error
        self.chunks = range(-(-self.size // self.chunk_bytes))

    def _read(self, array: str, part: slice) -> Array:
        try:
            return np.asarray(zarr.open_array(self._path / array, mode="r", zarr_format=3)[part])
        except READ_ERRORS as error:
            raise self._damaged from error

    def index(self) -> Array:
        index = self._read("index", slice(None)).astype("<u8", copy=False)
        if zlib.crc32(index.tobytes()) != self._facts.get("index_crc32"):
            raise self._damaged
        return index[:, : len(INDEX_FIELDS)]

    def require(self, chunk: int) -> None:
        """Zarr would read a missing chunk as zeros."""
        if not (self._path / "records" / f"c.{chunk}").is_file():
            raise self._damaged

    def chunk(self, number: int) -> Array:
        self.require(number)
        return self._read("records", slice(number * self.chunk_bytes, (number + 1) * self.chunk_bytes))

    def payload(self) -> Array:
        """The bytes of all records."""
        return np.concatenate([self.chunk(number) for number in self.chunks])

    def salvage(self) -> Iterator[bytes]:
        """The records that are whole, in spite of damage to the block."""
        payload = np.zeros(self.size, np.uint8)
        for number in self.chunks:
            with suppress(Damaged):
                payload[number * self.chunk_bytes :][: self.chunk_bytes] = self.chunk(number)
        edges = [0, self.size]
        with suppress(Damaged):
            edges = [0, *self.index()[:, INDEX_FIELDS.index("size")].cumsum().tolist()]
        for start, end in pairwise(edges):
            yield from records.split(payload[start:end].tobytes())


class BlockReader:
    """Reads single records, and remembers the last few chunks."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._blocks: dict[str, Block] = {}
        self._chunks: dict[tuple[str, int], Array] = {}

    def _chunk(self, name: str, number: int) -> Array:
        if (chunk := self._chunks.pop((name, number), None)) is None:
            chunk = self._blocks[name].chunk(number)
        self._chunks[name, number] = chunk
        if len(self._chunks) > _CHUNKS_REMEMBERED:
            del self._chunks[next(iter(self._chunks))]
        return chunk

    def read(self, location: Location) -> bytes:
        name, start, size = location
        if name not in self._blocks:
            self._blocks[name] = Block(self._store, name)
        step = self._blocks[name].chunk_bytes
        pieces = [
            self._chunk(name, number)[max(start - number * step, 0) : start + size - number * step].tobytes()
            for number in range(start // step, (start + size - 1) // step + 1)
        ]
        for record in records.split(b"".join(pieces)):
            return record
        raise Damaged(self._store.root, name)
