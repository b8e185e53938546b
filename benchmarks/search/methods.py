"""Runs one search of a task, with rlrun or with one of Optuna's samplers. All keep their defaults."""

import csv
import warnings
from pathlib import Path
from tempfile import TemporaryDirectory
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from rlrun.training import train

from . import held_out, tables, tuned

TRIALS = 100


class Task(NamedTuple):
    module: ModuleType
    """Holds the objective, under the task's name."""
    name: str
    space: dict[str, dict[str, Any]]
    minimum: float


def _task(name: str, seed: int) -> Task:
    if name in held_out.NAMES:
        return Task(held_out, name, held_out.space(name, seed), 0)
    if name in tuned.SPACES_AND_MINIMA:
        return Task(tuned, name, *tuned.SPACES_AND_MINIMA[name])
    space, scores = tables.space_and_scores(name)
    return Task(tables, name, space, min(scores.values()))


def _ours(task: Task, seed: int) -> list[float]:
    objective = {"python": f"{task.module.__file__}:{task.name}"}
    env = {"kind": "search", "trials": TRIALS, "objective": objective, "space": task.space}
    with TemporaryDirectory() as run:
        train({"seed": seed, "env": env}, out=run)
        with Path(run, "trials.csv").open(encoding="utf-8-sig") as table:
            return [float(row["score"]) for row in csv.DictReader(table)]


def _optunas(sampler: str, task: Task, seed: int) -> list[float]:
    import optuna

    def suggest(trial: optuna.Trial, key: str, keys: dict[str, Any]) -> Any:
        if "choices" in keys:
            return trial.suggest_categorical(key, keys["choices"])
        draw = trial.suggest_int if keys.get("type") == "int" else trial.suggest_float
        return draw(key, keys["low"], keys["high"], log=keys.get("log", False))

    def objective(trial: optuna.Trial) -> float:
        params = {key: suggest(trial, key, keys) for key, keys in task.space.items()}
        return getattr(task.module, task.name)(params)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        study = optuna.create_study(sampler=getattr(optuna.samplers, f"{sampler}Sampler")(seed=seed))
        study.optimize(objective, TRIALS)
    return [trial.value for trial in study.trials]


def regrets(method: str, name: str, seed: int) -> np.ndarray:
    """Return how far the best score so far is from the minimum, after each trial."""
    task = _task(name, seed)
    scores = _ours(task, seed) if method == "rlrun" else _optunas(method, task, seed)
    return np.minimum.accumulate(scores) - task.minimum
