"""MPE's simple spread as the task of one agent, who sees all observations and takes all actions."""

from typing import Any

import gymnasium as gym
import numpy as np
from mpe2 import simple_spread_v4


class JointSpread(gym.Env):
    def __init__(self) -> None:
        self._task = task = simple_spread_v4.parallel_env()
        self.observation_space = task.state_space
        self.action_space = gym.spaces.MultiDiscrete(
            [task.action_space(each).n for each in task.possible_agents]
        )

    def reset(self, *, seed: int | None = None, options: Any = None) -> Any:
        return np.concatenate([*self._task.reset(seed=seed)[0].values()]), {}

    def step(self, action: Any) -> Any:
        seen, rewards, *_ = self._task.step(dict(zip(self._task.agents, action.tolist(), strict=True)))
        return (
            np.concatenate([*seen.values()]),
            np.mean([*rewards.values()]),
            False,
            not self._task.agents,
            {},
        )
