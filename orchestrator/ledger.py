"""The index of all the records of one kind, in arrays, so that a million of them load in a moment."""

import random
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from littlebang.orchestrator import records
from littlebang.orchestrator.blocks import Block, BlockReader, Location, write_block
from littlebang.orchestrator.records import Header
from littlebang.orchestrator.store import Store
from littlebang.runners.model import Array, Summary

SUCCEEDED, FAILED, WARNED = range(3)
"""The values of a record's `outcome`."""
HIGH, LOW, SIZE, CONTENTS, OUTCOME, MICROSECONDS, BLOCK, START = range(8)
"""The columns of a ledger's rows: those of a block's index, and where the record is."""
_VERIFIED_BYTES = 2**27


class Entry(NamedTuple):
    """What is known of a record without reading it."""

    contents: frozenset[str]
    """The names of its arrays; for a failure, the names that were asked for."""
    outcome: int
    seconds: float
    """How long the work held a core."""
    place: Location | bytes
    """The record itself while it is only in a log."""

    @property
    def failed(self) -> bool:
        return self.outcome == FAILED


class Ledger:
    """The records under one name. Failures in the blocks up to number `forgiven` count as not yet tried."""

    def __init__(self, store: Store, name: str, forgiven: int = 0) -> None:
        self.store, self.name = store, name
        self.seconds = 0.0
        """The cost of all records."""
        self.new_failures = 0
        self.unfolded_bytes = 0
        self._reader = BlockReader(store)
        self._contents: dict[frozenset[str], int] = {}
        self._names: list[frozenset[str]] = []
        self._unfolded: list[tuple[str, Entry]] = []
        self._recent: dict[str, list[Entry]] = {}
        numbers = [int(child) for child in store.children(name)]
        self.last_block = max(numbers, default=0)
        self._blocks = {n: Block(store, self._group(n)) for n in numbers if not self._is_tombstone(n)}
        self.expect_blocks(0)
        self.task_blocks = max((block.task_blocks for block in self._blocks.values()), default=0)
        rows = [
            self._rows_of(number, block.index(), block.contents) for number, block in self._blocks.items()
        ]
        self.rows = np.concatenate([np.empty((0, START + 1), np.uint64), *rows])
        """Sorted by `HIGH`, and then from old to new."""
        del rows
        self.seconds = float(self.rows[:, MICROSECONDS].sum()) / 1e6
        live = np.flatnonzero((self.rows[:, OUTCOME] != FAILED) | (self.rows[:, BLOCK] > forgiven))
        self.rows = self.rows.take(live[np.argsort(self.rows[live, HIGH], kind="stable")], axis=0)
        self._high = self.rows[:, HIGH].copy()

    def expect_blocks(self, count: int) -> None:
        """Take note that there have been at least so many blocks, so that a missing last one shows."""
        self.last_block = max(self.last_block, count)
        self.lost_blocks = sorted(set(range(1, self.last_block + 1)) - self._blocks.keys())

    def _group(self, number: int) -> str:
        return f"{self.name}/{number:06d}"

    def _is_tombstone(self, number: int) -> bool:
        return "lost" in self.store.attributes(self._group(number))

    def _intern(self, names: frozenset[str]) -> int:
        if (number := self._contents.setdefault(names, len(self._names))) == len(self._names):
            self._names.append(names)
        return number

    def _rows_of(self, number: int, index: Array, contents: list[list[str]]) -> Array:
        ends = index[:, SIZE].cumsum()
        rows = np.column_stack([index, np.full(len(index), number, np.uint64), ends - index[:, SIZE]])
        rows[:, CONTENTS] = np.array([self._intern(frozenset(names)) for names in contents])[
            index[:, CONTENTS]
        ]
        return rows

    def __len__(self) -> int:
        return len(self.rows) + len(self._unfolded)

    @property
    def unfolded(self) -> int:
        return len(self._unfolded)

    def verify(self) -> None:
        """Raise `Damaged` for any missing chunk, and for a corrupt one among the first 128 MiB of a shuffle.

        The others are checked when they are read.
        """
        budget = _VERIFIED_BYTES
        for block in random.sample(list(self._blocks.values()), len(self._blocks)):
            for number in block.chunks:
                block.chunk(number) if budget > 0 else block.require(number)
                budget -= block.chunk_bytes

    def entry(self, row: int) -> Entry:
        _, _, size, contents, outcome, microseconds, block, start = self.rows[row].tolist()
        return Entry(
            self._names[contents], outcome, microseconds / 1e6, Location(self._group(block), start, size)
        )

    def _entries(self, key: str) -> list[Entry]:
        found, high = [], np.uint64(int(key[:16], 16))
        row = int(self._high.searchsorted(high))
        while row < len(self._high) and self._high[row] == high:
            if self.rows[row, LOW] == int(key[16:], 16):
                found.append(self.entry(row))
            row += 1
        return found + self._recent.get(key, [])

    def find(self, key: str, needs: Collection[str] = ()) -> Entry | None:
        """The latest result with this key that holds all of `needs`; else the latest failure to get them."""
        failure = None
        for entry in reversed(self._entries(key)):
            if not entry.failed and entry.contents.issuperset(needs):
                return entry
            if entry.failed and failure is None and entry.contents == frozenset(needs):
                failure = entry
        return failure

    def latest(self, keys: Array) -> Array:
        """For keys of shape (n, 2), the row of each one's latest record in a block, or -1."""
        rows = np.full(len(keys), -1)
        if len(self.rows):
            order = np.argsort(keys[:, 0])  # Searching in order stays in the cache.
            rows[order] = self._high.searchsorted(keys[order, 0], side="right") - 1
            rows[(self._high[rows] != keys[:, 0]) | (self.rows[rows, LOW] != keys[:, 1])] = -1
        return rows

    def read(self, entry: Entry) -> tuple[Header, Summary]:
        place = entry.place
        return records.decode(place if isinstance(place, bytes) else self._reader.read(place))

    def tails(self, rows: Array, size: int) -> Array:
        """The last `size` bytes of the records in these rows, shape (n, size)."""
        tails = np.empty((len(rows), size), np.uint8)
        blocks, starts = (
            self.rows[rows, BLOCK],
            self.rows[rows, START] + self.rows[rows, SIZE] - np.uint64(size),
        )
        for number in np.unique(blocks).tolist():
            own = blocks == number
            tails[own] = np.lib.stride_tricks.sliding_window_view(self._blocks[number].payload(), size)[
                starts[own]
            ]
        return tails

    def add(self, header: Header, record: bytes) -> None:
        """Take in a record from a log, unless it is known: a driver can die before it has deleted a log."""
        failed = "error" in header
        names = frozenset(header["needs"] if failed else [name for name, _, _ in header["arrays"]])
        if (known := self.find(header["key"], names)) and (failed or not known.failed):
            return
        outcome = FAILED if failed else WARNED if header.get("warnings") else SUCCEEDED
        seconds = max(header["cpu_seconds"], header["wall_seconds"])
        entry = Entry(self._names[self._intern(names)], outcome, seconds, record)
        self._recent.setdefault(header["key"], []).append(entry)
        self._unfolded.append((header["key"], entry))
        self.unfolded_bytes += len(record)
        self.new_failures += failed
        self.seconds += seconds

    def commit(self, *, task_blocks: int) -> None:
        """Write the records that have been added as a block. Only the driver may."""
        if not self._unfolded:
            return
        held = [entry.place for _, entry in self._unfolded if isinstance(entry.place, bytes)]
        used: dict[frozenset[str], int] = {}
        facts = [
            (
                len(entry.place),
                used.setdefault(entry.contents, len(used)),
                entry.outcome,
                round(entry.seconds * 1e6),
            )
            for _, entry in self._unfolded
        ]
        keys = np.frombuffer(bytes.fromhex("".join(key for key, _ in self._unfolded)), ">u8").reshape(-1, 2)
        index = np.column_stack([keys.astype("<u8"), np.array(facts, "<u8")])
        number, contents = self.last_block + 1, [sorted(names) for names in used]
        write_block(self.store, self._group(number), index, contents, held, task_blocks)

        rows = self._rows_of(number, index, contents)[np.argsort(index[:, HIGH], kind="stable")]
        places = self._high.searchsorted(rows[:, HIGH], side="right")
        self.rows, self._high = (
            np.insert(self.rows, places, rows, axis=0),
            np.insert(self._high, places, rows[:, HIGH]),
        )
        self.last_block, self._blocks[number] = number, Block(self.store, self._group(number))
        self._unfolded, self._recent, self.unfolded_bytes = [], {}, 0
