"""A job is one run of a sweep. A worker starts the run if it is new, and otherwise resumes it.

Doing a job twice does no harm, which is what lets a sweep try again after any kind of death.
"""

import platform
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from threading import Event

from ...core.config import yaml_text
from ...core.config.loader import flatten
from ...core.config.train import Train
from ...core.errors import InputError, Interrupted, RlrunError, RunError
from ...core.types import State
from ...core.usercode import trust
from ...core.usercode.stored import holds_private_files
from ...engine.kind import programs_of
from ...engine.storage import files as storage
from ...engine.storage.folder import RECORD, RunFolder
from ...engine.storage.opponents import copy_opponents
from ...engine.storage.spec import RunSpec, stored_config
from ...engine.storage.status import config_and_seed
from ...training import Progress, resume
from .folder import MANIFEST, Manifest, Point
from .grid import as_overrides
from .tasks import NamedTask, write_task

LOCK_SECONDS = 30.0
"""How long the process that last had a run may take to let go of it."""


@dataclass(frozen=True)
class Job:
    sweep_dir: str
    """The sweep's absolute path, since a cluster's workers have working directories of their own."""
    name: str
    """The run's path within the sweep."""
    seed: int
    setup: State
    opponents: dict[str, str]
    inputs: dict[str, str]
    stages: list[tuple[int, list[str]]]
    """The steps at which a change to learning begins, each with the overrides that train a run up to it."""
    overrides: list[str]
    """The overrides for the rest of the run."""
    trusted: list[str]
    """The claims of its code that the user trusts. A cluster's worker may not share the user's record."""
    task: State | None
    """The fields of its `NamedTask`, if it has one."""

    @property
    def folder(self) -> RunFolder:
        return RunFolder(Path(self.sweep_dir, self.name))

    @property
    def input_overrides(self) -> list[str]:
        """The overrides that point the run at the sweep's copies of its files."""
        paths = {key: str(Path(self.sweep_dir, name)) for key, name in self.inputs.items()}
        return as_overrides({key: yaml_text.dump(path, inline=True).strip() for key, path in paths.items()})

    def read_record(self) -> State:
        """Return the run's record, or {} if it has none.

        Its spec is replaced by `backend`, and by `goal`, which is `train.steps` and `train.stop_at`.
        """
        try:
            record = storage.read_json(self.folder.path / RECORD, "run")
            config, _ = config_and_seed(record.pop("setup"))
        except InputError:
            return {}
        backend, goal = config.agent.backend, [config.train.steps, config.train.stop_at]
        return record | {"backend": None if backend == "auto" else backend, "goal": goal}

    def record_failure(self, error: str) -> None:
        """Mark a run as failed that could not record that itself, as when its process was killed."""
        with suppress(RlrunError), self.folder.locked():
            record = storage.read_json(self.folder.path / RECORD, "run")
            if record["status"] == "running":
                _amend_record(self.folder, record, status="failed", error=error)


def jobs_of(folder: Path, manifest: Manifest, point: Point) -> list[Job]:
    root, stages, values = str(folder.absolute()), [], {}
    for stage in point.stages:
        stages.append((stage.step, as_overrides(manifest.changes | values | stage.stop_there)))
        values = stage.values
    if stages:  # A stage shortens the run, and the sweep may have no override that restores its length.
        config = manifest.config(point)
        length = flatten(config.model_dump())[config.env.LENGTH_KEY]
        values = values | {config.env.LENGTH_KEY: str(length)}
    overrides = as_overrides(manifest.changes | values)
    names = {seed: str(PurePosixPath(point.name, f"seed={seed}")) for seed in manifest.seeds}
    spec = RunSpec.from_description(point.setup, MANIFEST)
    claims = spec.claims(programs_of(spec.config))
    trusted = sorted({*claims} - {*trust.unknown(claims)})
    task = asdict(named) if (named := manifest.task(point)) else None
    return [
        Job(root, name, seed, point.setup, point.rivals, point.inputs, stages, overrides, trusted, task)
        for seed, name in names.items()
    ]


def is_done(record: State, goal: Train) -> bool:
    """Whether a run needs no more training. One that stopped early is done while its goal is the same."""
    if record.get("status") != "finished":
        return False
    return record["steps"] >= goal.steps or record["goal"] == [goal.steps, goal.stop_at]


def carry_out(job: Job, on_progress: Callable[[Progress], None], stop: Event) -> None:
    folder = job.folder
    if not Path(job.sweep_dir, MANIFEST).is_file():
        raise RunError(
            f"{platform.node()} does not find the sweep in {job.sweep_dir}. "
            "Every worker must have that folder under the same path."
        )
    trust.remember(job.trusted)
    wait_for_lock(folder, stop)
    if stop.is_set():
        raise Interrupted(folder.path, 0)
    if not folder.is_run():
        _create_run(job)
    elif job.inputs:
        override_stored_config(job, job.input_overrides)  # The sweep may have moved.
    for step, overrides in job.stages:
        if job.read_record().get("steps", 0) < step:
            resume(folder.path, overrides, on_progress=on_progress, stop=stop)
    resume(folder.path, job.overrides, on_progress=on_progress, stop=stop)


def _create_run(job: Job) -> None:
    """Write a run that stands at step 0, which `resume` then trains as `train` would."""
    folder = job.folder
    spec = RunSpec.from_description(job.setup, MANIFEST, [f"seed={job.seed}", *job.input_overrides])
    with storage.writing(folder.path):
        folder.path.mkdir(parents=True, exist_ok=True)
    with folder.locked():
        if (folder.path / "config.yaml").exists():  # It is written after the record.
            raise RunError(f"{folder.path} has lost its record and its states. Delete it to repeat the run.")
        if job.task:  # It comes first, so that no reader finds the run without it.
            write_task(folder.path, NamedTask.from_description(job.task))
        files = {key: Path(job.sweep_dir, name) for key, name in job.opponents.items()}
        folder.write_record(copy_opponents(spec, files, folder.path), "running", {"steps": 0})


def override_stored_config(job: Job, overrides: list[str]) -> None:
    """Change the config in a run's record and its `config.yaml`, without training."""
    with job.folder.locked():
        if record := job.folder.read_record():
            stored = record["setup"]
            spec = RunSpec.from_description(stored, RECORD, overrides)
            if spec.config != stored_config(stored, RECORD):
                job.folder.write_sources(spec, replaces=stored["config"])
                _amend_record(job.folder, record, setup=spec.describe())
                if record["status"] == "finished":
                    job.folder.prune(record["steps"], spec.config.train.keep_checkpoints)


def _amend_record(folder: RunFolder, record: State, **fields: object) -> None:
    is_private = holds_private_files(record["setup"]["code"])
    storage.write_json(folder.path / RECORD, "run", record | fields, is_private)


def wait_for_lock(folder: RunFolder, give_up: Event) -> None:
    """Wait, for at most `LOCK_SECONDS`, until no process is in a run."""
    deadline = time.monotonic() + LOCK_SECONDS
    while _is_in_use(folder) and time.monotonic() < deadline and not give_up.wait(0.1):
        pass


def _is_in_use(folder: RunFolder) -> bool:
    if not folder.has_lock_file():
        return False
    try:
        with folder.locked():
            return False
    except InputError as error:
        return not isinstance(error.__cause__, OSError)  # Waiting does not make a folder writable.
