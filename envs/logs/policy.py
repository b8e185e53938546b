"""A policy that was learned from a table: it takes a row, and answers with an action as the file has it."""

from typing import Any

import numpy as np

from ...engine.evaluation.episodes import Evaluation
from ...engine.policy import Policy
from ...engine.storage.policy_file import StoredPolicy
from .evaluator import Estimated
from .kind import Logs


class LogsPolicy(Policy):
    def __init__(self, stored: StoredPolicy) -> None:
        super().__init__(stored)
        self._labels = Logs.labels(stored.findings)
        self.actions = self._labels.actions
        """The action that each Q value is of."""

    def q_values(self, observation: Any) -> np.ndarray:
        """Return the values of a row, or those [rows, actions] of a list of rows or a mapping of columns."""
        if isinstance(observation, list):
            return super().q_values([self._labels.coded(row) for row in observation])
        return super().q_values(self._labels.coded(observation))

    def act(self, observation: Any, mask: Any = None) -> Any:
        """Return the best action for a row. A `mask` has one flag for each of `actions`."""
        return self.actions[super().act(self._labels.coded(observation), mask)]

    def evaluate(self, episodes: int = 100, seed: int = 0) -> Estimated:
        """Estimate the return. That takes all the held-out episodes, whatever `episodes` and `seed` are."""
        return Estimated.of(self.estimate())

    def describe(self, evaluation: Evaluation) -> tuple[dict[str, Any], list[str]]:
        assert isinstance(evaluation, Estimated)
        estimate = evaluation.estimate
        facts = {"improves": estimate.improves, "doubts": estimate.doubts, "episodes": estimate.episodes}
        return facts | {"gamma": estimate.gamma, "horizon": estimate.horizon}, estimate.describe()
