import re
import sys

import numpy as np
import pytest

from rlrun.core.errors import ConfigError
from rlrun.core.usercode.code import UserCode
from rlrun.envs.gym.make import make_env
from rlrun.envs.gym.section import GymEnv


def make(env_id):
    return make_env(GymEnv(id=env_id), UserCode(), training=True)


@pytest.mark.parametrize(
    ("package", "env_id", "actions"),
    [
        ("minatar", "MinAtar/Breakout-v1", 3),
        ("minigrid", "MiniGrid-Empty-5x5-v0", 7),
        ("popgym", "popgym-RepeatFirstEasy-v0", 4),
    ],
)
def test_an_installed_suite_needs_only_the_id(package, env_id, actions):
    pytest.importorskip(package)
    assert make(env_id).action_space.n == actions
    with pytest.raises(ConfigError, match=f"Did you mean {env_id}"):
        make(env_id.lower())


@pytest.mark.parametrize(
    ("module", "env_id", "extra"),
    [
        ("minatar.gym", "MinAtar/Freeway-v1", "minatar"),
        ("minigrid", "BabyAI-GoToObj-v0", "minigrid"),
        ("popgym", "popgym-CountRecallEasy-v0", "popgym"),
    ],
)
def test_a_missing_suite_names_its_extra(monkeypatch, module, env_id, extra):
    monkeypatch.setitem(sys.modules, module, None)
    with pytest.raises(ConfigError, match=re.escape(f'pip install ".[{extra}]"')):
        make(env_id)


def test_a_minatar_episode_does_not_depend_on_the_one_before():
    pytest.importorskip("minatar")
    env = make("MinAtar/Breakout-v1")

    def first_step(seed, earlier_action):
        env.reset(seed=0)
        for _ in range(3):
            env.step(earlier_action)
        env.reset(seed=seed)
        return env.step(0)[0]

    assert all(np.array_equal(first_step(seed, 1), first_step(seed, 2)) for seed in range(40))


@pytest.mark.parametrize("env_id", ["ALE/Pong-ram-v5", "Pong-ramNoFrameskip-v4"])
def test_a_ram_id_observes_the_consoles_memory(env_id):
    assert make(env_id).observation_space.shape == (128,)
