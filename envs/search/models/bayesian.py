"""Bayesian optimisation: Q is a Gaussian process, and expected improvement chooses the next trial."""

import numpy as np

from ....core.seeds import generator
from ....core.types import Batch, Metrics, State
from ..section.agent import ContinuousSection
from .acquisition import most_promising
from .algorithm import SearchAlgorithm
from .gaussian_process import GaussianProcess, affordable
from .proposals import latin_hypercube
from .view import SearchView

_GROWTH = 1.12
"""The hyperparameters are fitted again once the trials have grown by this factor."""
_ITERATIONS, _LATE_ITERATIONS, _LATE = 15, 5, 200
"""After a fit to `_LATE` trials, the next starts close to its optimum, and each iteration is dear."""


class BayesianOptimization(SearchAlgorithm):
    def __init__(self, config: ContinuousSection, view: SearchView, seed: int) -> None:
        first = latin_hypercube(config.random_trials, len(view.categories), generator(seed, "opening"))
        first[:1, np.array(view.categories) == 0] = 0.5  # People put their best guess in a range's middle.
        super().__init__(view, first)
        self._model, self._seed = GaussianProcess(view.categories), seed
        self._tuned_at, self._loss = 0, None

    @property
    def q_function(self) -> GaussianProcess:
        return self._model

    def _most_promising(self, taken: np.ndarray, pending: np.ndarray) -> np.ndarray:
        return most_promising(
            self._model, self._view, taken, pending, generator(self._seed, f"trial {len(taken)}")
        )

    def learn(self, batch: Batch, step: int) -> np.ndarray:
        """Condition on the batch's trials. All get the same priority, since it weighs them equally."""
        trials = np.unique(np.column_stack([batch.next_observations[:, :-1], batch.rewards]), axis=0)
        trials, known = trials[affordable(trials[:, :-1], trials[:, -1])], len(self._view.tried()[1])
        is_due = known >= max(self._tuned_at * _GROWTH, len(self._first_points))
        iterations = _ITERATIONS if self._tuned_at < _LATE else _LATE_ITERATIONS
        loss = self._model.fit(trials[:, :-1], trials[:, -1], iterations * is_due)
        if loss is not None:
            self._tuned_at, self._loss = known, loss
        return np.ones(len(batch.rewards))

    def metrics(self, step: int) -> Metrics:
        return {} if self._loss is None else {"train/loss": self._loss}

    def state(self) -> State:
        return {
            "model": self._model.weights(),
            "plan": self._plan,
            "tuned_at": self._tuned_at,
            "loss": self._loss,
        }

    def load_state(self, state: State) -> None:
        self._model.load_weights(state["model"])
        self._plan, self._tuned_at, self._loss = state["plan"], state["tuned_at"], state["loss"]
