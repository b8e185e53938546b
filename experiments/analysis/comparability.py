"""Whether the scores of two groups measure the same thing, without which they get no verdict."""

import json
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePath

from ...core.config.evaluation import evaluated
from ...core.config.fields import Mark, is_user_code, is_within, split_code
from ...core.config.keys import marked_keys
from ...core.config.loader import map_code
from ...core.config.schema import Config
from ...core.types import State
from ...core.wording import listed
from ...engine.kind import kind_class
from .metrics import Metric
from .names import without_code_folder
from .run import ScoredRun
from .settings import CODE, DATA, GIVEN, KWARGS, Settings, settings_of, unlabelled

NOT_COMPARABLE = "not comparable"
EPISODES = "the kind of episodes"
"""The setting of a run whose score stands in for an evaluation's, and is of training episodes."""
_WRAPPERS = "env.wrappers"
_KEEPS_RETURNS = re.compile(r"\w+Observation|NormalizeReward|RecordEpisodeStatistics")
"""The built-in wrappers, which go by a bare name, that leave every play's reported return as it is."""


def scored_under(run: ScoredRun, config: Config, spec: State, metric: Metric) -> ScoredRun:
    """Return a run with all that tells what its scores measure, if they were taken under this config."""
    seen = evaluated(config)
    is_own = seen is run.config
    settings = run.settings if is_own else settings_of(seen, spec, run.path)
    return replace(
        run,
        task=metric.on(kind_class(seen).task(seen)),
        config=seen,
        environment=environment_of(seen),
        kwargs={key: value for key, value in settings.items() if key.startswith((KWARGS, GIVEN))},
        scoring=_scoring_settings(seen, spec, settings),
    )


def environment_of(config: Config) -> str:
    """Return the name of a config's environment, with a user's file as the user wrote it."""
    return without_code_folder(unlabelled("env.id", kind_class(config).task(config).name))


def _scoring_settings(config: Config, spec: State, settings: Settings) -> Settings:
    """Return the settings that decide what a run's evaluations measure, with the task's code and data."""
    marked = [key for key in marked_keys(Mark.SCORING, type(config.env)) if key != _WRAPPERS]
    found = {key: value for key, value in settings.items() if is_within(key, *marked)}
    env = map_code(config.env.model_dump(), unlabelled, "env")
    wrappers = [each for each in env.get("wrappers", ()) if _may_change_returns(each)]
    names = [env.get("id"), *(each["name"] for each in wrappers), *map(_as_code, found.values())]
    files = _imported([split_code(name)[0] for name in names if is_user_code(name)], spec)
    packages = {re.split(r"[.:]", name)[0] for name in names if name and ":" in name}
    if files or packages & spec["packages"].keys():
        others = {DATA + name for name in spec["packages"] if name not in packages}
        files |= {key for key in settings if key.startswith(DATA)} - others
    files |= {key for key in settings if key.startswith(GIVEN)}
    found |= {key: settings[key] for key in files if key in settings}
    return found | ({_WRAPPERS: json.dumps(wrappers)} if wrappers else {})


def _as_code(value: str) -> str | None:
    return value if value.startswith(CODE) else None


def _may_change_returns(wrapper: State) -> bool:
    return not (wrapper["train_only"] or _KEEPS_RETURNS.fullmatch(wrapper["name"]))


def _imported(files: Sequence[str], spec: State) -> set[str]:
    """Return the stored files that `files` may import, going by the words in them, and `files` too."""
    texts = {CODE + name: text for folder in spec["code"].values() for name, text in folder["files"].items()}
    found, waiting = set(), [*files]
    while waiting:
        found.add(file := waiting.pop())
        words = {"__init__", *re.findall(r"\w+", texts.get(file, ""))}
        waiting += [name for name in texts if PurePath(name).stem in words and name not in {*found, *waiting}]
    return found


def why_not_comparable(
    pairs: Sequence[tuple[Sequence[ScoredRun], Sequence[ScoredRun]]], policy: str
) -> str | None:
    """Return why two groups get no verdict, if they get none. Each pair is their runs on one task.

    `policy` is the one whose logged score counts, where there is no kept result.
    """
    if not pairs:
        return "they have no task in common, and another env.id or env.kwargs is another task"
    if keys := sorted({key for own, other in pairs for key in _differing(own, other)}):
        return f"they differ in {listed(keys)}, so their scores do not measure the same thing"
    runs = [run for sides in pairs for side in sides for run in side]
    if any(run.task.is_estimated for run in runs):
        return (
            "their scores are estimates from the same recorded episodes, whose error more seeds do not shrink"
        )
    if waiting := [run.path for run in runs if run.is_unfinished]:
        return f"these runs are unfinished: {listed(waiting, 3)}"
    if chosen := [run.path for run in runs if run.is_selected]:
        return f"these runs have only the score that stopped them: {listed(chosen, 3)}"
    if any(run.is_luckiest for run in runs):
        return "a search's score is that of its luckiest trial, so with any noise more trials alone would win"
    validated = [run for run in runs if run.is_validation]
    if any(run.stopping_rule or (run.kept.checkpoint if run.kept else policy) == "best" for run in validated):
        return "a policy is scored on the eval.env that chose it"
    return None


def _differing(own: Sequence[ScoredRun], other: Sequence[ScoredRun]) -> set[str]:
    """Return the scoring settings that differ. A file counts only where both sides know it."""
    ours, theirs = (
        {key: value for run in side for key, value in run.scoring.items()} for side in (own, other)
    )
    keys = ours.keys() | theirs.keys()
    if own[0].outside_group or other[0].outside_group:  # Another tool's log tells nothing of the rest.
        keys &= {EPISODES}
    keys -= {key for key in ours.keys() ^ theirs.keys() if key.startswith((CODE, DATA))}
    return {key for key in keys if ours.get(key) != theirs.get(key)}
