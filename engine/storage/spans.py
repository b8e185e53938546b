"""Stretches of a growing file, which a checkpoint can refer to in place of holding their bytes."""

import os
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from . import files as storage

_CHUNK = 2**20


class Span(NamedTuple):
    """`size` bytes of a file from the offset `start`, with their CRC-32."""

    start: int = 0
    size: int = 0
    crc: int = 0

    @property
    def end(self) -> int:
        return self.start + self.size

    def extended(self, data: bytes | bytearray) -> "Span":
        return Span(self.start, self.size + len(data), zlib.crc32(data, self.crc))

    def read(self, path: Path) -> Iterator[bytes]:
        """Yield what the file now has in this place, in chunks. A missing file has nothing."""
        if path.is_file():
            with path.open("rb") as file:
                file.seek(self.start)
                while chunk := file.read(min(self.end - file.tell(), _CHUNK)):
                    yield chunk

    def is_in(self, path: Path) -> bool:
        found = Span(self.start)
        for chunk in self.read(path):
            found = found.extended(chunk)
        return found == self

    def cut_after(self, path: Path) -> None:
        """Drop whatever the file has after this span."""
        if path.is_file() and path.stat().st_size > self.end:
            os.truncate(path, self.end)


def write_span(path: Path, chunks: Iterable[bytes | bytearray], header: bytes = b"") -> Span:
    """Replace a file with `header` and the chunks, and return the span of the chunks."""
    span = Span(len(header))
    with storage.replacing(path) as partial, partial.open("wb") as file:
        file.write(header)
        for chunk in chunks:
            file.write(chunk)
            span = span.extended(chunk)
    return span
