"""Particle files of any known format, as a stream of batches of whole events."""

import lzma
import zlib
from collections.abc import Iterator
from pathlib import Path

from littlebang.runners.formats import oscar, smash_binary
from littlebang.runners.formats.listed import OPENERS, Listed
from littlebang.runners.model import ModelInputError

_READERS = {
    b"#!OSCAR2013": oscar.read_2013,
    b"#!ASCII": oscar.read_2013,
    b"OSC1997A": oscar.read_1997,
    b"SMSH": smash_binary.read_binary,
}


def read_particles(path: Path | str) -> Iterator[Listed]:
    """Raises `ModelInputError` on reaching a fault, so use nothing until the stream has ended."""
    path, empty = Path(path), True
    try:
        with OPENERS.get(path.suffix, open)(path, "rb") as file:
            start = file.peek(32)[:32].lstrip(b"\xef\xbb\xbf \t").upper()
            readers = [reader for mark, reader in _READERS.items() if start.startswith(mark)]
            if start and not readers:
                raise ModelInputError(
                    f"{path}, line 1: this is not a particle list in OSCAR2013, OSCAR1997A or SMASH's binary "
                    "format."
                )
            for batch in readers[0](path, file) if readers else ():
                empty = False
                yield batch
    except (OSError, EOFError, zlib.error, lzma.LZMAError) as error:
        raise ModelInputError(f"{path}: {getattr(error, 'strerror', None) or error}.") from None
    if empty:
        raise ModelInputError(f"{path}: the file holds no event.")
