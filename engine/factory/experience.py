"""Joins an algorithm to the experience of its config: rollouts, replay, sequences or a data set."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...agents.algorithm import Algorithm
from ...agents.dqn import Dqn
from ...buffers import Replay
from ...buffers.hindsight import HindsightReplay
from ...buffers.recorded import WithRecorded
from ...buffers.sequences import SequenceReplay
from ...core.config.buffer import PrioritizedBuffer, RolloutBuffer
from ...core.config.fields import with_value
from ...core.config.rules import folded_steps
from ...core.config.schema import Config
from ...core.errors import ConfigError
from ...core.protocols import Envs, Goals
from ...core.types import Spaces, Step, smallest_capacity
from ...core.usercode.code import UserCode
from ..agents.compiled import build_agent
from ..agents.replay import ReplayAgent
from ..agents.rollout import RolloutAgent
from ..protocols import Agent
from .buffers import build_replay
from .precompile import precompile

if TYPE_CHECKING:
    from ..datasets.dataset import Dataset
    from ..datasets.decoded import Recordings


def agent_for(
    config: Config,
    code: UserCode,
    spaces: Spaces,
    dqn: Dqn,
    envs: Envs,
    goals: Goals | None,
    data: "Recordings | None",
) -> Agent:
    buffer, memory = config.buffer, config.dqn.memory
    if isinstance(buffer, RolloutBuffer):
        return RolloutAgent(config, dqn, spaces)
    precompile(config, code, spaces)
    if not (memory or goals or data):
        return build_agent(config, dqn, build_replay(config, code, spaces), envs)
    return replay_agent(config, code, spaces, dqn, goals, data)


def replay_agent(
    config: Config,
    code: UserCode,
    spaces: Spaces,
    algorithm: Algorithm,
    goals: Goals | None,
    data: "Recordings | None",
) -> ReplayAgent:
    """Return an agent whose buffer holds sequences, relabels goals or has recorded episodes beside it."""
    buffer, memory = config.buffer, config.dqn.memory
    make: Callable[..., Replay] = Replay
    if memory:
        make = partial(SequenceReplay, memory=memory, state_size=memory.size + spaces.actions)
    elif goals:
        make = partial(HindsightReplay, goals=goals, share=buffer.hindsight)
    replay = live = build_replay(
        _sized_for(config, spaces, 0) if config.train.offline else config, code, spaces, make
    )
    if data:
        recorded = _dataset_buffer(config, code, spaces, make, data, algorithm)
        replay = WithRecorded(live, recorded, buffer.dataset_share, config.train.warmup)
    agent = ReplayAgent(config, algorithm, replay)
    if isinstance(live, SequenceReplay):
        live.states = agent.states
    return agent


def check_dataset(config: Config, data: "Dataset", make_envs: Callable[[], Envs]) -> None:
    """Refuse a data set that a new run of this config cannot learn rightly from."""
    buffer = config.buffer
    counts_episodes = isinstance(buffer, PrioritizedBuffer) and buffer.beta_unit == "episodes"
    if config.train.offline and counts_episodes:
        problem = "an offline run plays no episodes, so beta would never rise."
        raise ConfigError("buffer.beta_unit", f"{problem} Set it to updates.")
    data.check(buffer.accept_jpeg, make_envs)


def _sized_for(config: Config, spaces: Spaces, rows: int) -> Config:
    """Return the config of a buffer for one environment, with room for just these rows."""
    rows = max(rows, smallest_capacity(1, folded_steps(config), spaces.history))
    return with_value(with_value(config, "env.count", 1), "buffer.capacity", rows)


def _dataset_buffer(
    config: Config,
    code: UserCode,
    spaces: Spaces,
    make: Callable[..., Replay],
    data: "Recordings",
    algorithm: Algorithm,
) -> Replay:
    """Return a buffer that holds the whole data set. The algorithm fits its units to the data on the way."""
    replay = build_replay(_sized_for(config, spaces, data.rows), code, spaces, make, "dataset")
    for observations, masks, actions, rewards, discounts, _ in data.episodes():
        replay.start(observations[0], mask=None if masks is None else masks[0])
        ends = np.arange(len(actions)) == len(actions) - 1
        steps = Step(observations[1:], None if masks is None else masks[1:], rewards, discounts, ends)
        for time in range(len(actions)):
            own = slice(time, time + 1)
            replay.extend(actions[own], Step._make(None if each is None else each[own] for each in steps))
        algorithm.observe(np.repeat(observations, spaces.history, 0).reshape(-1, *spaces.stack), rewards)
    return replay
