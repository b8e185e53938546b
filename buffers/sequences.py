"""Sampling the log in sequences, for a recurrent network (Kapturowski et al. 2019, R2D2)."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..core.config.agent import GruMemory
from ..core.types import Batch, Sequences, State, Step
from .arrays import FLOAT32, resized
from .replay import Replay
from .rows import NONE

_SHARE_OF_MAXIMUM = 0.9
"""R2D2's eta: a sequence's error is eta * max + (1 - eta) * mean of its steps' errors."""


class SequenceReplay(Replay):
    """Cuts each episode into sequences of `memory.length` steps. The sampler still draws transitions.

    Each drawn transition brings its whole sequence, so a long sequence is drawn more often. A learner makes
    up for that by taking the mean over each sequence's steps.
    """

    def __init__(self, *arguments: Any, memory: GruMemory, state_size: int, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._length, self._burn_in = memory.length, memory.refresh
        self.states = np.zeros((self._envs, state_size), FLOAT32)
        """The actor's states. They must be those of the new observations when `extend` is called."""
        self._times, self._latest_times = np.zeros(self._log.size, np.int64), np.zeros(self._envs, np.int64)
        """The steps from its episode's start to each slot's row, and to each environment's newest."""
        self._stored_states: dict[int, np.ndarray] = {}
        """The actor's state in each slot at which a sequence's burn-in starts within an episode."""
        self._sampled = np.zeros(0, np.int64)

    def start_together(self, envs: Sequence[int], observations: np.ndarray, masks: np.ndarray | None) -> None:
        super().start_together(envs, observations, masks)
        self._latest_times[envs] = 0
        self._note_rows(envs)

    def extend(self, actions: np.ndarray, step: Step, first_env: int = 0) -> None:
        super().extend(actions, step, first_env)
        envs = first_env + (
            np.arange(len(actions)) if step.skipped is None else np.flatnonzero(~step.skipped)
        )
        self._latest_times[envs] += 1
        self._note_rows(envs.tolist())

    def _note_rows(self, envs: Sequence[int]) -> None:
        """Note the time, and perhaps the actor's state, of the newest rows, which are those of `envs`."""
        log = self._log
        if len(self._times) != log.size:
            self._times = resized(self._times, log.size)
        for row, env in enumerate(envs, log.written - len(envs)):
            self._times[row % log.size] = time = self._latest_times[env]
            self._stored_states.pop(row % log.size, None)
            if time and (time + self._burn_in) % self._length == 0:
                self._stored_states[row % log.size] = self.states[env].copy()

    def sample(self, batch_size: int) -> Batch:
        """Draw this many sequences. One whose first state is not known starts from zeros."""
        log, (drawn, weights) = self._log, self._draw(batch_size)
        reach = log.horizon[0] if log.horizon else self._layout["n_step"]
        stretches, trained, lengths = [], [], []
        for slot, time in zip(drawn.tolist(), self._times[drawn].tolist(), strict=True):
            before = time % self._length
            slots = log.stretch(slot, before + self._burn_in, self._length - 1 - before + reach)
            place = self._times[slots] - (time - before)
            own = slots[(place >= 0) & (place < self._length) & (log.field("bootstrap", slots) != NONE)]
            burn_in = np.count_nonzero(place < 0)
            stretches.append(slots)
            trained.append(own)
            lengths.append((burn_in, len(own), len(slots) - burn_in - len(own)))
        self._sampled = counts = np.array(lengths)[:, 1]
        slots, rows = np.concatenate(trained), np.concatenate(stretches)
        weights = np.repeat(weights, counts)
        (ids, actions, rewards, discounts, masks, next_masks), age, weight = log.read(slots, weights)
        self._count(len(slots), age, weight)
        unknown = np.zeros(self.states.shape[1], FLOAT32)
        sequences = Sequences(
            lengths=np.array(lengths),
            states=np.stack([self._stored_states.get(int(each[0]), unknown) for each in stretches]),
            taken=log.actions(rows),
            spans=self._times[log.next_slots] - self._times[slots],
        )
        stacks = log.stacks(rows)
        batch = Batch(ids, stacks, actions, rewards, discounts, stacks[:0], weights, masks, next_masks)
        return batch._replace(sequences=sequences)

    def update(self, ids: ArrayLike, errors: ArrayLike) -> None:
        """Report the latest batch's errors. All steps of a sequence get that sequence's error."""
        if self.sampler.uses_errors:
            counts, errors = self._sampled, np.abs(errors)
            starts = np.cumsum(counts) - counts
            largest, mean = np.maximum.reduceat(errors, starts), np.add.reduceat(errors, starts) / counts
            super().update(ids, np.repeat(mean + _SHARE_OF_MAXIMUM * (largest - mean), counts))

    def state(self) -> State:
        kept = np.array(list(self._stored_states.values()), FLOAT32).reshape(-1, self.states.shape[1])
        times = {"times": self._times[: self.rows], "latest_times": self._latest_times}
        return (
            super().state()
            | times
            | {"kept_slots": np.array(list(self._stored_states), np.int64), "kept": kept}
        )

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self._times, self._latest_times[:] = resized(state["times"], self._log.size), state["latest_times"]
        self._stored_states = dict(zip(state["kept_slots"].tolist(), np.array(state["kept"]), strict=True))
