"""Our side of `continuous.py`, which gets a task's id and a length, and no other setting."""

import logging
from collections.abc import Callable
from tempfile import TemporaryDirectory
from typing import Any

from rlrun.training import load_policy, train

STEPS = {
    "Hopper-v5": 700_000,
    "Pendulum-v1": 200_000,
    "InvertedPendulum-v5": 200_000,
    "LunarLanderContinuous-v3": 500_000,
    "HalfCheetah-v5": 500_000,
}
"""Lengths that fit in the time, fixed beforehand from each task's speed. The time includes evaluations."""


def trained(task: str, seed: int) -> tuple[Callable[[Any], Any], int]:
    """Return the last policy and the steps that it took."""
    logging.getLogger("rlrun").setLevel(logging.ERROR)
    config = {"seed": seed, "env": {"id": task}, "train": {"steps": STEPS[task]}}
    with TemporaryDirectory() as folder:
        result = train(config, ["train.threads=1", "train.device=cpu"], folder)
        return load_policy(folder, "last").act, result.steps
