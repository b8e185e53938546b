"""The time of `rl compare`, start-up included, on many runs. They are copies of one, with new scores."""

import argparse
import json
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter

import numpy as np

from rlrun.engine.storage import files as storage
from rlrun.training import train

RL = [sys.executable, "-c", "from rlrun.cli.main import main; main()"]
EVALUATIONS = 20


def write_runs(root: Path, model: Path, runs: int, groups: int, episodes: int) -> None:
    record, rng = storage.read_json(model / "run.json", "run"), np.random.default_rng(0)
    episode = next(line for line in (model / "metrics.jsonl").read_text().splitlines() if "episode/" in line)
    for number in range(runs):
        config = record["setup"]["config"].replace("seed: 0", f"seed: {number // groups}")
        config = config.replace("gamma: 0.99", f"gamma: {0.99 - 1e-5 * (number % groups):.5f}")
        returns, lines = rng.random(EVALUATIONS).cumsum().tolist(), []
        for step, value in enumerate(returns, 1):
            lines += [episode] * (episodes // EVALUATIONS)
            lines.append(json.dumps({"step": step, "time/seconds": step, "eval/return": value}))
        own = record | {"eval_return": returns[-1], "setup": record["setup"] | {"config": config}}
        storage.write_json(root / str(number) / "run.json", "run", own)
        (root / str(number) / "metrics.jsonl").write_text("\n".join(lines) + "\n")


def seconds(runs: int, *arguments: object) -> float:
    began = perf_counter()
    done = subprocess.run([*RL, "compare", *map(str, arguments), "--json"], capture_output=True, check=True)
    taken = perf_counter() - began
    assert sum(group["runs"] for group in json.loads(done.stdout)["groups"]) == runs
    return taken


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=1_000)
    parser.add_argument("--groups", type=int, nargs="+", default=[10, 100, 1_000])
    parser.add_argument("--episodes", type=int, default=3_000, help="lines in each metrics.jsonl")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    print("| Runs | Groups | Seconds | With --plot |\n|---|---|---|---|")
    for groups in options.groups:
        with TemporaryDirectory() as scratch:
            model, root = Path(scratch, "model"), Path(scratch, "runs")
            train("cartpole", ["train.steps=1100"], model)
            write_runs(root, model, options.runs, groups, options.episodes)
            plain, plotted = (
                median(seconds(options.runs, root, *flags) for _ in range(options.repeats))
                for flags in ([], ["--plot", root / "curves.png"])
            )
            print(f"| {options.runs:,} | {groups:,} | {plain:.1f} | {plotted:.1f} |", flush=True)


if __name__ == "__main__":
    main()
