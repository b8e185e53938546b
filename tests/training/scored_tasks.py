"""Tasks whose true returns are known, and which a careless evaluation gets wrong."""

import gymnasium as gym
import numpy as np


class Blind(gym.Env):
    """Shows nothing, and pays `reward()` whatever the action is."""

    observation_space, action_space = gym.spaces.Box(0, 1, (1,), np.float32), gym.spaces.Discrete(2)
    resets = time = 0
    length = 1

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.resets, self.time = self.resets + 1, 0
        return np.zeros(1, np.float32), {}

    def step(self, action):
        self.time += 1
        return np.zeros(1, np.float32), float(self.reward()), self.time == self.length, False, {}


class Loan(Blind):
    """Pays 1 a step, and takes back 100 at step `length`, if it has one."""

    def __init__(self, length=None):
        self.length = length

    def reward(self):
        return -100 if self.time == self.length else 1


def limited_loan(length):
    return gym.wrappers.TimeLimit(Loan(length), length + 5)


class Pages(Blind):
    """Pays the number of the page, which turns after `stay` resets. With `noise`, seeded noise is added."""

    def __init__(self, pages, stay=1, noise=0.0):
        self.pages, self.stay, self.noise = pages, stay, noise

    def reward(self):
        return (self.resets - 1) // self.stay % self.pages + self.noise * self.np_random.random()


class Tape(Blind):
    """Pays 1 from its step `after` on, counted over all episodes. No reset moves it."""

    steps = 0

    def __init__(self, after):
        self.after = after

    def reward(self):
        self.steps += 1
        return self.steps > self.after


class Lottery(Blind):
    """Pays normal noise, drawn by the seed and the action, so that every policy's true return is 0."""

    def step(self, action):
        reward = float(self.np_random.normal(size=2)[action])
        return np.zeros(1, np.float32), reward, True, False, {}


class Choice(Blind):
    """Pays 1 for action 1. Of equal values, a policy takes action 0."""

    def step(self, action):
        return np.zeros(1, np.float32), float(action), True, False, {}


class Saboteur:
    """Wipes the network just before the last evaluation."""

    def on_metrics(self, run, metrics):
        if run.step == run.config.train.steps:
            weights = run.network.weights()
            run.network.load_weights({name: own * name.startswith("units.") for name, own in weights.items()})


class Seeds(Blind):
    """Pays the two lowest bits of its seed, which say what the episode is played for."""

    def reward(self):
        return self.np_random_seed % 4


class Tracker:
    def __init__(self):
        self.points, self.logged = [], []

    def on_log(self, run, metrics):
        self.logged.append((run.step, metrics["episode/return"]))
        return {"mine": run.step}

    def on_metrics(self, run, metrics):
        self.points += [(tag, run.step, value) for tag, value in metrics.items()]

    def on_end(self, run):
        (run.folder / "seen.txt").write_text(repr((self.points, self.logged)))
