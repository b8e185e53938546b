"""What the training loop needs of the agent, of an evaluation, and of the place where results go."""

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

import numpy as np

from ..agents.actor import Values
from ..agents.learners.base import QFunction
from ..core.protocols import Stateful
from ..core.types import Metrics, State, Step, Weights
from .loop_state import LoopState
from .stopwatch import Stopwatch


class Agent(Stateful, Protocol):
    """An agent owns its experience. The loop hands it each step, and asks it for the updates that are due."""

    @property
    def q_function(self) -> QFunction: ...

    def start_episodes(self, envs: Sequence[int], observations: np.ndarray, masks: np.ndarray | None) -> None:
        """Begin an episode in each of `envs`. The arrays have a row for each of those."""
        ...

    def act(self, masks: np.ndarray | None, step: int) -> np.ndarray:
        """Return one action for each environment, exploration included."""
        ...

    def observe(self, actions: np.ndarray, step: Step) -> None:
        """Take in what the actions led to."""
        ...

    def pretrain(self, watch: Stopwatch) -> int:
        """Learn from any experience that the agent came with, and return the number of updates."""
        ...

    def learn(self, before: int, step: int, watch: Stopwatch) -> int:
        """Take the updates that fall due as the step count goes from `before` to `step`, and count them.

        It follows that step's `observe`, or with `train.overlap` comes between its `act` and its `observe`.
        """
        ...

    def check_returns(self, low: float, high: float) -> None:
        """Warn if the agent cannot represent discounted returns of this range."""
        ...

    def metrics(self, step: int) -> Metrics:
        """Return the values to log. Averages cover the time since the last call."""
        ...


class Checkpointed(Protocol):
    """The loop, as a recorder sees it."""

    @property
    def agent(self) -> Agent: ...

    @property
    def counters(self) -> LoopState: ...

    def state(self) -> State: ...

    def start_episodes(self, which: Sequence[int]) -> None: ...


class Recorder(Protocol):
    """Where the loop's results go."""

    def log(self, step: int, seconds: float, metrics: Metrics) -> None: ...

    def save_best(self, weights: Weights, step: int) -> None: ...

    def best_weights(self) -> Weights: ...

    def save_checkpoint(self, loop: Checkpointed) -> None: ...

    def note_inexact(self, step: int, cause: str) -> None:
        """Record that the run, resumed at `step`, may differ from an unbroken one."""
        ...


class EvalResult(Protocol):
    """How well a run does at present."""

    @property
    def mean_return(self) -> float | None: ...

    @property
    def merit(self) -> float:
        """The score by which the best policy is selected."""
        ...

    def beats(self, merit: float | None) -> bool:
        """Whether to keep this policy as the best, in place of one with that merit."""
        ...

    def reaches(self, goal: float) -> bool: ...

    def discounted_range(self) -> tuple[float, float]: ...

    def metrics(self) -> Metrics: ...


Evaluate = Callable[[Values, Callable[[], None]], EvalResult]
"""Evaluates a policy. It calls its second argument now and then, which may raise to abandon it.

An evaluator that remembers earlier evaluations is also `Stateful`.
"""


@runtime_checkable
class Retests(Protocol):
    """An evaluator of a policy, which can also score one on episodes that its evaluations never play."""

    def retest(self, weights: Weights, step: int, on_step: Callable[[], None]) -> EvalResult: ...
