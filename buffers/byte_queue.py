"""A queue of bytes that takes memory as it grows, and gives it back as its oldest bytes are dropped."""

import numpy as np


class ByteQueue:
    """Holds the bytes at the positions from `start` to `stop`, which only ever count up.

    The bytes lie in chunks of one size, so growing copies nothing and a freed chunk fits the next one.
    """

    def __init__(self, chunk_bytes: int, start: int = 0) -> None:
        self.chunk_bytes = chunk_bytes
        self.start = self.stop = start
        self._chunks: dict[int, bytearray] = {}
        """The chunk with the number `position // chunk_bytes` holds that position."""

    def __len__(self) -> int:
        return self.stop - self.start

    def append(self, data: bytes | memoryview) -> None:
        rest = memoryview(data)
        while rest:
            number, offset = divmod(self.stop, self.chunk_bytes)
            if number not in self._chunks:
                self._chunks[number] = bytearray(self.chunk_bytes)
            count = min(len(rest), self.chunk_bytes - offset)
            memoryview(self._chunks[number])[offset : offset + count] = rest[:count]
            self.stop, rest = self.stop + count, rest[count:]

    def read(self, position: int, count: int) -> bytearray:
        """Return a copy of `count` bytes, which must all be in the queue."""
        number, offset = divmod(position, self.chunk_bytes)
        data = self._chunks[number][offset : offset + count]
        while len(data) < count:
            number += 1
            data += self._chunks[number][: count - len(data)]
        return data

    def drop_before(self, position: int) -> None:
        for number in range(self.start // self.chunk_bytes, position // self.chunk_bytes):
            del self._chunks[number]
        self.start = position

    def pieces(self) -> list[np.ndarray]:
        """Return the queue's bytes in order, as a view of each chunk."""
        pieces = []
        for number, chunk in self._chunks.items():
            first = number * self.chunk_bytes
            pieces.append(np.frombuffer(chunk, np.uint8)[max(self.start - first, 0) : self.stop - first])
        return pieces
