"""A search whose Q is an ensemble of networks, whose upper confidence bound chooses the next trial."""

import numpy as np

from ....agents.learners.base import QFunction
from ....core.errors import RunError
from ....core.seeds import generator
from ....core.types import Batch, Metrics, State, Weights
from ..section.agent import ContinuousSection
from .algorithm import SearchAlgorithm
from .ensemble import Ensemble
from .proposals import latin_hypercube, propose
from .view import SearchView

_STANDARDIZE = 12**0.5
"""The factor that gives a uniform variable on [0, 1] a variance of 1."""
_RBF_CENTRES = np.linspace(0, 1, 6, dtype=np.float32)
_RBF_WIDTH = 0.14
_FEWEST_PROPOSALS = 128
"""The fewest proposals to draw. `propose` takes a quantile of their distances, which needs enough."""


def input_count(categories: list[int]) -> int:
    return sum(count or 1 + len(_RBF_CENTRES) for count in categories)


class TrialValues(QFunction):
    """Predicts the percentile rank of a trial among the known ones, so the scores' units do not matter."""

    def __init__(self, config: ContinuousSection, categories: list[int], seed: int) -> None:
        counts = np.array(categories)
        self._ranges = np.flatnonzero(counts == 0)
        self._parameter_of = np.repeat(np.arange(len(counts)), counts)
        """The parameter of each one-hot input."""
        self._counts, self._choices = (
            counts[self._parameter_of],
            np.concatenate([np.arange(n) for n in counts]),
        )
        self.ensemble = Ensemble(
            config.ensemble, input_count(categories), config.hidden, generator(seed, "dense")
        )

    def _features(self, points: np.ndarray) -> np.ndarray:
        """Encode choices as one-hot, and a range as its value and its radial basis functions.

        Those let the networks learn separate optima from few trials.
        """
        values = points[:, self._ranges].astype(np.float32)
        rbf = np.exp(-0.5 * np.square((values[..., None] - _RBF_CENTRES) / _RBF_WIDTH))
        chosen = np.floor(points[:, self._parameter_of] * self._counts) == self._choices
        return np.concatenate([(values - 0.5) * _STANDARDIZE, rbf.reshape(len(points), -1), chosen], 1)

    def by_member(self, points: np.ndarray) -> np.ndarray:
        """Return each network's values [members, count] of points [count, parameters]."""
        return self.ensemble.predict(self._features(points)) / _STANDARDIZE + 0.5

    def fit(self, points: np.ndarray, ranks: np.ndarray, weights: np.ndarray, lr: float) -> np.ndarray:
        """Take one update, and return the errors [members, count]."""
        targets = (ranks.astype(np.float32) - 0.5) * _STANDARDIZE
        return self.ensemble.fit(self._features(points), targets, weights, lr) / _STANDARDIZE

    def values(self, points: np.ndarray) -> np.ndarray:
        return self.by_member(points).mean(0)

    def q_values(self, stacks: np.ndarray) -> np.ndarray:
        """Return the values [batch, 1] of final states."""
        return self.values(stacks[:, :-1])[:, None]

    def weights(self) -> Weights:
        return self.ensemble.weights()

    def load_weights(self, weights: Weights) -> None:
        self.ensemble.load_weights(weights)


def percentile_ranks(rewards: np.ndarray, known: np.ndarray) -> np.ndarray:
    """Return the share of the sorted `known` rewards that each reward beats. A tie counts as half."""
    return (known.searchsorted(rewards, "left") + known.searchsorted(rewards, "right")) / (2 * len(known))


class EnsembleUcb(SearchAlgorithm):
    def __init__(self, config: ContinuousSection, view: SearchView, seed: int) -> None:
        super().__init__(
            view, latin_hypercube(config.random_trials, len(view.categories), generator(seed, "opening"))
        )
        self._config, self._values = config, TrialValues(config, view.categories, seed)
        self._rng = generator(seed, "exploration")
        self._sorted_rewards = np.empty(0)
        self._loss, self._updates = 0.0, 0

    @property
    def q_function(self) -> TrialValues:
        return self._values

    def _most_promising(self, taken: np.ndarray, pending: np.ndarray) -> np.ndarray:
        config = self._config
        candidates = propose(self._view, taken, max(config.candidates, _FEWEST_PROPOSALS), self._rng)
        values = self._values.by_member(candidates[: config.candidates])
        return candidates[np.argmax(values.mean(0) + config.optimism * values.std(0))]

    def learn(self, batch: Batch, step: int) -> np.ndarray:
        if len(rewards := self._view.tried()[1]) != len(self._sorted_rewards):
            self._sorted_rewards = np.sort(rewards)
        points, ranks = batch.next_observations[:, :-1], percentile_ranks(batch.rewards, self._sorted_rewards)
        errors = self._values.fit(points, ranks, batch.weights, self._config.lr)
        self._loss, self._updates = self._loss + float(np.square(errors).mean()) / 2, self._updates + 1
        if not np.isfinite(self._loss):
            raise RunError(
                "the loss is non-finite (NaN or infinity), so training has diverged. Lower agent.lr."
            )
        return np.abs(errors.mean(0))

    def metrics(self, step: int) -> Metrics:
        metrics = {"train/loss": self._loss / self._updates} if self._updates else {}
        self._loss, self._updates = 0.0, 0
        return metrics

    def state(self) -> State:
        return {
            "learner": self._values.ensemble.state(),
            "rng": self._rng.bit_generator.state,
            "plan": self._plan,
            "loss": self._loss,
            "updates": self._updates,
        }

    def load_state(self, state: State) -> None:
        self._values.ensemble.load_state(state["learner"])
        self._rng.bit_generator.state, self._plan = state["rng"], state["plan"]
        self._loss, self._updates = state["loss"], state["updates"]
