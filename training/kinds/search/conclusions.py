"""What a search's trials say beyond their best score: how much of that is luck, and what mattered."""

import numpy as np

from ....agents.search.held_out import estimate
from ....agents.search.importance import importance
from ....core.config.kinds.search.section import SearchEnv
from ....core.types import State
from ....envs.search.space import Space
from ....envs.search.trial import Trial, best_of


def conclusions_of(trials: list[Trial], config: SearchEnv) -> State:
    """Return the fields of `SearchResult` that a model of the trials gives."""
    return _estimate(trials, config) | _importance(trials, config)


def _data(trials: list[Trial], config: SearchEnv) -> tuple[np.ndarray, np.ndarray]:
    return np.array([each.point for each in trials]), np.array([each.reward(config) for each in trials])


def _estimate(trials: list[Trial], config: SearchEnv) -> State:
    if (best := best_of(trials, config)) is None:
        return {}
    if config.objective.builtin:  # It has no noise.
        return {"estimated_score": best.score, "estimated_interval": [best.score, best.score]}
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
