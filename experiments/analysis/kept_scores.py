"""Scores runs by the results that `rl eval --save` kept, and refuses those that would mislead."""

import shlex
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.config.fields import with_value
from ...core.config.schema import Config
from ...core.errors import InputError
from ...core.wording import clipped, counted, did_you_mean, listed
from ...engine.storage.status import config_and_seed
from ..scores.saved import SavedScore, read_saved, saved_names
from .comparability import scored_under
from .gaps import value_in
from .metrics import CUTS, Metric
from .run import ScoredRun
from .settings import KWARGS
from .tasks import with_tasks


def kept_tags(runs: Sequence[Path], name: str) -> set[str]:
    """Return the measures that the results of this name hold, and refuse a name that no run has."""
    results = [saved for run in runs if (saved := read_saved(run, name))]
    if not results:
        names = sorted({each for run in runs for each in saved_names(run)})
        hint = did_you_mean(name, names) or (f" They have {listed(names)}." if names else "")
        raise InputError(f"--scores: no run has a result named {clipped(name)}.{hint} {_remedy(name)}")
    return {tag for saved in results for tag in saved.metrics}


def with_kept_scores(runs: Sequence[ScoredRun], name: str, metric: Metric) -> list[ScoredRun]:
    """Return the runs as they were scored under this name. A failed run needs no result, and still counts."""
    results = {run: read_saved(run.path, name) for run in runs if not run.has_failed}
    kept = {run: saved for run, saved in results.items() if saved}
    faults = {
        "is missing from": [run for run in results if run not in kept],
        "is stale, since the policy has changed, in": [run for run, saved in kept.items() if saved.is_stale],
        f"has no {metric.tag} in": [run for run in kept if not np.isfinite(_value(kept[run], metric))],
    }
    for fault, faulty in faults.items():
        if faulty:
            paths = listed([run.path for run in faulty], 3)
            raise InputError(f"--scores: the result {name} {fault} {paths}. {_remedy(name)}")
    scored = {run: _scored(run, saved, metric) for run, saved in kept.items()}
    _check_conditions(kept, scored, name)
    _check_repeats(scored, name)
    peers = {run.task: own for run, own in scored.items()}
    return with_tasks([scored.get(run) or _failed(run, peers.get(run.task, run)) for run in runs])


def conditions_of(runs: Sequence[ScoredRun]) -> list[str]:
    """Describe how the runs' kept results were made, by task if that differs."""
    tasks = defaultdict(dict)
    for run in runs:
        if run.kept:
            tasks[_conditions(run.kept)][run.task.name] = None
    return [text + f", on {listed(list(own))}" * (len(tasks) > 1) for text, own in tasks.items()]


def doubts_about(runs: Sequence[ScoredRun]) -> Iterator[str]:
    """Yield warnings of kept results whose data may have trained or chosen their policies."""
    if any(run.is_training for run in runs):
        yield "These are training scores, from the task on which the policies learned, and no test scores."
    left = {
        f"{key}={value}": None
        for run in runs
        if run.kept and run.logged and not (run.is_validation or run.is_training)
        for key, value in run.logged.kwargs.items()
        if key.startswith(KWARGS) and run.settings.get(key) != value == run.kwargs.get(key)
    }
    if left:
        yield (
            f"The scored task takes {listed(list(left))} from eval.env. If it thereby shares data with the "
            "validation that chose the policies, give `rl eval --save` other values."
        )


def _conditions(saved: SavedScore) -> str:
    apart = ("--checkpoint=", "--episodes=", "--seed=")
    given = " ".join(sorted(each for each in saved.arguments if not each.startswith(apart)))
    text = f"the {saved.checkpoint} policy, on {counted(saved.episodes, 'episode')} from seed {saved.seed}"
    return text + (f", with {given}" if given else "")


def _value(saved: SavedScore, metric: Metric) -> float:
    value = value_in(saved.metrics, metric.tag)
    return np.nan if value is None else value


def _check_conditions(
    kept: dict[ScoredRun, SavedScore], scored: dict[ScoredRun, ScoredRun], name: str
) -> None:
    """Refuse results that were made in different ways. Each task may have overrides of its own."""
    by_task, by_policy = defaultdict(dict), {}
    for run, saved in kept.items():
        for task in (run.task, (run.family, frozenset(scored[run].kwargs.items()))):  # As logged and scored.
            by_task[task].setdefault(_conditions(saved), run)
        by_policy.setdefault(f"the {saved.checkpoint} policy", run)
    for ways in (*by_task.values(), by_policy):
        if len(ways) > 1:
            (one, first), (other, second) = list(ways.items())[:2]
            raise InputError(
                f"--scores: the results named {name} were made under different conditions. {first.path} has "
                f"{one}, and {second.path} has {other}. {_remedy(name)}"
            )


def _check_repeats(scored: dict[ScoredRun, ScoredRun], name: str) -> None:
    """Refuse seeds of one config that the same arguments scored differently, as when a file was edited."""
    firsts = {}
    for run, own in scored.items():
        first = firsts.setdefault((run.task, frozenset(run.settings.items())), own)
        if keys := [key for key, value in own.scoring.items() if first.scoring.get(key, value) != value]:
            raise InputError(
                f"--scores: the results named {name} of {first.path} and {run.path} were made with "
                f"different {listed(keys)}. {_remedy(name)}"
            )


def _scored(run: ScoredRun, saved: SavedScore, metric: Metric) -> ScoredRun:
    def under(config: Config) -> ScoredRun:
        return scored_under(replace(run, config=None), config, saved.setup, metric)

    scored = under(config_and_seed(saved.setup)[0])
    # Whatever the result is called, it is no test if its task chose the policy, or trained it.
    is_validation = is_training = False
    if run.is_validation and run.trained:
        is_validation = _environment(scored) == _environment(run)
        training = under(with_value(run.trained, "eval.env", {}))
        is_training = not is_validation and _environment(scored) == _environment(training)
    return replace(
        scored,
        curve=np.array([[saved.step], [0], [_value(saved, metric)]], float),
        unchosen={},
        is_selected=False,
        is_luckiest=False,
        is_cut=bool(saved.metrics.get(CUTS)),
        is_unreported=False,
        is_validation=is_validation,
        is_training=is_training,
        kept=saved,
        logged=run,
    )


def _environment(run: ScoredRun) -> object:
    keys = {
        key: value for key, value in run.scoring.items() if key.startswith(("env.wrappers", "env.kwargs"))
    }
    return run.environment, keys


def _failed(run: ScoredRun, peer: ScoredRun) -> ScoredRun:
    """Put a failed run on the task on which a run that trained beside it was scored."""
    return replace(
        run,
        environment=peer.environment,
        kwargs=peer.kwargs,
        scoring=peer.scoring,
        task=peer.task,
        curve=np.empty((3, 0)),
        unchosen={},
        is_validation=False,
        is_luckiest=False,
        logged=run,
    )


def _remedy(name: str) -> str:
    return f"One `rl eval DIR --save {shlex.quote(clipped(name))}` scores all runs alike."
