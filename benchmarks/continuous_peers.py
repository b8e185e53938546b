"""Stable-Baselines3's side of `continuous.py`: its SAC and PPO, with every setting at its default."""

from collections.abc import Callable
from time import process_time
from typing import Any

import gymnasium as gym
import torch
from stable_baselines3 import PPO, SAC

_ALGORITHMS = {"sac": SAC, "ppo": PPO}


def trained(algorithm: str, task: str, seed: int, seconds: float) -> tuple[Callable[[Any], Any], int]:
    """Train for `seconds` of processor time, and return the last policy and the steps that it took."""
    torch.set_num_threads(1)
    model = _ALGORITHMS[algorithm]("MlpPolicy", gym.make(task), seed=seed, device="cpu")
    deadline = process_time() + seconds
    model.learn(10**9, callback=lambda *_: process_time() < deadline)
    return lambda observation: model.predict(observation, deterministic=True)[0], model.num_timesteps
