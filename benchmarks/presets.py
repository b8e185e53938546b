"""Trains presets on several seeds, and counts the last policies that reach a bar on 100 new episodes."""

import argparse
import logging
from statistics import median
from tempfile import TemporaryDirectory

import gymnasium as gym

from rlrun.core.config.loader import load_config
from rlrun.training import evaluate, train

EPISODES = 100


def last_score(preset: str, seed: int, overrides: list[str]) -> float:
    with TemporaryDirectory() as folder:
        train(preset, [f"seed={seed}", *overrides], folder)
        return evaluate(folder, "last", EPISODES, seed).mean_return


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="+")
    parser.add_argument("--seeds", type=int, default=5, help="how many")
    parser.add_argument("--first", type=int, default=0, help="the first seed; presets are tuned from 100 up")
    parser.add_argument("--bar", type=float, help="default: the return that Gymnasium calls solved")
    parser.add_argument("--set", nargs="+", default=[], metavar="KEY=VALUE")
    options = parser.parse_args()
    logging.getLogger("rlrun").setLevel(logging.ERROR)
    seeds = range(options.first, options.first + options.seeds)
    bars = dict.fromkeys(options.presets, options.bar)
    for preset in options.presets if options.bar is None else ():
        spec = gym.registry.get(load_config(preset, options.set).env.id)
        if spec is None or spec.reward_threshold is None:
            parser.error(f"Gymnasium has no bar for the task of {preset}. Give --bar.")
        bars[preset] = spec.reward_threshold
    print("| Preset | Bar | Seeds that reach it | Median | Lowest |\n|---|---|---|---|---|")
    for preset, bar in bars.items():
        scores = [last_score(preset, seed, options.set) for seed in seeds]
        reached = f"{sum(score >= bar for score in scores)} of {len(scores)}"
        print(f"| `{preset}` | {bar:g} | {reached} | {median(scores):.1f} | {min(scores):.1f} |", flush=True)


if __name__ == "__main__":
    main()
