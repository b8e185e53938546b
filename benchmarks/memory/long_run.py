"""A process's memory at the end of a run ten times as long as its preset, against when its buffer filled.

Each figure is the median over a stretch as long as the preset, with logs and checkpoints but no evaluation.
"""

from statistics import median
from tempfile import TemporaryDirectory

import psutil

from rlrun.core.config.loader import load_config
from rlrun.training import Progress, train

TIMES = 10


def report(preset: str, overrides: list[str]) -> None:
    config, megabytes = load_config(preset, overrides), {}
    length, steps = config.train.steps, TIMES * config.train.steps

    def watch(progress: Progress) -> None:
        megabytes.setdefault(progress.steps, psutil.Process().memory_info().rss / 1e6)

    def over_stretch(first: int) -> float:
        return median(size for step, size in megabytes.items() if first <= step < first + length)

    overrides = [each for each in overrides if not each.startswith("train.steps=")]
    overrides += [f"train.steps={steps}", "train.stop_at=null", "train.threads=1", "eval.every=null"]
    with TemporaryDirectory() as run:
        train(preset, overrides, run, on_progress=watch)
    early, late = over_stretch(config.buffer.capacity), over_stretch(steps - length)
    print(f"{preset}, {steps:,} steps: {early:.0f} MB with a full buffer, and {late:.0f} MB at the end")
