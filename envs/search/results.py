"""How a search reports: its progress, its best trial so far, and its result."""

import shlex
from dataclasses import dataclass, field

import numpy as np

from ...core.config.yaml_text import dump
from ...core.types import Metrics, State
from ...engine.loop_state import Progress
from ...engine.results import TrainResult
from .models.held_out import estimate
from .models.importance import importance
from .section.env import SearchEnv
from .space import Space
from .trials.table import TRIALS
from .trials.trial import MAX_SCORE, Trial, best_of

BEST_PARAMS, BEST_CONFIG = "best_params.yaml", "best_config.yaml"
_MOST_SHOWN = 10


class SearchProgress(Progress):
    """A search's progress, in which `eval_return` is the best score so far."""

    trials: int
    total_trials: int

    def counted(self) -> tuple[str, int, int]:
        return "trial", self.trials, self.total_trials

    def scores(self) -> dict[str, float | None]:
        return {"best": self.eval_return}


@dataclass(frozen=True)
class BestTrial:
    """The best trial so far. It stands in for an evaluation, so that evaluating a search costs no trial."""

    config: SearchEnv
    trials: list[Trial]

    @property
    def mean_return(self) -> float | None:
        best = best_of(self.trials, self.config)
        return best and best.score

    @property
    def merit(self) -> float:
        best = best_of(self.trials, self.config)
        return best.reward(self.config) if best else -MAX_SCORE

    def beats(self, merit: float | None) -> bool:
        return self.mean_return is not None and (merit is None or self.merit > merit)

    def reaches(self, goal: float) -> bool:
        return self.merit >= self.config.sign * goal

    def discounted_range(self) -> tuple[float, float]:
        return self.merit, self.merit

    def metrics(self) -> Metrics:
        best = self.mean_return
        found = {} if best is None else {"eval/return": best, "search/best_score": best}
        if self.config.prune:
            found["search/pruned_trials"] = sum(trial.forecast is not None for trial in self.trials)
        return found | {"search/failed_trials": sum(trial.score is None for trial in self.trials)}


@dataclass(frozen=True)
class SearchResult(TrainResult):
    """A search's result, in which `eval_return` is the best score.

    `best_return` must owe nothing to luck, so only a built-in function, which has no noise, gives one.
    """

    best_score: float
    """The score of the luckiest trial, which flatters its parameters if the objective is noisy."""
    best_params: State
    trials: int
    """The number of trials that were run, without those burned in."""
    failed_trials: int
    pruned_trials: int = field(default=0, kw_only=True)
    estimated_score: float | None = field(default=None, kw_only=True)
    """What the other trials predict for `best_params`. None if they are too few, or share their seeds."""
    estimated_interval: list[float] | None = field(default=None, kw_only=True)
    """The ends of that estimate's 95% interval."""
    importance: dict[str, float] | None = field(default=None, kw_only=True)
    """Each parameter's share of the effects on the score, the largest first. None unless the trials tell."""

    def describe(self) -> list[str]:
        counts = {"failed": self.failed_trials, "were pruned": self.pruned_trials}
        endings = " and ".join(f"{count:,} {ending}" for ending, count in counts.items() if count)
        run, failed = self.run_dir, endings and f", of which {endings},"
        lines = [
            f"Ran {self.trials:,} trials{failed} in {self.train_seconds:.1f} s. They are in {run / TRIALS}.",
            *self._score_lines(),
            *self._importance_lines(),
            f"Plot its course: rl compare {shlex.quote(str(run))} --plot progress.png",
            f"Score it again:  rl eval {shlex.quote(str(run))}",
        ]
        if (run / BEST_CONFIG).exists():
            lines.append(f"Train with it:   rl train {shlex.quote(str(run / BEST_CONFIG))}")
        return lines

    def _score_lines(self) -> list[str]:
        score, params = self.best_score, parameter_lines(self.best_params)
        if self.estimated_interval == [score, score]:
            return [f"Best score {score:.6g}, with:", *params]
        estimate = "There are too few trials to estimate how much of that is luck."
        if (self.run_dir / BEST_CONFIG).exists():
            estimate = "That owes something to the seeds that all trials shared. `rl eval` tries new ones."
        elif self.estimated_interval:
            low, high = self.estimated_interval
            estimate = (
                f"From the other trials, the model estimates {self.estimated_score:.6g} for it "
                f"(95% interval {low:.6g} to {high:.6g})."
            )
        return [f"The luckiest trial scored {score:.6g}, with:", *params, estimate]

    def _importance_lines(self) -> list[str]:
        shares = list((self.importance or {}).items())[:_MOST_SHOWN]
        lines = [f"  {share:4.0%}  {name}" for name, share in shares]
        return ["What mattered:", *lines] if len(lines) > 1 else []


def parameter_lines(params: State) -> list[str]:
    return [f"  {line}" for line in dump(params).splitlines()]


def conclusions_of(trials: list[Trial], config: SearchEnv) -> State:
    """Return the fields of `SearchResult` that are known only at the end, most from a model of the trials."""
    return _estimate(trials, config) | _importance(trials, config)


def _data(trials: list[Trial], config: SearchEnv) -> tuple[np.ndarray, np.ndarray]:
    return np.array([each.point for each in trials]), np.array([each.reward(config) for each in trials])


def _estimate(trials: list[Trial], config: SearchEnv) -> State:
    if (best := best_of(trials, config)) is None:
        return {}
    if config.objective.builtin:  # It has no noise.
        return {"estimated_score": best.score, "estimated_interval": [best.score, best.score]}
    if config.objective.config is not None:  # All trials train on the same seeds, and so share their luck.
        return {}
    # Pruned trials count with their forecasts, since those that were left to complete are the luckier ones.
    others = [each for each in trials if each.score is not None and each is not best]
    found = estimate(np.array(best.point), *_data(others, config), Space(config.space).categories)
    if found is None:
        return {}
    low, middle, high = sorted(config.sign * each for each in found)
    return {"estimated_score": middle, "estimated_interval": [low, high]}


def _importance(trials: list[Trial], config: SearchEnv) -> State:
    space = Space(config.space)
    if (shares := importance(*_data(trials, config), space.categories, space.snap)) is None:
        return {}
    return {"importance": dict(sorted(zip(config.space, shares, strict=True), key=lambda pair: -pair[1]))}
