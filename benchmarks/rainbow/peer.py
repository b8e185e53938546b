"""Tianshou's Rainbow with the settings of an rlrun config.

It is written for the preset `rainbow-acrobot`: a dueling MLP with layer norm and C51, on a rescaled task.
"""

from functools import partial

import gymnasium as gym
import numpy as np
import torch
from tianshou.algorithm import RainbowDQN
from tianshou.algorithm.modelfree.c51 import C51Policy
from tianshou.algorithm.optim import TorchOptimizerFactory
from tianshou.data import PrioritizedVectorReplayBuffer
from tianshou.utils.net.common import Net
from tianshou.utils.net.discrete import NoisyLinear

from rlrun.core.config.schedule import value_at
from rlrun.core.config.schema import Config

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
