"""`compare`: which group of runs is better, and how sure that is."""

import logging
import math
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from ...core.errors import InputError
from ...core.wording import clipped, did_you_mean
from ...engine.storage import files as storage
from ...engine.storage.outputs import check_output
from ...engine.storage.policy_file import check_checkpoint
from .caveats import caveats, out_of_reach
from .comparability import NOT_COMPARABLE, why_not_comparable
from .find_runs import Warn
from .groups import Group, group_runs, listed
from .load_runs import gather_runs
from .names import BASE, without_code_folder
from .run import ScoredRun
from .scoring import AREA, References, Scoring, check_references
from .significance import pairs_to_test, verdicts
from .statistics import estimate_improvement, estimate_iqm
from .summary import Comparison, GroupSummary, Improvement, OnEnvironment, ToTarget
from .table import as_csv

log = logging.getLogger(__name__)

PLOT_SUFFIXES = (".png", ".svg", ".pdf")


def compare(
    folders: str | Path | Iterable[str | Path],
    *,
    checkpoint: str = "last",
    metric: str | None = None,
    lower_is_better: bool = False,
    auc: bool = False,
    target: float | None = None,
    baseline: str | None = None,
    references: References | None = None,
    csv: str | Path | None = None,
    plot: str | Path | None = None,
    force: bool = False,
) -> Comparison:
    """Group the runs in and below `folders` by config, seed aside, and compare the groups.

    A run's score is its last evaluation's return. `metric` names another logged measure, and `auc` takes the
    area under the curve. `target` adds the steps and seconds to that score. `references` gives the scores
    that count as 0 and 1 on an environment. `csv` and `plot` name files for the table and the curves,
    which replace existing ones only with `force`.
    """
    _check_arguments(checkpoint, auc, target, csv, plot, force)
    warnings: list[str] = []

    def warn(text: str) -> None:
        warnings.append(text)
        log.warning("%s", text)

    paths = list(map(Path, [folders] if isinstance(folders, str | Path) else folders))
    runs, measure = gather_runs(paths, metric, lower_is_better, warn)
    check_references(references or {}, {run.task for run in runs})
    groups = group_runs(runs, warn)
    base = _baseline(groups, baseline)
    scoring = Scoring.for_groups(groups, measure, AREA if auc else checkpoint, references or {})
    for text in caveats(groups, scoring):
        warn(text)

    summaries = {group.name: _summary(group, scoring, target) for group in groups}
    places = {name: (-scoring.sign * own.iqm, own.failed / own.runs, name) for name, own in summaries.items()}
    groups.sort(key=lambda group: places[group.name])
    comparison = Comparison(
        groups=[summaries[group.name] for group in groups],
        baseline=base.name,
        improvements=_improvements(groups, base, scoring, warn),
        checkpoint=checkpoint,
        target=target,
        lower_is_better=scoring.sign < 0,
        environments=[task.name for task in scoring.shared],
        normalization={task.name: scale for task, scale in scoring.scales.items()},
        warnings=warnings,
        metric=measure.tag,
        auc={task.name: window for task, window in scoring.windows.items()} if auc else None,
    )
    if csv is not None:
        storage.write_bytes(Path(csv), as_csv(comparison))
    if plot is not None:
        from .plot import draw_curves

        apart = {each.group for each in comparison.improvements if each.reason and each.over == base.name}
        others = [
            replace(group, name=f"{group.name} ({NOT_COMPARABLE})") if group.name in apart else group
            for group in groups
            if group is not base
        ]
        draw_curves([base, *others], scoring, Path(plot), warn)
    return comparison


def _check_arguments(
    checkpoint: str,
    auc: bool,
    target: float | None,
    csv: str | Path | None,
    plot: str | Path | None,
    force: bool,
) -> None:
    check_checkpoint(checkpoint)
    if auc and checkpoint == "best":
        raise InputError("give --auc or --checkpoint best, not both. An area covers the whole curve.")
    if target is not None and not math.isfinite(target):
        raise InputError(f"--target must be a finite number, not {target}.")
    if csv is not None:
        check_output(Path(csv), "--csv", [".csv"], force)
    if plot is not None:
        check_output(Path(plot), "--plot", PLOT_SUFFIXES, force)
        from . import plot as _  # noqa: F401 (says so if the extra is missing)


def _baseline(groups: Sequence[Group], name: str | None) -> Group:
    by_name = {group.name: group for group in groups}
    if name is None:
        return by_name.get(BASE, groups[0])
    if group := by_name.get(name) or by_name.get(without_code_folder(name)):
        return group
    hint = did_you_mean(name, by_name) or f" They are {listed(list(by_name), 12)}."
    raise InputError(f"--baseline: no group is named {clipped(name)}.{hint}")


def _summary(group: Group, scoring: Scoring, target: float | None) -> GroupSummary:
    runs = [run for task in scoring.tasks(group) for run in group.runs[task]]
    environments = {}
    for task, own in group.runs.items():
        scores, failed = scoring.raw(own), sum(run.has_failed for run in own)
        environments[task.name] = OnEnvironment(
            len(own), *estimate_iqm([scores]), scores.tolist(), [run.path for run in own], failed
        )
    return GroupSummary(
        group.name,
        len(runs),
        *estimate_iqm(scoring.scores(group)),
        unfinished=sum(run.status != "finished" for run in runs),
        to_target=None if target is None else _to_target(runs, scoring, target),
        settings=group.settings,
        environments=environments,
        failed=sum(run.has_failed for run in runs),
        stopped_early=sum(run.stopping_rule is not None for run in runs),
    )


def _to_target(runs: Sequence[ScoredRun], scoring: Scoring, target: float) -> ToTarget:
    times = np.array([scoring.first_reaching(run, target) for run in runs])
    steps, seconds = (value if math.isfinite(value) else None for value in np.median(times, 0).tolist())
    return ToTarget(int(np.isfinite(times[:, 0]).sum()), steps, seconds)


def _improvements(groups: Sequence[Group], base: Group, scoring: Scoring, warn: Warn) -> list[Improvement]:
    """Compare each pair of groups that is tested, on the tasks that both have."""
    ranked = {group.name: {task: scoring.ranked(own) for task, own in group.runs.items()} for group in groups}
    names, scores, found = [], [], {}
    for group, over in pairs_to_test([group for group in groups if group is not base], base):
        if not (tasks := [task for task in scoring.tasks(group) if task in over.runs]):
            continue
        pair = (group.name, over.name)
        reason = why_not_comparable([(group.runs[task], over.runs[task]) for task in tasks])
        found[pair] = Improvement(*pair, None, None, None, None, NOT_COMPARABLE, reason=reason)
        if reason is None:
            names.append(pair)
            scores.append(tuple([ranked[name][task] for task in tasks] for name in pair))
        elif over is base:
            warn(f"{group.name} is not comparable with {base.name}: {reason}.")
    tests = verdicts(scores, [over == base.name for _, over in names])
    for (name, over), sides, test in zip(names, scores, tests, strict=True):
        estimate = estimate_improvement(*sides)
        found[name, over] = Improvement(name, over, *estimate, test.p_value, test.verdict, test.p_adjusted)
    for text in out_of_reach([each for each in found.values() if each.over == base.name]):
        warn(text)
    return list(found.values())
