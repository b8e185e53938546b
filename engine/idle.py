"""Finds the configs under which a run would take steps and learn nothing from them."""

import logging
from collections.abc import Iterator
from math import ceil

from ..core.config.agent import DqnSection
from ..core.config.buffer import RolloutBuffer
from ..core.config.schedule import peak, zero_from
from ..core.config.schema import Config
from ..core.errors import ConfigError

log = logging.getLogger(__name__)


def check_learning(config: Config, may_idle: bool) -> None:
    """Refuse a run whose updates would change no weight, or that is too short to update or to reset.

    One that `may_idle` only gets a warning for its length: a stored run, which may be at a stage of a longer
    one, or a search's trial.
    """
    refuse_frozen_rate(config)
    agent, train = config.agent, config.train
    if not isinstance(agent, DqnSection):
        return
    for key, problem, remedy in _too_short(config):
        if not may_idle:
            raise ConfigError(key, f"{problem} {remedy}")
        log.warning("%s %s", key, problem)
    if agent.memory and not train.offline and train.batch_size > train.every:
        log.warning(
            "With agent.memory, train.batch_size counts whole sequences, so this run will be slow. "
            "Without a preset's values it takes train.batch_size=8 train.every=32."
        )


def refuse_frozen_rate(config: Config) -> None:
    """Refuse a run that goes on after its learning rate has reached 0."""
    frozen_at, steps = zero_from(config.agent.lr), config.train.steps
    if frozen_at is not None and frozen_at < steps:
        raise ConfigError(
            "agent.lr",
            f"is 0 from step {frozen_at:,}, so the steps up to {steps:,} would change no weight. To go on "
            f"learning, add agent.lr.steps={steps}, or a constant rate such as "
            f"agent.lr={peak(config.agent.lr) / 10:g}.",
        )


def _too_short(config: Config) -> Iterator[tuple[str, str, str]]:
    """Yield a key, the problem and a remedy for each thing that the run would end without having done."""
    steps, resets = config.train.steps, config.dqn.resets
    stride = 1 if config.train.offline else config.env.copies
    if (first := _first_update(config)) > ceil(steps / stride) * stride:  # All copies take the last step.
        is_rollout = isinstance(config.buffer, RolloutBuffer)
        yield (
            "train.steps",
            f"is {steps:,}, and the first update is due at step {first:,}, so this run will make no update.",
            f"Raise it, or lower train.warmup or {'buffer.length' if is_rollout else 'train.every'}.",
        )
    if resets and 2 * resets.every > steps:
        yield (
            "agent.resets.every",
            "is over half of train.steps, so this run will never reset.",
            f"Give at most {steps // 2:,}, or agent.resets=null.",
        )


def _first_update(config: Config) -> int:
    """Return the first step that updates are due at."""
    buffer, train = config.buffer, config.train
    period, delay = train.every, 0
    if isinstance(buffer, RolloutBuffer):
        period, delay = buffer.length * config.env.copies, train.overlap * config.env.copies
    warmup = 0 if buffer.dataset else max(train.warmup - delay, 0)
    return (warmup // period + 1) * period + delay
