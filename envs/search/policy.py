"""Opens a search's policy file, which holds its best trial and its model of Q."""

from collections.abc import Sequence
from threading import Event
from typing import Any

import numpy as np

from ...core.errors import InputError, RunError
from ...core.seeds import Purpose, episode_seed, generator
from ...core.system.machine import cores
from ...core.system.workers import WorkerPool
from ...core.types import Weights
from ...engine.evaluation.episodes import EvalEpisode, Evaluation
from ...engine.storage.policy_file import StoredPolicy, check_episodes
from .models.ensemble_ucb import TrialValues
from .models.gaussian_process import GaussianProcess
from .objectives.build import import_code
from .objectives.tuned_config import hosted_objective
from .results import parameter_lines
from .section.agent import ContinuousSection
from .section.env import search_of
from .space import Space
from .trials.executors import job_of, needs_process, run_trial
from .trials.outcomes import Order, TrialOutcome, attempt
from .trials.pruning import Bars

_COMPLETIONS = 256
_GRID = tuple(np.linspace(0, 1, 101))


class SearchPolicy:
    """A search's policy. An observation is the values chosen so far, zeros for the rest, and their number."""

    def __init__(self, stored: StoredPolicy) -> None:
        self.config, self.step, self.path = stored.spec.config, stored.step, stored.path
        env, agent, findings = search_of(self.config), self.config.agent, stored.findings
        assert isinstance(agent, ContinuousSection)
        if not findings or findings["best_params"] is None:
            raise InputError(f"{self.path} is of a search in which no trial has a score yet.")
        self.best_score: float = findings["best_score"]
        self.spec = stored.spec
        self._env, self._code, self._space = env, stored.spec.code, Space(env.space)
        self._best, self.best_params = self._space.encode(findings["best_params"])
        categories = self._space.categories
        self._network = (
            GaussianProcess(categories) if agent.model == "gp" else TrialValues(agent, categories, 0)
        )
        self._network.load_weights(stored.weights)

    def reset(self) -> None:
        """Do nothing, since a search's policy keeps no history."""

    def act(self, observation: Any, mask: None = None) -> float:
        """Return the next value of the best trial."""
        return self._best[len(self._chosen(observation))]

    def q_values(self, observation: Any, values: Sequence[float] = _GRID) -> np.ndarray:
        """Return the Q value of each of `values` as the next parameter.

        That is the highest Q over a fixed sample of values for the remaining parameters. A batch of
        observations gives a row for each.
        """
        if np.ndim(observation) == 2:
            return np.array([self.q_values(each, values) for each in observation]).reshape(-1, len(values))
        chosen = self._chosen(observation)
        completions = np.vstack([self._best, generator(0, "endings").random((_COMPLETIONS, len(self._best)))])
        completions[:, : len(chosen)] = chosen

        def q_value(value: float) -> float:
            completions[:, len(chosen)] = value
            return self._network.values(self._space.snap(completions)).max()

        return np.array([q_value(value) for value in values])

    def _chosen(self, observation: Any) -> np.ndarray:
        state, size = np.asarray(observation, float), len(self._best)
        if state.shape != (size + 1,) or state[-1] not in range(size):
            raise ValueError(
                f"an observation is {size} values and then how many are chosen, 0 to {size - 1}."
            )
        return state[: int(state[-1])]

    def weights(self) -> Weights:
        return self._network.weights()

    def evaluate(self, episodes: int = 1, seed: int = 0) -> Evaluation:
        """Call the objective with the best parameters. A config trains on seeds that did not select them."""
        check_episodes(episodes)
        self.spec.require_unchanged()
        import_code(self._env, self._code)
        played = []
        seeds = [episode_seed(int(seed), Purpose.TEST, 0, number) for number in range(episodes)]
        for outcome in self._outcomes(seeds):
            if outcome.refusal:
                raise InputError(outcome.refusal)
            if (score := outcome.score) is None:
                raise RunError(f"the best parameters failed this time: {outcome.traceback or outcome.error}")
            played.append(EvalEpisode(score, len(self._best), self.best_score, score, score, score))
        return Evaluation(played, {"best_score": self.best_score})

    def _outcomes(self, seeds: list[int]) -> list[TrialOutcome]:
        """Run the best parameters as the search would, once for each seed or until they fail."""
        env, pool = self._env.model_copy(update={"prune": False}), WorkerPool()
        order, outcomes = Order(self.best_params, Bars()), []
        try:
            for seed in seeds:
                job = job_of(env, self._code, cores(), None if env.objective.config is None else seed)
                if needs_process(job):
                    outcomes.append(run_trial(job, order, pool))
                    if job["seed"] is not None:  # Its process serves that seed alone.
                        pool.close_idle()
                else:
                    outcomes.append(attempt(hosted_objective(env, self._code, Event(), seed=seed), order))
                if outcomes[-1].score is None:
                    break
        finally:
            pool.close_idle()
        return outcomes

    def describe(self, evaluation: Evaluation) -> tuple[dict[str, Any], list[str]]:
        """Return what an evaluation found, as further JSON keys and as lines for people."""
        best = f"As the search's luckiest trial it scored {self.best_score:.6g}, with:"
        lines = [evaluation.describe("Score", "trial"), best, *parameter_lines(self.best_params)]
        return {"best_params": self.best_params}, lines

    def record(self, path: object, seed: int = 0, *, force: bool = False) -> Evaluation:
        raise InputError("--video: a search draws no pictures.")

    def trace(self, path: object, episodes: int = 1, seed: int = 0, *, force: bool = False) -> Evaluation:
        raise InputError("--trace: a search plays no episodes. Its trials are in the run's trials.csv.")

    def watch(self, episodes: int = 1, seed: int = 0) -> Evaluation:
        raise InputError("--render: a search draws no pictures.")
