"""A store that compresses each observation with LZ4, against a recent one of the same episode.

An episode's first observation, and every 32nd after it, is a key frame and is compressed alone. Each of the
others has the latest key frame as its dictionary, so that any observation is at most two decodings away.
"""

import math

import numpy as np
from lz4.block import LZ4BlockError, compress, decompress

from ..core.types import Spaces, State
from .arrays import dense_observations, resized
from .byte_queue import ByteQueue
from .memory_watch import MemoryWatch
from .rows import NONE

KEY_EVERY = 32

ENTRY = np.dtype(
    [
        ("position", np.int64),  # Where the frame's bytes start in the queue.
        ("length", np.uint32),  # A frame that has its full length is not compressed.
        ("key_distance", np.uint16),  # The rows back to its key frame. A key frame has 0.
        ("key_age", np.uint16),  # The steps of its episode since that key frame.
    ]
)

_WINDOW = 2**16 - 1
"""The bytes that LZ4 can look back. A larger frame cannot reach its own pixels in a key frame."""

_DAMAGED = "the buffer's compressed observations are damaged"


def _encoded(frame: bytes, key: bytes | bytearray) -> bytes:
    """Return `frame` compressed with the dictionary `key`, or unchanged if that saves too little."""
    # The thorough mode is at its slowest on noise, which the quick mode recognises at almost no cost.
    quick = compress(frame, store_size=False, dict=key)
    if len(quick) > 0.9 * len(frame):
        return frame
    return min(quick, compress(frame, "high_compression", compression=3, store_size=False, dict=key), key=len)


class CompressedFrames:
    """Holds the observations in a queue of bytes, in the order of their rows' ids.

    A key frame must outlive its slot, since later frames need it. So no frame refers further back than
    `_reach` rows, and the store keeps that many more than the log. The reach is 1% of the log and a chunk of
    the queue at most 0.5%, which keeps even noise within 5% of its raw size.
    """

    def __init__(self, spaces: Spaces, size: int) -> None:
        self._shape, self._dtype = spaces.shape, np.dtype(spaces.dtype)
        self._frame_bytes = math.prod(self._shape) * self._dtype.itemsize
        self._size, self._written = size, 0
        self._index = np.zeros(size + self._reach, ENTRY)
        """The entry of the row with an id is at `id % len(index)`."""
        self._queue = ByteQueue(self._chunk_bytes)
        self._watch = MemoryWatch()

    @property
    def _reach(self) -> int:
        """The most rows between a frame and its key frame. Stored states depend on this rule."""
        return 0 if self._frame_bytes > _WINDOW else min(self._size // 100, 2**16 - 1)

    @property
    def _chunk_bytes(self) -> int:
        return min(math.ceil(self._size * self._frame_bytes / 200), 2**20)

    def check_memory(self) -> None:
        """Raise `RunError` if the store has grown until the memory is about to run out."""
        self._watch.check(len(self._queue), min(self._written, self._size), self._size)

    def write(self, slots: slice | np.ndarray, observations: np.ndarray, rows: np.ndarray) -> None:
        observations = observations.astype(self._dtype, copy=False)
        for observation, previous in zip(observations, rows["previous"][slots].tolist(), strict=True):
            self._append(observation.tobytes(), previous)

    def take(self, slots: np.ndarray) -> np.ndarray:
        newest, index = self._written - 1, self._index
        ids = newest - (newest - slots.ravel()) % self._size
        # Stacks overlap and share key frames, so each is decoded once. Sorting puts the key frames first.
        needed = np.union1d(ids, ids - index["key_distance"][ids % len(index)])
        frames: dict[int, bytes | bytearray] = {}
        entries = index[needed % len(index)].tolist()
        for row, (position, length, key_distance, _) in zip(needed.tolist(), entries, strict=True):
            frames[row] = self._decoded(position, length, frames[row - key_distance] if key_distance else b"")
        joined = bytearray().join([frames[row] for row in ids.tolist()])
        return np.frombuffer(joined, self._dtype).reshape(*slots.shape, *self._shape)

    def resize(self, size: int) -> None:
        self._size = size
        self._index = resized(self._index, size + self._reach)
        if self._queue.chunk_bytes != self._chunk_bytes:
            self._refill(self._queue.start, self._queue.pieces())

    def clear(self) -> None:
        self._written, self._queue = 0, ByteQueue(self._chunk_bytes)

    def state(self, used: int) -> State:
        return {
            "frames": {"index": self._index[: self._written].view(np.uint8), "data": self._queue.pieces()}
        }

    def load_state(self, state: State, rows: np.ndarray) -> None:
        if "observations" in state:
            observations = dense_observations(state, (len(rows), *self._shape), self._dtype)
            self._compress_all(observations, rows, state["written"])
            return
        try:
            index, pieces = state["frames"]["index"].view(ENTRY), state["frames"]["data"]
            start = self._checked_start(index, pieces, state["written"])
        except (KeyError, TypeError, AttributeError, ValueError) as error:
            raise ValueError(f"{_DAMAGED}: their index does not match their bytes.") from error
        self._written = state["written"]
        self._index[: len(index)] = index
        self._refill(start, pieces)

    def _append(self, frame: bytes, previous: int) -> None:
        """Store the next row's frame. `previous` is the id of the row before it in its episode."""
        row, index, reach = self._written, self._index, self._reach
        key, key_distance, key_age = b"", 0, 0
        if previous != NONE and 0 < row - previous <= reach:
            _, _, distance, age = index.item(previous % len(index))
            if age + 1 < KEY_EVERY and row - previous + distance <= reach:
                key_distance, key_age = row - previous + distance, age + 1
                position, length, _, _ = index.item((row - key_distance) % len(index))
                key = self._decoded(position, length, b"")
        data = _encoded(frame, key)
        if data is frame:  # It needs no key frame, and may serve the next frame better than the old one.
            key_distance = key_age = 0
        index[row % len(index)] = (self._queue.stop, len(data), key_distance, key_age)
        self._queue.append(data)
        self._written += 1
        if self._written > len(index):
            self._queue.drop_before(index.item(self._written % len(index))[0])

    def _decoded(self, position: int, length: int, key: bytes | bytearray) -> bytes | bytearray:
        data = self._queue.read(position, length)
        if length == self._frame_bytes:
            return data
        try:
            frame = decompress(data, self._frame_bytes, False, key)
        except LZ4BlockError as error:
            raise ValueError(f"{_DAMAGED}: one of them cannot be decoded.") from error
        if len(frame) != self._frame_bytes:
            raise ValueError(f"{_DAMAGED}: one of them is too short.")
        return frame

    def _refill(self, start: int, pieces: list[np.ndarray]) -> None:
        """Replace the queue. Its bytes keep their positions, so its chunks are those of an unbroken run."""
        self._queue = ByteQueue(self._chunk_bytes, start)
        total, used = sum(map(len, pieces)), min(self._written, self._size)
        for piece in pieces:
            self._watch.check(len(self._queue), max(used * len(self._queue) // max(total, 1), 1), self._size)
            self._queue.append(piece.data)

    def _compress_all(self, observations: np.ndarray, rows: np.ndarray, written: int) -> None:
        """Load the dense observations that formats 1 and 2 store, one at a time and the oldest first."""
        self.clear()
        self._index[:] = 0
        self._written = oldest = written - len(rows)
        for row in range(oldest, written):
            self._watch.check(len(self._queue), row - oldest, self._size)
            previous = int(rows["previous"][row % self._size])
            self._append(observations[row % self._size].tobytes(), previous if previous >= oldest else NONE)

    def _checked_start(self, index: np.ndarray, pieces: list[np.ndarray], written: int) -> int:
        """Return the position of a saved queue's first byte. Raise `ValueError` if the index is unsound."""
        if index.shape != (min(written, len(self._index)),) or not all(
            piece.dtype == np.uint8 and piece.ndim == 1 and piece.flags.c_contiguous for piece in pieces
        ):
            raise ValueError("an array has the wrong shape")
        entries = np.roll(index, -written)  # The oldest comes first.
        positions, lengths, distances = entries["position"], entries["length"], entries["key_distance"]
        start = int(positions[0]) if written else 0
        if not (
            0 <= start <= written * self._frame_bytes
            and np.array_equal(np.diff(positions), lengths[:-1])
            and lengths.sum() == sum(map(len, pieces))
        ):
            raise ValueError("the frames do not follow each other")
        live = slice(-self._size, None)
        keys = np.arange(len(entries))[live] - distances[live]
        if not (
            np.all(keys >= 0)
            and np.all(distances[live] <= self._reach)
            and np.all((lengths[live] > 0) & (lengths[live] <= self._frame_bytes))
            and np.all((distances[keys] == 0) & (lengths[keys] > 0))
        ):
            raise ValueError("a frame or its key frame is missing")
        return start
