"""All the records of one kind of work: in the workers' logs at first, then in append-only blocks."""

import zlib
from collections.abc import Callable, Collection
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
import zarr

from littlebang.orchestrator import records
from littlebang.orchestrator.records import Header, LogReader
from littlebang.orchestrator.store import COMPRESSORS, FLAT_KEYS, READ_ERRORS, Store
from littlebang.runners.model import Array, Summary

BLOCK_BYTES = 64 * 2**20
BLOCK_RECORDS = 2**14
CHUNK_BYTES = 4 * 2**20
INDEX_FIELDS = ("key_high", "key_low", "size", "contents", "failed", "cpu_microseconds")


class Location(NamedTuple):
    """Where a record is: a block's group, and a range of its bytes."""

    block: str
    start: int
    size: int


class Entry(NamedTuple):
    """What is known of a record without reading it."""

    contents: frozenset[str]
    """The names of its arrays; for a failure, the names that were asked for."""
    failed: bool
    cpu_seconds: float
    location: Location | None
    """None while the record is only in a log."""


class BlockReader:
    """Reads records from blocks, and remembers the last few chunks."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._chunk: Callable[[str, int], bytes] = lru_cache(maxsize=16)(self._read_chunk)

    def _read_chunk(self, block: str, number: int) -> bytes:
        try:
            payload = zarr.open_array(self._store.root / block / "records", mode="r")
            return np.asarray(payload[number * CHUNK_BYTES : (number + 1) * CHUNK_BYTES]).tobytes()
        except READ_ERRORS as error:
            raise self._store.damaged(block) from error

    def read(self, location: Location) -> tuple[Header, Summary]:
        block, start, size = location
        pieces = [
            self._chunk(block, number)[
                max(start - number * CHUNK_BYTES, 0) : start + size - number * CHUNK_BYTES
            ]
            for number in range(start // CHUNK_BYTES, (start + size - 1) // CHUNK_BYTES + 1)
        ]
        for record in records.split(b"".join(pieces)):
            return records.decode(record)
        raise self._store.damaged(block)


class Ledger:
    """The index of the records under one name. Anyone may build it, but only the driver may `fold`."""

    def __init__(self, store: Store, name: str) -> None:
        self.store, self.name = store, name
        self.logs = store.folder / "logs" / name
        self.failures = 0
        self.cpu_seconds = 0.0
        """Both count the records that have come from the logs."""
        self.read = BlockReader(store).read
        self._log_reader = LogReader(self.logs)
        self._entries: dict[str, list[Entry]] = {}
        self._contents: dict[frozenset[str], frozenset[str]] = {}
        self._unfolded: list[tuple[str, Entry, bytes]] = []
        self._unfolded_bytes = 0
        for block in store.children(name):
            self._read_index(f"{name}/{block}")

    def _read_index(self, block: str) -> None:
        attributes = self.store.attributes(block)
        try:
            index = np.asarray(zarr.open_array(self.store.root / block / "index", mode="r")[:], dtype="<u8")
        except READ_ERRORS as error:
            raise self.store.damaged(block) from error
        if zlib.crc32(index.tobytes()) != attributes.get("index_crc32"):
            raise self.store.damaged(block)
        contents, start = [frozenset(names) for names in attributes["contents"]], 0
        for high, low, size, content, failed, microseconds in index[:, : len(INDEX_FIELDS)].tolist():
            entry = Entry(contents[content], bool(failed), microseconds / 1e6, Location(block, start, size))
            self._entries.setdefault(f"{high:016x}{low:016x}", []).append(entry)
            start += size

    def find(self, key: str, needs: Collection[str] = ()) -> Entry | None:
        """The latest result with this key that holds all of `needs`; else the latest failure to get them."""
        failure = None
        for entry in reversed(self._entries.get(key, ())):
            if not entry.failed and entry.contents.issuperset(needs):
                return entry
            if entry.failed and failure is None and entry.contents == frozenset(needs):
                failure = entry
        return failure

    def header(self, entry: Entry) -> Header:
        """The header of a record, folded or not."""
        if entry.location:
            return self.read(entry.location)[0]
        return next(records.read_header(record) for _, other, record in self._unfolded if other is entry)

    def forget_failures(self) -> None:
        """Treat the failed work as not yet tried. Its records stay in the store."""
        for entries in self._entries.values():
            entries[:] = [entry for entry in entries if not (entry.failed and entry.location)]

    def refresh(self, *, fold: bool = False) -> None:
        """Take in what the logs have gained. With `fold`, commit a block whenever one is full."""
        for record in self._log_reader.read_new():
            header = records.read_header(record)
            failed = "error" in header
            names = frozenset(header["needs"] if failed else (name for name, _, _ in header["arrays"]))
            known = self.find(header["key"], names)
            if known and not known.failed:  # A driver died between committing a block and deleting the logs.
                continue
            entry = Entry(self._contents.setdefault(names, names), failed, header["cpu_seconds"], None)
            self._entries.setdefault(header["key"], []).append(entry)
            self._unfolded.append((header["key"], entry, record))
            self._unfolded_bytes += len(record)
            self.failures += failed
            self.cpu_seconds += entry.cpu_seconds
            if fold and (self._unfolded_bytes >= BLOCK_BYTES or len(self._unfolded) >= BLOCK_RECORDS):
                self._commit_block()
                self._log_reader.remove_read(writers_gone=False)

    def fold(self, *, writers_gone: bool) -> None:
        """Move every logged record into a block."""
        self.logs.mkdir(parents=True, exist_ok=True)
        self.refresh(fold=True)
        if self._unfolded:
            self._commit_block()
        self._log_reader.remove_read(writers_gone=writers_gone)

    def _commit_block(self) -> None:
        contents: dict[frozenset[str], int] = {}
        rows = [
            (
                int(key[:16], 16),
                int(key[16:], 16),
                len(record),
                contents.setdefault(entry.contents, len(contents)),
                entry.failed,
                round(entry.cpu_seconds * 1e6),
            )
            for key, entry, record in self._unfolded
        ]
        index = np.array(rows, dtype="<u8")
        payload = np.frombuffer(b"".join(record for _, _, record in self._unfolded), dtype=np.uint8)
        attributes = {
            "fields": INDEX_FIELDS,
            "contents": [sorted(names) for names in contents],
            "index_crc32": zlib.crc32(index.tobytes()),
        }
        block = self.store.next_child(self.name)
        with self.store.committing(block) as staged:
            group = zarr.create_group(staged, zarr_format=3, attributes=attributes)
            _write(group, "index", index, index.shape, ("record", "field"))
            _write(group, "records", payload, (min(CHUNK_BYTES, len(payload)),), ("byte",))

        for key, entry, _ in self._unfolded:
            self._entries[key].remove(entry)
        self._unfolded, self._unfolded_bytes = [], 0
        self._read_index(block)


def _write(group: zarr.Group, name: str, data: Array, chunks: Any, dimensions: tuple[str, ...]) -> None:
    group.create_array(
        name,
        data=data,
        chunks=chunks,
        dimension_names=dimensions,
        compressors=COMPRESSORS,
        chunk_key_encoding=FLAT_KEYS,
        config={"write_empty_chunks": True},
    )
