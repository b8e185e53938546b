"""Scores a policy without training's exploration, on environments and seeds that training never sees."""

import logging
import math
from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import product
from statistics import fmean, stdev
from typing import NamedTuple, Self

import numpy as np

from ...agents.actor import Actor, Values
from ...agents.exploration.base import greedy, random_option
from ...core.config.fields import MAX_REAL
from ...core.config.schedule import final
from ...core.config.schema import Config
from ...core.config.train import RETURN
from ...core.errors import RunError
from ...core.measures import CUT_EPISODES, SUCCESS, mean_measures
from ...core.protocols import Envs
from ...core.seeds import Purpose, episode_seed, generator
from ...core.spaces.interface import Interface
from ...core.types import EpisodeStart, Metrics, Step
from ...core.wording import counted
from .step_table import TracedStep, shows_observations
from .trace import EpisodeTrace

log = logging.getLogger(__name__)

DEFAULT_CUT = 10_000
"""The steps after which an episode is cut off, if neither `eval.max_steps` nor the task has a limit."""

OnStep = Callable[[], None]
"""Is called before each step of an evaluation, and may raise to abandon it."""


def default_cut(config: Config, time_limit: int | None) -> int:
    """Return the cut without `eval.max_steps`, which admits whole episodes of a task with a `time_limit`."""
    return max(DEFAULT_CUT, config.env.time_limit or 0, time_limit or 0)


class EvalEpisode(NamedTuple):
    score: float
    length: int
    predicted: float
    """The Q value of the first action."""
    discounted: float
    """The discounted return that followed the first action. For a truncated episode it includes the value
    predicted for the final observation, since that is what Q estimates."""
    lowest: float
    highest: float
    """The lowest and the highest of the discounted returns that followed each of its steps."""
    is_cut: bool = False
    """Whether the evaluation ended it before the task did."""


class MetricValue(NamedTuple):
    """What an evaluation found of an `eval.metric` other than the return."""

    value: float | None
    """The mean, or None if some episode did not report it."""
    sign: int


@dataclass(frozen=True)
class Evaluation:
    episodes: list[EvalEpisode] = field(repr=False)
    summary: Metrics
    """Further measures, such as `success_rate`, the means of `env.info` and Atari's `human_normalized`."""
    is_in_learned_units: bool = field(default=True, kw_only=True)
    """Whether the episodes paid the rewards that training learns, so that Q values estimate their returns."""
    metric: MetricValue | None = field(default=None, kw_only=True)
    steps: list[list[TracedStep]] = field(default_factory=list, kw_only=True, compare=False)
    """Each episode's steps, if the evaluator was asked to keep them."""

    @property
    def count(self) -> int:
        """How many episodes the scores rest on."""
        return len(self.episodes)

    @property
    def returns(self) -> list[float]:
        return [episode.score for episode in self.episodes]

    @property
    def lengths(self) -> list[int]:
        return [episode.length for episode in self.episodes]

    @property
    def cut_episodes(self) -> int:
        """How many episodes the evaluation cut off, so that their returns are only those up to the cut."""
        return sum(episode.is_cut for episode in self.episodes)

    @property
    def mean_return(self) -> float:
        return fmean(self.returns)

    @property
    def standard_error(self) -> float | None:
        """The standard error of the mean over this policy's episodes. It says nothing of other seeds."""
        return stdev(self.returns) / math.sqrt(len(self.episodes)) if len(self.episodes) > 1 else None

    @property
    def success_rate(self) -> float | None:
        """The share of the episodes whose last `info` has a true `is_success`, if any has that key."""
        return self.summary.get(SUCCESS)

    @property
    def merit(self) -> float:
        """The score by which the best policy is selected."""
        if self.metric is None:
            return self.summary.get("merit", self.mean_return)
        return -MAX_REAL if self.metric.value is None else self.metric.sign * self.metric.value

    def beats(self, merit: float | None) -> bool:
        """Whether this policy replaces an earlier best one with that merit.

        It wins a tie, because on a task with a top score it has had longer to become reliable.
        """
        return merit is None or self.merit >= merit

    def reaches(self, goal: float) -> bool:
        return self.mean_return >= goal if self.metric is None else self.merit >= self.metric.sign * goal

    def discounted_range(self) -> tuple[float, float]:
        return min(each.lowest for each in self.episodes), max(each.highest for each in self.episodes)

    def metrics(self) -> Metrics:
        predicted = fmean(episode.predicted for episode in self.episodes)
        discounted = fmean(episode.discounted for episode in self.episodes)
        return {
            "eval/return": self.mean_return,
            "eval/length": fmean(self.lengths),
            "eval/predicted_return": predicted,
            "eval/discounted_return": discounted,
            **({"eval/overestimation": predicted - discounted} if self.is_in_learned_units else {}),
            **{f"eval/{name}": value for name, value in self.summary.items()},
            **({f"eval/{CUT_EPISODES}": self.cut_episodes} if self.cut_episodes else {}),
        }

    def describe(self, score: str = "Mean return", unit: str = "episode") -> str:
        """Return the scores as one line for people."""
        error = "" if self.standard_error is None else f" (standard error {self.standard_error:.3g})"
        return (
            f"{score} {self.mean_return:.6g}{error} over {counted(len(self.episodes), unit)}; "
            f"lowest {min(self.returns):.6g}, highest {max(self.returns):.6g}."
            + (f" {describe_cuts(self.cut_episodes)}" if self.cut_episodes else "")
        )

    def __repr__(self) -> str:
        return f"Evaluation(mean_return={self.mean_return:g}, episodes={len(self.episodes)})"


def describe_cuts(count: int) -> str:
    return (
        f"Evaluation cut off {counted(count, 'episode')} that the task had not ended. "
        "eval.max_steps sets where."
    )


@dataclass
class _Running:
    number: int
    rng: np.random.Generator
    """The episode's own generator, so that it does not depend on those played beside it."""
    predicted: float = 0.0
    steps: list[tuple[float, float]] = field(default_factory=list)
    """Each step's reward and discount."""

    def finish(self, score: float, gamma: float, final_value: float, is_cut: bool) -> EvalEpisode:
        discounted = [final_value]
        for reward, discount in reversed(self.steps):
            discounted.append(reward + gamma * discount * discounted[-1])
        real = discounted[1:]
        return EvalEpisode(score, len(self.steps), self.predicted, real[-1], min(real), max(real), is_cut)


class Evaluator:
    """Plays the episodes of one series of seeds, several side by side, in the environments that it gets."""

    def __init__(
        self, envs: Envs, config: Config, episodes: int, seed: int, purpose: Purpose, interface: Interface
    ) -> None:
        self._envs, self._gamma = envs, final(config.dqn.gamma)
        self._max_steps = config.eval.max_steps or default_cut(config, interface.time_limit)
        self._epsilon, self._memory = config.eval.epsilon, config.dqn.memory_size
        self._episodes, self._seed_of = episodes, partial(episode_seed, seed, purpose, 0)
        self._is_in_learned_units = not interface.learns_other_rewards
        self._section, self._has_missed_metric = config.eval, False
        self.keeps_steps, self._keeps_observations = False, shows_observations(interface)
        self.actions = envs.spaces.actions
        self.steps = 0
        """The environment steps of the running or the latest evaluation."""
        self.latest: Evaluation | None = None

    def variant(self, episodes: int, at_random: bool) -> Self:
        """Return an evaluator on the same environments and series of seeds, which may act at random."""
        other = copy(self)
        other._episodes, other._epsilon = episodes, 1.0 if at_random else self._epsilon
        return other

    def __call__(self, q_values: Values, on_step: OnStep = lambda: None) -> Evaluation:
        self.latest = self._evaluate(q_values, on_step)
        return self.latest

    def _evaluate(self, q_values: Values, on_step: OnStep) -> Evaluation:
        return self._play(self._envs, range(self._episodes), q_values, on_step)

    def _play(
        self,
        envs: Envs,
        numbers: Sequence[int],
        q_values: Values,
        on_step: OnStep,
        traces: list[EpisodeTrace] | None = None,
    ) -> Evaluation:
        """Play the episodes with these numbers, and add the trace of the first to `traces`."""
        waiting, trace = list(numbers)[::-1], None
        actor = Actor(envs.spaces, len(envs.observations), q_values, self._memory)
        running: dict[int, _Running] = {}
        played: dict[int, EvalEpisode] = {}
        measures: dict[int, Metrics] = {}
        kept: dict[int, list[TracedStep]] = {number: [] for number in numbers if self.keeps_steps}
        self.steps = 0
        while waiting or running:
            if waiting and len(running) < (1 if envs.plays_in_rounds else len(envs.observations)):
                idle = [env for env in range(len(envs.observations)) if env not in running]
                dealt = [(env, waiting.pop()) for env in idle[: len(waiting)]]
                starts = [EpisodeStart(env, self._seed_of(number), number) for env, number in dealt]
                running |= _start(envs, actor, starts)
                if traces is not None and not self.steps:
                    traces.append(trace := EpisodeTrace(envs, starts[0]))
            on_step()
            values, actions = _choose(envs, actor)
            if self._epsilon:
                self._explore(envs, actions, running)
            if len(running) < len(actions):
                actions[[env not in running for env in range(len(actions))]] = -1
            step = self._kept_step(envs, actions, values, running, kept) if kept else envs.step(actions)[0]
            self.steps += len(running)
            actor.observe(step.observations, actions)
            rewards, discounts, ends = step.rewards.tolist(), step.discounts.tolist(), step.ends.tolist()
            if trace and trace.start.number not in played:
                trace.add(actions, ends[trace.start.env])
            for env, episode in list(running.items()):
                if not episode.steps:
                    episode.predicted = float(values[env, actions[env]].mean())
                episode.steps.append((rewards[env], discounts[env]))
                if ends[env] or len(episode.steps) >= self._max_steps:
                    final_value = _value(envs, actor, env) if discounts[env] else 0.0
                    measures[episode.number] = envs.measures(env)
                    played[episode.number] = running.pop(env).finish(
                        envs.scores[env], self._gamma, final_value, is_cut=not ends[env]
                    )
        episodes = [played[number] for number in numbers]
        scores, lengths = [each.score for each in episodes], [each.length for each in episodes]
        reported = mean_measures([measures[number] for number in numbers])
        evaluation = Evaluation(
            episodes,
            reported | envs.summarize(scores, lengths),
            is_in_learned_units=self._is_in_learned_units,
            steps=list(kept.values()),
        )
        if self._section.metric == RETURN:
            return evaluation
        value = self._metric_value(evaluation)
        return replace(evaluation, metric=MetricValue(value, self._section.sign))

    def _kept_step(
        self,
        envs: Envs,
        actions: np.ndarray,
        values: np.ndarray,
        running: dict[int, _Running],
        kept: dict[int, list[TracedStep]],
    ) -> Step:
        """Take a step, and add it to the `kept` steps of each running episode."""
        seen = {env: envs.observations[env].copy() for env in running if self._keeps_observations}
        before = list(envs.scores)
        step, _ = envs.step(actions)
        for env, episode in running.items():
            reward, score = step.rewards.item(env), envs.scores[env]
            if before[env] + reward != score:  # It was clipped or scaled for learning.
                reward = score - before[env]
            kept[episode.number].append(
                TracedStep(seen.get(env), values[env].copy(), actions[env].tolist(), reward)
            )
        return step

    def _metric_value(self, evaluation: Evaluation) -> float | None:
        name, value = self._section.measure, evaluation.metrics().get(self._section.tag)
        if value is None and not self._has_missed_metric:
            self._has_missed_metric = True
            log.warning(
                "eval.metric: an episode did not report %s, so its evaluation counts as the worst possible.",
                "is_success" if name == SUCCESS else name,
            )
        return value

    def _explore(self, envs: Envs, actions: np.ndarray, running: dict[int, _Running]) -> None:
        spans, masks = envs.spaces.spans, envs.masks
        for (env, episode), (choice, span) in product(running.items(), enumerate(spans)):
            if (draw := episode.rng.random()) < self._epsilon:
                mask = None if masks is None else masks[env]
                actions.flat[env * len(spans) + choice] = random_option(span, mask, draw / self._epsilon)


def _start(envs: Envs, actor: Actor, starts: list[EpisodeStart]) -> dict[int, _Running]:
    envs.reset_together(starts)
    for start in starts:
        actor.start_episode(start.env, envs.observations[start.env])
    return {env: _Running(number, generator(seed, "evaluation")) for env, seed, number in starts}


def _choose(envs: Envs, actor: Actor) -> tuple[np.ndarray, np.ndarray]:
    values = actor.q_values()
    if not np.isfinite(values).all():
        raise RunError(
            "the network's values are non-finite (NaN or infinity). "
            "Lower agent.lr, or scale the observations down."
        )
    return values, greedy(values, envs.masks, envs.spaces.choices)


def _value(envs: Envs, actor: Actor, env: int) -> float:
    values, chosen = _choose(envs, actor)
    is_stuck = envs.masks is not None and not envs.masks[env].any()
    return 0.0 if is_stuck else float(values[env, chosen[env]].mean())
