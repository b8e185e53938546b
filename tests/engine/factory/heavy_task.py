import gymnasium as gym
import numpy as np

SHARED = []


class Heavy(gym.Env):
    """A task whose copies each hold `own` bytes, and share `shared`."""

    action_space = gym.spaces.Discrete(2)

    def __init__(self, own=0, shared=0, side=2):
        self.observation_space = gym.spaces.Box(0, 255, (side, side, 3), np.uint8)
        self.table, self.itself = np.ones(own, np.uint8), self
        SHARED[:] = SHARED or [np.ones(shared, np.uint8)]

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.integers(256, size=self.observation_space.shape, dtype=np.uint8), {}

    def step(self, action):
        return self.reset()[0], float(action), True, False, {}
