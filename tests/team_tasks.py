"""Small teams whose values can be worked out by hand."""

import gymnasium as gym
import numpy as np
from gymnasium.spaces import Box, Dict, Discrete, MultiDiscrete, Tuple
from pettingzoo import ParallelEnv


class Scripted(ParallelEnv):
    """The base: a subclass has `see(agent)`, and `play(actions)` gives rewards, the ended and the cut."""

    metadata = {"render_modes": ["rgb_array"]}  # noqa: RUF012
    possible_agents = ["a", "b"]  # noqa: RUF012
    seen, taken = Discrete(3), Discrete(2)

    def observation_space(self, agent):
        return self.seen

    def action_space(self, agent):
        return self.taken

    def info(self, agent):
        return {}

    def begin(self):
        pass

    def reset(self, seed=None, options=None):
        self.rng, self.agents, self.time = np.random.default_rng(seed), list(self.possible_agents), 0
        self.begin()
        return {each: self.see(each) for each in self.agents}, {each: self.info(each) for each in self.agents}

    def step(self, actions):
        assert list(actions) == self.agents
        assert all(self.action_space(each).contains(action) for each, action in actions.items())
        self.time += 1
        rewards, ended, cut = self.play(actions)
        everyone, self.agents = self.agents, [each for each in self.agents if each not in {*ended, *cut}]
        return (
            {each: self.see(each) for each in everyone},
            dict(zip(actions, rewards, strict=False)),
            {each: each in ended for each in everyone},
            {each: each in cut for each in everyone},
            {each: self.info(each) for each in everyone},
        )

    def render(self):
        return np.full((16, 16, 3), self.time, np.uint8)


class TwoStep(Scripted):
    """Rashid et al. 2018, section 5. The first agent chooses a matrix game, which both then play."""

    def begin(self):
        self.place = 0

    def see(self, agent):
        return self.place

    def state(self):
        return {"place": np.eye(3)[self.place], "counts": (self.time, [0, 0])}

    def play(self, actions):
        if self.place == 0:
            self.place = 1 + actions["a"]
            return [0, 0], [], []
        reward = 7 if self.place == 1 else [[0, 1], [1, 8]][actions["a"]][actions["b"]]
        return [reward, reward], self.agents, []


class Swapped(TwoStep):
    possible_agents = ["b", "a"]  # noqa: RUF012


class Leavers(Scripted):
    """Each earns its number at every step. `a` terminates at step 1, `b` is cut at 2, and `c` ends at 3."""

    possible_agents = ["a", "b", "c"]  # noqa: RUF012
    seen = Discrete(4)

    def __init__(self, last="terminated"):
        self.last = last

    def see(self, agent):
        return self.time

    def play(self, actions):
        rewards, leaver = [" abc".index(each) for each in actions], [self.agents[0]]
        is_cut = self.time == 2 or (self.time == 3 and self.last == "truncated")
        return (rewards, [], leaver) if is_cut else (rewards, leaver, [])


class Endless(Scripted):
    """Nothing shows the time. `a` earns 1 a step and `b` 3, until each one's time limit."""

    def __init__(self, limits=(4, 4)):
        self.limits = dict(zip("ab", limits, strict=True))
        self.state = "An attribute may hide the method, as in PettingZoo's tutorial."

    def see(self, agent):
        return 0

    def play(self, actions):
        rewards = [{"a": 1, "b": 3}[each] for each in actions]
        return rewards, [], [each for each in actions if self.time == self.limits[each]]


class Latecomer(Scripted):
    """`b` joins at step 2, and earns 1 for each of its actions 1 until step 4."""

    def begin(self):
        self.agents = ["a"]

    def see(self, agent):
        return self.time % 3

    def play(self, actions):
        self.agents = ["a", "b"] if self.time == 2 else self.agents
        return [0, actions.get("b")], self.agents if self.time == 4 else [], []


class Unlike(Scripted):
    """A guide sees a sign, a driver a gauge near 1000, and a crane nothing. Each has one best action."""

    possible_agents = ["guide", "driver", "crane"]  # noqa: RUF012
    spaces = {  # noqa: RUF012
        "guide": (Dict(sign=Discrete(3), action_mask=Box(0, 1, (4,), np.int8)), Discrete(4, start=-1)),
        "driver": (Box(999, 1001, (1,)), Box(-2, 2, (1,))),
        "crane": (Box(0, 1, (2,)), MultiDiscrete([2, 3])),
    }

    def observation_space(self, agent):
        return self.spaces[agent][0]

    def action_space(self, agent):
        return self.spaces[agent][1]

    def begin(self):
        self.sign, self.gauge = int(self.rng.integers(3)), self.rng.choice([-0.5, 0.5])

    def see(self, agent):
        return {
            "guide": {"sign": self.sign, "action_mask": np.int8([0, 1, 1, 1])},
            "driver": np.float32([1000 + self.gauge]),
            "crane": np.zeros(2, np.float32),
        }[agent]

    def play(self, actions):
        assert actions["guide"] != -1
        hits = (
            actions["guide"] == self.sign,
            actions["driver"][0] == 4 * self.gauge,
            [*actions["crane"]] == [1, 2],
        )
        self.begin()
        return map(float, hits), [], self.agents if self.time == 3 else []


class Recall(Scripted):
    """Each sees a cue of its own at the start, and is paid for repeating it two steps later."""

    def begin(self):
        self.cues = dict(zip(self.agents, self.rng.integers(2, size=2).tolist(), strict=True))

    def see(self, agent):
        return self.cues[agent] if self.time == 0 else 2

    def play(self, actions):
        if self.time < 3:
            return [0, 0], [], []
        return [actions[each] == self.cues[each] for each in actions], self.agents, []


class Pictures(Scripted):
    seen = Box(0, 255, (8, 8, 3), np.uint8)

    def see(self, agent):
        return self.rng.integers(256, size=(8, 8, 3), dtype=np.uint8)

    def play(self, actions):
        return actions.values(), [], self.agents if self.time == 3 else []


class Paid(Scripted):
    """Episodes of 5 steps, with rewards by one of several rules."""

    def __init__(self, rule, agents=2):
        self.rule, self.possible_agents = rule, list("abcdefgh"[:agents])
        self.steps = 0

    def see(self, agent):
        return 0

    def play(self, actions):
        noise, is_last, (a, b, *_) = self.rng.normal(size=8), self.time == 5, actions.values()
        self.steps += 1
        rewards = {
            "pennies": [1, -1] if a == b else [-1, 1],
            "one_winner": np.eye(len(actions))[noise[: len(actions)].argmax()] * is_last,
            "catch": [10 * (noise[0] > 1.5), -10 * (noise[0] > 1.5) - 30 * (noise[1] > 1)],
            "distance": [noise[0], 0.7 * noise[1] - noise[0]],
            "rare": [1, -1] if self.steps > 200 else [0, 0],
            "independent": noise,
            "gift": [-a, 5 * a],
            "in_turn": [noise[0] > 0.5, noise[0] < -0.5],
            "goal_and_cost": [noise[0] > 1, -1],
        }[self.rule]
        return rewards, self.agents if is_last else [], []


class Pair(gym.Env):
    """A Gymnasium team. Each is paid for the action that it sees, and the second ends a step early."""

    observation_space, action_space = Tuple([Discrete(3)] * 2), Tuple([Discrete(3)] * 2)

    def _seen(self):
        self.cues = tuple(self.np_random.integers(2, size=2).tolist())
        return self.cues, {"action_mask": [[1, 1, 0], [1, 1, 1]], "is_success": self.time == 3}

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        self.time = 0
        return self._seen()

    def step(self, actions):
        assert self.action_space.contains(actions) and actions[0] != 2
        self.time += 1
        rewards = np.equal(actions, self.cues).tolist()
        observations, info = self._seen()
        return observations, rewards, [self.time >= 3, self.time >= 2], False, info
