"""A search's median regret, beside Optuna's `GPSampler`, its TPE and random search."""

import csv
import json
import logging
import warnings
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import search_tasks
from trials import in_processes, parser

from rlrun.training import train

TRIALS, EARLY = 100, 30


def ours(name: str, seed: int, overrides: tuple[str, ...] = ()) -> list[float]:
    objective = {"python": f"{search_tasks.__file__}:{name}"}
    env = {"kind": "search", "trials": TRIALS, "objective": objective, "space": search_tasks.task(name).space}
    logging.getLogger("rlrun").setLevel(logging.ERROR)
    with TemporaryDirectory() as run:
        train({"seed": seed, "env": env}, overrides, run)
        return scores_in(Path(run))


def scores_in(run: Path) -> list[float]:
    with (run / "trials.csv").open(encoding="utf-8-sig") as table:
        return [float(row["score"]) for row in csv.DictReader(table)]


def with_optuna(sampler: str, name: str, seed: int) -> list[float]:
    import optuna
    import torch

    def suggest(trial: optuna.Trial, key: str, each: dict[str, Any]) -> Any:
        if "choices" in each:
            return trial.suggest_categorical(key, each["choices"])
        draw = trial.suggest_int if each.get("type") == "int" else trial.suggest_float
        return draw(key, each["low"], each["high"], log=each.get("log", False))

    torch.set_num_threads(1)
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    space, objective = search_tasks.task(name).space, getattr(search_tasks, name)
    with warnings.catch_warnings(action="ignore"):
        study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))
        study.optimize(
            lambda trial: objective({key: suggest(trial, key, space[key]) for key in space}), TRIALS
        )
    return [trial.value for trial in study.trials]


PEERS = {name: partial(with_optuna, f"{name}Sampler") for name in ("Random", "TPE", "GP")}


def scores_of(method: str, name: str, seed: int, options: Any) -> list[float]:
    """Return each trial's score. A peer's are kept in `--cache`, since `GPSampler` takes most of the time."""
    if method not in PEERS:
        return ours(name, seed, tuple(options.set))
    if not (file := options.cache / f"{method}-{name}-{seed}.json").exists():
        file.write_text(json.dumps(PEERS[method](name, seed)))
    return json.loads(file.read_text())


def main() -> None:
    arguments = parser(__doc__, seeds=8)
    arguments.add_argument("--cache", type=Path, default=Path("runs/search-peers"))
    arguments.add_argument(
        "--set", nargs="+", default=[], metavar="KEY=VALUE", help="overrides of our search"
    )
    options, methods, names = arguments.parse_args(), ["rlrun", *PEERS], search_tasks.NAMES
    options.cache.mkdir(parents=True, exist_ok=True)
    scores = list(in_processes(scores_of, product(methods, names, options.seeds, [options]), options.jobs))
    best = np.minimum.accumulate(scores, 1)[:, [EARLY - 1, -1]].reshape(len(methods), len(names), -1, 2)
    minima = np.array([search_tasks.task(name).minimum for name in names])
    regrets = dict(zip(methods, np.median(best, 2) - minima[:, None], strict=True))
    print(f"| Task | {' | '.join(methods)} |\n|{'---|' * (len(methods) + 1)}")
    for row, name in enumerate(names):
        print(
            f"| {name} | {' | '.join('{1:.3g} ({0:.3g})'.format(*each[row]) for each in regrets.values())} |"
        )
    floor = regrets["Random"] / 100
    for peer in ("GP", "TPE"):
        ratios = (regrets["rlrun"] + floor) / (regrets[peer] + floor)
        for trials, column in zip((EARLY, TRIALS), ratios.T, strict=True):
            behind = [f"{name} ({ratio:.1f})" for name, ratio in zip(names, column, strict=True) if ratio > 2]
            mean = np.exp(np.log(column).mean())
            print(
                f"After {trials} trials: {mean:.2f} of {peer}'s. Over twice: {', '.join(behind) or 'none'}."
            )


if __name__ == "__main__":
    main()
