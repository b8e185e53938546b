"""Reads burn-in: trials that the user already has, in the config, in CSV files or in earlier searches."""

import logging
from collections.abc import Iterable
from os.path import isdir
from pathlib import Path
from typing import Any

from ....core.config.fields import shown
from ....core.config.yaml_text import scalar
from ....core.errors import ConfigError, InputError
from ..section.env import SearchEnv
from ..space import Space
from .table import TRIALS, Row, read_table
from .trial import MAX_SCORE, Trial

log = logging.getLogger(__name__)

_MOST_NOTICES = 20


def read_burn_in(config: SearchEnv, folder: Path = Path()) -> list[Trial]:
    """Return the trials of `env.burn_in`, whose relative paths start from `folder`.

    A row that cannot be used is skipped with a notice. A source with no usable row is refused.
    """
    space, trials = Space(config.space), []
    listed = [
        Row(f"item {number}", entry.params, entry.score)
        for number, entry in enumerate(config.burn_in, 1)
        if entry.params is not None
    ]
    if listed:
        trials += _usable("env.burn_in", listed, space)
    for entry in config.burn_in:
        if entry.file is not None:
            path = folder / entry.file
            path = path / TRIALS if isdir(path) else path  # noqa: PTH112 (never raises)
            try:
                trials += _usable(str(path), read_table(path, space, entry.column), space)
            except ConfigError:
                raise
            except InputError as error:
                raise ConfigError("env.burn_in", str(error)) from error
    return trials


def _usable(source: str, rows: Iterable[Row], space: Space) -> list[Trial]:
    trials, skipped = [], []
    for place, params, score, problem in rows:
        try:
            if problem:
                raise ValueError(problem)
            trials.append(Trial(*space.encode(params), _score(score)))
        except ValueError as error:
            skipped.append((place, str(error)))
    if not trials:
        cause = ". In {}, {}".format(*skipped[0]) if skipped else ""
        remedy = "Make it fit env.space, or set env.burn_in to null."
        raise ConfigError("env.burn_in", f"{source} holds no trial that can be used{cause}. {remedy}")
    for place, cause in skipped[:_MOST_NOTICES]:
        log.warning("%s, %s is skipped: %s.", source, place, cause)
    if rest := [place.partition(" ")[2] for place, _ in skipped[_MOST_NOTICES:]]:
        log.warning("%s: so are numbers %s.", source, ", ".join(rest))
    return trials


def _score(given: Any) -> float:
    score = scalar(given.strip()) if isinstance(given, str) else given
    if score is None:
        raise ValueError("it has no score")
    if isinstance(score, bool) or not isinstance(score, int | float) or not abs(score) < MAX_SCORE:
        raise ValueError(f"its score {shown(given)} is not a finite number")
    return float(score)
