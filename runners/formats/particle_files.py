"""Particle files of any known format, as a stream of batches of whole events."""

import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from littlebang.runners.formats import oscar, smash_binary
from littlebang.runners.formats.listed import OPENERS, Listed
from littlebang.runners.model import ModelInputError

_READERS = {
    b"#!OSCAR2013": oscar.read_2013,
    b"#!ASCII": oscar.read_2013,
    b"OSC1997A": oscar.read_1997,
    b"SMSH": smash_binary.read_binary,
}


@contextmanager
def opened(path: Path) -> Iterator[Any]:
    """The file's bytes, unpacked if its name says so."""
    try:
        with OPENERS.get(path.suffix, open)(path, "rb") as file:
            yield file
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise ModelInputError(f"{path}: {getattr(error, 'strerror', None) or error}.") from None


def _start(file: Any) -> bytes:
    return bytes(file.peek(32)[:32].lstrip(b"\xef\xbb\xbf \t").upper())


def reader_of(file: Any) -> Callable[[Path, Any], Iterator[Listed]] | None:
    return next((reader for mark, reader in _READERS.items() if _start(file).startswith(mark)), None)


def read_particles(path: Path | str) -> Iterator[Listed]:
    """Raises `ModelInputError` on reaching a fault, so use nothing until the stream has ended."""
    path, empty = Path(path), True
    with opened(path) as file:
        if not (reader := reader_of(file)) and _start(file):
            raise ModelInputError(
                f"{path}, line 1: this is not a particle list in OSCAR2013, OSCAR1997A or SMASH's binary "
                "format."
            )
        for batch in reader(path, file) if reader else ():
            empty = False
            yield batch
    if empty:
        raise ModelInputError(f"{path}: the file holds no event.")
