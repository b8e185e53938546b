"""The storage of the replay buffer: a row for each observation, with its n-step return."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..core.kernels.program import Call, Prefix
from ..core.types import Batch, Spaces, State, Step
from . import rows as kernels
from .arrays import FLOAT32, INT64, resized
from .frames import FEWEST_ROWS, build_frames, expected_bytes
from .rows import row_dtype


class Log:
    """A ring buffer of rows. Its methods return the slots whose transitions have changed.

    A transition is completed once its n steps have been taken or its episode has ended, and can then be
    sampled. It expires when a row that it needs is overwritten. The next call reuses the returned arrays.
    """

    def __init__(
        self,
        spaces: Spaces,
        size: int,
        envs: int,
        n_step: int,
        gamma: float,
        action_dtype: DTypeLike,
        reward_dtype: DTypeLike = np.float32,
        choices: int = 0,
    ) -> None:
        self._spaces, self._n_step, self._gamma = spaces, n_step, float(gamma)
        self.action_dtype, self._reward_dtype = np.dtype(action_dtype), np.dtype(reward_dtype)
        self._rows = np.zeros(size, row_dtype(action_dtype))
        self.store = build_frames(spaces, size)
        """The observation of each slot."""
        self.masks = np.zeros((size, spaces.actions), bool) if spaces.masked else None
        self.options = np.zeros((size, choices), action_dtype) if choices else None
        """The factored action that led to each slot. In the rows, each width would need its own kernels."""
        self._episodes = np.zeros(envs, kernels.EPISODE)
        self._running, self._none_skipped = self._episodes["running"], np.zeros(envs, bool)
        self._frames = self._stack_slots = np.empty((2, 0, spaces.history), np.int64)
        """Scratch space for `gather`, and the view of it that has the leading axes of a batch's stacks."""
        self._expired = np.empty(envs * spaces.history, np.int64)
        self._completed = np.empty(envs * n_step, np.int64)
        self.size = size
        self.horizon: tuple[int, float] | None = None
        """If it is set, the n and gamma with which `gather` sums single steps into n-step returns."""
        self.written = 0
        """The number of rows added since the log was last cleared."""
        self._cleared = 0
        """The number of rows added before the last clearing. Ids count on from it, so none is reused."""

    @staticmethod
    def row_bytes(spaces: Spaces, size: int = FEWEST_ROWS) -> int:
        """Return the memory that a row is expected to take in a log of `size` rows."""
        action_bytes = spaces.masked * spaces.actions + 8 * len(spaces.choices)
        return expected_bytes(spaces, size) + action_bytes + row_dtype(np.int64).itemsize

    def __len__(self) -> int:
        return min(self.written, self.size)

    def resize(self, size: int) -> None:
        """Change the number of slots. The rows stay valid only if the log grows and has never wrapped."""
        self._rows = resized(self._rows, size)
        self.store.resize(size)
        self.masks = None if self.masks is None else resized(self.masks, size)
        self.options = None if self.options is None else resized(self.options, size)
        self.size = size

    def clear(self) -> None:
        self._cleared += self.written
        self.written = 0
        self._running[:] = False
        self.store.clear()

    def running(self, envs: Sequence[int]) -> list[int]:
        """Return those of `envs` in which an episode is running."""
        return [env for env in envs if self._running[env]]

    def holds(self, slots: np.ndarray) -> np.ndarray:
        """Return whether each of any whole numbers is a slot with a complete transition."""
        is_used = (slots >= 0) & (slots < len(self))
        return is_used & (self._rows["bootstrap"][slots * is_used] != kernels.NONE)

    def begin(self, envs: Sequence[int], observations: np.ndarray, masks: np.ndarray | None) -> np.ndarray:
        """Start episodes with their first observations, [envs, *shape]. Returns the slots that expired."""
        which, history = np.array(envs, INT64), self._spaces.history
        lost = kernels.begin(self._rows, self.written, self._episodes, which, history, self._expired)
        self._write(observations, masks)
        return self._expired[:lost]

    def append(
        self, first_env: int, actions: np.ndarray, step: Step
    ) -> tuple[np.ndarray, np.ndarray, int, int]:
        """Add a step of consecutive environments.

        Returns the slots that expired, the slots completed, and the numbers of steps and of ended episodes.
        """
        observations, masks, rewards, discounts, ends, skipped = step
        lost, gained, steps, ended = kernels.append(
            self._rows,
            self.written,
            self._episodes,
            first_env,
            self._for_rows(actions),
            rewards,
            discounts,
            ends,
            self.skipped(step),
            self._gamma,
            self._n_step,
            self._spaces.history,
            self._expired,
            self._completed,
        )
        if lost < 0:
            raise ValueError(
                "no episode is running. Call start() with the first observation of each episode."
                if lost == kernels.NOT_RUNNING
                else f"rewards and discounts must be finite, not {rewards} and {discounts}."
            )
        if skipped is not None:
            observations, masks = observations[~skipped], None if masks is None else masks[~skipped]
            actions = actions[~skipped]
        if steps:
            self._write(observations, masks, actions)
        return self._expired[:lost], self._completed[:gained], steps, ended

    def _for_rows(self, actions: np.ndarray) -> np.ndarray:
        """Return the actions [count] for the rows' own field, which factored ones leave at 0."""
        return actions if self.options is None else np.zeros(len(actions), actions.dtype)

    def skipped(self, step: Step) -> np.ndarray:
        """Return a flag for each of a step's rows, which is true if the row is to be left out."""
        return self._none_skipped if step.skipped is None else step.skipped

    def record_append(
        self, written: np.ndarray, actions: np.ndarray, step: Step, outcome: np.ndarray
    ) -> tuple[Call, np.ndarray, np.ndarray]:
        """Return the call that links the rows of a step, and its arrays of expired and of completed slots."""
        outcomes = step.rewards, step.discounts, step.ends, self.skipped(step)
        arguments = self._rows, written, self._episodes, 0, self._for_rows(actions), *outcomes, self._gamma
        sizes, changes = (self._n_step, self._spaces.history), (self._expired, self._completed)
        return Call(kernels.append, *arguments, *sizes, *changes, into=outcome), *changes

    def truncate(self, env: int) -> tuple[np.ndarray, bool]:
        """End an episode where it stands. Returns the slots completed, and whether it had any step."""
        last, _, length, _ = self._episodes.item(env)
        self._running[env] = False
        gained = kernels.truncate(
            self._rows, last, self.written - len(self), self._n_step, self._spaces.history, self._completed
        )
        return self._completed[:gained], length > 0

    def episode(self, env: int) -> tuple[np.ndarray, float]:
        """Return the slots still stored of an environment's latest episode, in order, and its return."""
        last, score, length, _ = self._episodes.item(env)
        slots = np.empty(min(length, self.size), np.int64)
        count = kernels.episode_slots(self._rows, last, self.written - len(self), slots)
        return slots[:count][::-1].copy(), score

    def gather(self, slots: np.ndarray, weights: np.ndarray) -> tuple[Batch, int, float]:
        """Return the transitions in `slots`, the sum of their ages in rows, and that of their weights."""
        (ids, actions, rewards, discounts, masks, next_masks), age, weight = self.read(slots, weights)
        stacks = self.store.take(self._stack_slots)
        batch = Batch(ids, stacks[0], actions, rewards, discounts, stacks[1], weights, masks, next_masks)
        return batch, age, weight

    def read(self, slots: np.ndarray, weights: np.ndarray) -> tuple[tuple[Any, ...], int, float]:
        """As `gather`, but give only the ids, actions, rewards, discounts, masks and next masks."""
        count, history = len(slots), self._spaces.history
        if self._frames.shape[1] != count:
            self._frames = np.empty((2, count, history), np.int64)
            self._stack_slots = self._frames[:, :, 0] if history == 1 else self._frames
        ids, actions = np.empty(count, INT64), np.empty(count, self.action_dtype)
        rewards, discounts = np.empty(count, self._reward_dtype), np.empty(count, FLOAT32)
        age, weight = kernels.gather(
            self._rows, self.written, slots, ids, actions, rewards, discounts, self._frames, weights
        )
        if age == kernels.NONE:
            raise ValueError("the sampler drew a slot that it was never given, or that was removed since.")
        if self.horizon:
            kernels.fold(self._rows, slots, *self.horizon, rewards, discounts, self._frames[1])
        if self._cleared:
            ids += self._cleared
        if self.options is not None:
            actions = self.actions(slots)
        masks = (None, None) if self.masks is None else self.masks.take(self._frames[:, :, -1], 0)
        return (ids, actions, rewards, discounts, masks[0], masks[1]), age, weight

    @property
    def read_slots(self) -> np.ndarray:
        """The slots of the transitions of the latest `read`."""
        return self._frames[0, :, -1]

    @property
    def next_slots(self) -> np.ndarray:
        """The slots that the transitions of the latest `read` bootstrap from."""
        return self._frames[1, :, -1]

    def stacks(self, slots: np.ndarray) -> np.ndarray:
        """Return the observations [slots, *stack] of any rows whose history is still there."""
        frames = np.repeat(slots[:, None], self._spaces.history, 1)
        kernels.stack_slots(self._rows, frames)
        return self.store.take(frames).reshape(len(slots), *self._spaces.stack)

    def actions(self, slots: np.ndarray) -> np.ndarray:
        """Return the action that was taken from each slot."""
        if self.options is None:
            return self.field("action", slots)
        actions = np.empty((len(slots), self.options.shape[1]), self.action_dtype)
        kernels.read_options(self._rows, self.options, slots, actions)
        return actions

    def field(self, name: str, slots: np.ndarray) -> np.ndarray:
        """Return one field of the rows, such as their `discount`."""
        return self._rows[name][slots]

    def stretch(self, slot: int, back: int, forward: int) -> np.ndarray:
        """Return an episode's slots from up to `back` steps before `slot` to up to `forward` after it."""
        slots = np.empty(back + forward + 1, INT64)
        return slots[: kernels.stretch(self._rows, self.written - len(self), slot, back, forward, slots)]

    def futures(self, slots: np.ndarray, draws: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
        """For each slot, return a random later slot of its episode, chosen by its draw from [0, 1).

        Also return each slot with the `steps` that follow it, as [slots, steps + 1], padded with -1.
        """
        chosen, paths = np.empty(len(slots), INT64), np.empty((len(slots), steps + 1), INT64)
        kernels.futures(self._rows, slots, draws, chosen, paths)
        return chosen, paths

    def record_gather(
        self, written: np.ndarray, slots: np.ndarray, batch: Batch, frames: np.ndarray, sums: np.ndarray
    ) -> list[Call]:
        """Record the filling of `batch`, but for its observations and masks, whose slots go to `frames`."""
        fields = batch.ids, self._for_rows(batch.actions), batch.rewards, batch.discounts
        calls = [Call(kernels.gather, self._rows, written, slots, *fields, frames, batch.weights, into=sums)]
        if self.options is not None:
            calls.append(Call(kernels.read_options, self._rows, self.options, slots, batch.actions))
        return calls

    def spread(self, count: int) -> np.ndarray:
        """Return the slots of up to `count` transitions, evenly spaced over the log."""
        slots = np.arange(0, len(self), len(self) // count + 1)
        return slots[self._rows["bootstrap"][slots] != kernels.NONE]

    def replies(self, slots: np.ndarray) -> np.ndarray:
        """Return the action that followed each transition's own, or -1 where the episode ended first."""
        following = self._rows[self._rows["following"][slots] % self.size]
        return np.where(following["following"] == kernels.NONE, -1, following["action"])

    def locate(self, ids: np.ndarray, errors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the slots and errors of those `ids` that are still stored and have a finite error."""
        slots, kept = np.empty(len(ids), np.int64), np.empty(len(ids))
        if self._cleared:
            ids = ids - self._cleared
        count = kernels.locate(self._rows, self.written, ids, errors, slots, kept)
        return slots[:count], kept[:count]

    def record_locate(
        self, written: np.ndarray, ids: np.ndarray, errors: np.ndarray
    ) -> tuple[Call, Prefix, Prefix]:
        slots, kept, count = np.zeros(len(ids), np.int64), np.zeros(len(ids)), np.zeros((), np.int64)
        call = Call(kernels.locate, self._rows, written, ids, errors, slots, kept, into=count)
        return call, Prefix(slots, count), Prefix(kept, count)

    def _write(self, observations: np.ndarray, masks: np.ndarray | None, actions: ArrayLike = 0) -> None:
        start = self.written % self.size
        stop = start + len(observations)
        slots = slice(start, stop) if stop <= self.size else np.arange(start, stop) % self.size
        self.store.write(slots, observations, self._rows)
        if self.masks is not None:
            self.masks[slots] = True if masks is None else masks
        if self.options is not None:
            self.options[slots] = actions
        self.written += len(observations)

    def state(self) -> State:
        used = len(self)
        return {
            "rows": self._rows[:used].view(np.uint8),
            **self.store.state(used),
            "masks": None if self.masks is None else self.masks[:used],
            **({} if self.options is None else {"options": self.options[:used]}),
            "episodes": self._episodes.view(np.uint8),
            "written": self.written,
            "cleared": self._cleared,
        }

    def load_state(self, state: State) -> None:
        rows = state["rows"].view(self._rows.dtype)
        if len(rows) != min(state["written"], self.size):
            raise ValueError(f"the state is damaged: it has {len(rows)} of {state['written']} rows written.")
        self.store.load_state(state, rows)
        self.written, self._cleared = state["written"], state["cleared"]
        used = len(self)
        self._rows[:used] = rows
        if self.masks is not None:
            self.masks[:used] = state["masks"]
        if self.options is not None:
            self.options[:used] = state["options"]
        self._episodes[:] = state["episodes"].view(kernels.EPISODE)
