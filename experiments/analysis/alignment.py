"""Brings the settings of runs on different tasks into one form, so that one method makes one group."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence

from ...core.config.yaml_text import scalar
from .settings import CODE, DATA, RESOLVED, Settings

UNSET = "(unset)"
PER_ENVIRONMENT = "(per environment)"
_OPEN_MAPPING = re.compile(r".*\.kwargs\.|env\.(space|objective)\.")
"""The mappings whose keys are the user's, so that a run may lack one."""


def aligned(settings: Sequence[Settings], tasks: Sequence[object]) -> list[Settings]:
    """Return each run's settings in a form that is equal for one method on different tasks.

    Afterwards a key is absent only where the run has another kind of section.
    """
    settings = _without_auto(settings, tasks)
    versions = Counter(key for key, _ in {item for each in settings for item in each.items()})
    settings = [
        {key: value for key, value in each.items() if not key.startswith((CODE, DATA)) or versions[key] > 1}
        for each in settings
    ]
    optional = dict.fromkeys(
        (key, _owner(key, each)) for each in settings for key in each if _OPEN_MAPPING.match(key)
    )
    settings = [
        each | {key: UNSET for key, owner in optional if key not in each and owner == _owner(key, each)}
        for each in settings
    ]
    seen: dict[str, dict[object, set[str]]] = defaultdict(lambda: defaultdict(set))
    for each, task in zip(settings, tasks, strict=True):
        for key, value in each.items():
            seen[key][task].add(value)
    tuned = {key: _tuned_values(list(by_task.values())) for key, by_task in seen.items()}
    return [
        {key: PER_ENVIRONMENT if value in tuned[key] else value for key, value in each.items()}
        for each in settings
    ]


def _without_auto(settings: Sequence[Settings], tasks: Sequence[object]) -> list[Settings]:
    """Give a sweep's run that failed before it resolved its `auto` keys the settings of another seed."""

    def config(each: Settings, task: object) -> object:
        fixed = (item for item in each.items() if item[0] not in RESOLVED and not item[0].startswith(DATA))
        return task, frozenset(fixed)

    resolved = defaultdict(list)
    for each, task in zip(settings, tasks, strict=True):
        if "auto" not in map(each.get, RESOLVED):
            resolved[config(each, task)].append(each)

    def sibling(each: Settings, task: object) -> Settings:
        fitting = (
            other
            for other in resolved[config(each, task)]
            if all(each.get(key) in ("auto", other.get(key)) for key in RESOLVED)
        )
        return next(fitting, each) if "auto" in map(each.get, RESOLVED) else each

    return [sibling(each, task) for each, task in zip(settings, tasks, strict=True)]


def _owner(key: str, settings: Settings) -> str | None:
    """Return the kind of the part, or the list of parts, to which a keyword argument goes."""
    section = key.partition(".kwargs.")[0]
    parent, _, last = section.rpartition(".")
    return settings.get(parent if last.isdigit() else f"{section}.kind")


def _tuned_values(by_task: list[set[str]]) -> set[str]:
    """Return the values of one key that come with a task's preset: each task has just one of its own.

    Where all tasks also try shared values, only numbers count as such. Another choice is another method.
    """
    shared = set.intersection(*by_task)
    own = set.union(*by_task) - shared
    if any(len(values - shared) != 1 for values in by_task):
        return set()
    return own if not shared or all(type(scalar(value)) in (int, float) for value in own) else set()
