"""The replay buffer, which joins a log of observations to a sampler of its transitions."""

from collections.abc import Sequence
from dataclasses import asdict
from weakref import WeakValueDictionary

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ..core.config.buffer import UniformBuffer
from ..core.types import Batch, Metrics, Spaces, State, Step, smallest_capacity
from .arrays import FLOAT32, exactly
from .compressed_frames import CompressedFrames
from .log import Log
from .samplers.base import Clock, Sampler
from .samplers.checks import checked_draw
from .samplers.elite import Elite
from .samplers.prioritized import Prioritized
from .samplers.uniform import Uniform
from .settings import Dimensions, checked, numeric

_FIRST_SIZE = 1024
"""The number of rows with which an unbounded log starts. It doubles whenever it is full."""

_OWNERS: "WeakValueDictionary[int, Replay]" = WeakValueDictionary()
"""The buffer that owns each sampler, by the sampler's `id`. Sharing one would overrun its arrays."""


class Replay:
    """Stores each observation once, and samples n-step transitions between stacks of them.

    Call `start` with an episode's first observation, and `add` after each step. Large observations are
    compressed without loss, and both calls raise `RunError` if those are about to exhaust the memory.

    Args:
        shape, dtype: The shape and the type of one observation.
        capacity: How many observations to keep. `None` is unbounded.
        sampler: `Uniform()`, the default, `Prioritized()`, `Elite()` or your own.
        replacement: With `False`, no transition appears twice in a batch.
        n_step, gamma: A transition sums up to `n_step` rewards, discounted by `gamma`.
        history: How many observations are stacked. Above 1, a batch has them as [batch, history, *shape].
        envs: How many environments write to the buffer.
        masks: The number of actions, to store a mask of the legal ones with each observation.
        choices: How many numbers an action has, if it is a vector.
        reward_dtype: The type of a batch's rewards, float32 or float64. They are stored as float64.
        replies: Add to each batch the action that followed. It needs an `n_step` of 2 or more.
        seed: The seed or the generator for sampling.
    """

    def __init__(
        self,
        shape: tuple[int, ...],
        dtype: DTypeLike = np.float32,
        *,
        capacity: int | None = 100_000,
        sampler: Sampler | None = None,
        replacement: bool = True,
        n_step: int = 1,
        gamma: float = 0.99,
        history: int = 1,
        envs: int = 1,
        masks: int | None = None,
        choices: int | None = None,
        action_dtype: DTypeLike = np.int64,
        reward_dtype: DTypeLike = np.float32,
        replies: bool = False,
        seed: int | np.random.Generator | None = None,
    ) -> None:
        buffer = checked(UniformBuffer, capacity=capacity, n_step=n_step, replacement=replacement)
        if not isinstance(buffer.n_step, int):
            raise ValueError("n_step: must be a number. To change it as you go, see `set_horizon`.")
        n_step = buffer.n_step
        dimensions = np.atleast_1d(shape).tolist()
        given = checked(
            Dimensions,
            shape=dimensions,
            envs=envs,
            masks=masks,
            choices=choices,
            history=history,
            gamma=gamma,
        )
        self._action_shape = (given.choices,) if given.choices else ()
        history, gamma = given.history, given.gamma
        self._dtype = numeric("dtype", dtype)
        action_dtype = numeric("action_dtype", action_dtype, refused=("float16",))  # numba has no float16.
        if np.dtype(reward_dtype) not in (np.float32, np.float64):
            raise ValueError(f"reward_dtype: must be float32 or float64, not {np.dtype(reward_dtype)}.")
        needed = smallest_capacity(given.envs, n_step, history)
        if buffer.capacity is not None and buffer.capacity < needed:
            raise ValueError(f"capacity: must be at least {needed} for these envs, n_step and history.")
        if replies and choices:
            raise ValueError("replies: needs an action that is one number. Leave out choices.")
        if replies and n_step < 2:
            raise ValueError(
                "replies: needs an n_step of 2 or more, so that a transition waits for its reply."
            )
        if not isinstance(sampler, Sampler | None):
            raise ValueError(f"sampler: must be a Sampler object such as Prioritized(), not {sampler!r}.")
        if id(sampler) in _OWNERS:
            raise ValueError("sampler: already belongs to another buffer. Make a new one for each.")
        self.capacity = buffer.capacity
        self.sampler = Uniform() if sampler is None else sampler
        self._replacement, self._envs, self._replies = buffer.replacement, given.envs, replies
        self._spaces = Spaces(
            tuple(given.shape), self._dtype.name, given.masks or 0, bool(given.masks), history
        )
        size = self.capacity or max(_FIRST_SIZE, needed)
        self._log = Log(
            self._spaces, size, given.envs, n_step, gamma, action_dtype, reward_dtype, given.choices or 0
        )
        self._grows = self.capacity is None or isinstance(self._log.store, CompressedFrames)
        """Whether adding a row may take more memory."""
        self._layout = given.model_dump(exclude={"choices"}) | {
            "dtype": self._dtype.name,
            "capacity": self.capacity,
            "sampler": type(self.sampler).__name__,
            "n_step": n_step,
            "action_dtype": action_dtype.name + (f"[{given.choices}]" if given.choices else ""),
        }
        """The settings that a saved state must share with the buffer that loads it."""
        self._rng = np.random.default_rng(seed)
        self._clock = Clock()
        self._drawn, self._drawn_age, self._drawn_weight = 0, 0, 0.0
        """Sums over the transitions sampled since `metrics` was last called."""
        self._transitions = 0
        self.sampler.reset(size)
        _OWNERS[id(self.sampler)] = self

    @staticmethod
    def bytes_needed(spaces: Spaces, rows: int, sampler: Sampler) -> int:
        """Estimate a full buffer's memory. Large pictures of bytes are assumed to compress to a tenth."""
        return rows * (Log.row_bytes(spaces, rows) + sampler.slot_bytes)

    def __len__(self) -> int:
        """Return the number of transitions that can be sampled."""
        return self._transitions

    @property
    def rows(self) -> int:
        """The number of observations stored, which is what `capacity` bounds."""
        return len(self._log)

    @property
    def steps(self) -> int:
        """The number of steps that have been added, overwritten ones included."""
        return self._clock.steps

    @property
    def clock(self) -> Clock:
        """The counts that the sampler's schedules follow."""
        return self._clock

    def start(self, observation: ArrayLike, *, mask: ArrayLike | None = None, env: int = 0) -> None:
        """Begin an episode. One that is still running in this environment is truncated first."""
        masks = None if mask is None else np.asarray(mask, bool)[None]
        self.start_together([env], np.asarray(observation)[None], masks)

    def start_together(self, envs: Sequence[int], observations: np.ndarray, masks: np.ndarray | None) -> None:
        """As `start`, in several different environments. The arrays have a row for each."""
        self._check(observations, masks, min(envs), max(envs), len(envs))
        if len(set(envs)) < len(envs):
            raise ValueError("give each environment once.")
        if self._grows:
            self._reserve(len(envs))
        for env in self._log.running(envs):
            completed, had_steps = self._log.truncate(env)
            self._add_to_sampler(completed)
            self._clock.episodes += had_steps
            if had_steps and self.sampler.uses_returns:
                self.sampler.rank(*self._log.episode(env))
        self._remove_from_sampler(self._log.begin(envs, observations, masks))

    def add(
        self,
        action: ArrayLike,
        reward: float,
        next_observation: ArrayLike,
        terminated: bool = False,
        truncated: bool = False,
        *,
        mask: ArrayLike | None = None,
        env: int = 0,
    ) -> None:
        """Store an action and what Gymnasium's `step` returned. `mask` belongs to the next observation."""
        step = Step(
            np.asarray(next_observation)[None],
            None if mask is None else np.asarray(mask, bool)[None],
            np.array([reward], np.float64),
            np.array([0.0 if terminated else 1.0]),
            np.array([terminated or truncated], bool),
        )
        self.extend(np.array([action]), step, env)

    def extend(self, actions: np.ndarray, step: Step, first_env: int = 0) -> None:
        """Store one step of each of several consecutive environments. `actions` has a row for each."""
        count, log = len(actions), self._log
        shapes = step.rewards.shape, step.discounts.shape, step.ends.shape
        if shapes != ((count,),) * 3 or actions.shape[1:] != self._action_shape:
            raise ValueError("give one action, reward, discount and end for each environment.")
        if step.skipped is not None and step.skipped.shape != (count,):
            raise ValueError("give one flag in `skipped` for each environment.")
        self._check(step.observations, step.masks, first_env, first_env + count - 1, count)
        if actions.dtype is not log.action_dtype:
            actions = exactly(actions, log.action_dtype, "action_dtype")
        if self._grows:
            self._reserve(count)
        expired, completed, steps, ended = log.append(first_env, actions, step)
        self._remove_from_sampler(expired)
        self._add_to_sampler(completed)
        self._clock.steps += steps
        if ended:
            self._clock.episodes += ended
            if self.sampler.uses_returns:
                for env in np.flatnonzero(step.ends).tolist():
                    self.sampler.rank(*log.episode(first_env + env))

    def sample(self, batch_size: int) -> Batch:
        """Draw a batch, in new arrays. Without replacement, it is no larger than the buffer."""
        slots, weights = self._draw(batch_size)
        batch, age, weight = self._log.gather(slots, weights)
        self._count(len(slots), age, weight)
        return batch._replace(replies=self._log.replies(slots)) if self._replies else batch

    def _draw(self, batch_size: int) -> tuple[np.ndarray, np.ndarray]:
        if batch_size < 1 or not self._transitions:
            raise ValueError(f"cannot sample {batch_size} of {self._transitions} complete transitions.")
        count = batch_size if self._replacement else min(batch_size, self._transitions)
        drawn = self.sampler.draw(count, self._replacement, self._rng, self._clock)
        if type(self.sampler) in (Uniform, Prioritized, Elite):
            return drawn
        return checked_draw(self.sampler, drawn, self._replacement, self._log.holds)

    def _count(self, drawn: int, age: int, weight: float) -> None:
        self._clock.updates += 1
        self._drawn += drawn
        self._drawn_age += age
        self._drawn_weight += weight

    def set_horizon(self, n_step: int, gamma: float) -> None:
        """Set the n and gamma of later batches' returns, in a buffer made with n_step=1 and gamma=1."""
        if (self._layout["n_step"], self._layout["gamma"]) != (1, 1):
            raise ValueError("set_horizon needs a buffer that was made with n_step=1, gamma=1.")
        if not (1 <= n_step <= 1024 and 0 <= gamma <= 1):
            raise ValueError(
                f"n_step must be from 1 to 1024 and gamma from 0 to 1, not {n_step} and {gamma}."
            )
        self._log.horizon = int(n_step), float(gamma)

    def peek(self, count: int) -> np.ndarray:
        """Return up to `count` observations [count, *stack] spread over the buffer, without sampling."""
        slots = self._log.spread(count)
        return self._log.gather(slots, np.ones(len(slots), FLOAT32))[0].observations

    def update(self, ids: ArrayLike, errors: ArrayLike) -> None:
        """Report a batch's errors to the sampler. Non-finite errors and overwritten rows are ignored."""
        if self.sampler.uses_errors:
            ids, errors = np.asarray(ids, np.int64), np.asarray(errors, np.float64)
            if ids.ndim != 1 or ids.shape != errors.shape:
                raise ValueError(f"give one error for each id, not shape {errors.shape} for {ids.shape}.")
            self.sampler.update(*self._log.locate(ids, errors))

    def clear(self) -> None:
        """Drop every row and priority. Each environment must `start` again; beta's schedule goes on."""
        self._log.clear()
        self.sampler.reset(self._log.size)
        self._transitions = 0

    def metrics(self) -> Metrics:
        """Return values to log. The averages cover the transitions sampled since the last call."""
        metrics = {"buffer/size": len(self), "buffer/rows": self.rows, **self.sampler.metrics(self._clock)}
        if self._drawn:
            metrics["buffer/sample_age"] = self._drawn_age / self._drawn
            if self.sampler.uses_errors:
                metrics["buffer/importance_weight"] = self._drawn_weight / self._drawn
        self._drawn, self._drawn_age, self._drawn_weight = 0, 0, 0.0
        return metrics

    def state(self) -> State:
        """Return arrays and JSON values from which `load_state` continues exactly. Nothing is copied."""
        stored = {"layout": dict(self._layout), "size": self._log.size, "log": self._log.state()}
        return stored | self.sampling_state()

    def sampling_state(self) -> State:
        """Return the state without the stored rows: the sampler's, the counters and the random stream."""
        return {
            "sampler": self.sampler.state(),
            "transitions": self._transitions,
            "clock": asdict(self._clock),
            "drawn": [self._drawn, self._drawn_age, self._drawn_weight],
            "rng": self._rng.bit_generator.state,
        }

    def load_state(self, state: State) -> None:
        for name, value in self._layout.items():
            if (saved := state["layout"][name]) != value:
                raise ValueError(f"the state is of a buffer with {name} {saved}, but this one has {value}.")
        if state["size"] != self._log.size:
            self._log.resize(state["size"])
        self._log.load_state(state["log"])
        self.load_sampling_state(state)

    def load_sampling_state(self, state: State) -> None:
        self.sampler.reset(self._log.size)
        self.sampler.load_state(state["sampler"])
        self._transitions = state["transitions"]
        self._clock = Clock(**state["clock"])
        self._drawn, self._drawn_age, self._drawn_weight = state["drawn"]
        self._rng.bit_generator.state = state["rng"]

    def _check(
        self, observations: np.ndarray, masks: np.ndarray | None, lowest: int, highest: int, count: int
    ) -> None:
        """Refuse wrong shapes before any write, since NumPy would broadcast and the kernels overrun."""
        spaces = self._spaces
        if lowest < 0 or highest >= self._envs:
            env = lowest if lowest < 0 else highest
            raise ValueError(f"there is no env {env} in a buffer made with envs={self._envs}.")
        if observations.shape != (count, *spaces.shape):
            raise ValueError(
                f"expected {count} observation(s) of shape {spaces.shape}, "
                f"not {len(observations)} of shape {observations.shape[1:]}."
            )
        if observations.dtype is not self._dtype:
            exactly(observations, self._dtype, "dtype")
        if masks is not None and masks.shape != (count, spaces.actions):
            raise ValueError(
                f"got {len(masks)} mask(s) of shape {masks.shape[1:]} for {count} observation(s), "
                f"in a buffer made with masks={spaces.actions or None}."
            )

    def _reserve(self, rows: int) -> None:
        """Make room for more rows. It comes before any change, so that a refusal leaves the buffer whole."""
        if isinstance(self._log.store, CompressedFrames):
            self._log.store.check_memory()
        if self.capacity is None and self._log.written + rows > self._log.size:
            self._log.resize(2 * self._log.size)
            self.sampler.grow(self._log.size)

    def _add_to_sampler(self, slots: np.ndarray) -> None:
        if count := len(slots):
            self.sampler.add(slots)
            self._transitions += count

    def _remove_from_sampler(self, slots: np.ndarray) -> None:
        if count := len(slots):
            self.sampler.remove(slots)
            self._transitions -= count
