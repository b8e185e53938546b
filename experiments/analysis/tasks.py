"""Which runs are on the same task, and its name. A task is an environment with its `env.kwargs`."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from ...core.wording import listed
from .alignment import UNSET
from .names import differences, grid_names
from .run import ScoredRun
from .settings import GIVEN, KWARGS, Settings

_PREFIX = re.compile(rf"(?<= )({re.escape(KWARGS)}|{GIVEN}.*?>\.)")
"""What a task's name leaves out of a key."""


def with_tasks(runs: Sequence[ScoredRun]) -> list[ScoredRun]:
    """Name each run's task after its entry in `--tasks`, or else its environment, and what tells it apart."""
    runs = _with_entries(runs)
    families = defaultdict(dict)
    for run in runs:
        families[run.family][_identity(run)] = {"env.id": run.environment, **run.kwargs}
    suffixes = {
        (family, identity): suffix
        for family, own in families.items()
        for identity, suffix in zip(own, _suffixes(list(own.values())), strict=True)
    }
    names = (run.family + suffixes[run.family, _identity(run)] for run in runs)
    return [replace(run, task=run.task._replace(name=name)) for run, name in zip(runs, names, strict=True)]


def on_own_tasks(outside: Sequence[ScoredRun], own: Sequence[ScoredRun]) -> list[ScoredRun]:
    """Put another tool's run, of which only the environment is known, on our one task in that environment."""
    tasks = defaultdict(set)
    for run in own:
        tasks[run.environment].add(run.task)
    only = {environment: found.pop() for environment, found in tasks.items() if len(found) == 1}
    return [replace(run, task=only.get(run.task.name, run.task)) for run in outside]


def variants_taken_for_tasks(runs: Sequence[ScoredRun]) -> list[str]:
    """Say how to compare runs as variants, where only their `env.kwargs` set them apart."""
    families = defaultdict(list)
    for run in runs:
        families[run.family].append(run.kwargs)
    keys = {key for own in families.values() for each in differences(own) for key in each}
    if not (keys := sorted(key for key in keys if key.startswith(KWARGS))):
        return []
    return [
        f"Runs that differ in {listed(keys)} are on different tasks. To compare them as variants, score "
        f"all on one task with `rl eval DIR {keys[0]}=VALUE --save NAME`, and add --scores NAME."
    ]


def _identity(run: ScoredRun) -> object:
    return run.environment, frozenset(run.kwargs.items())


def _with_entries(runs: Sequence[ScoredRun]) -> list[ScoredRun]:
    """Give a run that was made without `--tasks` the entry of the others on its task, if they have one."""
    entries = defaultdict(dict)
    for run in runs:
        if run.entry:
            entries[_identity(run)][run.entry.name] = run.entry
    only = {identity: own.popitem()[1] for identity, own in entries.items() if len(own) == 1}
    return [replace(run, entry=run.entry or only.get(_identity(run))) for run in runs]


def _suffixes(tasks: Sequence[Settings]) -> list[str]:
    if len(tasks) == 1:
        return [""]
    keys = dict.fromkeys(key for task in tasks for key in task)
    names = grid_names([{key: task.get(key, UNSET) for key in keys} for task in tasks])
    return [_PREFIX.sub("", f" {name}") for name in names]
