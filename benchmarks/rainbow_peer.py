"""Tianshou's Rainbow with the settings of an rlrun config, for `rainbow_agreement.py` and `rainbow_runs.py`.

It is written for the preset `rainbow-acrobot`: a dueling MLP with layer norm and C51, on a rescaled task.
"""

from functools import partial

import gymnasium as gym
import numpy as np
import torch
from tianshou.algorithm import RainbowDQN
from tianshou.algorithm.modelfree.c51 import C51Policy
from tianshou.algorithm.optim import TorchOptimizerFactory
from tianshou.data import Collector, PrioritizedVectorReplayBuffer
from tianshou.env import DummyVectorEnv
from tianshou.utils.net.common import Net
from tianshou.utils.net.discrete import NoisyLinear
from tianshou.utils.torch_utils import policy_within_training_step

from rlrun.core.config.schedule import value_at
from rlrun.core.config.schema import Config
from rlrun.core.seeds import Purpose, episode_seed

PRESET = "rainbow-acrobot"
TIANSHOUS_PRIORITIES = {"buffer.error_max": None, "buffer.eps": float(np.finfo(np.float32).eps)}
"""The overrides that give our buffer Tianshou's rule for priorities, which has no settings but alpha."""


def make_env(config: Config, max_steps: int | None = None) -> gym.Env:
    env = gym.make(config.env.id, max_episode_steps=max_steps)
    return gym.wrappers.RescaleObservation(env, np.float32(-1), np.float32(1))


def make_network(config: Config, env: gym.Env) -> Net:
    agent, hidden = config.dqn, config.dqn.network.hidden
    linear = partial(NoisyLinear, noisy_std=agent.noise_scale) if agent.noisy else torch.nn.Linear
    stream = {"hidden_sizes": hidden[-1:], "norm_layer": torch.nn.LayerNorm, "linear_layer": linear}
    return Net(
        state_shape=env.observation_space.shape,
        action_shape=env.action_space.n,
        hidden_sizes=hidden[:-1],
        norm_layer=torch.nn.LayerNorm,
        softmax=True,
        num_atoms=agent.head.atoms,
        dueling_param=(stream, stream),
    )


def make_algorithm(config: Config, env: gym.Env) -> RainbowDQN:
    agent, head = config.dqn, config.dqn.head
    support = {"num_atoms": head.atoms, "v_min": head.v_min, "v_max": head.v_max}
    algorithm = RainbowDQN(
        policy=C51Policy(make_network(config, env), env.action_space, **support),
        optim=TorchOptimizerFactory(
            torch.optim.Adam, lr=value_at(agent.lr, 0), eps=agent.adam_eps, fused=True
        ),
        gamma=agent.gamma,
        n_step_return_horizon=config.buffer.n_step,
        target_update_freq=agent.target.every // config.train.every,
    )
    algorithm.optim._max_grad_norm = agent.grad_clip  # RainbowDQN has no argument for it.
    return algorithm


def make_buffer(config: Config) -> PrioritizedVectorReplayBuffer:
    buffer = config.buffer
    return PrioritizedVectorReplayBuffer(
        buffer.capacity, config.env.count, alpha=buffer.alpha, beta=buffer.beta
    )


def set_beta(buffer: PrioritizedVectorReplayBuffer, config: Config, updates: int) -> None:
    first = config.buffer.beta
    buffer.set_beta(first + (1 - first) * min(updates / config.buffer.beta_steps, 1))


def _seeded_envs(config: Config, count: int, purpose: Purpose) -> DummyVectorEnv:
    envs = DummyVectorEnv([partial(make_env, config)] * count)
    envs.seed([episode_seed(config.seed, purpose, env, 0) for env in range(count)])
    return envs


def run(config: Config) -> float:
    """Train with Tianshou's collector and update, and return the last policy's mean return, without noise."""
    agent, train, episodes = config.dqn, config.train, config.eval.episodes
    torch.set_num_threads(1)
    torch.manual_seed(config.seed)
    np.random.seed(config.seed)  # Tianshou explores and samples with the global generator.
    algorithm, buffer = make_algorithm(config, make_env(config)), make_buffer(config)
    envs = _seeded_envs(config, config.env.count, Purpose.TRAIN)
    collector = Collector(algorithm, envs, buffer, exploration_noise=True)
    collector.reset()
    with policy_within_training_step(algorithm.policy):
        while collector.collect_step < train.steps:
            algorithm.policy.set_eps_training(value_at(agent.epsilon, collector.collect_step))
            collector.collect(n_step=train.every)
            if collector.collect_step > train.warmup:
                algorithm.optim._optim.param_groups[0]["lr"] = value_at(agent.lr, collector.collect_step)
                set_beta(buffer, config, algorithm._iter)
                algorithm.update(buffer, train.batch_size)
    evaluator = Collector(algorithm, _seeded_envs(config, episodes, Purpose.SELECT))
    return float(evaluator.collect(n_episode=episodes, reset_before_collect=True).returns.mean())
