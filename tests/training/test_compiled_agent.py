"""The compiled agent against the plain one, which it must equal bit for bit."""

import json

import gymnasium as gym
import numpy as np
import pytest

from rlrun.agents import dqn
from rlrun.core.errors import RunError
from rlrun.engine.agents import compiled as compiled_agent
from rlrun.engine.agents.replay import ReplayAgent
from rlrun.engine.factory import experience
from rlrun.training import train


class Drifting(gym.Env):
    """Its observations and rewards keep outgrowing their units, and its masks change at random."""

    def __init__(self, observations, masked, growth=1.01):
        box = gym.spaces.Box
        self.observation_space = {
            "vector": box(-np.inf, np.inf, (3,)),
            "bytes": box(0, 255, (6, 7, 1), np.uint8),
            "booleans": gym.spaces.MultiBinary((6, 7, 2)),
            "packed": gym.spaces.Dict(picture=box(0, 255, (5, 5, 1), np.uint8), speed=box(-9, 9, (2,))),
        }[observations]
        self.action_space, self.masked, self.size, self.growth = gym.spaces.Discrete(4), masked, 1.0, growth

    def look(self):
        observation = self.observation_space.sample()
        if self.observation_space.shape == (3,):
            observation *= np.float32(self.size)
        if isinstance(self.observation_space, gym.spaces.MultiBinary):  # Sparse and dense batches alternate.
            observation *= self.np_random.random(observation.shape) < 0.25
        mask = (self.np_random.random(4) < 0.5) | (np.arange(4) == self.np_random.integers(4))
        return observation, {"action_mask": mask} if self.masked else {}

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.observation_space.seed(seed)
        return self.look()

    def step(self, action):
        self.size *= self.growth
        (observation, info), draw = self.look(), self.np_random.random()
        return observation, self.size * (action - 1), draw < 0.08, draw > 0.95, info


gym.register("Drifting-v0", Drifting)


def random_config(rng):
    def pick(*choices):
        return choices[rng.integers(len(choices))]

    observations, noisy = pick("vector", "vector", "bytes", "booleans", "packed"), pick(False, False, True)
    prioritized = {
        "kind": "prioritized",
        "normalize": pick("batch", "memory", "none"),
        "beta_unit": pick("updates", "steps", "episodes"),
        "beta_steps": pick(None, 300),
    }
    is_convolved = observations in ("bytes", "booleans")
    return {
        "env": {
            "id": "Drifting-v0",
            "kwargs": {"observations": observations, "masked": pick(False, True)},
            "count": pick(1, 3),
            "history": pick(1, 3),
        },
        "buffer": {
            "capacity": pick(32, 150, 1000),
            "n_step": pick(1, 3),
            "replacement": pick(False, True),
            **pick({}, prioritized),
        },
        "agent": {
            "backend": "compiled",
            "network": {"kind": "conv" if is_convolved else "mlp", "hidden": [8]},
            "head": pick({}, {"kind": "c51", "atoms": 5}, {"kind": "quantile", "quantiles": 3}),
            "backup": pick({}, {"kind": "soft"}),
            "noisy": noisy,
            "epsilon": 0 if noisy else {"start": 1, "end": 0.1},
            "lr": {"start": 1e-3, "end": 1e-4},
            "target": pick({"every": 7}, {"tau": 0.1}),
            "normalize_observations": pick(False, True, True),
        },
        "train": {
            "steps": 600,
            "warmup": pick(0, 15),
            "batch_size": 16,
            "every": pick(1, 4),
            "updates": pick(1, 2),
            "overlap": pick(False, False, True),
            "log_every": 100,
            "checkpoint_every": None,
        },
        "eval": {"every": 300, "episodes": 1},
    }


def leaves(tree, path=""):
    if not isinstance(tree, dict):
        return {path: np.asarray(tree).tolist()}
    return {
        name: leaf for key, value in tree.items() for name, leaf in leaves(value, f"{path}/{key}").items()
    }


def outcome(config, folder, monkeypatch, build):
    agents = []
    monkeypatch.setattr(experience, "build_agent", lambda *parts: agents.append(build(*parts)) or agents[0])
    lines = (train(config, out=folder).run_dir / "metrics.jsonl").read_text().splitlines()
    points = [{tag: value for tag, value in json.loads(line).items() if "time/" not in tag} for line in lines]
    return type(agents[0]), points, leaves(agents[0].state())


@pytest.mark.sampled(2)
@pytest.mark.parametrize("seed", range(15))
def test_a_run_equals_that_of_the_plain_agent(seed, tmp_path, monkeypatch):
    config = random_config(np.random.default_rng(seed))
    kind, *found = outcome(config, tmp_path / "compiled", monkeypatch, compiled_agent.build_agent)
    monkeypatch.setattr(dqn, "CompiledLearner", type(None))  # No learner then gets the compiled actor.
    _, *expected = outcome(config, tmp_path / "plain", monkeypatch, lambda *parts: ReplayAgent(*parts[:3]))
    assert kind is compiled_agent.CompiledAgent
    assert found == expected


def test_divergence_ends_the_run_at_its_update(tmp_path):
    env = {"id": "Drifting-v0", "kwargs": {"observations": "vector", "masked": False, "growth": 1.1}}
    agent = {"normalize_observations": False, "normalize_rewards": False}
    with pytest.raises(RunError, match=r"at step \d\d\d: the gradient is non-finite"):
        train({"env": env, "agent": agent, "train": {"steps": 900, "warmup": 10}}, out=tmp_path)


@pytest.mark.parametrize("program", ["_store", "_sample", "_learn"])
def test_a_kernel_that_raises_is_neither_ignored_nor_called_divergence(program, tmp_path, monkeypatch):
    def build(*parts):
        agent = compiled_agent.build_agent(*parts)
        getattr(agent, program).run = lambda: 1  # A program's status after one of its kernels has raised.
        return agent

    monkeypatch.setattr(experience, "build_agent", build)
    env = {"id": "Drifting-v0", "kwargs": {"observations": "vector", "masked": False, "growth": 1.0}}
    with pytest.raises(RunError, match="a compiled kernel failed"):
        train({"env": env, "train": {"steps": 200, "warmup": 10}}, out=tmp_path)
