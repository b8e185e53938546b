"""Reads the runs that take part in a comparison, from the folders that a user names."""

from collections.abc import Generator, Iterable, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from ...core.config.schema import Config
from ...core.errors import DamagedFileError, InputError
from ...core.types import State
from ...core.wording import counted, listed
from ...engine.kind import kind_class
from ...engine.storage.metrics import METRICS_FILE
from ...engine.storage.status import FAILURES, config_and_seed, read_record
from ..sweeps.folder import Manifest
from ..sweeps.job import is_done, jobs_of
from ..sweeps.tasks import read_task
from .comparability import environment_of, scored_under
from .find_runs import Warn, find_runs
from .gaps import check_reported, is_unreported, value_in, whole_curve
from .kept_scores import kept_tags, with_kept_scores
from .metrics import (
    CUTS,
    EPISODE,
    RETURN,
    Metric,
    binned,
    last_logged_step,
    logged_tags,
    read_curve,
    resolve_tag,
)
from .other_tools import outside_runs, outside_tags, read_outside_groups
from .run import ScoredRun
from .settings import settings_of
from .tasks import on_own_tasks, with_tasks


def gather_runs(
    folders: Sequence[Path],
    metric_name: str | None,
    lower_is_better: bool,
    warn: Warn,
    scores: str | None = None,
    part: str = "last",
) -> tuple[list[ScoredRun], Metric]:
    """Return the runs that have a score or have failed, and the metric that `metric_name` stands for.

    With `scores`, a run's score is its kept result of that name. Otherwise `part` tells what will count of
    its log: the `last` policy, the `best` or the whole `curve`.
    """
    found = find_runs(folders, warn)
    if found.empty:
        raise InputError(
            f"{found.empty[0]} holds no runs. Give folders that `rl train` or `rl sweep` made, "
            "or TensorBoard folders of Stable-Baselines3 or CleanRL."
        )
    for sweep, manifest in found.sweeps.items():
        warn_if_incomplete(sweep, manifest, warn)
    if scores is not None and found.event_folders:
        raise InputError(
            f"--scores: {next(iter(found.event_folders))} is another tool's run, which keeps no results."
        )
    outside = read_outside_groups(found.event_folders, warn)
    stored = _records(found.runs, warn)
    kept = None if scores is None else kept_tags(found.runs, scores)
    if metric_name is not None:
        metric_name = resolve_tag(metric_name, kept or logged_tags(found.runs) | outside_tags(outside))
    metric = _metric(metric_name, lower_is_better, [config for _, config, _ in stored.values()])
    runs = []
    for path, own in stored.items():
        with _skipping(path, warn):
            runs.append(_read_run(path, *own, metric, part))
    runs = with_tasks(runs)
    if scores is not None:
        runs = with_kept_scores(runs, scores, metric)
    check_reported(runs, metric)
    runs += on_own_tasks(outside_runs(outside, metric, {run.task for run in runs}, warn), runs)
    return _with_scores(runs, metric, warn), metric


def _metric(tag: str | None, lower_is_better: bool, configs: Sequence[Config]) -> Metric:
    """Return the metric of a tag, or else the `eval.metric` that all runs share, with their direction."""
    own = {(config.eval.tag, config.eval.sign) for config in configs}
    tag = tag or (next(iter(own))[0] if len(own) == 1 else RETURN)
    return Metric(tag, lower_is_better or ((tag, -1) in own and (tag, 1) not in own))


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


def _records(paths: Iterable[Path], warn: Warn) -> dict[Path, tuple[State, Config, int]]:
    """Return each run's record, config and seed."""
    found = {}
    for path in paths:
        with _skipping(path, warn):
            record = read_record(path)
            found[path] = (record, *config_and_seed(record["setup"]))
    return found


@contextmanager
def _skipping(path: Path, warn: Warn) -> Generator[None]:
    """Skip a run that cannot be read, with a warning that names it."""
    try:
        yield
    except InputError as error:
        warn(f"Skipped {path}: {error}")


def warn_if_incomplete(sweep: Path, manifest: Manifest, warn: Warn) -> None:
    """Warn of the runs that a sweep has yet to start or to extend."""
    jobs = [(job, point) for point in manifest.points for job in jobs_of(sweep, manifest, point)]
    if missing := sum(not job.folder.is_run() for job, _ in jobs):
        warn(f"The sweep {sweep} lacks {missing:,} of its {len(jobs):,} runs. `rl resume` starts them.")
    if manifest.changes:
        goals = {point.name: manifest.config(point).train for point in manifest.points}
        records = ((job.read_record(), goals[point.name]) for job, point in jobs)
        if short := sum(own.get("status") == "finished" and not is_done(own, goal) for own, goal in records):
            warn(f"The sweep {sweep} has yet to extend {short:,} of its runs. `rl resume` does that.")


def _read_run(path: Path, record: State, config: Config, seed: int, metric: Metric, part: str) -> ScoredRun:
    """Read a run as it stood at its newest checkpoint, or a failed one as far as its log goes."""
    kind, status, steps = kind_class(config), record["status"], record["steps"]
    if status in FAILURES:
        steps = max(steps, last_logged_step(path))
    try:
        curve = _curve(path, record, metric.tag, steps)
    except DamagedFileError:
        if status not in FAILURES:
            raise
        curve = np.empty((3, 0))  # The failure counts whatever has become of the log.
    # The environment of training is a setting too, where `eval.env` scores runs in another.
    settings = settings_of(config, record["setup"], path) | {"env.id": environment_of(config)}
    is_early = status == "finished" and steps < config.train.steps
    task = kind.task(config)
    is_luckiest = task.is_luckiest and metric.tag.endswith((RETURN, "/best_score"))
    rule = _stopping_rule(config) if is_early else None
    unchosen = {} if is_luckiest else _unchosen(record, metric)
    run = ScoredRun(
        path,
        seed,
        task,
        status,
        steps,
        config.train.steps,
        curve,
        unchosen=unchosen,
        is_selected=rule is not None and metric.tag.startswith("eval/") and "last" not in unchosen,
        settings=settings,
        trial_steps=kind.steps_per_unit(config),
        stopping_rule=rule,
        inexact_resumes=record["inexact_resumes"],
        config=config,
        trained=config,
        entry=read_task(path),
        is_validation=bool(config.eval.env) and metric.tag.startswith("eval/"),
        is_luckiest=is_luckiest,
        is_cut=status not in FAILURES and metric.tag.startswith("eval/") and _is_cut(path, record, part),
        is_unreported=status not in FAILURES and is_unreported(path, record, config, metric.tag, part),
    )
    return scored_under(run, config, record["setup"], metric)


def _is_cut(path: Path, record: State, part: str) -> bool:
    if part in record["retests"]:
        return CUTS in record["retests"][part]
    if record["cut_episodes"] or CUTS in record["retests"].get("last", ()):
        return True
    if part != "curve" or not record["steps"]:
        return False
    steps, _, cuts = read_curve(path, CUTS)
    return bool(cuts[steps <= record["steps"]].any())


def _unchosen(record: State, metric: Metric) -> dict[str, float]:
    """Return the metric of each policy that has been scored on episodes that chose nothing."""
    values = {name: value_in(own, metric.tag) for name, own in record["retests"].items()}
    found = {name: value for name, value in values.items() if value is not None}
    best = record.get("best_score", record["best_return"])
    return found | ({"best": best} if metric.tag == RETURN and best is not None else {})


def _curve(path: Path, record: State, tag: str, steps: int) -> np.ndarray:
    if not steps:  # The run is only starting. A search may have a burn-in, which is not its own result.
        return np.empty((3, 0))
    curve = whole_curve(path, tag)
    curve = curve[:, curve[0] <= steps]
    last = record["eval_return"] if record["status"] not in FAILURES else None
    if tag == RETURN and last is not None and last not in curve[2]:
        raise DamagedFileError(f"{path / METRICS_FILE} lacks the run's last evaluation.")
    return binned(curve, steps) if tag.startswith(EPISODE) else curve


def _stopping_rule(config: Config) -> str | None:
    rules = {
        "train.stop_at": config.train.stop_at is not None,
        "a callback": bool(config.train.own_callbacks),
    }
    return " or ".join(name for name, applies in rules.items() if applies) or None
