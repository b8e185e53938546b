"""Our defaults beside Stable-Baselines3's SAC and PPO, on continuous actions, in five minutes of one core.

Every last policy plays the same episodes. Each run adds a row to the file of scores, and a run that has a row
is not made again. The defaults were tuned on `TUNED` alone, with seeds from 100 up.
"""

import argparse
import csv
from collections.abc import Callable
from itertools import product
from pathlib import Path
from time import process_time
from typing import Any

import gymnasium as gym
import numpy as np

TUNED = ("Hopper-v5", "Pendulum-v1", "InvertedPendulum-v5")
HELD_OUT = ("LunarLanderContinuous-v3", "HalfCheetah-v5")
SIDES = ("rlrun", "sac", "ppo")
SECONDS = 300
EPISODES = 20
_FIRST_TEST_SEED = 1_000_000


def mean_return(task: str, act: Callable[[Any], Any]) -> float:
    env, returns = gym.make(task), np.zeros(EPISODES)
    for episode in range(EPISODES):
        observation, _ = env.reset(seed=_FIRST_TEST_SEED + episode)
        ended = False
        while not ended:
            observation, reward, terminated, truncated, _ = env.step(act(observation))
            returns[episode] += float(reward)
            ended = terminated or truncated
    return float(returns.mean())


def trained(side: str, task: str, seed: int) -> tuple[Callable[[Any], Any], int]:
    """Import one side alone, so that ours runs without Stable-Baselines3."""
    if side == "rlrun":
        import continuous_ours

        return continuous_ours.trained(task, seed)
    import continuous_peers

    return continuous_peers.trained(side, task, seed, SECONDS)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=TUNED + HELD_OUT)
    parser.add_argument("--sides", nargs="+", choices=SIDES, default=SIDES)
    parser.add_argument("--seeds", type=int, default=3, help="seeds 0 to N-1")
    parser.add_argument("--scores", type=Path, default=Path(__file__).parent / "scores" / "continuous.csv")
    options = parser.parse_args()
    if not options.scores.exists():
        options.scores.write_text("task,side,seed,steps,seconds,return\n")
    for seed, task, side in product(range(options.seeds), options.tasks, options.sides):
        if [task, side, str(seed)] in [row[:3] for row in csv.reader(options.scores.open())]:
            continue
        began = process_time()
        act, steps = trained(side, task, seed)
        row = task, side, seed, steps, round(process_time() - began), round(mean_return(task, act), 1)
        with options.scores.open("a") as file:
            print(*row, sep=",", file=file)


if __name__ == "__main__":
    main()
