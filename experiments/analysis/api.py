"""`compare`: which group of runs is better, and how sure that is."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np

from ...core.errors import InputError, needs_extra
from ...core.wording import clipped, did_you_mean, listed
from ...engine.storage import files as storage
from ...engine.storage.outputs import check_output
from ...engine.storage.policy_file import check_checkpoint
from .caveats import caveats, out_of_reach
from .comparability import NOT_COMPARABLE, why_not_comparable
from .find_runs import Warn
from .groups import Group, group_runs, tasks_of, with_labels
from .kept_scores import conditions_of, doubts_about
from .labels import checked_labels
from .load_runs import gather_runs
from .names import BASE, meant_name
from .published import beside_published
from .run import ScoredRun
from .scoring import AREA, References, Scoring, checked_references
from .significance import pairs_to_test, verdicts
from .statistics import estimate_improvement, estimate_iqm
from .summary import Comparison, GroupSummary, Improvement, OnEnvironment, ToTarget
from .tables.build import tables_of
from .tables.csv_table import as_csv
from .tables.latex import as_latex, unprintable
from .tables.text import as_markdown
from .tasks import variants_taken_for_tasks

log = logging.getLogger(__name__)

_FIGURE_FLAGS = ("--plot", "--intervals", "--profiles")
_SUFFIXES = {"--csv": (".csv",), "--table": (".md", ".tex")} | dict.fromkeys(
    _FIGURE_FLAGS, (".png", ".svg", ".pdf")
)
_WIDTHS = (2.5, 20)


def compare(
    folders: str | Path | Iterable[str | Path],
    *,
    checkpoint: str | None = None,
    scores: str | None = None,
    metric: str | None = None,
    lower_is_better: bool = False,
    auc: bool = False,
    target: float | None = None,
    baseline: str | None = None,
    references: References | None = None,
    labels: Mapping[str, str] | None = None,
    csv: str | Path | None = None,
    table: str | Path | None = None,
    plot: str | Path | None = None,
    intervals: str | Path | None = None,
    profiles: str | Path | None = None,
    width: float = 6.5,
    force: bool = False,
) -> Comparison:
    """Group the runs in and below `folders` by config, seed aside, and compare the groups.

    A run's score is its last evaluation's, or with `scores` the result that `rl eval --save` kept under that
    name. `metric` names another measure, and `auc` takes the area under the curve. `target` adds the steps
    and seconds to that score. `references` gives the scores that count as 0 and 1 on a task, and `labels`
    renames groups and tasks. `csv` and `table` name files for the tables, and `plot`, `intervals` and
    `profiles` for figures that are `width` inches wide. A file that exists is replaced only with `force`.
    """
    _check_arguments(checkpoint, scores, auc, target, width)
    named = zip(_SUFFIXES, (csv, table, plot, intervals, profiles), strict=True)
    files = {flag: Path(path) for flag, path in named if path is not None}
    _check_files(files, force)
    warnings: list[str] = []

    def warn(text: str) -> None:
        warnings.append(text)
        log.warning("%s", text)

    paths = list(map(Path, [folders] if isinstance(folders, str | Path) else folders))
    part = "curve" if auc or target is not None else checkpoint or "last"
    runs, measure = gather_runs(paths, metric, lower_is_better, warn, scores, part)
    groups = group_runs(runs, warn)
    labels = checked_labels(labels or {}, [group.name for group in groups], {run.task.name for run in runs})
    place = _baseline(groups, baseline, labels)
    groups = with_labels(groups, labels)
    base, tasks = groups[place], tasks_of(groups)
    references = checked_references(references or {}, tasks, labels)
    scoring = Scoring.for_groups(groups, measure, AREA if auc else checkpoint or "last", references, scores)
    hints = variants_taken_for_tasks(runs) if len(groups) == 1 else []
    for text in (*caveats(groups, scoring), *doubts_about(runs), *hints):
        warn(text)

    summaries = {group.name: _summary(group, scoring, target) for group in groups}
    places = {name: (-scoring.sign * own.iqm, own.failed / own.runs, name) for name, own in summaries.items()}
    groups.sort(key=lambda group: places[group.name])
    labelled = [run for group in groups for run in group.all_runs]
    comparison = Comparison(
        groups=[summaries[group.name] for group in groups],
        baseline=base.name,
        improvements=_improvements(groups, base, scoring, warn),
        checkpoint=_scored_policy(runs, checkpoint),
        target=target,
        lower_is_better=scoring.sign < 0,
        environments=[task.name for task in scoring.shared],
        normalization={task.name: scale for task, scale in scoring.scales.items()},
        warnings=warnings,
        metric=measure.tag,
        auc={task.name: window for task, window in scoring.windows.items()} if auc else None,
        tasks=[task.name for task in tasks],
        scores=scores,
        conditions=conditions_of(labelled),
        validation=scoring.is_validation,
        training=scoring.is_training,
        luckiest=any(run.is_luckiest for run in runs),
        cut=sorted({run.task.name for run in labelled if run.is_cut}),
        published=beside_published(groups, scoring),
    )
    _draw(files, comparison, groups, scoring, references, width, warn)
    _write_tables(files, comparison, warn)
    return comparison


def _check_arguments(
    checkpoint: str | None, scores: str | None, auc: bool, target: float | None, width: float
) -> None:
    if checkpoint is not None:
        check_checkpoint(checkpoint)
    if auc and checkpoint == "best":
        raise InputError("give --auc or --checkpoint best, not both. An area covers the whole curve.")
    if scores is not None and (auc or target is not None):
        raise InputError(
            f"give {'--auc' if auc else '--target'} or --scores, not both. A kept result has no curve."
        )
    if target is not None and not math.isfinite(target):
        raise InputError(f"--target must be a finite number, not {target}.")
    if not _WIDTHS[0] <= width <= _WIDTHS[1]:
        raise InputError(f"--width must be from {_WIDTHS[0]} to {_WIDTHS[1]} inches, not {width:g}.")


def _check_files(files: Mapping[str, Path], force: bool) -> None:
    flags = {}
    for flag, path in files.items():
        check_output(path, flag, _SUFFIXES[flag], force)
        if (other := flags.setdefault(path.resolve(), flag)) != flag:
            raise InputError(f"{other} and {flag} name the same file, {path}.")
        if flag in _FIGURE_FLAGS:
            with needs_extra("plot", flag, "plotting"):
                import matplotlib  # noqa: F401


def _baseline(groups: Sequence[Group], name: str | None, labels: Mapping[str, str]) -> int:
    """Return the place of the baseline, which the user may call by its name or by its label."""
    places = {group.name: place for place, group in enumerate(groups)}
    if name is None:
        return places.get(BASE, 0)
    places |= {labels[own]: place for own, place in places.items() if own in labels}
    if (place := places.get(meant_name(name, places))) is not None:
        return place
    hint = did_you_mean(name, places) or f" They are {listed([group.name for group in groups], 12)}."
    raise InputError(f"--baseline: no group is named {clipped(name)}.{hint}")


def _scored_policy(runs: Sequence[ScoredRun], checkpoint: str | None) -> str:
    kept = next((run.kept.checkpoint for run in runs if run.kept), None)
    if kept and checkpoint and kept != checkpoint:
        raise InputError(
            f"--checkpoint: the kept results are of the {kept} policy. Give that flag to `rl eval`."
        )
    return kept or checkpoint or "last"


def _draw(
    files: Mapping[str, Path],
    comparison: Comparison,
    groups: Sequence[Group],
    scoring: Scoring,
    references: References,
    width: float,
    warn: Warn,
) -> None:
    for flag in (flag for flag in _FIGURE_FLAGS if flag in files):
        from .plots.api import draw

        shown, on_scale = groups, scoring
        if flag == "--plot" and scoring.kept is not None:  # The curves are still those of training.
            shown = [group.as_logged() for group in groups]
            if not all(run.has_curve or run.has_failed for group in shown for run in group.all_runs):
                raise InputError(
                    f"--plot: not all runs logged {scoring.metric.tag} in training. Use --intervals."
                )
            on_scale = Scoring.for_groups(shown, scoring.metric, "last", references)
        draw(flag, files[flag], shown, on_scale, comparison, width, warn)


def _write_tables(files: Mapping[str, Path], comparison: Comparison, warn: Warn) -> None:
    if path := files.get("--csv"):
        storage.write_bytes(path, as_csv(comparison))
    if path := files.get("--table"):
        is_latex = path.suffix.lower() == ".tex"
        text = (as_latex if is_latex else as_markdown)(tables_of(comparison))
        if is_latex and (characters := unprintable(text)):
            warn(f"pdflatex cannot print {listed(characters)}, so {path} has their codes. --label renames.")
        storage.write_bytes(path, text.encode(errors="backslashreplace"))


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
        tasks = [task for task in scoring.tasks(group) if task in over.runs]
        pair = (group.name, over.name)
        reason = why_not_comparable([(group.runs[task], over.runs[task]) for task in tasks], scoring.method)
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
