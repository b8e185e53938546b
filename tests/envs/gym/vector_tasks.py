"""Vector environments for the tests: a small MDP in each way of resetting, and ways to get it wrong."""

import gymnasium as gym
import numpy as np
from gymnasium.vector import AutoresetMode, SyncVectorEnv, VectorEnv, VectorWrapper

END = 3
SUCCESSORS = np.array([[1, 2, END], [2, 0, 1], [0, END, 1]])
REWARDS = np.array([[0.0, 1.0, 0.5], [-1.0, 0.5, 2.0], [1.0, 1.5, -0.5]])
LEGAL = np.array([[1, 1, 1], [1, 1, 0], [0, 1, 1], [0, 0, 0]], bool)
"""The illegal actions would be the best ones."""


class Mdp(VectorEnv):
    """Three states and an end, with random starts. It overwrites every array that it has returned."""

    def __init__(self, num_envs, mode="NextStep", masked=False, max_episode_steps=3, fault=None):
        self.num_envs, self.mode, self.masked, self.limit = num_envs, mode, masked, max_episode_steps
        self.fault = fault
        self.metadata = {} if fault == "undeclared" else {"autoreset_mode": AutoresetMode(mode)}
        self.single_observation_space = gym.spaces.Discrete(4)
        self.single_action_space = gym.spaces.Discrete(3, start=5)
        self.states, self.times = np.zeros((2, num_envs), int)
        self.rewards, self.mask = np.zeros(num_envs), np.ones((num_envs, 3), np.int8)
        self.terminated, self.truncated = np.zeros((2, num_envs), bool)

    def _restart(self, which):
        self.states[which], self.times[which] = self.np_random.integers(3, size=which.sum()), 0

    def _info(self):
        self.mask[:] = LEGAL[self.states]
        self.mask[self.times == 2] *= {"no legal action": 0, "additive mask": -1}.get(self.fault, 1)
        return {"time": self.times, "is_success": self.terminated} | (
            {"action_mask": self.mask} if self.masked else {}
        )

    def reset(self, *, seed=None, options=None):
        super().reset(seed=None if self.fault == "unseeded" else seed)
        if self.fault == "unseeded":
            self.np_random = np.random.default_rng()
        which = (
            options["reset_mask"] if options and self.fault != "resets all" else np.ones(self.num_envs, bool)
        )
        self._restart(which)
        self.terminated[which] = self.truncated[which] = False
        return self.states, self._info()

    def step(self, actions):
        actions -= 5
        resting = (self.terminated | self.truncated) & (self.mode != "SameStep")
        assert self.mode == "NextStep" or not resting.any()
        live, states = ~resting, np.minimum(self.states, 2)
        assert not self.masked or LEGAL[states, actions][live].all()
        self.rewards[:] = REWARDS[states, actions] * live * (self.fault != "undeclared")
        self.rewards[:] += np.where(self.times == 2, np.nan, 0) if self.fault == "nan" else 0
        self.states[:], self.times[:] = SUCCESSORS[states, actions], self.times + 1
        self._restart(resting)
        self.terminated[:], self.truncated[:] = self.states == END, self.times >= self.limit
        info = self._info()
        if self.mode == "SameStep" and (ended := self.terminated | self.truncated).any():
            final = {"final_info": {key: value.copy() for key, value in info.items()}}
            final["final_obs"] = self.states if self.fault == "overwritten" else self.states.copy()
            self._restart(ended)
            lost = {"no final": ["final_obs"], "no final mask": ["final_info"], "undeclared": final}
            info = self._info() | {key: final[key] for key in final if key not in lost.get(self.fault, ())}
        states = self.states + 2 * (self.times == 2) * (self.fault == "outside")
        return (
            states if self.fault == "outside" else self.states,
            self.rewards,
            self.terminated,
            self.truncated,
            info,
        )


class Saved(Mdp):
    """It can save all of its state, or with `fault="forgetful"` all but its generator."""

    def state(self):
        arrays = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return arrays | ({} if self.fault == "forgetful" else {"rng": self.np_random.bit_generator.state})

    def load_state(self, state):
        for name, value in state.items():
            if name == "rng":
                self.np_random.bit_generator.state = value
            else:
                getattr(self, name)[...] = value


class Lottery(VectorEnv):
    """Half of the episodes last one step, and half last nine. Each step pays 1."""

    def __init__(self, num_envs):
        self.num_envs = num_envs
        self.single_observation_space, self.single_action_space = gym.spaces.Box(0, 9), gym.spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.left = self.np_random.choice([1, 9], self.num_envs)
        return self.left[:, None], {}

    def step(self, actions):
        live = self.left > 0
        self.left = np.where(live, self.left - 1, self.np_random.choice([1, 9], self.num_envs))
        return self.left[:, None], 1.0 * live, self.left == 0, np.zeros(self.num_envs, bool), {}


class Knobs(gym.Env):
    """A single task with several choices, a Dict observation, and masks by a method."""

    observation_space = gym.spaces.Dict(
        {"time": gym.spaces.Discrete(4), "level": gym.spaces.Box(0, 3, (2,), np.float32)}
    )
    action_space = gym.spaces.MultiDiscrete([2, 3])

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.time = int(self.np_random.integers(2))
        return {"time": self.time, "level": np.zeros(2, np.float32)}, {}

    def action_masks(self):
        return np.array([1, 1, 1, self.time % 2, 1], bool)

    def step(self, action):
        assert self.action_masks()[2 + action[1]]
        self.time += 1
        return (
            {"time": self.time, "level": np.float32(action)},
            float(action.sum()),
            False,
            self.time == 3,
            {},
        )


def knobs(num_envs, mode="NextStep"):
    return SyncVectorEnv([Knobs] * num_envs, autoreset_mode=mode)


def cartpoles(num_envs, mode="NextStep", wrapper=None):
    wrappers = [getattr(gym.wrappers, wrapper)] if wrapper else []
    return gym.make_vec("CartPole-v1", num_envs, "sync", {"autoreset_mode": mode}, wrappers)


def by_keywords(**kwargs):
    return Mdp(kwargs.get("num_envs", 2))


def fixed():
    return Mdp(64)


class Centred(VectorWrapper):
    """Subtracts the running mean of the observations."""

    mean = 0.0

    def step(self, actions):
        observations, *rest = self.env.step(actions)
        self.mean = 0.99 * self.mean + 0.01 * observations.mean(0)
        return observations - self.mean, *rest


class Halved(VectorWrapper):
    """Halves the observations of each step, and forgets the final ones."""

    def step(self, actions):
        observations, *rest = self.env.step(actions)
        return observations / 2, *rest


def pool(num_envs, **settings):
    import envpool

    return envpool.make_gymnasium("CartPole-v1", num_envs=num_envs, **settings)


class Days(gym.Env):
    """Each reset loads the next of four days, whose one step pays its number."""

    observation_space, action_space = gym.spaces.Discrete(5), gym.spaces.Discrete(2)
    day = -1

    def reset(self, *, seed=None, options=None):
        self.day = (self.day + 1) % 4
        return self.day, {}

    def step(self, action):
        return 4, float(self.day), True, False, {}


def days(num_envs, mode):
    return SyncVectorEnv([Days] * num_envs, autoreset_mode=mode)
