"""What a task reports of an episode besides its return: its success, and the numbers of `env.info`."""

from collections.abc import Sequence
from statistics import fmean

from .types import Metrics
from .wording import clipped

SUCCESS = "success_rate"
HUMAN_NORMALIZED = "human_normalized"
CUT_EPISODES = "cut_episodes"
OUTCOME = "the game's outcome"
"""A measure that is 1 for a win, 0 for a draw and -1 for a loss. It is counted, and not averaged."""
CUT_GAMES = "cut_games"
"""A measure that only a game has which `env.max_steps` ended. It is counted too."""
_RESERVED = {
    *("return", "length", "predicted_return", "discounted_return", "overestimation", "merit", SUCCESS),
    *("mean_return", "standard_error", "returns", "lengths", "policy", "step", "seed", "video"),
    *("error", "exit_code", CUT_GAMES),
}
"""The names that the logs or the JSON of `rl eval` use for something else."""


def measure_name(key: str) -> str:
    """Return the name under which a key of `info` is reported."""
    return f"info_{key}" if key in _RESERVED else key


def mean_measures(episodes: Sequence[Metrics], reports_success: bool = False) -> Metrics:
    """Return each measure's mean over some episodes.

    A measure that one of them lacks has no mean, since a task may well leave it out of its worst episodes.
    Once a task reports success, an episode that does not is a failure: many say nothing at a time limit.
    """
    names = dict.fromkeys(name for measures in episodes for name in measures)
    whole = [name for name in names if name != OUTCOME and all(name in each for each in episodes)]
    means = {name: fmean(each[name] for each in episodes) for name in whole}
    if reports_success or SUCCESS in names:
        means[SUCCESS] = fmean(measures.get(SUCCESS, 0.0) for measures in episodes)
    if OUTCOME in names:
        means |= count_outcomes([measures[OUTCOME] for measures in episodes if OUTCOME in measures])
    if CUT_GAMES in names:
        means[CUT_GAMES] = sum(CUT_GAMES in measures for measures in episodes)
    return means


def count_outcomes(outcomes: Sequence[float]) -> Metrics:
    return {"wins": outcomes.count(1), "draws": outcomes.count(0), "losses": outcomes.count(-1)}


def describe_measures(means: Metrics) -> list[str]:
    """Return the means of some episodes' measures as lines for people."""
    return [
        f"Success rate {value:.1%}." if name == SUCCESS else f"Mean {clipped(name)} {value:.6g}."
        for name, value in means.items()
    ]
