"""Our defaults beside Stable-Baselines3's PPO, on tasks whose actions have too many combinations to be joint.

Ours gets the task and a length. PPO learns until its greedy policy has a mean return of `GOAL`, or for
`SECONDS` of one core. The last policies then play other episodes for their scores. Our defaults were tuned on
these tasks, with seeds from 100 up.
"""

import argparse
import logging
from collections.abc import Callable
from functools import partial
from itertools import product
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import gymnasium as gym
import numpy as np
import torch
from choices_tasks import Knobs, Switches
from stable_baselines3 import PPO

from rlrun.training import load_policy, train

Task = Callable[[], gym.Env]
Act = Callable[[Any], Any]

TASKS: dict[str, tuple[Task, int]] = {
    "8 knobs": (partial(Knobs, 8), 30_000),
    "20 knobs": (partial(Knobs, 20), 200_000),
    "14 switches": (partial(Switches, 14), 100_000),
}
"""Each task, and the length of our run on it."""
GOAL, SECONDS = -1.0, 60
_PPO_STEPS = 10_240
"""PPO is evaluated after so many steps, which are five of its rollouts."""


def mean_return(task: Task, act: Act, episodes: range) -> float:
    env, total = task(), 0.0
    for seed in episodes:
        (observation, _), ended = env.reset(seed=seed), False
        while not ended:
            observation, reward, _, ended, _ = env.step(act(observation))
            total += float(reward)
    return total / len(episodes)


def ours(task: Task, length: int, seed: int) -> tuple[Act, int]:
    """Train for the whole length, and return the last policy."""
    with TemporaryDirectory() as folder:
        train({"seed": seed, "train": {"steps": length, "threads": 1}}, out=folder, env=task)
        return load_policy(folder, "last").act, length


def ppo(task: Task, _: int, seed: int) -> tuple[Act, int]:
    model, deadline = PPO("MlpPolicy", task(), seed=seed, device="cpu"), process_time() + SECONDS

    def act(observation: np.ndarray) -> np.ndarray:
        return model.predict(observation, deterministic=True)[0]

    while process_time() < deadline and mean_return(task, act, range(10)) < GOAL:
        model.learn(_PPO_STEPS, reset_num_timesteps=False)
    return act, model.num_timesteps


def main() -> None:
    sides = {"rlrun": ours, "ppo": ppo}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--sides", nargs="+", choices=sides, default=list(sides))
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    options = parser.parse_args()
    logging.disable(logging.INFO)
    torch.set_num_threads(1)
    for name, side, seed in product(options.tasks, options.sides, options.seeds):
        (task, length), began = TASKS[name], process_time()
        act, steps = sides[side](task, length, seed)
        seconds, score = process_time() - began, mean_return(task, act, range(1_000, 1_100))
        print(
            f"{name}, {side}, seed {seed}: {score:.2f} after {steps:,} steps and {seconds:.0f} s", flush=True
        )


if __name__ == "__main__":
    main()
