"""Training and evaluation in a single environment object, which evaluation borrows between two episodes."""

from collections.abc import Callable, Generator, Sequence
from contextlib import contextmanager

import numpy as np

from ..core.errors import StopRequested
from ..core.protocols import Envs, EnvsWrapper
from ..core.types import Episode, State, Step


class LentEnvs(EnvsWrapper):
    """The one environment of training, in which evaluation plays too."""

    def __init__(self, inner: Envs) -> None:
        super().__init__(inner)
        self.is_in_episode = False
        """Whether training has taken a step in its present episode."""

    def reset(self, env: int, seed: int, number: int = 0) -> None:
        self.is_in_episode = False
        self.inner.reset(env, seed, number)

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        self.is_in_episode = True
        return self.inner.step(actions)

    def restore(self, state: State) -> list[int]:
        self.is_in_episode = any(state["lengths"])
        return self.inner.restore(state)

    def unrestored(self, state: State) -> list[str]:
        """Compare only what training had changed, since a used object does not show how it was made."""
        then, now = state["tasks"][0]["fingerprints"] if state["tasks"] else {}, self.fingerprints(0)
        return sorted(name for name, value in then.items() if value and now.get(name, value) != value)


def is_occupied(envs: Envs) -> bool:
    """Whether an evaluation would break off an episode of training."""
    return isinstance(envs, LentEnvs) and envs.is_in_episode


@contextmanager
def lending(envs: Envs, start_episodes: Callable[[Sequence[int]], None]) -> Generator[None]:
    """Let an evaluation use training's environment, if the two share it, and then put it back as it was.

    That is done as in resuming. If the episode does not come back from its seed, a new one starts.
    """
    if not isinstance(envs, LentEnvs):
        yield
        return
    state = envs.state()
    try:
        yield
    except StopRequested:  # A checkpoint follows.
        start_episodes(envs.restore(state))
        raise
    start_episodes(envs.restore(state))
