"""Defaults and limits that involve more than one key, and that hold for every kind of environment."""

import math
from collections.abc import Collection, Mapping
from functools import reduce
from typing import TypeVar

from ..errors import ConfigError
from ..types import smallest_capacity
from .agent import DqnSection
from .buffer import RolloutBuffer
from .evaluation import complete_evaluation
from .fields import Section, kind_name, was_given, with_value
from .network import CustomNetwork, MlpNetwork
from .parts import BoltzmannExploration, CqlLoss, GreedyBackup, IqnHead, MarginLoss, ScalarHead, SupportHead
from .schedule import Schedule, peak, value_at
from .schema import ENV_SECTIONS, OFFLINE_KEYS, REPLAY_KEYS, Config

Supported = TypeVar("Supported", bound=SupportHead)


def complete(config: Config, given: Collection[str]) -> Config:
    """Fill in the defaults that depend on other keys, and refuse what cannot work together.

    `given` holds the dotted keys that the user wrote.
    """
    if isinstance(config.buffer, RolloutBuffer):
        config = _complete_rollouts(config, given)
    _check_restriction(config, "agent", config.agent)
    config = _complete_sampling(config, given)
    for key, value in config.env.implied(config, given).items():
        config = with_value(config, key, value)
    if isinstance(config.agent, DqnSection):
        config = _complete_dqn(config, given)
        _check_dqn(config.dqn)
        if config.dqn.actions == "factored" and (obstacle := why_not_factored(config)):
            raise ConfigError(*obstacle)
        _check_restriction(config, "agent.network", config.dqn.network)
    config.env.check(config)
    _check_buffer(config)
    return complete_evaluation(config)


def folded_steps(config: Config) -> int:
    """Return the environment steps in a stored transition.

    It is 1 where the buffer sums the later rewards only when it samples.
    """
    return 1 if folds_when_sampled(config) else int(peak(config.buffer.n_step)) * config.agent.PLIES


def folds_when_sampled(config: Config) -> bool:
    """Whether a return is unknown when its steps are stored, since its horizon or its goal may change."""
    return is_annealed(config) or config.buffer.hindsight > 0


def is_annealed(config: Config) -> bool:
    return isinstance(config.buffer.n_step, Schedule) or isinstance(config.agent.gamma, Schedule)


def horizon_at(config: Config, steps: int) -> tuple[int, float]:
    """Return n and gamma this many steps after the latest reset. Gamma's schedule moves 1 - gamma."""
    n_step, gamma = round(value_at(config.buffer.n_step, steps)), config.dqn.gamma
    if not isinstance(gamma, Schedule):
        return n_step, gamma
    return n_step, 1 - value_at(
        gamma.model_copy(update={"start": 1 - gamma.start, "end": 1 - gamma.end}), steps
    )


def with_support(head: Supported, config: Config) -> Supported:
    """Give a head the environment's default for each end of its support that is not set."""
    bound = config.env.return_bound(peak(config.dqn.gamma))
    if math.isinf(bound) and None in (head.v_min, head.v_max):
        raise ConfigError("agent.head", "with gamma 1, returns have no natural bound. Give v_min and v_max.")
    v_min = -bound if head.v_min is None else head.v_min
    v_max = bound if head.v_max is None else head.v_max
    if v_min >= v_max:
        raise ConfigError("agent.head.v_min", f"must be below v_max ({v_max:g}), not {v_min:g}.")
    return head.model_copy(update={"v_min": v_min, "v_max": v_max})


def why_not_factored(config: Config) -> tuple[str, str] | None:
    """Return the key that cannot work with factored actions, if there is one, and the reason."""
    if not isinstance(head := config.dqn.head, SupportHead):
        return None
    problem = (
        f"a factored action's value is the mean of its options', which {head.kind} cannot take of logits."
    )
    return "agent.head.kind", f"{problem} Use scalar, quantile or iqn."


def _complete_dqn(config: Config, given: Collection[str]) -> Config:
    agent = config.dqn
    if agent.noisy and not was_given("agent.epsilon", given):
        config = with_value(config, "agent.epsilon", 0.0)
    lengths: dict[str, int] = dict.fromkeys(("agent.lr", "agent.epsilon"), config.train.steps)
    if isinstance(agent.exploration, BoltzmannExploration):
        lengths["agent.exploration.temperature"] = config.train.steps
    lengths |= dict.fromkeys(
        ("agent.gamma", "buffer.n_step"), agent.resets.every if agent.resets else config.train.steps
    )
    for key, steps in lengths.items():
        if isinstance(value := _value(config, key), Schedule) and value.steps is None:
            config = with_value(config, f"{key}.steps", steps)
    if is_annealed(config) and agent.PLIES > 1:
        key = "agent.gamma" if isinstance(agent.gamma, Schedule) else "buffer.n_step"
        raise ConfigError(key, f"{agent.kind} needs a constant. Give a number, or use agent.kind: dqn.")
    if isinstance(agent.network, CustomNetwork) and "agent.normalize_observations" not in given:
        config = with_value(config, "agent.normalize_observations", False)  # It may rely on their values.
    return _complete_support(config, agent.head) if isinstance(agent.head, SupportHead) else config


def _value(config: Config, key: str) -> object:
    return reduce(getattr, key.split("."), config)


def _complete_rollouts(config: Config, given: Collection[str]) -> Config:
    agent = config.agent
    if type(agent) is not DqnSection:
        raise ConfigError("buffer.kind", f"rollouts need agent.kind: dqn, and {agent.kind} needs replay.")
    if agent.head.DISTRIBUTIONAL:
        problem = f"a Q(lambda) return is one number, but {agent.head.kind} learns a distribution."
        raise ConfigError("agent.head.kind", f"{problem} With rollouts, use scalar or hl_gauss.")
    if not isinstance(agent.backup, GreedyBackup):
        raise ConfigError("agent.backup.kind", "rollouts have their own backup, Q(lambda). Use greedy.")
    return _with_fixed(config, given, REPLAY_KEYS)


def _complete_sampling(config: Config, given: Collection[str]) -> Config:
    """Settle what memory, hindsight and a data set imply."""
    buffer, memory = config.buffer, getattr(config.agent, "memory", None)
    wanted = {"agent.memory": memory, "buffer.hindsight": buffer.hindsight, "buffer.dataset": buffer.dataset}
    wanted["agent.actions"] = isinstance(config.agent, DqnSection) and config.agent.actions == "factored"
    wanted["agent.mixer"] = getattr(config.agent, "mixer", None)
    for key, value in wanted.items():
        if value and key not in config.env.OFFERS:
            kinds = " or ".join(str(kind_name(section)) for section in ENV_SECTIONS if key in section.OFFERS)
            raise ConfigError(key, f"needs env.kind: {kinds}, not {config.env.kind}. Remove it.")
    defaults: dict[str, object] = {}
    if memory:
        _check_memory(config)
        defaults |= {"train.batch_size": 8, "train.every": 32}
    if buffer.hindsight:  # The later actions of a longer return aimed at another goal.
        defaults["buffer.n_step"] = 1
    if buffer.dataset:
        if config.dqn.has_auto_losses:
            config = with_value(config, "agent.losses", [CqlLoss() if config.train.offline else MarginLoss()])
        if config.train.offline and isinstance(config.dqn.head, ScalarHead):
            defaults["agent.head.loss"] = "huber"  # Large squared errors would drown the CQL term.
    elif config.train.offline and not config.env.IS_OFFLINE:
        raise ConfigError("train.offline", "needs recorded episodes. Give their folder as buffer.dataset.")
    elif any(isinstance(loss, MarginLoss) for loss in getattr(config.agent, "losses", ())):
        raise ConfigError("agent.losses", "margin needs demonstrations. Give their folder as buffer.dataset.")
    for key, value in defaults.items():
        config = config if was_given(key, given) else with_value(config, key, value)
    return _with_fixed(config, given, OFFLINE_KEYS) if config.train.offline else config


def _check_memory(config: Config) -> None:
    if isinstance(config.buffer, RolloutBuffer):
        raise ConfigError(
            "agent.memory", "learns from replayed sequences, and a rollout's batches are shuffled."
        )
    if config.buffer.hindsight:
        problem = (
            "relabels single transitions, and agent.memory learns from sequences. Remove one of the two."
        )
        raise ConfigError("buffer.hindsight", problem)
    if not config.buffer.replacement:
        raise ConfigError("buffer.replacement", "agent.memory may draw a sequence twice. Use true.")


def _with_fixed(config: Config, given: Collection[str], fixed: Mapping[str, tuple[object, str]]) -> Config:
    for key, (value, problem) in fixed.items():
        if _value(config, key) != value and was_given(key, given):
            raise ConfigError(key, problem)
        config = with_value(config, key, value)
    return config


def _complete_support(config: Config, head: SupportHead) -> Config:
    """Settle the support, unless it is left to follow the returns."""
    supported = with_support(head, config)
    if not head.is_given:
        return config
    return with_value(with_value(config, "agent.head", supported), "agent.normalize_rewards", False)


def _check_restriction(config: Config, key: str, section: Section) -> None:
    if section.RESTRICTION and type(section) not in config.env.TAKES:
        raise ConfigError(f"{key}.kind", section.RESTRICTION)


def _check_dqn(agent: DqnSection) -> None:
    if peak(agent.epsilon) > 1:
        raise ConfigError("agent.epsilon", f"is a probability, so at most 1, not {peak(agent.epsilon):g}.")
    if isinstance(gamma := agent.gamma, Schedule) and gamma.shape == "exponential" and peak(gamma) == 1:
        raise ConfigError("agent.gamma", "an exponential 1 - gamma never reaches 0. Stay below 1.")
    if peak(agent.lr) == 0:
        raise ConfigError("agent.lr", "must be above 0, or nothing is learned.")
    if isinstance(agent.head, IqnHead) and isinstance(agent.network, MlpNetwork) and not agent.network.hidden:
        problem = "the iqn head mixes its fractions into a hidden layer. Give at least one, such as [64]."
        raise ConfigError("agent.network.hidden", problem)


def _check_buffer(config: Config) -> None:
    buffer, env, train = config.buffer, config.env, config.train
    if buffer.capacity is None:
        return
    needed = smallest_capacity(env.copies, folded_steps(config), env.history)
    if buffer.capacity < needed:
        raise ConfigError(
            "buffer.capacity",
            f"{buffer.capacity:,} rows are too few for env.count {env.copies}, buffer.n_step "
            f"{peak(buffer.n_step):g} and env.history {env.history}. Raise it to at least {needed:,}.",
        )
    # The newest rows wait for their returns, and the oldest have lost their history.
    room = buffer.capacity - env.copies * (folded_steps(config) + env.history - 1)
    wanted = {"train.warmup": train.warmup, "train.batch_size": 0 if buffer.replacement else train.batch_size}
    for key, transitions in wanted.items():
        if transitions > room:
            raise ConfigError(
                key,
                f"asks for {transitions:,} transitions, but buffer.capacity {buffer.capacity:,} holds at "
                f"most {room:,}. Lower it, or raise the capacity.",
            )
