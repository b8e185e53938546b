"""A search as a job: trials side by side, pruning on the digits example, and the time to choose a trial."""

import csv
import json
import logging
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import search_tasks
from trials import parser

from rlrun.training import train

DIGITS = Path(__file__).parents[1] / "examples" / "digits" / "config.yaml"
SLEEPING_TRIALS, SLEEP_SECONDS = 40, 1.0
SLEEPER = """
import time
import numpy as np
from rlrun.envs.search.functions import FUNCTIONS

def score(params):
    time.sleep({seconds})
    return FUNCTIONS[{name!r}](np.array([*params.values()]))
"""


def sleeping(name: str, seconds: float, count: int, seed: int) -> tuple[float, float]:
    """Return a search's wall time, start-up included, and its regret."""
    task = search_tasks.task(name)
    with TemporaryDirectory() as folder:
        (file := Path(folder, "sleeper.py")).write_text(SLEEPER.format(seconds=seconds, name=name))
        env = {"objective": {"python": f"{file}:score"}, "space": task.space, "trials": SLEEPING_TRIALS}
        began = time.perf_counter()
        result = train(
            {"seed": seed, "env": {"kind": "search", "count": count, **env}}, out=Path(folder, "run")
        )
    return time.perf_counter() - began, result.best_score - task.minimum


def parallel(options: Any) -> None:
    (one, _), (four, _) = (sleeping("hartmann4", SLEEP_SECONDS, count, 0) for count in (1, 4))
    print(
        f"{SLEEPING_TRIALS} trials of {SLEEP_SECONDS:g} s: {one:.1f} s, and {four:.1f} s by fours: {four / one:.2f}"
    )
    for name in search_tasks.FUNCTIONS:
        one = np.median([sleeping(name, 0, 1, seed)[1] for seed in options.seeds])
        four = np.median([sleeping(name, 0.1, 4, seed)[1] for seed in options.seeds])
        print(f"{name}: median regret {one:.3g}, and {four:.3g} by fours: {four / one:.2f}", flush=True)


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
    print(
        f"{size} parameters, {known:,} known trials: {np.median(gaps):.2f} s a trial, {gaps.max():.2f} s at most"
    )


if __name__ == "__main__":
    works = {work.__name__: work for work in (parallel, pruning, choosing)}
    arguments = parser(__doc__, seeds=8)
    arguments.add_argument("work", choices=works)
    logging.getLogger("rlrun").setLevel(logging.ERROR)
    works[(given := arguments.parse_args()).work](given)
