"""The search's regret beside that of Optuna's samplers, on tasks that it was not tuned on.

Each search adds a row to the file of scores, and a search that has a row there is not run again.
"""

import argparse
import csv
import logging
from itertools import product
from pathlib import Path

import numpy as np

from . import held_out, tables, tuned
from .methods import TRIALS, regrets

HELD_OUT = {"Held-out functions": [*held_out.NAMES], "Held-out tables": [*tables.HELD_OUT]}
TUNED = {"Tuned tasks": [*tuned.SPACES_AND_MINIMA, *tables.TUNED]}
BUDGETS = (30, TRIALS)
RESAMPLES = 2_000


def measured(methods: list[str], names: list[str], seeds: int, file: Path) -> dict[str, np.ndarray]:
    """Return each method's regrets as [tasks, seeds, budgets], and run the searches that `file` lacks."""
    if not file.exists():
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"method,task,seed,{','.join(f'regret_{trials}' for trials in BUDGETS)}\n")
    _, *rows = csv.reader(file.read_text().splitlines())
    known = {(method, name, int(seed)): values for method, name, seed, *values in rows}
    for seed, name, method in product(range(seeds), names, methods):
        if (key := (method, name, seed)) not in known:
            curve = regrets(*key)
            known[key] = [f"{curve[trials - 1]:.6g}" for trials in BUDGETS]
            with file.open("a") as table:
                print(*key, *known[key], sep=",", file=table)
    return {
        method: np.array([[known[method, name, seed] for seed in range(seeds)] for name in names], float)
        for method in methods
    }


def ratios(found: dict[str, np.ndarray], peer: str) -> np.ndarray:
    """Return our median regret over the peer's, as [tasks, budgets].

    Both get a hundredth of random search's regret added, so that digits that nobody needs earn nothing.
    """
    ours, theirs, random = (np.median(found[method], 1) for method in ("rlrun", peer, "Random"))
    return (ours + random / 100) / (theirs + random / 100)


def summary(found: dict[str, np.ndarray], peer: str) -> list[str]:
    """Describe the ratios' geometric mean at each budget, with a 95% interval that resamples the seeds."""
    rng, (tasks, seeds, _) = np.random.default_rng(0), found[peer].shape
    means = []
    for drawn in rng.integers(seeds, size=(RESAMPLES, tasks, seeds, 1)):
        resampled = {method: np.take_along_axis(values, drawn, 1) for method, values in found.items()}
        means.append(np.exp(np.log(ratios(resampled, peer)).mean(0)))
    return [
        f"{np.exp(np.log(column).mean()):.2f} ({low:.2f} to {high:.2f}), behind on {(column > 1).sum()}"
        for column, low, high in zip(
            ratios(found, peer).T, *np.percentile(means, [2.5, 97.5], 0), strict=True
        )
    ]


def report(title: str, names: list[str], found: dict[str, np.ndarray]) -> None:
    print(f"\n{title}: the median regret after {TRIALS} trials, and in brackets after {BUDGETS[0]}\n")
    print(f"| Task | {' | '.join(found)} |\n|{'---|' * (len(found) + 1)}")
    for row, name in enumerate(names):
        cells = ("{1:.3g} ({0:.3g})".format(*np.median(values[row], 0)) for values in found.values())
        print(f"| {name} | {' | '.join(cells)} |")
    print()
    for peer in list(found)[1:]:
        for trials, text in zip(BUDGETS, summary(found, peer), strict=True):
            print(f"Ours as a share of {peer}'s, after {trials} trials: {text}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--tuned", action="store_true", help="use the tasks that it was tuned on")
    parser.add_argument("--gp", action="store_true", help="add Optuna's GPSampler, which is slow")
    parser.add_argument("--seeds", type=int, default=10, help="seeds 0 to N-1")
    parser.add_argument("--scores", type=Path, default=Path("runs/search.csv"))
    options = parser.parse_args()
    logging.getLogger("rlrun").setLevel(logging.ERROR)
    methods = ["rlrun", *["GP"] * options.gp, "TPE", "Random"]
    for title, names in (TUNED if options.tuned else HELD_OUT).items():
        report(title, names, measured(methods, names, options.seeds, options.scores))


if __name__ == "__main__":
    main()
