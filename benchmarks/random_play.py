"""The mean return of random actions on each task of a suite, which is the poor score of its `reference`."""

import argparse
from statistics import fmean, stdev

import gymnasium as gym

from rlrun.envs.gym.suites import register_suite
from rlrun.experiments.sweeps.tasks import TaskFile


def random_return(env: gym.Env, seed: int) -> float:
    env.reset(seed=seed)
    env.action_space.seed(seed)
    total, has_ended = 0.0, False
    while not has_ended:
        _, reward, terminated, truncated, _ = env.step(env.action_space.sample())
        total, has_ended = total + float(reward), terminated or truncated
    return total


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=["classic", "minatar"])
    parser.add_argument("--episodes", type=int, default=200)
    options = parser.parse_args()
    for name, layer in TaskFile.read(options.suite).layers.items():
        register_suite(env_id := layer.tree["env"]["id"])
        env = gym.make(env_id)
        returns = [random_return(env, seed) for seed in range(options.episodes)]
        print(f"{name:14} {fmean(returns):8.2f}, standard error {stdev(returns) / len(returns) ** 0.5:.2f}")


if __name__ == "__main__":
    main()
