"""Keeps decoded episodes compressed from their check until the replay buffer takes them."""

import mmap
from collections import deque
from collections.abc import Iterator
from typing import Any, NamedTuple, Protocol

import lz4.frame
import numpy as np

from ...core.types import Spaces

_CHUNK_BYTES = 2**22


class Recording(NamedTuple):
    """One episode of T steps, encoded as an agent stores it."""

    observations: np.ndarray
    """[T + 1, *shape]"""
    masks: np.ndarray | None
    """[T + 1, actions]"""
    actions: np.ndarray
    """[T], as are the rewards and the discounts, or [T, choices]."""
    rewards: np.ndarray
    discounts: np.ndarray
    infos: dict[str, Any]


class Recordings(Protocol):
    """Recorded episodes for a buffer to hold."""

    @property
    def rows(self) -> int:
        """The most observations that they have."""
        ...

    def episodes(self) -> Iterator[Recording]: ...


class DecodedEpisodes:
    """A queue of episodes, without their infos. It shrinks as the buffer grows, so the two need no more."""

    def __init__(self, spaces: Spaces) -> None:
        self._row = np.dtype(
            [
                ("observation", spaces.dtype, spaces.shape),
                ("mask", bool, (spaces.actions * spaces.masked,)),
                ("action", np.int64, spaces.action_shape),
                ("reward", np.float64),
                ("discount", np.float64),
            ]
        )
        self._masked, self._open = spaces.masked, bytearray()
        self._chunks: deque[mmap.mmap] = deque()
        """Mapped memory goes back to the system when it is closed, which that of `bytes` need not."""
        self._lengths: deque[int] = deque()

    def append(self, episode: Recording) -> None:
        rows = np.zeros(len(episode.observations), self._row)
        rows["observation"] = episode.observations
        if self._masked:
            rows["mask"] = episode.masks
        steps = rows[:-1]
        steps["action"], steps["reward"], steps["discount"] = episode[2:5]
        self._open += rows.view(np.uint8).data
        self._lengths.append(len(rows))
        if len(self._open) >= _CHUNK_BYTES:
            self._seal()

    def drain(self) -> Iterator[Recording]:
        """Yield the episodes in order, and free each chunk on the way."""
        self._seal()
        while self._chunks:
            with self._chunks.popleft() as chunk:
                left = np.frombuffer(lz4.frame.decompress(chunk), self._row)
            while len(left):
                rows, left = np.split(left, [self._lengths.popleft()])
                observations, masks, *steps = (rows[name].copy() for name in self._row.names or ())
                actions, rewards, discounts = (each[:-1] for each in steps)
                yield Recording(
                    observations, masks if self._masked else None, actions, rewards, discounts, {}
                )

    def _seal(self) -> None:
        if self._open:
            compressed, self._open = lz4.frame.compress(self._open), bytearray()
            self._chunks.append(mmap.mmap(-1, len(compressed)))
            self._chunks[-1].write(compressed)
