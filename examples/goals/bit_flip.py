"""The bit-flipping task of Andrychowicz et al. 2017, as an example of a goal task."""

from typing import Any

import gymnasium as gym
import numpy as np


class BitFlip(gym.Env):
    """Each action flips a bit. An episode ends at a random goal, or after one step for each bit."""

    def __init__(self, bits: int = 15) -> None:
        self.bits = bits
        self.action_space = gym.spaces.Discrete(bits)
        self.observation_space = gym.spaces.Dict(
            achieved_goal=gym.spaces.MultiBinary(bits), desired_goal=gym.spaces.MultiBinary(bits)
        )

    def reset(self, *, seed: int | None = None, options: dict | None = None) -> tuple[dict, dict]:
        super().reset(seed=seed)
        self.state, self.goal = self.np_random.integers(2, size=(2, self.bits), dtype=np.int8)
        self.time = 0
        return self.observe(), {}

    def step(self, action: int) -> tuple[dict, float, bool, bool, dict]:
        self.state[action] ^= 1
        self.time += 1
        solved = bool(self.compute_terminated(self.state, self.goal, {}))
        return self.observe(), solved - 1.0, solved, self.time == self.bits, {"is_success": solved}

    def observe(self) -> dict[str, np.ndarray]:
        return {"achieved_goal": self.state.copy(), "desired_goal": self.goal}

    def compute_terminated(
        self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any
    ) -> np.ndarray:
        return (achieved_goal == desired_goal).all(-1)

    def compute_reward(self, achieved_goal: np.ndarray, desired_goal: np.ndarray, info: Any) -> np.ndarray:
        return self.compute_terminated(achieved_goal, desired_goal, info) - 1.0
