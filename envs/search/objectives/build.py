"""Builds the function that scores a trial's parameters, from `env.objective`."""

import inspect
import shlex
from collections.abc import Callable, Generator
from contextlib import closing, suppress
from copy import deepcopy
from functools import partial
from os.path import realpath
from threading import Event
from typing import Any

import numpy as np

from ....core.config.fields import shown
from ....core.config.loader import code_references
from ....core.errors import ConfigError, CutOff, RunError
from ....core.usercode.code import UserCode
from ..section.env import SearchEnv
from ..space import Params
from ..trials.outcomes import Objective, Report
from ..trials.trial import MAX_SCORE
from .command import Command
from .functions import FUNCTIONS
from .printed_scores import PrintedScore


def build_objective(
    config: SearchEnv, code: UserCode, stop: Event, train: Objective | None = None
) -> Objective:
    """Return the function that scores a trial. `train` is the one that trains a `config` objective.

    It raises `CutOff` if `stop` ends it early, and any other error if its trial fails.
    """
    objective = config.objective
    if objective.builtin:
        function = partial(_builtin, objective.builtin)
    elif objective.python:
        function = partial(_call, _users_function(objective.python, code))
    else:
        function = train or Command(config, stop)

    def score(params: Params, report: Report) -> float:
        def on_report(value: Any) -> None:
            with suppress(RunError):  # Without pruning, a report that is no score would not fail the trial.
                if config.prune:
                    report(_as_score(value))

        try:
            return _as_score(function(deepcopy(params), on_report))
        except BaseException:
            if stop.is_set():  # Ctrl-C also reaches whatever process a function has started.
                raise CutOff from None
            raise

    return score


def programs_of(config: SearchEnv) -> list[str]:
    """Name the objective's command, and the cluster that its trials run on."""
    objective = config.objective
    found = [f"its trials on the Dask cluster at {config.cluster}"] if config.cluster else []
    if objective.command:
        words = shlex.join(word if word.isprintable() else repr(word) for word in objective.command)
        found.insert(0, f"the command `{words}` in {realpath(objective.folder or '.')}")
    return found


def import_code(config: SearchEnv, code: UserCode) -> None:
    """Import the search's stored files here too, so that a fault or an edit of theirs is told of once."""
    for reference in code_references({"env": config.model_dump()}):
        if reference.partition("/")[0] in code.stored:
            code.module("env.objective", reference)


def _as_score(value: Any) -> float:
    try:
        score = float(value.item() if hasattr(value, "item") else value)
    except (TypeError, ValueError, OverflowError, RuntimeError):
        raise RunError(f"the objective must return one number, not {shown(value)}") from None
    if not abs(score) < MAX_SCORE:
        raise RunError(f"the score is {score}, and must be a finite number below {MAX_SCORE:g} in size")
    return value if isinstance(value, PrintedScore) else score


def _builtin(name: str, params: Params, report: Callable[[Any], object]) -> float:
    return FUNCTIONS[name](np.array([*params.values()], float))


def _call(function: Callable[[Params], Any], params: Params, report: Callable[[Any], object]) -> Any:
    """Return what a function returns. A generator's yields are reports, and the last is its default score."""
    if not isinstance(result := function(params), Generator):
        return result
    latest = None
    with closing(result):
        while True:
            try:
                latest = next(result)
            except StopIteration as end:
                return latest if end.value is None else end.value
            report(latest)


def _users_function(reference: str, code: UserCode) -> Callable[[Params], Any]:
    function = code.load("env.objective.python", reference)
    try:
        inspect.signature(function).bind({})
    except TypeError as error:
        problem = f"it must take one argument, a dict of the parameters: {error}."
        raise ConfigError("env.objective.python", problem) from None
    return function
