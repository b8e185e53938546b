"""A replay buffer that can also give `extend`, `sample` and `update` as calls for a program."""

from typing import Any

import numpy as np

from ..core.kernels.jit import lean_kernel
from ..core.kernels.program import Call, Prefix, as_words
from ..core.types import Batch, Step
from .frames import DenseFrames
from .replay import Replay
from .samplers.base import Clock
from .samplers.prioritized import Prioritized
from .samplers.uniform import Uniform

_WRITTEN, _TRANSITIONS, _STEPS, _EPISODES, _UPDATES, _DRAWN, _AGE = range(7)


class CompiledReplay(Replay):
    """A buffer whose steps can run as recorded calls, which keep its counters in arrays.

    Use its ordinary methods only between `pull` and `push`.
    `load_state` gives the sampler new arrays, so the calls must then be recorded again.
    """

    def __init__(self, *arguments: Any, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._counts, self._weight = np.zeros(7, np.int64), np.zeros(1)
        self.transitions = self._counts[_TRANSITIONS, ...]
        """The variable that holds the buffer's length."""

    @property
    def can_record(self) -> bool:
        """Whether the buffer is uniform or prioritized, bounded, uncompressed and without `replies`."""
        return type(self.sampler) in (Uniform, Prioritized) and not (self._grows or self._replies)

    def record_extend(self, actions: np.ndarray, step: Step, refused: np.ndarray) -> list[Call]:
        """Record `extend` for all environments. If it would raise, the variable `refused` becomes true."""
        outcome, written = np.zeros(4, np.int64), self._counts[_WRITTEN, ...]
        append, expired, completed = self._log.record_append(written, actions, step, outcome)
        changes = Prefix(expired, outcome[0, ...]), Prefix(completed, outcome[1, ...])
        stores = [*zip(self._stores(), (step.observations, step.masks), strict=False)]
        stores += [] if self._log.options is None else [(self._log.options, actions)]
        return [
            append,
            *(
                Call(_put, as_words(store), written, as_words(new), self._log.skipped(step))
                for store, new in stores
                if new is not None
            ),
            *self._recording_sampler.record_changes(self.transitions, *changes),
            Call(_count_step, self._counts, outcome, into=refused),
        ]

    def record_sample(self, batch: Batch) -> list[Call]:
        """Record `sample` into `batch`. There must be a transition, or without replacement enough of them."""
        size, history = len(batch.ids), self._spaces.history
        slots, frames = np.zeros(size, np.int64), np.zeros((2, size, history), np.int64)
        times: list[Any] = [self._counts[index, ...] for index in (_STEPS, _EPISODES, _UPDATES)]
        calls = self._recording_sampler.record_draw(
            self.transitions, self._replacement, self._rng, Clock(*times), slots, batch.weights
        )
        sums = np.zeros((), [("age", np.int64), ("weight", np.float64)])
        calls += self._log.record_gather(self._counts[_WRITTEN, ...], slots, batch, frames, sums)
        outs = [(history, batch.observations, batch.next_observations), (1, batch.masks, batch.next_masks)]
        for store, (depth, *sides) in zip(self._stores(), outs, strict=False):
            for own, out in zip(frames, sides, strict=True):
                calls.append(
                    Call(_take, as_words(store), own, depth, as_words(np.reshape(out, (size * depth, -1))))
                )
        return [*calls, Call(_count_batch, self._counts, self._weight, size, sums["age"], sums["weight"])]

    def record_update(self, ids: np.ndarray, errors: np.ndarray) -> list[Call]:
        if not isinstance(self.sampler, Prioritized):
            return []
        locate, slots, kept = self._log.record_locate(self._counts[_WRITTEN, ...], ids, errors)
        return [locate, *self.sampler.record_update(slots, kept)]

    def push(self) -> None:
        """Hand the counters to the calls."""
        clock, self._weight[0] = self._clock, self._drawn_weight
        own = self._log.written, self._transitions, clock.steps, clock.episodes, clock.updates
        self._counts[:] = *own, self._drawn, self._drawn_age

    def pull(self) -> None:
        """Take the counters back from the calls."""
        clock, self._drawn_weight = self._clock, self._weight.item()
        self._log.written, self._transitions, *times, self._drawn, self._drawn_age = self._counts.tolist()
        clock.steps, clock.episodes, clock.updates = times
        self._recording_sampler.count = self._transitions

    @property
    def _recording_sampler(self) -> Uniform | Prioritized:
        assert isinstance(self.sampler, Uniform | Prioritized)
        return self.sampler

    def _stores(self) -> list[np.ndarray]:
        assert isinstance(self._log.store, DenseFrames)
        return [array for array in (self._log.store.array, self._log.masks) if array is not None]


@lean_kernel
def _count_step(counts: np.ndarray, outcome: np.ndarray) -> bool:
    lost, gained, added, ended = outcome[0], outcome[1], outcome[2], outcome[3]
    if lost >= 0:
        counts[_WRITTEN] += added
        counts[_TRANSITIONS] += gained - lost
        counts[_STEPS] += added
        counts[_EPISODES] += ended
    return lost < 0


@lean_kernel
def _count_batch(counts: np.ndarray, weights: np.ndarray, size: int, age: int, weight: float) -> None:
    counts[_UPDATES] += 1
    counts[_DRAWN] += size
    counts[_AGE] += age
    weights[0] += weight


@lean_kernel
def _put(store: np.ndarray, row_id: int, rows: np.ndarray, skipped: np.ndarray) -> None:
    for i in range(len(rows)):
        if not skipped[i]:
            slot = store[row_id % len(store)]
            for j in range(len(slot)):
                slot[j] = rows[i, j]
            row_id += 1


@lean_kernel
def _take(store: np.ndarray, frames: np.ndarray, depth: int, out: np.ndarray) -> None:
    """Copy the rows of the last `depth` slots of each stack in `frames` [batch, history]."""
    for b in range(len(frames)):
        for i in range(depth):
            source, row = store[frames[b, frames.shape[1] - depth + i]], out[b * depth + i]
            for j in range(len(row)):
                row[j] = source[j]
