"""`list_runs`: what was run in a folder, and how it went."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from os.path import isdir
from pathlib import Path

from ...core.errors import DamagedFileError, InputError
from ...core.types import State
from ...core.wording import clipped, counted
from ...engine.kind import kind_class
from ...engine.storage.status import FAILURES, config_and_seed, last_written, read_record, score_of
from .alignment import aligned
from .find_runs import find_runs
from .load_runs import warn_if_incomplete
from .metrics import RETURN, last_logged_step, read_curve
from .names import name_groups
from .settings import Settings, settings_of
from .tables.text import aligned_lines

log = logging.getLogger(__name__)

DEFAULT_FOLDER = Path("runs")


@dataclass(frozen=True)
class ListedRun:
    """One run. Its fields are the keys of its JSON, and a damaged run has only the first four."""

    run_dir: Path
    status: str
    """`running`, `finished`, `interrupted`, `failed`, `died` or `damaged`."""
    updated: str
    """When the run last wrote, in ISO 8601."""
    error: str | None = None
    environment: str | None = None
    seed: int | None = None
    steps: int = 0
    """How far the run got, which may be past its newest checkpoint."""
    total_steps: int = 0
    eval_return: float | None = None
    """The mean return of the latest evaluation, or of new episodes if it stopped the run.

    Of a search, it is the best score.
    """
    differences: str = ""
    """What sets the run's config apart from the others on its environment."""
    inexact_resumes: list[State] = field(default_factory=list)
    """The `step` and the `cause` of each resume from which the run may differ from an unbroken one."""
    luckiest: bool = False
    """Whether `eval_return` is the score of a search's luckiest trial, which noise flatters."""


def list_runs(folders: str | Path | Iterable[str | Path] = DEFAULT_FOLDER) -> list[ListedRun]:
    """Describe each run in and below `folders`. It runs none of their code, and writes nothing."""
    paths = list(map(Path, [folders] if isinstance(folders, str | Path) else folders))
    if paths == [DEFAULT_FOLDER] and not isdir(DEFAULT_FOLDER):  # noqa: PTH112 (never raises)
        return []
    found = find_runs(paths, log.warning)
    for sweep, manifest in found.sweeps.items():
        warn_if_incomplete(sweep, manifest, log.warning)
    runs, by_environment = [], defaultdict(dict)
    for place, path in enumerate(found.runs):
        run, settings = _listed(path)
        runs.append(run)
        if settings:
            by_environment[run.environment][place] = settings
    for own in by_environment.values():
        for place, name in zip(own, _names(list(own.values())), strict=True):
            runs[place] = replace(runs[place], differences=name)
    return runs


def _listed(path: Path) -> tuple[ListedRun, Settings]:
    updated = datetime.fromtimestamp(last_written(path)).astimezone().isoformat(timespec="seconds")
    try:
        record = read_record(path)
        config, seed = config_and_seed(record["setup"])
    except InputError as error:
        return ListedRun(path, "damaged", updated, str(error)), {}
    steps, score = record["steps"], score_of(record)
    if record["status"] in ("running", *FAILURES):  # The record stands at the newest checkpoint.
        steps, score = max(steps, last_logged_step(path)), _latest_evaluation(path, score)
    task = kind_class(config).task(config)
    run = ListedRun(
        path,
        record["status"],
        updated,
        error=record.get("error"),
        environment=task.name,
        seed=seed,
        steps=steps,
        total_steps=config.train.steps,
        eval_return=score,
        inexact_resumes=record["inexact_resumes"],
        luckiest=task.is_luckiest and score is not None,
    )
    return run, settings_of(config, record["setup"], path)


def _latest_evaluation(path: Path, recorded: float | None) -> float | None:
    try:
        returns = read_curve(path, RETURN)[2]
    except DamagedFileError:  # A run that is starting has no log yet.
        return recorded
    return float(returns[-1]) if returns.size else recorded


def _names(settings: Sequence[Settings]) -> list[str]:
    """Name each run on one environment as `compare` would name its group."""
    keys = [tuple(each.items()) for each in aligned(settings, [None] * len(settings))]
    distinct = {frozenset(key): dict(key) for key in keys}
    names = dict(zip(distinct, name_groups(list(distinct.values()), ""), strict=True))
    return [names[frozenset(key)] for key in keys]


def as_lines(runs: Sequence[ListedRun]) -> list[str]:
    """Return a table of the runs, followed by their counts and the causes of their failures."""
    if not runs:
        return ["There are no runs here. `rl train` starts one."]
    rows = [_row(run) for run in runs]
    used = [title for title in rows[0] if any(row[title] for row in rows)]
    statuses = [run.status for run in runs]
    counts = ", ".join(f"{statuses.count(status):,} {status}" for status in dict.fromkeys(statuses))
    lines = aligned_lines([used, *([row[title] for title in used] for row in rows)])
    lines += ["", f"{counted(len(runs), 'run')}: {counts}."]
    lines += [f"  {run.run_dir}: {clipped(run.error.splitlines()[0])}" for run in runs if run.error]
    if any(run.luckiest for run in runs):
        lines.append("Noise flatters a search's luckiest trial. `rl eval` scores its parameters anew.")
    if {"interrupted", *FAILURES} & {*statuses}:
        lines.append("`rl resume` continues a run, or a whole sweep, from its checkpoints.")
    return lines


def _row(run: ListedRun) -> dict[str, str]:
    share = min(100, 100 * run.steps // max(run.total_steps, 1))
    score = "-" if run.eval_return is None else f"{run.eval_return:.6g}"
    return {
        "Run": clipped(str(run.run_dir), 400),
        "Status": f"{run.status}, resumed inexactly" if run.inexact_resumes else run.status,
        "Steps": f"{run.steps:,} of {run.total_steps:,} ({share}%)" if run.total_steps else "",
        "Score": f"{score} (luckiest trial)" if run.luckiest else score,
        "Updated": run.updated[:16].replace("T", " "),
        "Environment": run.environment or "",
        "Seed": "" if run.seed is None else str(run.seed),
        "Differences": run.differences,
    }
