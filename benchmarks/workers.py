"""Steps per second of training on many copies of CartPole: in workers, or as a vector environment.

By default there are 1 to 8 workers, each with one copy that sleeps in each step. With --vector, 256 copies
step one by one and as a vector environment, with an update every 256 steps. The runs take turns, and the
figure is the median of their speeds in the loop, which leaves out start-up and evaluation.
"""

import argparse
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import gymnasium as gym


class Slow(gym.Wrapper):
    def __init__(self, env: gym.Env, seconds: float) -> None:
        super().__init__(env)
        self.seconds = seconds

    def step(self, action: int) -> Any:
        time.sleep(self.seconds)
        return self.env.step(action)


def speed(config: dict[str, Any]) -> float:
    from rlrun.training import train  # Each worker imports this file for `Slow`, and needs none of this.

    with TemporaryDirectory() as run:
        result = train(config | {"eval": {"every": None}}, out=run)
    return result.steps / result.train_seconds


def in_workers(workers: int, steps: int, seconds: float) -> float:
    slow = {"name": f"{Path(__file__).resolve()}:Slow", "kwargs": {"seconds": seconds}, "train_only": True}
    env = {"id": "CartPole-v1", "workers": workers, "wrappers": [slow]}
    return speed({"env": env, "train": {"steps": steps}})


def in_one_process(vector: bool, steps: int) -> float:
    env = {"id": "CartPole-v1", "count": 256, "vector": vector}
    train = {"steps": steps, "every": 256, "threads": 1}
    return speed({"env": env, "agent": {"network": {"hidden": [64, 64]}}, "train": train})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workers", type=int, nargs="+", default=[1, 2, 4, 8])
    parser.add_argument("--vector", action="store_true", help="time the vector environment instead")
    parser.add_argument("--steps", type=int, help="default: 6,000, or with --vector 1,000,000")
    parser.add_argument("--sleep", type=float, default=0.005, help="seconds a step")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    runs: dict[str, Callable[[], float]]
    if options.vector:
        names = {"one by one": False, "vector": True}
        runs = {
            name: partial(in_one_process, flag, options.steps or 1_000_000) for name, flag in names.items()
        }
    else:
        steps = options.steps or 6_000
        runs = {
            f"{count} workers": partial(in_workers, count, steps, options.sleep) for count in options.workers
        }
    turns = [[run() for run in runs.values()] for _ in range(options.repeats)]
    speeds = list(zip(*turns, strict=True))
    for name, found in zip(runs, speeds, strict=True):
        ratio = median(found) / median(speeds[0])
        span = f"{min(found):,.0f} to {max(found):,.0f}"
        print(f"{name}: {median(found):,.0f} steps/s ({span}), {ratio:.1f}x")


if __name__ == "__main__":
    main()
