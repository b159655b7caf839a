"""Checksummed records of finished work.

A record is three little-endian 32-bit integers (the sizes of its header and its data, and the CRC-32 of
both), a JSON header, and the bytes of its arrays, one after the other in C order.
"""

import json
import math
import struct
import zlib
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np

from littlebang.runners.model import Summary

_FRAME = struct.Struct("<III")
_to_json = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode
_from_json = json.JSONDecoder().raw_decode

Header = dict[str, Any]


def encode(header: Mapping[str, Any], arrays: Summary) -> bytes:
    """One record. The header gains `arrays`, a list of [name, dtype, shape]."""
    arrays = {name: np.asarray(array) for name, array in arrays.items()}
    for name, array in arrays.items():
        if array.dtype.kind not in "biufc":
            raise TypeError(f"The result {name!r} is of type {array.dtype}, but only numbers can be stored.")
    layout = [[name, array.dtype.str, array.shape] for name, array in arrays.items()]
    text = _to_json({**header, "arrays": layout}).encode()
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
    header: Header = _from_json(record[_FRAME.size : _FRAME.size + _FRAME.unpack_from(record)[0]].decode())[0]
    return header


def decode(record: bytes) -> tuple[Header, Summary]:
    """The header and arrays of a record that `split` has passed."""
    header, start, arrays = read_header(record), _FRAME.size + _FRAME.unpack_from(record)[0], {}
    for name, dtype, shape in header["arrays"]:
        arrays[name] = np.frombuffer(record, dtype, math.prod(shape), start).reshape(shape).copy()
        start += arrays[name].nbytes
    return header, arrays
