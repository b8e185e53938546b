"""Tasks whose actions have several choices, or real numbers."""

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.vector import AutoresetMode, SyncVectorEnv


class Grid(gym.Env):
    """An MDP of two choices. `successors` (-1 for the end) and `rewards` are [states, first, second]."""

    def __init__(self, successors, rewards, legal=None):
        self.successors, self.rewards, self.legal = np.array(successors), np.array(rewards, float), legal
        self.observation_space = spaces.Discrete(len(rewards))
        self.action_space = spaces.MultiDiscrete(self.rewards.shape[1:])

    def look(self):
        return self.state, {"action_mask": self.legal[self.state]} if self.legal else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.state = int(self.np_random.integers(len(self.rewards)))
        return self.look()

    def step(self, action):
        place = self.state, *action
        self.state, has_ended = max(int(self.successors[place]), 0), bool(self.successors[place] < 0)
        observation, info = self.look()
        return observation, self.rewards[place], has_ended, False, info


class Car(gym.Env):
    """Mixed actions in a Dict whose keys are not sorted. It fails at an action that is illegal or misshapen.

    `masks` is None, "choices" or "joint". The pedals have no mask, and the second cannot move.
    """

    def __init__(self, masks="choices", most=3.0):
        pedals = spaces.Box(np.float32([-1, 2, 0]), np.float32([most, 2, 1]))
        self.action_space = spaces.Dict(
            [("pedals", pedals), ("gear", spaces.Discrete(3, start=-1)), ("lamps", spaces.MultiBinary(2))]
        )
        self.observation_space, self.masks = spaces.Box(-1, 1, (3,)), masks

    def look(self):
        self.road = self.np_random.uniform(-1, 1, 3).astype(np.float32)
        self.gears = np.arange(3) != self.np_random.integers(4)
        if self.masks == "joint":
            return self.road.copy(), {"action_mask": np.broadcast_to(self.gears[:, None], (25, 3, 4)).ravel()}
        mask = {"pedals": None, "gear": self.gears.copy(), "lamps": np.ones(4, bool)}
        return self.road.copy(), {"action_mask": mask} if self.masks else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.steps = 0
        return self.look()

    def step(self, action):
        assert action in self.action_space and (not self.masks or self.gears[action["gear"] + 1])
        reward = (
            action["gear"] * self.road[1] + action["lamps"].sum() - abs(action["pedals"][0] - self.road[0])
        )
        self.steps += 1
        observation, info = self.look()
        return observation, float(reward), bool(self.road[2] > 0.9), self.steps == 17, info


def cars(num_envs, mode="NextStep"):
    return SyncVectorEnv([Car] * num_envs, autoreset_mode=AutoresetMode(mode))


class Switches(gym.Env):
    """A goal task in which an action flips any of three bits."""

    def __init__(self):
        self.action_space = bits = spaces.MultiBinary(3)
        self.observation_space = spaces.Dict(achieved_goal=bits, desired_goal=bits)

    def look(self):
        return {"achieved_goal": self.bits, "desired_goal": self.goal}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        (self.bits, self.goal), self.steps = self.np_random.integers(2, size=(2, 3), dtype=np.int8), 0
        return self.look(), {}

    def step(self, action):
        self.bits, self.steps = self.bits ^ action, self.steps + 1
        return self.look(), self.compute_reward(self.bits, self.goal, {}), False, self.steps == 3, {}

    def compute_reward(self, achieved_goal, desired_goal, info):
        return (achieved_goal == desired_goal).all(-1) - 1.0


class Corridor(gym.Env):
    """Pays a little for three steps forward, which the first of twelve real numbers takes."""

    observation_space, action_space = spaces.Discrete(4), spaces.Box(-1, 1, (12,))

    def reset(self, *, seed=None, options=None):
        self.place = 0
        return 0, {}

    def step(self, action):
        self.place += int(action[0] > 0)
        return self.place, 0.2 * (self.place == 3), self.place == 3, False, {}


class Acting(gym.Env):
    """Does nothing with the action space that it is given as a name."""

    SPACES = {  # noqa: RUF012
        "unbounded": spaces.Box(0, np.inf, (2,)),
        "huge bounds": spaces.Box(np.finfo(np.float32).min, np.finfo(np.float32).max),
        "text": spaces.Tuple([spaces.Discrete(2), spaces.Text(3)]),
        "21 torques": spaces.Box(-1, 1, (21,)),
        "wide": spaces.Box(-1, 1, (1000,)),
        "torque": spaces.Box(-1, 1),
        "stronger torque": spaces.Box(-2, 2),
        "two torques": spaces.Box(-1, 1, (2,)),
        "knobs": spaces.MultiDiscrete([2, 3]),
        "other knobs": spaces.MultiDiscrete([3, 2]),
        **{keys: spaces.Dict([(key, spaces.Discrete(2)) for key in keys]) for keys in ("ab", "ba")},
        **{f"{count} switches": spaces.MultiBinary(count) for count in (6, 7, 13)},
    }

    def __init__(self, actions):
        self.observation_space, self.action_space = spaces.Discrete(1), self.SPACES[actions]

    def reset(self, *, seed=None, options=None):
        return 0, {}

    def step(self, action):
        return 0, 0.0, True, False, {}
