"""The seams between the training loop and the parts that it drives."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from operator import attrgetter
from typing import Any, Protocol

import numpy as np

from .errors import InputError
from .types import Episode, EpisodeStart, Metrics, Spaces, State, Step


class Stateful(Protocol):
    def state(self) -> State:
        """Return all that is needed to continue exactly. The arrays may be live: save them at once."""
        ...

    def load_state(self, state: State) -> None: ...


class Envs(ABC):
    """Several copies of an environment, stepped together. None of them resets by itself.

    A subclass must write `reset` and `step`, which keep `observations`, `masks` and `scores` up to date.
    With `state` and `restore` as well, its runs resume exactly.
    """

    idle: Sequence[int] = ()
    """The copies, in order, that will spend the next step between two episodes, and so ignore its action."""
    plays_in_rounds = False
    """Whether a reset starts all copies, from the first one's seed, so that it must wait for all to end."""

    def __init__(self, spaces: Spaces, count: int) -> None:
        self.spaces = spaces
        self.observations: np.ndarray = np.zeros((count, *spaces.shape), spaces.dtype)
        """Each copy's latest observation, [envs, *shape]."""
        self.masks: np.ndarray | None = np.ones((count, spaces.actions), bool) if spaces.masked else None
        """The legal actions [envs, actions], or None if all always are."""
        self.scores: list[float] = [0.0] * count
        """The return so far of each copy's latest episode, unclipped, as users report it."""

    @abstractmethod
    def reset(self, env: int, seed: int, number: int = 0) -> None:
        """Start an episode in one copy. In a game, its `number` decides who moves first."""

    @abstractmethod
    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        """Take an action in each copy, or none where it is all -1. Also gives the episodes that ended."""

    def reset_together(self, starts: Sequence[EpisodeStart]) -> None:
        """Start several episodes, which copies in worker processes do at the same time."""
        for start in starts:
            self.reset(*start)

    def ready(self, ended: Sequence[Episode]) -> Sequence[int]:
        """Return the copies that can start an episode after the latest step, in which these ended."""
        return [episode.env for episode in ended]

    def begin_step(self, actions: np.ndarray) -> Callable[[], tuple[Step, list[Episode]]]:
        """Begin a step, and return the function that finishes it. Nothing else may use the copies in between.

        Copies in worker processes take the step meanwhile. Others take it when the function is called.
        """
        return partial(self.step, actions)

    def reused_step(self) -> Step | None:
        """Return the `Step` that every step fills in place and returns, if there is such a one."""
        return None

    def measures(self, env: int) -> Metrics:
        """Return what one copy reports of its latest episode besides the return, such as its success."""
        return {}

    def summarize(self, scores: Sequence[float], lengths: Sequence[int]) -> Metrics:
        """Return further measures of some episodes. One named `merit` chooses the best policy."""
        return {}

    def render(self, env: int) -> tuple[np.ndarray, float]:
        """Return a picture [height, width, 3] of bytes, and the pictures per second."""
        raise InputError("the environment draws no pictures.")

    def state(self) -> State:
        """Return what `restore` needs to bring the running episodes back."""
        return {}

    def restore(self, state: State) -> list[int]:
        """Restore the saved episodes mid-way. Return the copies that could not be, which start new ones."""
        return list(range(len(self.observations)))

    def unrestored(self, state: State) -> list[str]:
        """Name what the copies held at `state`, and lack although they were just restored from it."""
        return []

    def fingerprints(self, env: int) -> dict[str, int]:
        """Return a checksum of each attribute of one copy's custom classes."""
        return {}

    def wait_until_ready(self) -> None:  # noqa: B027
        """Wait for copies that start in the background, and raise the error of one that could not."""

    def close(self) -> None:  # noqa: B027
        """Release what the copies hold."""


def _of_inner(name: str) -> Any:
    return property(attrgetter(f"inner.{name}"))


class EnvsWrapper(Envs):
    """Environments that pass everything on to `inner`, except what a subclass overrides.

    `reset_together` and `begin_step` are not passed on. They call the wrapper's own `reset` and `step`, so
    that an override of those is never skipped. Nor is `reused_step`, for the same reason.
    """

    spaces = _of_inner("spaces")
    observations = _of_inner("observations")
    masks = _of_inner("masks")
    scores = _of_inner("scores")
    idle = _of_inner("idle")
    plays_in_rounds = _of_inner("plays_in_rounds")

    def __init__(self, inner: Envs) -> None:
        self.inner = inner

    def reset(self, env: int, seed: int, number: int = 0) -> None:
        self.inner.reset(env, seed, number)

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        return self.inner.step(actions)

    def ready(self, ended: Sequence[Episode]) -> Sequence[int]:
        return self.inner.ready(ended)

    def measures(self, env: int) -> Metrics:
        return self.inner.measures(env)

    def summarize(self, scores: Sequence[float], lengths: Sequence[int]) -> Metrics:
        return self.inner.summarize(scores, lengths)

    def render(self, env: int) -> tuple[np.ndarray, float]:
        return self.inner.render(env)

    def state(self) -> State:
        return self.inner.state()

    def restore(self, state: State) -> list[int]:
        return self.inner.restore(state)

    def unrestored(self, state: State) -> list[str]:
        return self.inner.unrestored(state)

    def fingerprints(self, env: int) -> dict[str, int]:
        return self.inner.fingerprints(env)

    def wait_until_ready(self) -> None:
        self.inner.wait_until_ready()

    def close(self) -> None:
        self.inner.close()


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
