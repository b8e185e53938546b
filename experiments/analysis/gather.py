"""From the folders that a user names to the runs that take part in a comparison."""

from collections.abc import Sequence
from pathlib import Path

from ...core.errors import InputError
from ...core.wording import counted
from .find_runs import Warn, find_runs
from .groups import listed
from .load_runs import read_runs, warn_if_incomplete
from .metrics import RETURN, Metric, logged_tags, resolve_tag
from .other_tools import outside_runs, outside_tags, read_outside_groups
from .run import ScoredRun


def gather_runs(
    folders: Sequence[Path], metric_name: str | None, lower_is_better: bool, warn: Warn
) -> tuple[list[ScoredRun], Metric]:
    """Return the runs that have a score or have failed, and the metric that `metric_name` stands for."""
    found = find_runs(folders, warn)
    if found.empty:
        raise InputError(
            f"{found.empty[0]} holds no runs. Give folders that `rl train` or `rl sweep` made, "
            "or TensorBoard folders of Stable-Baselines3 or CleanRL."
        )
    for sweep, manifest in found.sweeps.items():
        warn_if_incomplete(sweep, manifest, warn)
    outside = read_outside_groups(found.event_folders, warn)
    if metric_name is None:
        metric = Metric(RETURN, lower_is_better)
    else:
        tag = resolve_tag(metric_name, logged_tags(found.runs) | outside_tags(outside))
        metric = Metric(tag, lower_is_better)
    runs = read_runs(found.runs, metric, warn)
    runs += outside_runs(outside, metric, {run.task for run in runs}, warn)
    return _with_scores(runs, metric, warn), metric


def _with_scores(runs: Sequence[ScoredRun], metric: Metric, warn: Warn) -> list[ScoredRun]:
    """Keep the runs with a score, and the failed runs of each method that logs the metric at all."""

    def method(run: ScoredRun) -> object:
        return run.task, run.outside_group, frozenset(run.settings.items())

    silent = {method(run) for run in runs if run.status == "finished" and not run.has_curve}
    silent -= {method(run) for run in runs if run.has_curve} if silent else set()
    kept = [run for run in runs if run.has_curve or (run.has_failed and method(run) not in silent)]
    if left_out := [run for run in runs if run not in kept]:
        what = "an evaluation" if metric.tag == RETURN else metric.tag
        warn(f"Left out for want of {what}: {listed([f'{run.path} ({run.status})' for run in left_out])}.")
        if any(run.outside_group for run in left_out):
            warn(
                "Other tools do not log failures. If those runs crashed, their absence flatters their group."
            )
    if not any(run.has_curve for run in kept):
        failed = f" {counted(len(kept), 'run')} failed without one, and `rl runs` says why." if kept else ""
        raise InputError(
            f"there is no run with a score to compare.{failed} `rl resume` continues or repairs a run."
        )
    return kept
