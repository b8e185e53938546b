"""Whole runs of our Rainbow and of Tianshou's on the preset `rainbow-acrobot`, with and without noisy layers.

A run's score is the mean return of its last policy. See docs/rainbow.md.
"""

import argparse
import logging
from collections.abc import Callable
from functools import partial
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import rainbow_peer
from rainbow_peer import PRESET, TIANSHOUS_PRIORITIES

from rlrun.core.config.loader import load_config
from rlrun.experiments.analysis.statistics import estimate_iqm
from rlrun.training import train

Overrides = dict[str, Any]

PLAIN = {"agent.exploration.kind": "epsilon", "train.steps": 24_000}
"""Tianshou has no ez-greedy, so both sides do without it."""
SOLVED = -150
"""A score above this counts as solved. A policy that never reaches the goal scores -500."""


def ours(overrides: Overrides, **further: Any) -> float:
    with TemporaryDirectory() as folder:
        return train(PRESET, overrides | further | {"eval.every": None}, folder).eval_return


def tianshou(overrides: Overrides) -> float:
    return rainbow_peer.run(load_config(PRESET, overrides))


AGENTS: dict[str, Callable[[Overrides], float]] = {
    "preset": ours,
    "matched": partial(ours, **TIANSHOUS_PRIORITIES),
    "tianshou": tianshou,
}
"""`matched` is the preset with Tianshou's rule for priorities, so that the two have equal settings."""


def row(name: str, noisy: bool, scores: np.ndarray) -> str:
    value, low, high = estimate_iqm([scores])
    interval = "" if low is None else f" [{low:.0f}, {high:.0f}]"
    solved, each = f"{(scores > SOLVED).sum()} of {len(scores)}", " ".join(f"{x:.0f}" for x in scores)
    return f"| {name} | {'yes' if noisy else 'no'} | {value:.0f}{interval} | {solved} | {each} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--agents", nargs="+", choices=AGENTS, default=list(AGENTS))
    parser.add_argument("--noisy", nargs="+", choices=["yes", "no"], default=["yes", "no"])
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--first-seed", type=int, default=10, help="presets are tuned on 100 and up")
    options = parser.parse_args()
    logging.getLogger("rlrun").setLevel(logging.ERROR)  # Each run that fails would log its diagnosis.
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    print("| Agent | Noisy layers | IQM [95%] | Solved | Each seed |\n" + "|---" * 5 + "|")
    for name in options.agents:
        for noisy in (word == "yes" for word in options.noisy):
            scores = [AGENTS[name](PLAIN | {"seed": seed, "agent.noisy": noisy}) for seed in seeds]
            print(row(name, noisy, np.array(scores)), flush=True)


if __name__ == "__main__":
    main()
