"""The peers, with no logging and no evaluation.

Each imports its library itself, so that one work needs only its own peers installed. Each returns a timing
for every setting that it is tried with.
"""

import json
import subprocess
import sys
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import Any

import gymnasium as gym
import torch

from rlrun.envs.gym.suites import register_suite

from .works import REJAX, SB3, TIANSHOU, Timing, Work

REJAX_PYTHON = Path(sys.prefix, "rejax", "bin", "python")
"""The interpreter of the environment that `make bench-env` makes for rejax, inside this one."""


def _trained_parameters(network: torch.nn.Module) -> int:
    return sum(parameter.numel() for parameter in network.parameters() if parameter.requires_grad)


def _minatar_network(work: Work) -> dict[str, Any]:
    """Return Stable-Baselines3's arguments for the network of Young and Tian 2019, "MinAtar"."""
    from stable_baselines3.common.torch_layers import BaseFeaturesExtractor

    assert work.channels and work.hidden
    channels = work.channels

    class Convolution(BaseFeaturesExtractor):
        def __init__(self, space: gym.spaces.Box) -> None:
            height, width, inputs = space.shape
            super().__init__(space, channels * (height - 2) * (width - 2))
            self.convolution = torch.nn.Conv2d(inputs, channels, 3)

        def forward(self, images: torch.Tensor) -> torch.Tensor:
            return self.convolution(images.permute(0, 3, 1, 2)).relu().flatten(1)

    return {"features_extractor_class": Convolution, "net_arch": list(work.hidden)}


def stable_baselines3(work: Work, seed: int) -> list[Timing]:
    from stable_baselines3 import DQN
    from stable_baselines3.common.env_util import make_atari_env
    from stable_baselines3.common.vec_env import VecFrameStack

    torch.set_num_threads(work.threads)
    if work.hidden is None:
        policy, env, network = "CnnPolicy", VecFrameStack(make_atari_env(f"ale_py:{work.env}"), 4), {}
    elif work.channels:
        register_suite(work.env)
        policy, env, network = "CnnPolicy", gym.make(work.env), _minatar_network(work)
    else:
        policy, env, network = "MlpPolicy", work.env, {"net_arch": list(work.hidden)}
    model = DQN(
        policy,
        env,
        learning_rate=work.lr,
        buffer_size=work.capacity,
        learning_starts=work.warmup,
        batch_size=work.batch_size,
        train_freq=work.every,
        gradient_steps=work.updates,
        target_update_interval=work.target_every,
        exploration_fraction=work.exploring_share,
        exploration_final_eps=work.last_epsilon,
        policy_kwargs=network,
        device=work.device,
        seed=seed,
    )
    began = perf_counter()
    model.learn(work.steps)
    return [Timing(perf_counter() - began, model._n_updates, _trained_parameters(model.q_net))]


def tianshou(work: Work, seed: int) -> list[Timing]:
    """Its collector and its update in a plain loop. Its trainer would scan the whole buffer at each step."""
    from tianshou.algorithm import RainbowDQN
    from tianshou.algorithm.modelfree.c51 import C51Policy
    from tianshou.algorithm.optim import AdamOptimizerFactory
    from tianshou.data import Collector, PrioritizedVectorReplayBuffer
    from tianshou.env import DummyVectorEnv
    from tianshou.utils.net.common import Net
    from tianshou.utils.net.discrete import NoisyLinear
    from tianshou.utils.torch_utils import policy_within_training_step

    assert work.rainbow and work.hidden
    rainbow, task = work.rainbow, gym.make(work.env)
    torch.set_num_threads(work.threads)
    torch.manual_seed(seed)
    envs = DummyVectorEnv([partial(gym.make, work.env)] * work.envs)
    envs.seed(seed * work.envs)
    stream = {
        "hidden_sizes": work.hidden[-1:],
        "norm_layer": torch.nn.LayerNorm,
        "linear_layer": partial(NoisyLinear, noisy_std=rainbow.noise_scale),
    }
    network = Net(
        state_shape=task.observation_space.shape,
        action_shape=task.action_space.n,
        hidden_sizes=work.hidden[:-1],
        norm_layer=torch.nn.LayerNorm,
        softmax=True,
        num_atoms=rainbow.atoms,
        dueling_param=(stream, stream),
    )
    algorithm = RainbowDQN(
        policy=C51Policy(
            network, task.action_space, num_atoms=rainbow.atoms, v_min=rainbow.v_min, v_max=rainbow.v_max
        ),
        optim=AdamOptimizerFactory(lr=work.lr),
        n_step_return_horizon=rainbow.n_step,
        target_update_freq=work.target_every // work.every * work.updates,
    )
    buffer = PrioritizedVectorReplayBuffer(work.capacity, work.envs, alpha=rainbow.alpha, beta=rainbow.beta)
    collector = Collector(algorithm, envs, buffer)
    began = perf_counter()
    with policy_within_training_step(algorithm.policy):
        collector.collect(n_step=work.warmup, reset_before_collect=True)
        while collector.collect_step < work.steps:
            collector.collect(n_step=work.every)
            for _ in range(work.updates):
                algorithm.update(buffer, work.batch_size)
    return [Timing(perf_counter() - began, algorithm._iter, _trained_parameters(network))]


def rejax(work: Work, seed: int) -> list[Timing]:
    """Time rejax in a process of its own, since JAX fixes its threads for a whole process."""
    command = [REJAX_PYTHON, "-m", f"{__package__}.rejax_process"]
    done = subprocess.run(command, input=json.dumps([work, seed]), stdout=subprocess.PIPE, text=True)
    if done.returncode:
        raise SystemExit("rejax failed.")
    return [Timing(*timing) for timing in json.loads(done.stdout)]


PEERS = {SB3: stable_baselines3, TIANSHOU: tianshou, REJAX: rejax}


def is_installed(peer: str) -> bool:
    return REJAX_PYTHON.exists() if peer == REJAX else find_spec(PEERS[peer].__name__) is not None
