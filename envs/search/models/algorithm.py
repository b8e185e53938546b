"""What the agents of a search share: Q over a state and a value in [0, 1].

A step only appends its value to the state, and the last one decides the return. So the last step's Q is all
that has to be learned, and Bellman's equation gives the rest: an earlier Q is the highest over the ways to
finish. The agent takes that maximum over whole trials, and plays the winner value by value.
"""

from abc import abstractmethod

import numpy as np

from ....agents.actor import Actor
from ....agents.algorithm import Algorithm
from ....core.types import Spaces
from .view import SearchView


class SearchAlgorithm(Algorithm):
    """The base of a search's agents. Each of their transitions holds a whole trial and its reward."""

    def __init__(self, view: SearchView, first_points: np.ndarray) -> None:
        self._view, self._first_points = view, first_points
        self._plan: list[float] = []

    def make_actor(self, envs: int) -> Actor:
        return _TrialActor(self._view.spaces, self)

    def act(self, stacks: np.ndarray) -> np.ndarray:
        """Return the next value of the planned trial. A trial is planned whole, at its first step."""
        chosen = int(stacks[0, -1])
        if not chosen:
            self._plan = self._view.next_trial(self._choose)
        return np.array([self._plan[chosen]])

    def _choose(self, pending: np.ndarray) -> list[float]:
        taken = np.vstack([self._view.tried()[0], pending])
        if len(taken) < len(self._first_points):
            point = self._view.snap(self._first_points[[len(taken)]])[0]
            if not (taken == point).all(1).any():
                return point.tolist()
        return self._most_promising(taken, pending).tolist()

    @abstractmethod
    def _most_promising(self, taken: np.ndarray, pending: np.ndarray) -> np.ndarray:
        """Choose a point. `taken` are those of all trials, and `pending` those of the running ones."""


class _TrialActor(Actor):
    def __init__(self, spaces: Spaces, algorithm: SearchAlgorithm) -> None:
        super().__init__(spaces, 1, algorithm.q_function.q_values)
        self._algorithm = algorithm

    def act(self, masks: np.ndarray | None, step: int = 0) -> np.ndarray:
        return self._algorithm.act(self.stacks)
