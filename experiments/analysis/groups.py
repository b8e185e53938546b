"""Sorting runs into named groups. A group is one method over seeds, on one environment or several."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

from ...engine.kind import Task
from .alignment import PER_ENVIRONMENT, aligned
from .find_runs import Warn
from .names import ONLY, OURS, differences, follows, name_groups
from .run import ScoredRun
from .settings import Settings

_IDENTITY = ("env.kind", "env.objective.", "env.direction", "env.space.")
"""The starts of the keys that say which environment it is."""


@dataclass(frozen=True)
class Group:
    name: str
    settings: Settings
    """The settings in which the group differs from some other."""
    runs: dict[Task, list[ScoredRun]]

    @property
    def all_runs(self) -> list[ScoredRun]:
        return [run for runs in self.runs.values() for run in runs]


def group_runs(runs: Sequence[ScoredRun], warn: Warn) -> list[Group]:
    """Return rlrun's groups in the order of their first runs, and then those of other tools."""
    outside = defaultdict(list)
    for run in runs:
        outside[run.outside_group].append(run)
    own = outside.pop(None, [])
    groups = _own_groups(own, OURS if outside else ONLY, warn) if own else []
    taken = {group.name for group in groups}
    return groups + [
        Group(f"{name}/" if name in taken else name, {}, _by_task(_without_copies(members, warn)))
        for name, members in outside.items()
    ]


def _own_groups(runs: Sequence[ScoredRun], lone_name: str, warn: Warn) -> list[Group]:
    settings = aligned([run.settings for run in runs], [run.task for run in runs])
    # A key that only some tasks have, such as Atari's, must not part their runs from the other tasks'.
    varied = _varied_within_a_task(settings, runs)
    side_effects = _side_effects(varied, settings, runs)
    varied -= side_effects
    tuned = {key: None for each in settings for key, value in each.items() if value == PER_ENVIRONMENT}
    if tuned := [key for key in tuned | dict.fromkeys(sorted(side_effects)) if not key.startswith(_IDENTITY)]:
        warn(f"These settings go with the environment, and so do not split groups: {listed(tuned, 12)}.")
    members: dict[frozenset[tuple[str, str]], list[ScoredRun]] = defaultdict(list)
    methods: dict[frozenset[tuple[str, str]], Settings] = {}
    for run, each in zip(runs, settings, strict=True):
        method = {key: value for key, value in each.items() if key in varied}
        members[frozenset(method.items())].append(run)
        methods.setdefault(frozenset(method.items()), method)
    distinct = list(methods.values())
    return [
        Group(name, different, _by_task(_without_copies(own, warn)))
        for name, different, own in zip(
            name_groups(distinct, lone_name), differences(distinct), members.values(), strict=True
        )
    ]


def _varied_within_a_task(settings: Sequence[Settings], runs: Sequence[ScoredRun]) -> set[str]:
    """Return the keys in which two runs on one task differ. Lacking a key counts as differing."""
    by_task = defaultdict(list)
    for run, each in zip(runs, settings, strict=True):
        by_task[run.task].append(each)
    return {key for own in by_task.values() for each in differences(own) for key in each}


def _side_effects(varied: set[str], settings: Sequence[Settings], runs: Sequence[ScoredRun]) -> set[str]:
    """Return the keys that follow from the other varied ones within each task, but not alike in all tasks."""
    causes = [key for key in varied if not follows(key, varied)]
    methods = [tuple(map(each.get, causes)) for each in settings]
    on_tasks = [(method, run.task) for method, run in zip(methods, runs, strict=True)]

    def is_decided_by(cases: Sequence[object], key: str) -> bool:
        outcomes = {(case, each.get(key)) for case, each in zip(cases, settings, strict=True)}
        return len(outcomes) == len(set(cases))

    derived = varied.difference(causes)
    return {key for key in derived if is_decided_by(on_tasks, key) and not is_decided_by(methods, key)}


def _without_copies(runs: Sequence[ScoredRun], warn: Warn) -> list[ScoredRun]:
    """Keep one run of each seed, the one that got furthest, since a repeat is not another sample."""
    by_seed = defaultdict(list)
    for run in runs:
        by_seed[run.task, run.seed].append(run)
    kept = []
    for repeats in by_seed.values():
        kept.append(furthest := max(repeats, key=lambda run: (run.steps, run.status == "finished")))
        if copies := [run.path for run in repeats if run is not furthest]:
            warn(
                f"Left out {listed(copies)}: the same config and seed as {furthest.path}, "
                "so not another sample."
            )
    return kept


def _by_task(runs: Sequence[ScoredRun]) -> dict[Task, list[ScoredRun]]:
    found = defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.task.name, run.seed)):
        found[run.task].append(run)
    return dict(found)


def listed(items: Sequence[object], most: int = 5) -> str:
    rest = len(items) - most
    return ", ".join(map(str, items[:most])) + (f" and {rest:,} more" if rest > 0 else "")
