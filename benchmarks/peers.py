"""Stable-Baselines3 with every setting at its default, on a file of tasks that `rl sweep --tasks` takes.

DQN gets each task's steps. SAC and PPO get a time instead. The last policy then plays the task's episodes.
"""

import argparse
from itertools import product
from pathlib import Path
from time import process_time
from typing import Any

import gymnasium as gym
import numpy as np
import torch
import yaml
from stable_baselines3 import DQN, PPO, SAC
from stable_baselines3.common.base_class import BaseAlgorithm

from rlrun.envs.gym.suites import register_suite

ALGORITHMS = {"dqn": DQN, "sac": SAC, "ppo": PPO}
_FIRST_TEST_SEED = 1_000_000


def make(env_id: str) -> gym.Env:
    """Make a task, with the least wrapping that `MlpPolicy` needs."""
    register_suite(env_id)
    env = gym.make(env_id)
    if env_id.startswith("MiniGrid"):
        from minigrid.wrappers import ImgObsWrapper

        return gym.wrappers.FlattenObservation(ImgObsWrapper(env))
    is_tuple = isinstance(env.observation_space, gym.spaces.Tuple)
    return gym.wrappers.FlattenObservation(env) if is_tuple else env


def trained(algorithm: str, task: dict[str, Any], seed: int, seconds: float) -> BaseAlgorithm:
    model = ALGORITHMS[algorithm]("MlpPolicy", make(task["env"]["id"]), seed=seed, device="cpu")
    if algorithm == "dqn":
        return model.learn(task["train"]["steps"])
    deadline = process_time() + seconds
    return model.learn(10**9, callback=lambda *_: process_time() < deadline)


def mean_return(model: BaseAlgorithm, task: dict[str, Any]) -> float:
    env, returns = make(task["env"]["id"]), np.zeros(task["eval"]["episodes"])
    if max_steps := task["eval"].get("max_steps"):
        env = gym.wrappers.TimeLimit(env, max_steps)
    for episode in range(len(returns)):
        observation, _ = env.reset(seed=_FIRST_TEST_SEED + episode)
        ended = False
        while not ended:
            action, _ = model.predict(observation, deterministic=True)
            observation, reward, terminated, truncated, _ = env.step(action if action.ndim else int(action))
            returns[episode] += float(reward)
            ended = terminated or truncated
    return float(returns.mean())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", type=Path, help="a file of tasks")
    parser.add_argument("algorithms", nargs="+", choices=ALGORITHMS)
    parser.add_argument("--only", nargs="+", metavar="TASK", help="default: all of the file's tasks")
    parser.add_argument("--seeds", type=int, default=3, help="seeds 0 to N-1")
    parser.add_argument("--seconds", type=float, default=300, help="the processor time of SAC and PPO")
    options = parser.parse_args()
    tasks = yaml.safe_load(options.tasks.read_text())
    torch.set_num_threads(1)
    for name, algorithm, seed in product(options.only or tasks, options.algorithms, range(options.seeds)):
        model = trained(algorithm, tasks[name], seed, options.seconds)
        found = f"{mean_return(model, tasks[name]):.3f} after {model.num_timesteps:,} steps"
        print(f"{name}, {algorithm}, seed {seed}: {found}", flush=True)


if __name__ == "__main__":
    main()
