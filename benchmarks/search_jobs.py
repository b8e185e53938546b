"""A search as a job: trials side by side, pruning on the digits example, and the time to choose a trial."""

import csv
import json
import logging
import shutil
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import search_tasks
from search import EARLY, PEERS, TRIALS, scores_in
from trials import parser

from rlrun.training import train

DIGITS = Path(__file__).parents[1] / "examples" / "digits" / "config.yaml"
TIMED_TRIALS, SLEEP_SECONDS = 40, 0.5
SLEEPER = """
import time
from search_tasks import {name}

def score(params):
    time.sleep({seconds})
    return {name}(params)
"""


def sleeping(name: str, seconds: float, trials: int, count: int, seed: int) -> tuple[float, np.ndarray]:
    """Return a search's wall time, start-up included, and its regret after each trial."""
    task = search_tasks.task(name)
    with TemporaryDirectory() as folder:
        (file := Path(folder, "sleeper.py")).write_text(SLEEPER.format(seconds=seconds, name=name))
        shutil.copy(search_tasks.__file__, folder)
        env = {"objective": {"python": f"{file}:score"}, "space": task.space, "trials": trials}
        began, run = time.perf_counter(), Path(folder, "run")
        train({"seed": seed, "env": {"kind": "search", "count": count, **env}}, out=run)
        return time.perf_counter() - began, np.minimum.accumulate(scores_in(run)) - task.minimum


def speed(options: Any) -> None:
    one, four = (sleeping("hartmann4", SLEEP_SECONDS, TIMED_TRIALS, count, 0)[0] for count in (1, 4))
    print(f"One at a time: {one:.1f} s. Four: {four:.1f} s, or {four / one:.2f} of that.")


def regret(options: Any) -> None:
    found, ends = [], [EARLY - 1, TRIALS - 1]
    for name in search_tasks.FUNCTION_NAMES:
        one, four = (
            np.median([sleeping(name, seconds, TRIALS, count, seed)[1] for seed in options.seeds], 0)[ends]
            for count, seconds in ((1, 0), (4, 0.15))
        )
        random = np.minimum.accumulate([PEERS["Random"](name, seed) for seed in options.seeds], 1)
        found.append([one, four, (np.median(random, 0)[ends] - search_tasks.task(name).minimum) / 100])
        print(f"{name}, after {EARLY} and {TRIALS} trials: {one}, and four at a time {four}", flush=True)
    one, four, floor = np.swapaxes(found, 0, 1)
    for label, added in (("as they are", 0), ("with a hundredth of random search's added", floor)):
        ratios = np.exp(np.log((four + added) / (one + added)).mean(0))
        print(f"The geometric mean of the ratios, {label}: {ratios.round(2)}")


def pruning(options: Any) -> None:
    found = np.zeros((len(options.seeds), 2, 3))
    for row, seed in zip(found, options.seeds, strict=True):
        for prune in (False, True):
            with TemporaryDirectory() as run:
                best = train(DIGITS, {"seed": seed, "env.prune": prune}, run).best_score
                trials = [json.loads(file.read_text())["trial"] for file in Path(run).glob("trials/*.json")]
            folds = sum(len(trial["reports"]) or 10 for trial in trials)
            row[int(prune)] = best, folds, sum(trial["seconds"] for trial in trials)
        print(
            f"seed {seed}: score, folds and seconds {row[0].round(4)}, and with pruning {row[1].round(4)}",
            flush=True,
        )
    print(f"means: {found.mean(0).round(4).tolist()}")


def choosing(options: Any, size: int = 20, known: int = 1_000) -> None:
    """Time all that happens between two calls of a free objective: learning, choosing and writing files."""
    space, points = search_tasks.cube(size, -4, 6), np.random.default_rng(0).uniform(-4, 6, (known, size))
    with TemporaryDirectory() as folder:
        table, run = Path(folder, "known.csv"), Path(folder, "run")
        with table.open("w", newline="") as file:
            rows = [[*point, search_tasks.rastrigin(dict(enumerate(point)))] for point in points]
            csv.writer(file).writerows([[*space, "score"], *rows])
        objective = {"python": f"{search_tasks.__file__}:rastrigin"}
        train(
            {
                "env": {
                    "kind": "search",
                    "objective": objective,
                    "space": space,
                    "burn_in": table,
                    "trials": 130,
                }
            },
            out=run,
        )
        lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
        gaps = np.diff([0, *(line["time/seconds"] for line in lines if "episode/return" in line)])
    print(f"{np.median(gaps):.2f} s a trial, {gaps.max():.2f} s at most")


if __name__ == "__main__":
    works = {work.__name__: work for work in (speed, regret, pruning, choosing)}
    arguments = parser(__doc__, seeds=8)
    arguments.add_argument("work", choices=works)
    logging.getLogger("rlrun").setLevel(logging.ERROR)
    works[(given := arguments.parse_args()).work](given)
