"""The stack of recent observations that an agent acts on."""

import numpy as np

from ..types import Spaces


class History:
    """The last `spaces.history` observations of each environment, oldest first.

    An episode's first observation fills the whole stack. The replay log pads in the same way.
    """

    def __init__(self, spaces: Spaces, envs: int) -> None:
        self._frames = np.zeros((envs, spaces.history, *spaces.shape), spaces.dtype)
        self._newest = self._frames[:, -1]
        self._shifts = spaces.history > 1
        self.stacks = self._frames.reshape(envs, *spaces.stack)
        """The stacks [envs, *stack], which are updated in place."""

    def start(self, env: int, observation: np.ndarray) -> None:
        self._frames[env] = observation

    def push(self, observations: np.ndarray) -> None:
        """Append one observation for each environment, [envs, *shape]."""
        if self._shifts:
            self._frames[:, :-1] = self._frames[:, 1:]
        self._newest[...] = observations
