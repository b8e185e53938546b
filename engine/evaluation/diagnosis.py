"""Whether a finished run plays any better than random, and if not, the likely cause from its own logs."""

import json
import logging
import math
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, pstdev, variance
from threading import Event

import numpy as np

from ...agents.actor import Values
from ...core.config.schedule import peak
from ...core.config.schema import Config
from ...core.errors import StopRequested
from ...core.wording import counted
from ..storage.metrics import METRICS_FILE
from .episodes import Evaluation, Evaluator

log = logging.getLogger(__name__)

_STANDARD_ERRORS = 2.0
"""A difference of means is clear if it exceeds this many of its standard errors."""
_BEST_ERRORS = 5.0
"""The same for the best of many evaluations, or for one look of several, which chance lifts further."""
_FEW_EPISODES, _MOST_EPISODES = 10, 500
_LEAST_STEPS = 1_000
_FEW_UPDATES = 1_000
_RARE = 0.02
"""Rewards count as hardly seen if at most this share of the episodes' returns differs from the rest."""
_NARROW = 0.02
"""A constant drowns the rewards if the returns' whole range is at most this share of their size."""
_DIVERGED = 3.0
"""Values count as diverged at this many times the largest return that the logs make possible."""

Logs = dict[str, list[float]]
"""The logged values of some tags, in order."""
_TAGS = ("episode/return", "episode/length", "eval/return", "eval/predicted_return", "train/q_mean")


@dataclass(frozen=True)
class Diagnosis:
    """Why a run's last policy is no better than random play."""

    random_return: float
    """The mean return of random actions in the evaluation's episodes."""
    cause: str
    """The name that `likely_cause` gives, such as `no_reward`, `diverged` or `unknown`."""
    message: str


def diagnose(
    config: Config, evaluator: Evaluator, q_values: Values, run: Path, updates: int, stop: Event
) -> Diagnosis | None:
    """Warn of a run that needs a diagnosis, and return it. `evaluator` has just scored the last policy."""
    try:
        scores = _scores_if_alike(evaluator, q_values, max(config.train.steps // 20, _LEAST_STEPS), stop)
    except StopRequested:
        return None
    except (Exception, SystemExit) as error:  # The run itself is whole, and must not fail for this.
        log.warning("The task failed in the comparison with random play, which is left out: %s", error)
        return None
    if scores is None:
        return None
    last, random = scores
    cause, advice = likely_cause(config, _read_logs(run), random.returns, updates)
    message = (
        f"The last policy is no better than random play, as far as {counted(len(last.returns), 'episode')} "
        f"can tell: it returns {last.mean_return:.6g}, and random actions {random.mean_return:.6g}. {advice}"
    )
    log.warning("%s", message)
    return Diagnosis(random.mean_return, cause, message)


def _scores_if_alike(
    evaluator: Evaluator, q_values: Values, spare_steps: int, stop: Event
) -> tuple[Evaluation, Evaluation] | None:
    """Return the scores of the last policy and of random play, unless the policy is clearly the better.

    Random play takes a few of the evaluation's episodes, and all unless those are far worse. Where it is
    still open, both play as many as fit in `spare_steps`, so that a noisy task raises no false alarm. A play
    that runs far over is abandoned.
    """
    if (last := evaluator.latest) is None:
        return None
    most_steps = max(3 * sum(last.lengths), 2 * spare_steps)

    def play(episodes: int, at_random: bool) -> Evaluation:
        player = evaluator.variant(episodes, at_random)

        def give_up_if_due() -> None:
            if player.steps > most_steps or stop.is_set():
                raise StopRequested

        return player(no_values if at_random else q_values, give_up_if_due)

    def no_values(stacks: np.ndarray, states: np.ndarray | None = None) -> np.ndarray:
        return np.zeros((len(stacks), evaluator.actions))

    if len(last.episodes) > 2 * _FEW_EPISODES and is_clearly_above(
        last.returns, play(_FEW_EPISODES, at_random=True).returns, _BEST_ERRORS
    ):
        return None
    random = play(len(last.episodes), at_random=True)
    if len(last.episodes) >= _FEW_EPISODES and is_clearly_above(last.returns, random.returns):
        return None
    episodes = min(int(spare_steps / (fmean(last.lengths) + fmean(random.lengths))), _MOST_EPISODES)
    if episodes > len(last.episodes):
        last, random = play(episodes, at_random=False), play(episodes, at_random=True)
    return None if is_clearly_above(last.returns, random.returns) else (last, random)


def is_clearly_above(these: list[float], those: list[float], errors: float = _STANDARD_ERRORS) -> bool:
    """Whether one mean exceeds another by more than chance explains, which is so many standard errors."""
    spread = variance(those) if len(those) > 1 else 0.0
    error = math.sqrt((variance(these) if len(these) > 1 else spread) / len(these) + spread / len(those))
    return fmean(these) - fmean(those) > errors * error + 1e-9 * abs(fmean(those))


def _read_logs(run: Path) -> Logs:
    logs: Logs = {tag: [] for tag in _TAGS}
    with (run / METRICS_FILE).open("rb") as lines:
        for point in map(json.loads, lines):
            for tag in _TAGS:
                if tag in point:
                    logs[tag].append(point[tag])
    return logs


def likely_cause(config: Config, logs: Logs, random_returns: list[float], updates: int) -> tuple[str, str]:
    """Return the name of the first cause that the logs bear out, and a sentence on it with its remedy."""
    returns, evaluations = logs["episode/return"], logs["eval/return"]
    if config.train.offline:
        return "offline", (
            "It learned from buffer.dataset alone. Check that the data is of this task and has episodes that "
            "do better, or give the cql loss another weight."
        )
    if not returns:
        return "no_episode", (
            "No episode ended in training. Raise train.steps, or if the task has no end, set env.max_steps."
        )
    usual = sorted(returns)[len(returns) // 2]
    if (others := sum(score != usual for score in returns)) <= _RARE * len(returns) and len(returns) > 1:
        which = f"all but {others:,} of the" if others else "all"
        seen = "Hardly any reward" if others else "No reward"
        return "no_reward", (
            f"{seen} was seen that depends on the actions: {which} training episodes returned {usual:.4g}. "
            "Check the task's rewards, explore for longer (agent.epsilon), or reward progress with a "
            "train_only wrapper."
        )
    if max(returns) - min(returns) <= _NARROW * abs(usual) and len(returns) >= _FEW_EPISODES:
        return "reward_offset", (
            f"The actions change little of its rewards: all training episodes returned {min(returns):.6g} to "
            f"{max(returns):.6g}. Subtract the constant part of each reward with a train_only wrapper."
        )
    possible = _largest_value(config, logs)
    if (value := _diverged_value(logs, possible)) is not None:
        return "diverged", (
            f"Its values diverged: it predicted {value:.3g}, where its returns allow about {possible:.3g} "
            "in size. Lower agent.lr or agent.gamma, or update the target network less often (agent.target)."
        )
    quarter = len(returns) // 4
    if config.eval.env and quarter > 1 and is_clearly_above(returns[-quarter:], returns[:quarter]):
        return "overfitted", (
            f"It learned its training task, whose returns rose from {fmean(returns[:quarter]):.4g} to "
            f"{fmean(returns[-quarter:]):.4g}, and that does not carry over to eval.env. The run's `best` "
            "policy may do better. Train on more varied data, or with a smaller agent.network."
        )
    best = max(evaluations)
    chance, error = fmean(random_returns), pstdev(random_returns) / math.sqrt(config.eval.episodes)
    if best > chance + _BEST_ERRORS * error and evaluations[-1] < (best + chance) / 2:
        return "collapsed", (
            f"It did better earlier, with {best:.4g}, and the run's `best` policy keeps that. "
            "A lower agent.lr or a larger buffer.capacity makes such a collapse rarer."
        )
    if quarter > 1 and is_clearly_above(returns[-quarter:], returns[-2 * quarter : -quarter]):
        return "still_improving", (
            f"It was still improving: the last quarter of the training episodes returned "
            f"{fmean(returns[-quarter:]):.4g}, up from {fmean(returns[-2 * quarter : -quarter]):.4g}. "
            "Train for longer, with `rl resume RUN train.steps=N`."
        )
    if updates < _FEW_UPDATES:
        return "too_short", f"It made only {counted(updates, 'update')}. Raise train.steps."
    return "unknown", (
        "Its logs show no cause. Check that the observation holds what a good action depends on, or add "
        "env.history or agent.memory. Otherwise train for longer, or try another agent.lr."
    )


def _diverged_value(logs: Logs, possible: float) -> float | None:
    """Return the largest logged Q value that lies far beyond `possible`, if there is one.

    Values may blow up and sink back, with the network ruined. An earlier one must also exceed the noise of a
    new network, which is about 1 in size however tiny the rewards are.
    """
    curves = [logs["eval/predicted_return"], logs["train/q_mean"]]
    last = [value for curve in curves for value in curve[-1:] if abs(value) > _DIVERGED * possible]
    earlier = [value for curve in curves for value in curve if abs(value) > _DIVERGED * max(possible, 1)]
    return max(last + earlier, key=abs, default=None)


def _largest_value(config: Config, logs: Logs) -> float:
    """Return the largest size of a discounted return, if episodes went on as those that were logged."""
    gamma, largest = peak(config.dqn.gamma), max(map(abs, logs["episode/return"] + logs["eval/return"]))
    pairs = zip(logs["episode/return"], logs["episode/length"], strict=True)
    per_step = max(abs(score) / length for score, length in pairs)
    return max(largest, per_step / (1 - gamma)) if gamma < 1 else largest
