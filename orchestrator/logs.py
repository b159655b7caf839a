"""The files that workers append their records to, until the driver has moved them into the store."""

import os
import socket
import threading
import uuid
from collections.abc import Iterator
from pathlib import Path

from littlebang.orchestrator import records

SEGMENT_BYTES = 16 * 2**20


class LogWriter:
    """One process's log: files STEM.NUMBER.log, of which only the last still grows. Threads may share it.

    A record reaches the operating system at once, so it outlives the process. `sync` puts it on disk.
    """

    def __init__(self, folder: Path) -> None:
        self.stem = f"{socket.gethostname()}-{uuid.uuid4().hex[:12]}"
        self._folder, self._lock = folder, threading.Lock()
        self._segment, self._size = 0, 0
        self._name = ""
        self._descriptor: int | None = None

    def append(self, encoded: bytes) -> tuple[str, int]:
        """Add whole records. Returns the file's name, and its size with them."""
        with self._lock:
            if self._descriptor is None:
                self._name = f"{self.stem}.{self._segment:06d}.log"
                self._descriptor = os.open(self._folder / self._name, os.O_WRONLY | os.O_CREAT, 0o666)
            # After a write that failed halfway, the next one covers its remains.
            written = 0
            while written < len(encoded):
                written += os.pwrite(self._descriptor, encoded[written:], self._size + written)
            self._size = size = self._size + written
            if size >= SEGMENT_BYTES:
                self._close()
                self._segment, self._size = self._segment + 1, 0
            return self._name, size

    def _close(self) -> None:
        descriptor, self._descriptor = self._descriptor, None
        if descriptor is not None:
            try:
                os.fsync(descriptor)
            finally:
                os.close(descriptor)

    def sync(self) -> None:
        """Put all records on disk. Closing the file also shows them to the other hosts of a shared disk."""
        with self._lock:
            self._close()


class LogReader:
    """Follows logs while they grow."""

    def __init__(self) -> None:
        self._offsets: dict[Path, int] = {}
        self._removed: set[Path] = set()

    def read_new(self, path: Path) -> Iterator[bytes]:
        """The whole records that have arrived in a file since the last call."""
        try:
            with path.open("rb") as file:
                file.seek(self._offsets.setdefault(path, 0))
                fresh = file.read()
        except FileNotFoundError:  # It is folded already, or not yet to be seen from this host.
            return
        for record in records.split(fresh):
            self._offsets[path] += len(record)
            yield record

    def has_read(self, path: Path, size: int) -> bool:
        return path in self._removed or self._offsets.get(path, 0) >= size

    def remove_full(self) -> None:
        """Delete the files that have been read and will not grow. Their records must be safe elsewhere."""
        for path in [path for path, offset in self._offsets.items() if offset >= SEGMENT_BYTES]:
            path.unlink(missing_ok=True)
            self._removed.add(path)
            del self._offsets[path]
