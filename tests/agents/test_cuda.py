"""The torch learner on a GPU. These tests are skipped where there is none."""

import numpy as np
import pytest
import torch
from agent_kit import EXAMPLES, HEADS, SPACES, config_and_code, random_batch
from run_kit import StopAfter, assert_same_run

from rlrun.core.config.fields import with_value
from rlrun.core.errors import Interrupted
from rlrun.core.types import Spaces
from rlrun.engine.factory.agents import DqnFactory
from rlrun.training import evaluate, resume, train

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")

FRAMES = Spaces((40, 40), "uint8", 3, masked=True, history=4, scale=1 / 255)
SHORT = {
    "train": {"steps": 240, "warmup": 60, "batch_size": 32, "every": 4, "device": "cuda"},
    "eval": {"every": 100, "episodes": 2, "max_steps": 25},
    "buffer": {"capacity": 500},
}


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("network", ["mlp", "nature", "impala"])
@pytest.mark.parametrize("backup", ["greedy", "soft"])
def test_an_update_agrees_with_the_cpus(head, network, backup):
    spaces = SPACES if network == "mlp" else FRAMES
    config, code = config_and_code(
        head=HEADS[head],
        network={"kind": network, "hidden": [16, 16], "layer_norm": True},
        backup={"kind": backup},
        dueling=True,
        noisy=True,
    )
    batch, found = random_batch(np.random.default_rng(0), spaces), []
    for device in ("cpu", "cuda"):
        learner = DqnFactory(with_value(config, "train.device", device), code, spaces).learner()
        errors, _ = learner.update(batch, 1e-3)
        found.append((errors, np.concatenate([each.ravel() for each in learner.gradients().values()])))
    for on_cpu, on_gpu in zip(*found, strict=True):
        assert np.linalg.norm(on_gpu - on_cpu) <= 1e-3 * np.linalg.norm(on_cpu)


RUNS = {
    "rainbow": ("rainbow", {}),
    "iqn": ("cartpole-iqn", {"agent.optimizer.kind": "adamw", "agent.target.tau": 0.1}),
    "own loss": (EXAMPLES / "own_loss" / "config.yaml", {}),
    "own network": (EXAMPLES / "own_network" / "config.yaml", {}),
    "atari": ("atari-rainbow", {"train.precision": "float32"}),
    "bfloat16": ("pong", {"train.precision": "bfloat16"}),
    "impala": ("atari-dqn", {"agent.network.kind": "impala", "agent.random_shift": 2}),
    "picture in a dict": ("cartpole", {"env.id": "MiniGrid-Empty-5x5-v0"}),
    "memory": ("cartpole-base", {"agent.memory": {"length": 8, "refresh": 3}, "buffer.kind": "prioritized"}),
    "memory on frames": ("atari-drq", {"agent.memory": {"length": 4}, "train.precision": "bfloat16"}),
    "hl_gauss, resets": ("atari-dqn", {"agent.head.kind": "hl_gauss", "agent.resets.every": 100}),
    "connect4": ("connect4", {"env.count": 4}),
}


def short(name):
    config, overrides = RUNS[name]
    keys = {f"{section}.{key}": value for section, keys in SHORT.items() for key, value in keys.items()}
    return config, keys | overrides


@pytest.mark.parametrize("name", RUNS)
def test_a_run_resumes_exactly_and_its_policy_loads_on_the_cpu(name, tmp_path):
    whole = train(*short(name), tmp_path / "whole").run_dir
    with pytest.raises(Interrupted):
        train(*short(name), tmp_path / "broken", stop=StopAfter(30))
    assert_same_run(resume(tmp_path / "broken").run_dir, whole)
    assert np.isfinite(evaluate(whole, episodes=2).mean_return)


@pytest.mark.parametrize("name", ["iqn", "own loss", "atari"])
def test_a_run_moves_between_the_gpu_and_the_cpu(name, tmp_path):
    run = train(*short(name), tmp_path / "run")
    for device, steps in (("cpu", 280), ("cuda", 320)):
        longer = resume(run.run_dir, [f"train.device={device}", f"train.steps={steps}"])
        assert longer.updates == run.updates + (steps - 240) // 4
