"""Sorting runs into named groups. A group is one method over seeds, on one task or several."""

import math
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ...core.wording import listed
from ...engine.kind import Task
from .alignment import PER_ENVIRONMENT, aligned
from .find_runs import Warn
from .names import ONLY, OURS, differences, follows, name_groups
from .run import ScoredRun
from .settings import DATA, GIVEN, KWARGS, RESOLVED, Settings

_IDENTITY = ("env.kind", "env.id", KWARGS, GIVEN, "eval.env", "env.objective.", "env.direction", "env.space.")
"""The starts of the keys that say which task it is."""


@dataclass(frozen=True)
class Group:
    name: str
    settings: Settings
    """The settings in which the group differs from some other."""
    runs: dict[Task, list[ScoredRun]]

    @property
    def all_runs(self) -> list[ScoredRun]:
        return [run for runs in self.runs.values() for run in runs]

    def as_logged(self) -> "Group":
        """Return a group of kept results with the runs that their logs give, which have curves."""
        return replace(self, runs=_by_task([run.logged or run for run in self.all_runs]))


def tasks_of(groups: Sequence[Group]) -> list[Task]:
    """Return the tasks of any group: those of `--tasks` in their file's order, and then others by name."""
    runs = sorted((run for group in groups for run in group.all_runs), key=_place)
    return list(dict.fromkeys(run.task for run in runs))


def with_labels(groups: Sequence[Group], labels: Mapping[str, str]) -> list[Group]:
    """Return the groups with the new names that `labels` gives them and their tasks."""

    def renamed(run: ScoredRun) -> ScoredRun:
        task = run.task._replace(name=labels.get(run.task.name, run.task.name))
        return replace(run, task=task, logged=run.logged and renamed(run.logged))

    return [
        Group(labels.get(group.name, group.name), group.settings, _by_task([*map(renamed, group.all_runs)]))
        for group in groups
    ]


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
    tasks = [run.task for run in runs]
    settings = aligned(_across_named_tasks(runs), tasks)
    # A key that only some tasks have, such as Atari's, must not part their runs from the other tasks'.
    if not (varied := _varied_within_a_task(settings, tasks)):
        # Each task has one method. Two that differ in more than their env.kwargs are still two methods.
        tasks, of_task = [run.family for run in runs], (KWARGS, "eval.env", DATA, *RESOLVED)
        settings = [
            {key: value for key, value in run.settings.items() if not key.startswith(of_task)} for run in runs
        ]
        settings = aligned(settings, tasks)
        varied = _varied_within_a_task(settings, tasks)
    side_effects = _side_effects(varied, settings, tasks)
    varied -= side_effects
    tuned = {key: None for each in settings for key, value in each.items() if value == PER_ENVIRONMENT}
    tuned = [key for key in tuned | dict.fromkeys(sorted(side_effects)) if not key.startswith(_IDENTITY)]
    if tuned and not all(run.entry for run in runs):  # Whoever gives `--tasks` means it so.
        warn(f"These settings go with the task, and so do not split groups: {listed(tuned, 12)}.")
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


def _across_named_tasks(runs: Sequence[ScoredRun]) -> list[Settings]:
    """Return the runs' settings, with one value for each key that a sweep's `--tasks` set task by task.

    That value lists the sweep's own on those tasks where another sweep differs. So the key parts two
    sweeps, as when a task leaves it to their configs, but never the tasks of one.
    """
    sweeps = [run.entry and run.path.resolve().parent.parent for run in runs]
    everywhere, own = defaultdict(lambda: defaultdict(set)), defaultdict(lambda: defaultdict(set))
    for run, sweep in zip(runs, sweeps, strict=True):
        for key, value in run.settings.items() if sweep else ():
            everywhere[key][run.task].add(value)
            own[sweep, key][run.task].add(value)
    joined = defaultdict(dict)
    for (sweep, key), by_task in own.items():
        contested = [task for task, values in everywhere[key].items() if len(values) > 1 and task in by_task]
        if contested and all(len(values) == 1 for values in by_task.values()):
            values = [min(by_task[task]) for task in contested]
            joined[sweep][key] = ",".join(values) if len(set(values)) > 1 else values[0]
    return [run.settings | joined[sweep] for run, sweep in zip(runs, sweeps, strict=True)]


def _varied_within_a_task(settings: Sequence[Settings], tasks: Sequence[object]) -> set[str]:
    """Return the keys in which two runs on one task differ. Lacking a key counts as differing."""
    by_task = defaultdict(list)
    for task, each in zip(tasks, settings, strict=True):
        by_task[task].append(each)
    return {key for own in by_task.values() for each in differences(own) for key in each}


def _side_effects(varied: set[str], settings: Sequence[Settings], tasks: Sequence[object]) -> set[str]:
    """Return the keys that follow from the other varied ones within each task, but not alike in all tasks."""
    causes = [key for key in varied if not follows(key, varied)]
    methods = [tuple(map(each.get, causes)) for each in settings]
    on_tasks = list(zip(methods, tasks, strict=True))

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
    for run in sorted(runs, key=lambda run: (_place(run), run.seed)):
        found[run.task].append(run)
    return dict(found)


def _place(run: ScoredRun) -> tuple[float, str]:
    return run.entry.place if run.entry else math.inf, run.task.name
