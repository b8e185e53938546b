"""The seams between the training loop and the parts that it drives."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Protocol

import numpy as np

from .types import Episode, EpisodeStart, Metrics, Spaces, State, Step


class Stateful(Protocol):
    def state(self) -> State:
        """Return all that is needed to continue exactly. The arrays may be live: save them at once."""
        ...

    def load_state(self, state: State) -> None: ...


class Envs(Protocol):
    """Several environments, stepped together. None of them resets by itself.

    They may also have the methods that the functions below this class call.
    """

    spaces: Spaces
    observations: np.ndarray
    """Each environment's latest observation, [envs, *shape]."""
    masks: np.ndarray | None
    """The legal actions [envs, actions], or None if all always are."""
    scores: list[float]
    """The return so far of each environment's latest episode, unclipped, as users report it."""

    def reset(self, env: int, seed: int, number: int = 0) -> None:
        """Start an episode in one environment. In a game, its `number` decides who moves first."""
        ...

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        """Take an action in each environment, or none where it is -1. Also gives the episodes that ended."""
        ...

    def summarize(self, scores: Sequence[float], lengths: Sequence[int]) -> Metrics:
        """Return further measures of some episodes. One named `merit` chooses the best policy."""
        ...

    def render(self, env: int) -> tuple[np.ndarray, float]:
        """Return a picture [height, width, 3] of bytes, and the pictures per second."""
        ...

    def state(self) -> State: ...

    def restore(self, state: State) -> list[int]:
        """Restore the saved episodes mid-way. Return the environments that could not be."""
        ...

    def close(self) -> None: ...


def wait_until_ready(envs: Envs) -> None:
    """Wait for environments that start in the background, and raise the error of one that could not."""
    if method := getattr(envs, "wait_until_ready", None):
        method()


def begin_step(envs: Envs, actions: np.ndarray) -> Callable[[], tuple[Step, list[Episode]]]:
    """Begin a step, and return the function that finishes it. Nothing else may use `envs` in between.

    Environments in worker processes take the step meanwhile. Others take it when the function is called.
    """
    method = getattr(envs, "begin_step", None)
    return method(actions) if method else partial(envs.step, actions)


def reset_together(envs: Envs, starts: Sequence[EpisodeStart]) -> None:
    """Start several episodes, which environments in worker processes do at the same time."""
    if method := getattr(envs, "reset_together", None):
        method(starts)
    else:
        for start in starts:
            envs.reset(*start)


def unrestored(envs: Envs, state: State) -> list[str]:
    """Name what the environments held at `state`, and lack although they were restored from it."""
    method = getattr(envs, "unrestored", None)
    return method(state) if method else []


def fingerprints_of(envs: Envs, env: int) -> dict[str, int]:
    """Return a checksum of each attribute of one environment's custom classes."""
    method = getattr(envs, "fingerprints", None)
    return method(env) if method else {}


def measures_of(envs: Envs, env: int) -> Metrics:
    """Return what one environment reports of its latest episode besides the return, such as its success."""
    method = getattr(envs, "measures", None)
    return method(env) if method else {}


class Goals(Protocol):
    """What hindsight replay must know of a goal task. A goal is a slice of a stored observation."""

    achieved: slice
    desired: slice
    says_when_it_ends: bool
    """Whether `reached` is the task's own rule for ending an episode, or only what its rewards suggest."""

    def rewards(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        """Return the reward [batch] of a step to each achieved goal [batch, goal]."""
        ...

    def reached(self, achieved: np.ndarray, desired: np.ndarray) -> np.ndarray:
        """Return whether each achieved goal counts as the desired one, [batch]."""
        ...

    def check(self, outcomes: np.ndarray, rewards: np.ndarray, discounts: np.ndarray) -> None:
        """Raise `RunError` unless these rules explain real steps, which led to `outcomes` [batch, size]."""
        ...
