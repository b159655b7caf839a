"""A campaign's records of every kind, on their way from the workers' logs into the store's blocks."""

import shutil
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import TypeVar

from littlebang.orchestrator import records
from littlebang.orchestrator.blocks import Block
from littlebang.orchestrator.errors import Damaged
from littlebang.orchestrator.ledger import Ledger
from littlebang.orchestrator.logs import LogReader, LogWriter
from littlebang.orchestrator.store import Store

KINDS = ("tasks", "points", "checkpoints", "attempts")
BLOCK_BYTES = 64 * 2**20
BLOCK_RECORDS = 2**15
_MOST_REPAIRS = 3
"""Of one group in one run."""

Result = TypeVar("Result")


def log_folder(store: Store) -> Path:
    """The folder for the logs of the run that holds the store's lease."""
    (store.lease.gate / "logs" / store.lease.token).mkdir(exist_ok=True)
    return store.folder.absolute() / "logs" / store.lease.token


def _repair(store: Store, group: str) -> str:
    """Take a damaged group out of the store, and keep the records that are whole. Returns an account."""
    is_block, saved = group.partition("/")[0] in KINDS, 0
    if is_block:
        log = LogWriter(log_folder(store))
        with suppress(Damaged):
            for record in Block(store, group).salvage():
                log.append(record)
                saved += 1
        log.sync()
    place = store.set_aside(group)
    if is_block:
        store.add_group(group, {"lost": True})
    kept = f" {saved} of its records were whole." if saved else ""
    return f"{group} was damaged, and is now in {place}.{kept} Whatever is missing is computed again."


def repairing(store: Store, warn: Callable[[str], None], attempt: Callable[[], Result]) -> Result:
    """Repeat an attempt, with a repair after each time that it meets damage."""
    repaired: Counter[str] = Counter()
    while True:
        try:
            return attempt()
        except Damaged as damage:
            repaired[damage.group] += 1
            if repaired[damage.group] > _MOST_REPAIRS:
                raise
            warn(_repair(store, damage.group))


class Journal:
    """The ledgers of a store. With `writable`, for the driver, it folds what it reads from the logs."""

    def __init__(self, store: Store, *, writable: bool = False) -> None:
        self.store, self._writable = store, writable
        self._logs = (store.lease.gate if writable else store.folder) / "logs"
        self._reader = LogReader()
        self._load()

    def _load(self) -> None:
        forgiven = self.store.attributes("retried")
        self.ledgers = {kind: Ledger(self.store, kind, forgiven.get(kind, 0)) for kind in KINDS}
        self.tasks, self.points, self.checkpoints, self.attempts = self.ledgers.values()
        self.tasks.expect_blocks(self.points.task_blocks)

    @property
    def hours(self) -> float:
        """How long tasks have held cores, in attempts that came to nothing too."""
        return (self.tasks.seconds + self.attempts.seconds) / 3600

    def _read(self, paths: Iterable[Path]) -> None:
        for path in paths:
            for record in self._reader.read_new(path):
                header = records.read_header(record)
                self.ledgers[header["kind"]].add(header, record)
            ledgers = self.ledgers.values()
            full = any(
                each.unfolded_bytes >= BLOCK_BYTES or each.unfolded >= BLOCK_RECORDS for each in ledgers
            )
            if full and self._writable:
                self.commit()

    def read_all(self) -> None:
        """Take in the logs of every run."""
        self._read(sorted(self._logs.glob("*/*.log")))

    def read_writer(self, stem: str) -> None:
        """Take in the log of one of this run's workers."""
        self._read(sorted((self._logs / self.store.lease.token).glob(f"{stem}.*.log")))

    def read_up_to(self, sizes: Mapping[str, int]) -> bool:
        """Take in some of this run's files. Returns whether each was seen to reach its size."""
        paths = {self._logs / self.store.lease.token / name: size for name, size in sizes.items()}
        self._read(path for path, size in paths.items() if not self._reader.has_read(path, size))
        return all(self._reader.has_read(path, size) for path, size in paths.items())

    @cached_property
    def _own_log(self) -> LogWriter:
        return LogWriter(log_folder(self.store))

    def note(self, record: bytes) -> None:
        """Save a record that the driver has made."""
        name, size = self._own_log.append(record)
        self._own_log.sync()
        self.read_up_to({name: size})

    def commit(self) -> None:
        """Move every record that has been read into a block."""
        for ledger in self.ledgers.values():
            ledger.commit(task_blocks=self.tasks.last_block)
        self._reader.remove_full()

    def fold_all(self) -> None:
        """Move every log into the store, and delete it. No worker of this run may be left."""
        self.read_all()
        self.commit()
        for folder in self._logs.iterdir():
            shutil.rmtree(folder, ignore_errors=True)
        vars(self).pop("_own_log", None)

    def forgive_failures(self) -> None:
        """From now on, treat the work that has failed as not yet tried. Its records stay in the store."""
        self.store.rewrite_group(
            "retried", {"tasks": self.tasks.last_block, "points": self.points.last_block}
        )
        self._load()
