"""The evaluator of a run and of a stored policy, which tests what it takes for granted of the task."""

import logging
from collections.abc import Callable
from contextlib import closing
from copy import copy
from functools import partial
from typing import NamedTuple, Self

from ...agents.actor import Values
from ...core.config.schema import Config
from ...core.errors import StopRequested
from ...core.protocols import Envs
from ...core.seeds import Purpose, episode_seed
from ...core.spaces.interface import Interface
from ...core.types import State, Weights
from .episodes import Evaluation, Evaluator, OnStep
from .trace import EpisodeTrace

log = logging.getLogger(__name__)

_FURTHER = 10
"""How many times further than the default cut an episode is followed, to see whether the task ends it."""
_RETEST_SERIES = 1
"""The series of a retest's seeds. `rl eval` plays series 0, which is thus new after a retest too."""


class Scored(NamedTuple):
    """The task and the network that a `RunEvaluator` scores."""

    config: Config
    interface: Interface
    follows_seeds: bool
    """Whether episodes are known to follow from their seeds, which spares the test."""
    new_copy: Callable[[], Envs]
    values_of: Callable[[Weights, int], Values]
    """Builds the policy with the weights of some step."""
    needs_new_copies: bool = False
    """Whether each evaluation is known to need a new copy, as only that starts from the task's beginning."""


class RunEvaluator(Evaluator):
    """An evaluator that plays the same whole episodes each time, whatever the task.

    Copies of a task that ignores its seed would repeat each other, and go on from where the last evaluation
    left them. Such a task is played from its start, in one new copy. And before the default cut is accepted,
    one episode is followed far beyond it, since a task may have a time limit that it does not declare.
    """

    def __init__(self, envs: Envs, scored: Scored, episodes: int, seed: int, purpose: Purpose) -> None:
        super().__init__(envs, scored.config, episodes, seed, purpose, scored.interface)
        self._scored, self._evaluations, self._ignores_seeds = scored, 0, scored.needs_new_copies
        self._first_trace: EpisodeTrace | None = None
        self._cut_is_settled = scored.config.eval.max_steps is not None
        self._lead_in = 0
        """The episodes that a task that ignores its seed plays first, unscored."""

    def variant(self, episodes: int, at_random: bool) -> Self:
        other = super().variant(episodes, at_random)
        other._evaluations, other._cut_is_settled = 0, True
        return other

    def retest(self, weights: Weights, step: int, on_step: OnStep) -> Evaluation:
        """Score a policy on as many episodes as an evaluation has, none of which an evaluation plays."""
        other = copy(self)
        other._seed_of = partial(episode_seed, self._scored.config.seed, Purpose.TEST, _RETEST_SERIES)
        other._evaluations, other._lead_in = 0, self._episodes
        return other(self._scored.values_of(weights, step), on_step)

    def _evaluate(self, q_values: Values, on_step: OnStep) -> Evaluation:
        evaluation = self._play_all(q_values, on_step)
        if evaluation.cut_episodes and not self._cut_is_settled:
            further = self.variant(1, at_random=False)
            further._max_steps *= _FURTHER
            number = [episode.is_cut for episode in evaluation.episodes].index(True)
            if not further._play_some(range(number, number + 1), q_values, on_step).cut_episodes:
                evaluation = further._play_some(range(self._episodes), q_values, on_step)
                self._max_steps = further._max_steps
            self._cut_is_settled = True
        self._evaluations += 1
        return evaluation

    def _play_all(self, q_values: Values, on_step: OnStep) -> Evaluation:
        numbers = range(self._episodes)
        # An early policy may not show the difference, so the test recurs: at evaluations 1, 2, 4, 8…
        is_due = (self._evaluations + 1).bit_count() == 1
        if is_due and not (self._scored.follows_seeds or self._ignores_seeds):
            traces: list[EpisodeTrace] = []
            evaluation = self._play(self._envs, numbers, q_values, on_step, traces)
            if self._repeats(traces[0], on_step):
                return evaluation
            self._ignores_seeds = True
            log.info(
                "The task may carry state between episodes, so to be safe, one copy evaluates them in turn."
            )
        return self._play_some(numbers, q_values, on_step)

    def _play_some(self, numbers: range, q_values: Values, on_step: OnStep) -> Evaluation:
        if not self._ignores_seeds:
            return self._play(self._envs, numbers, q_values, on_step)
        with closing(self._scored.new_copy()) as envs:
            if self._lead_in:
                self._play(envs, range(self._lead_in), q_values, on_step)
            return self._play(envs, numbers, q_values, on_step)

    def _repeats(self, trace: EpisodeTrace, on_step: OnStep) -> bool:
        """Whether an episode leaves no mark, and repeats at once, and amid and after all resets."""
        self._first_trace = first = self._first_trace or trace
        try:
            for resets, each in [(0, trace), (self._episodes // 2, first), (self._episodes // 2, trace)]:
                for number in range(resets):
                    on_step()
                    self._envs.reset_together([trace.start._replace(seed=self._seed_of(number))])
                if not each.repeats(on_step):
                    return False
            return not trace.leaves_a_mark(on_step)
        except StopRequested:
            raise
        except Exception:  # It has run out of episodes, say. A fault of the task's shows again in a new copy.
            return False

    def state(self) -> State:
        return {
            "ignores_seeds": self._ignores_seeds,
            "settled_cut": self._max_steps if self._cut_is_settled else None,
        }

    def load_state(self, state: State) -> None:
        self._ignores_seeds = state["ignores_seeds"]
        if state["settled_cut"]:
            self._max_steps, self._cut_is_settled = state["settled_cut"], True
