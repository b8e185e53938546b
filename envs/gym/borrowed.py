"""A caller's own environment object, which stands in for each copy that a run makes."""

from contextlib import suppress

import gymnasium as gym

from ...core.usercode.given import GivenEnv
from .task_state import TaskState


class Borrowed(gym.Wrapper):
    """One use of the object. It starts from the state that was handed over, and closing puts that back.

    So an object with `state` and `load_state` acts as new copies of its class do. It is never closed itself.
    """

    def __init__(self, given: GivenEnv) -> None:
        super().__init__(given.source)
        self._given, self._state = given, TaskState(given.source)
        if not given.borrowers:
            given.state = {}
            with suppress(Exception):  # The first reset may set what `state` reads.
                given.state = self._state.save()
        else:
            self._state.load(given.state)
        given.borrowers.add(self)

    def close(self) -> None:
        if self in self._given.borrowers:
            self._given.borrowers.remove(self)
            self._state.load(self._given.state)
