"""`sweep` and `resume_sweep`: a grid of configs over seeds, on this machine or on a cluster."""

import json
import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, chdir, nullcontext, suppress
from pathlib import Path
from threading import Event

from ...core.config.loader import GivenConfig, Overrides
from ...core.errors import DamagedFileError, InputError
from ...core.system.executors import Executor, LocalExecutor
from ...core.usercode.edits import edited_files
from ...core.usercode.stored import copies_in
from ...core.usercode.trust import remember, trusting
from ...core.wording import counted, listed
from ...engine.kind import programs_of
from ...engine.storage.files import read_json
from ...engine.storage.folder import RECORD
from ...engine.storage.policy_file import read_policy
from ...engine.storage.spec import RunSpec
from .amend import override_finished_run, with_overrides, with_seeds
from .folder import MANIFEST, Manifest, SweepFolder, is_sweep
from .grid import Grid, as_overrides
from .job import is_done, jobs_of
from .messages import JobOutcome
from .plan import check_jobs, job_count, plan_sweep
from .results import Entry, Scoreboard, SweepInterrupted, SweepProgress, SweepResult
from .tasks import TaskFile
from .workers import run_jobs

log = logging.getLogger(__name__)

OnProgress = Callable[[SweepProgress], None]


def sweep(
    config: GivenConfig,
    grid: Overrides = (),
    out: str | Path | None = None,
    *,
    seeds: int | None = None,
    tasks: str | Path | None = None,
    ablate: bool = False,
    jobs: int | None = None,
    cluster: str | None = None,
    on_progress: OnProgress | None = None,
    stop: Event | None = None,
    trust: bool = False,
) -> SweepResult:
    """Train each combination of a grid such as ["agent.lr=1e-3,3e-4"], with `seeds` seeds each.

    `tasks` is a file of named tasks or a suite's name, and each combination then trains on each task. With
    `ablate`, the first values are the base, and each other value is tried alone. The runs go into `out`,
    which must be new or empty, `jobs` at a time or else on the Dask scheduler at `cluster`. A run that fails
    is named in the result. Setting `stop` makes the runs save checkpoints, and raises `Interrupted`.
    """
    stop = stop or Event()
    _check_jobs(jobs, cluster)
    with chdir(Path()), trusting(trust):  # The user's code may change the working directory.
        task_file = None if tasks is None else TaskFile.read(tasks)
        plan = plan_sweep(config, Grid.parse(grid, seeds, ablate), jobs, cluster is not None, stop, task_file)
    with (
        _connected(cluster, Path("runs" if out is None else out), stop) as dask,
        SweepFolder.claimed(out, plan.name) as folder,
    ):
        folder.copy_in(plan.files)
        folder.write(plan.manifest)
        if names := _copied_code(plan.manifest):
            log.info("Copied into the sweep: %s.", listed(names, 10))
        return _finish(folder.path, plan.manifest, jobs, dask, on_progress, stop)


def resume_sweep(
    sweep_dir: str | Path,
    overrides: Overrides = (),
    *,
    seeds: int | None = None,
    jobs: int | None = None,
    cluster: str | None = None,
    on_progress: OnProgress | None = None,
    stop: Event | None = None,
    trust: bool = False,
) -> SweepResult:
    """Finish what is left of a sweep, failed runs included.

    `seeds` grows it to that many runs of each config, and "train.steps=N" extends all of its runs.
    """
    stop, folder = stop or Event(), SweepFolder(Path(sweep_dir))
    _check_jobs(jobs, cluster)
    if not is_sweep(sweep_dir):
        raise InputError(f"{sweep_dir} holds no sweep to resume. Give the folder that `rl sweep` made.")
    with folder.locked():
        stored = folder.read()
        with trusting(trust):
            _require_trust(folder.path, stored)
        manifest = with_seeds(with_overrides(stored, overrides, folder.path), seeds)
        with _connected(cluster, folder.path, stop) as dask:
            if manifest != stored:
                folder.write(manifest)
            _warn_of_edits(manifest)
            if staged := [point for point in manifest.points if point not in stored.points]:
                steps = " or ".join(sorted({f"{point.stages[-1].step:,}" for point in staged}))
                log.warning("The change holds from step %s, in every run.", steps)
            return _finish(folder.path, manifest, jobs, dask, on_progress, stop)


def _copied_code(manifest: Manifest) -> list[str]:
    """Name each of the user's files that the sweep has stored."""
    names = (
        f"{label}/{name}"
        for point in manifest.points
        for label, folder in point.setup["code"].items()
        for name in copies_in(folder)
    )
    return list(dict.fromkeys(names))


def _require_trust(folder: Path, manifest: Manifest) -> None:
    """Refuse a sweep whose code the user does not trust, and remember it for the sweep's workers."""
    for point in manifest.points:
        specs = [RunSpec.from_description(point.setup, MANIFEST, as_overrides(manifest.changes))]
        for run in (job.folder for job in jobs_of(folder, manifest, point)):
            with suppress(DamagedFileError):  # The worker checks the state's spec instead.
                specs.append(RunSpec.from_description(read_json(run.path / RECORD, "run")["setup"], RECORD))
        for spec in specs:
            programs = programs_of(spec.config)
            spec.require_trust(folder, programs)
            remember(spec.claims(programs))
        for name in point.rivals.values():
            read_policy(folder / name, "best")


def _warn_of_edits(manifest: Manifest) -> None:
    codes = {json.dumps(point.setup["code"]): point.setup["code"] for point in manifest.points}
    edits = (edited_files(code) for code in codes.values())
    if names := sorted({name for own in edits for name, (_, now) in own.items() if now}):
        log.warning(
            "Edited since the sweep stored it: %s. The edit is not used. To use it, start a new sweep, "
            "or resume single runs with --use-edits.",
            ", ".join(names),
        )


def _check_jobs(jobs: int | None, cluster: str | None) -> None:
    if jobs is not None and cluster is not None:
        raise InputError("give --jobs or --cluster, not both. A cluster runs one job in each worker thread.")
    check_jobs(jobs)


def _connected(address: str | None, out: Path, stop: Event) -> AbstractContextManager[Executor | None]:
    if address is None:
        return nullcontext()
    from .cluster import cluster_executor  # It needs an extra.

    return cluster_executor(address, out, stop)


def _finish(
    folder: Path,
    manifest: Manifest,
    jobs: int | None,
    cluster: Executor | None,
    on_progress: OnProgress | None,
    stop: Event,
) -> SweepResult:
    entries, done, left = {}, {}, []
    for point in manifest.points:
        goal = manifest.config(point).train
        for job in jobs_of(folder, manifest, point):
            record = job.read_record()
            entries[job.name] = Entry(point.values, job.seed, record.get("steps", 0), goal.steps)
            if is_done(record, goal):
                override_finished_run(manifest, job)
                done[job.name] = JobOutcome("finished", record)
            else:
                left.append(job)
    left.sort(key=lambda job: job.seed)  # A sweep that is cut short then has each config equally often.
    board = Scoreboard(folder, entries, on_progress)
    for name, outcome in done.items():
        board.note(name, outcome)

    runs = f"{len(left):,} of {len(entries):,} runs" if done else counted(len(left), "run")
    if not left:
        log.warning(
            "%s has already finished. To extend it, add --seeds N, train.steps=N or a search's env.trials=N.",
            folder,
        )
    elif cluster:
        log.info("Training %s into %s, on the cluster.", runs, folder)
        run_jobs(left, cluster, board.report, stop)
    else:
        at_once = job_count(manifest, jobs, len(left))
        log.info("Training %s into %s, %s at a time.", runs, folder, at_once)
        run_jobs(left, LocalExecutor(at_once, stop), board.report, stop)
    if not board.is_complete:
        raise SweepInterrupted(folder, board.progress)
    return board.result()
