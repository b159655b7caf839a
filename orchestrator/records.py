"""Checksummed records of finished work, and the logs that workers append them to.

A record is three little-endian 32-bit integers (the sizes of its header and its data, and the CRC-32 of
both), a JSON header, and the bytes of its arrays, one after the other in C order.
"""

import json
import math
import os
import socket
import struct
import time
import uuid
import zlib
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np

from littlebang.runners.model import Summary

SEGMENT_BYTES = 16 * 2**20
_FRAME = struct.Struct("<III")

Header = dict[str, Any]


def encode(header: Mapping[str, Any], arrays: Summary) -> bytes:
    """One record. The header gains `arrays`, a list of [name, dtype, shape]."""
    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    for name, array in arrays.items():
        if array.dtype.kind not in "biufc":
            raise TypeError(f"The result {name!r} is of type {array.dtype}, but only numbers can be stored.")
    layout = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
    text = json.dumps({**header, "arrays": layout}, separators=(",", ":")).encode()
    body = b"".join([text, *(array.tobytes() for array in arrays.values())])
    return _FRAME.pack(len(text), len(body) - len(text), zlib.crc32(body)) + body


def split(buffer: bytes) -> Iterator[bytes]:
    """The records at the start of `buffer`, up to the first that is cut short or damaged."""
    start = 0
    while start + _FRAME.size <= len(buffer):
        header_size, data_size, checksum = _FRAME.unpack_from(buffer, start)
        end = start + _FRAME.size + header_size + data_size
        if not header_size or end > len(buffer) or zlib.crc32(buffer[start + _FRAME.size : end]) != checksum:
            return
        yield buffer[start:end]
        start = end


def read_header(record: bytes) -> Header:
    """The header of a record that `split` has passed."""
    header: Header = json.loads(record[_FRAME.size : _FRAME.size + _FRAME.unpack_from(record)[0]])
    return header


def decode(record: bytes) -> tuple[Header, Summary]:
    """The header and arrays of a record that `split` has passed."""
    header, start, arrays = read_header(record), _FRAME.size + _FRAME.unpack_from(record)[0], {}
    for name, dtype, shape in header["arrays"]:
        arrays[name] = np.frombuffer(record, dtype, math.prod(shape), start).reshape(shape).copy()
        start += arrays[name].nbytes
    return header, arrays


class LogWriter:
    """One process's log: files WRITER.NUMBER.log, of which only the last still grows.

    A record reaches the operating system at once, so it outlives the process. It reaches the disk with the
    first record that comes a second later, or with `close`.
    """

    def __init__(self, folder: Path) -> None:
        self._stem = folder / f"{socket.gethostname()}-{os.getpid()}-{uuid.uuid4().hex[:8]}"
        self._segment = 0
        self._file: BinaryIO | None = None
        self._synced = 0.0

    def append(self, record: bytes) -> None:
        if self._file is None:
            self._file = open(f"{self._stem}.{self._segment:06d}.log", "ab")  # noqa: SIM115
        self._file.write(record)
        self._file.flush()
        if self._file.tell() >= SEGMENT_BYTES:
            self.close()
            self._segment += 1
        elif time.monotonic() - self._synced >= 1:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def close(self) -> None:
        """Put all records on disk. The next `append` opens the log again."""
        if self._file is not None:
            file, self._file = self._file, None
            with file:
                os.fsync(file.fileno())
            self._synced = time.monotonic()


class LogReader:
    """Follows all the logs in a folder while they grow."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._offsets: dict[Path, int] = {}

    def read_new(self) -> Iterator[bytes]:
        """The whole records that have arrived since the last call."""
        for path in sorted(self._folder.glob("*.log")):
            try:
                with path.open("rb") as file:
                    file.seek(self._offsets.setdefault(path, 0))
                    fresh = file.read()
            except FileNotFoundError:  # A driver has just folded it.
                continue
            for record in split(fresh):
                self._offsets[path] += len(record)
                yield record

    def remove_read(self, *, writers_gone: bool) -> None:
        """Delete the files that have been read and will not grow. Their records must be safe elsewhere."""
        for path, offset in list(self._offsets.items()):
            if writers_gone or offset >= SEGMENT_BYTES:
                path.unlink(missing_ok=True)
                del self._offsets[path]
