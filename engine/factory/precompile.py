"""Loads or compiles the kernels that a run will call, so that its timings are of training alone."""

from contextlib import suppress

import numpy as np

from ...agents.units.normalizers import ObservationNormalizer
from ...agents.units.units import Units
from ...buffers.samplers.checks import BadDraw
from ...core.config.agent import DqnSection
from ...core.config.fields import with_value
from ...core.config.rules import folded_steps
from ...core.config.schema import Config
from ...core.types import Spaces, smallest_capacity
from ...core.usercode.code import UserCode
from .buffers import build_replay


def precompile(config: Config, code: UserCode, spaces: Spaces) -> None:
    """Take a few steps with a throwaway buffer of the run's own types.

    This loads the kernels that Python calls directly. A `Program` loads its own when it is built.
    """
    config = with_value(config, "env.count", 1)
    rows = smallest_capacity(1, folded_steps(config), spaces.history)
    replay = build_replay(with_value(config, "buffer.capacity", rows), code, spaces)
    observation = np.zeros(spaces.shape, spaces.dtype)
    for _ in range(rows):
        replay.start(observation)
        replay.add(np.zeros(spaces.action_shape, np.int64), 0.0, observation, terminated=True)
    with suppress(BadDraw):  # A user's sampler may rightly find nothing to its liking in these few steps.
        batch = replay.sample(2)
        replay.update(batch.ids, batch.rewards)
    replay.metrics()
    agent = config.agent
    if isinstance(agent, DqnSection) and agent.normalize_observations and spaces.dtype != "bool":
        ObservationNormalizer(spaces, agent.network, Units(spaces)).observe(replay.peek(2))
