"""`env.kind: logs` against simulators that know the truth: the policies, the estimates, and a million rows.

Each table has a seed of its own, which is also its run's. Reported figures use seeds from 0.
"""

import argparse
import copy
import json
import logging
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory
from time import process_time
from typing import Any

import numpy as np
import polars as pl

from rlrun.training import load_policy, train

from .simulators import TASKS, Columns, Task

_RL = "from rlrun.cli.main import main; main()"


def chooser(policy: Any, task: Task) -> Callable[[Columns], np.ndarray]:
    """Return a policy as a function of whole columns, which skips its row-by-row checks for speed."""
    categories = json.loads((policy.path.parents[1] / "run.json").read_text())["labels"]["columns"]
    numbers = np.array([task.actions.index(action) for action in policy.actions])

    def choose(state: Columns) -> np.ndarray:
        columns = [
            state[title][:, None] == each if each else state[title] for title, each in categories.items()
        ]
        batches = np.array_split(np.column_stack(columns).astype("float32"), len(columns[0]) // 1000 + 1)
        return numbers[np.concatenate([policy._values(batch).argmax(1) for batch in batches])]

    return choose


def trial(task: Task, seed: int) -> dict[str, Any]:
    with TemporaryDirectory() as scratch:
        pl.DataFrame(task.table(seed)).write_csv(path := Path(scratch, "table.csv"))
        began = process_time()
        result = train(task.config(path), [f"seed={seed}", "train.threads=1"], Path(scratch, "run"))
        seconds, choose = process_time() - began, chooser(load_policy(result.run_dir), task)
    found = vars(result.estimate) | {"seconds": seconds, "step": result.best_step}
    found["truth"] = task.value(choose, episodes=10_000)
    return found | ({"month": task.value(choose, 1.0, 50_000)} if task is TASKS["shop"] else {})


def report(name: str, trials: list[dict[str, Any]]) -> str:
    of = {key: np.array([each[key] for each in trials]) for key in trials[0] if key != "doubts"}
    errors, holds = (
        np.abs(of["mean_return"] / of["truth"] - 1),
        (of["low"] <= of["truth"]) & (of["truth"] <= of["high"]),
    )
    width = np.median((of["high"] - of["low"]) / 2 / np.abs(of["truth"]))
    lines = [
        f"{name}, {len(trials)} tables, {np.median(of['seconds']):.1f} s of CPU a run",
        f"  true return {of['truth'].mean():.2f}, estimate {of['mean_return'].mean():.2f}, "
        f"logs {of['logged_return'].mean():.2f}",
        f"  median error {np.median(errors):.1%}, largest {errors.max():.1%}, {sum(errors <= 0.1)} in 10%",
        f"  {holds.sum()} intervals hold the truth, with a median half-width of {width:.0%}",
        f"  {of['improves'].sum()} claim a gain, {sum(bool(each['doubts']) for each in trials)} have doubts",
        *([f"  a month earns {of['month'].round(2).tolist()}"] if "month" in of else []),
    ]
    return "\n".join(lines)


def million(name: str) -> str:
    """Train on a million rows in a process of its own, whose CPU time and memory are measured."""
    task = copy.copy(TASKS[name])
    task.episodes = -(-1_000_000 // task.steps)
    with TemporaryDirectory() as scratch:
        pl.DataFrame(task.table(0)).write_csv(path := Path(scratch, "table.csv"))
        (config := Path(scratch, "config.yaml")).write_text(json.dumps(task.config(path)))
        command = [sys.executable, "-c", _RL, "train", str(config), "--out", f"{scratch}/run"]
        _, status, usage = os.wait4(subprocess.Popen(command).pid, 0)
        assert not status
        truth = task.value(chooser(load_policy(f"{scratch}/run"), task))
    seconds, size = usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e9
    return f"{name}, a million rows: {seconds:.0f} s of CPU and {size:.2f} GB, true return {truth:.2f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--tables", type=int, default=20)
    parser.add_argument("--first", type=int, default=0, help="The first seed. Tune from 100.")
    parser.add_argument("--million", action="store_true", help="Time one table of a million rows instead.")
    given = parser.parse_args()
    logging.disable(logging.INFO)
    seeds = range(given.first, given.first + given.tables)
    for name in given.tasks:
        trials = (trial(TASKS[name], seed) for seed in seeds)
        print(million(name) if given.million else report(name, list(trials)), flush=True)


if __name__ == "__main__":
    main()
