"""Actors, which choose the actions in training, in evaluation and for a loaded policy."""

import inspect
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from ..core.errors import RunError
from ..core.spaces.history import History
from ..core.types import Spaces, State
from .exploration.base import Exploration, greedy, one_hot
from .exploration.epsilon_greedy import EpsilonGreedy
from .parts import method_of
from .units.units import Units

Values = Callable[..., np.ndarray]
"""A function from the network's inputs [batch, *stack] to Q values [batch, actions].

A recurrent network's function also takes the actor's `states`, and advances their hidden state in place.
"""


class Actor:
    """Chooses greedy actions for several environments, and keeps their frame stacks and recurrent states."""

    def __init__(self, spaces: Spaces, envs: int, values: Values, memory: int = 0) -> None:
        self._values, self._history, self._memory = values, History(spaces, envs), memory
        self._spaces = spaces
        self.states = np.zeros((envs, memory and memory + spaces.actions), np.float32)
        """Each environment's recurrent state: `memory` hidden units, and then the last action, one-hot."""
        self._advanced: np.ndarray | None = None
        """The states after the present observations, or None until the network has read those."""

    @property
    def stacks(self) -> np.ndarray:
        """The network's input for each environment, [envs, *stack]."""
        return self._history.stacks

    def start_episode(self, env: int, observation: np.ndarray) -> None:
        self._history.start(env, observation)
        self.states[env], self._advanced = 0, None

    def observe(self, observations: np.ndarray, actions: np.ndarray | None = None) -> None:
        """Take in the observations [envs, *shape] after a step. A recurrent network needs its actions."""
        if memory := self._memory:
            if self._advanced is None:  # A random action needed no values, but the step must be remembered.
                self.q_values()
            assert self._advanced is not None and actions is not None
            self.states[:, :memory], self._advanced = self._advanced[:, :memory], None
            self.states[:, memory:] = one_hot(actions, self._spaces.actions)
        self._history.push(observations)

    def q_values(self) -> np.ndarray:
        """Return the Q values [envs, actions] of the present observations."""
        if not self._memory:
            return self._values(self._history.stacks)
        self._advanced = self.states.copy()
        return self._values(self._history.stacks, states=self._advanced)

    def act(self, masks: np.ndarray | None, step: int = 0) -> np.ndarray:
        """Return the best legal action for each environment."""
        return greedy(self.q_values(), masks, self._spaces.choices)

    def state(self) -> State:
        return {"history": self.stacks} | ({"memory": self.states} if self._memory else {})

    def load_state(self, state: State) -> None:
        self.stacks[...] = state["history"]
        if self._memory:
            self.states[...] = state["memory"]


class ExploringActor(Actor):
    """The actor for training, which lets an exploration strategy choose the actions."""

    def __init__(
        self,
        spaces: Spaces,
        envs: int,
        values: Values,
        explore: Exploration,
        rng: np.random.Generator,
        memory: int = 0,
        randomness: AbstractContextManager[None] | None = None,
    ) -> None:
        """`randomness` is a block within which the exploration is called."""
        super().__init__(spaces, envs, values, memory)
        self._randomness = randomness or nullcontext()
        self._explore: Any = explore
        self._envs, self._rng = envs, rng
        self._sees_observations = takes_observations(explore)
        self._unpack = Units(spaces).inputs if spaces.segments else np.copy
        self._on_start = method_of(explore, "start_episode")

    def start_episode(self, env: int, observation: np.ndarray) -> None:
        super().start_episode(env, observation)
        if self._on_start:
            with self._randomness:
                self._on_start(env)

    def act(self, masks: np.ndarray | None, step: int = 0) -> np.ndarray:
        explore = self._explore
        if type(explore) is EpsilonGreedy:  # It spares the network's pass when every action is random.
            return explore.choose(self.q_values, self._envs, masks, step, self._rng)
        # A user's code gets copies, since the environments and the history reuse their arrays.
        extra = {"observations": self._unpack(self.stacks)} if self._sees_observations else {}
        q_values = self.q_values()
        with self._randomness:
            actions = explore(q_values, None if masks is None else masks.copy(), step, self._rng, **extra)
        return _checked(actions, self._spaces, self._envs, masks, type(explore).__name__)


def takes_observations(explore: Any) -> bool:
    """Whether an exploration asks for the observations, by having a parameter of that name."""
    return "observations" in inspect.signature(getattr(explore, "forward", explore)).parameters


def _checked(chosen: Any, spaces: Spaces, envs: int, masks: np.ndarray | None, name: str) -> np.ndarray:
    actions, shape = np.asarray(chosen), (envs, *spaces.action_shape)
    if actions.shape != shape or actions.dtype.kind not in "iu":
        each, found = (
            "environment" + " and choice" * len(shape[1:]),
            f"{actions.dtype} of shape {actions.shape}",
        )
        raise RunError(f"{name} must give one whole number for each {each}, shape {shape}, not {found}.")
    options = actions.reshape(envs, -1)
    for span, own in zip(spaces.spans, options.T, strict=True):
        if own.min() < span.start or own.max() >= span.stop:
            raise RunError(
                f"{name} chose the actions {own.tolist()}, but they run from {span[0]} to {span[-1]}."
            )
    if masks is not None and not np.take_along_axis(masks, options, 1).all():
        raise RunError(f"{name} chose an illegal action. Choose among those that are true in `masks`.")
    return actions.astype(np.int64)
