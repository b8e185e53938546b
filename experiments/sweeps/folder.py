"""A sweep's folder, and its manifest: all that is needed to start any of its runs."""

import hashlib
from collections.abc import Generator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from os.path import isfile
from pathlib import Path

from ...core.config.loader import config_text
from ...core.config.schema import Config
from ...core.errors import DamagedFileError, InputError
from ...core.types import State
from ...core.usercode.stored import holds_private_files
from ...engine.storage import files as storage
from ...engine.storage.folder import RunFolder
from ...engine.storage.spec import stored_config
from .grid import TASK, Values, as_overrides
from .tasks import NamedTask

MANIFEST = "sweep.json"
_TASKS = "tasks.json"


@dataclass(frozen=True)
class Stage:
    """A change to learning that a resume made, which every run of a config takes at the same step."""

    step: int
    stop_there: Values
    """The override that ends a run at `step`."""
    values: Values
    """The changed keys of this stage and all before it."""


@dataclass(frozen=True)
class Point:
    """One config of a sweep."""

    name: str
    values: Values
    setup: State
    """The resolved config and the user's code, in the form in which a run stores them."""
    rivals: dict[str, str]
    """The copies of its opponents' policies in the sweep's folder, by key. The name is a stored key."""
    memory_bytes: int
    inputs: dict[str, str] = field(default_factory=dict)
    """The copies of the other files that its config names, by key."""
    stages: list[Stage] = field(default_factory=list)

    @property
    def retuned(self) -> Values:
        """The changes to learning that hold in the last stage."""
        return self.stages[-1].values if self.stages else {}


@dataclass(frozen=True)
class Manifest:
    points: list[Point]
    seeds: list[int]
    changes: Values
    """The overrides of every resume so far, but for those that the points keep as stages."""
    tasks: dict[str, NamedTask] = field(default_factory=dict)
    """The tasks by their names, if it was given any. They never change, and have a file of their own."""

    def task(self, point: Point) -> NamedTask | None:
        return self.tasks[point.values[TASK]] if self.tasks else None

    def config(self, point: Point, further: Values | None = None) -> Config:
        """Return a point's config as its runs end with it, and with any `further` overrides."""
        config = stored_config(point.setup, MANIFEST, as_overrides(self.changes | point.retuned))
        if not further:
            return config
        return stored_config({"config": config_text(config)}, MANIFEST, as_overrides(further))


def is_sweep(folder: str | Path) -> bool:
    """Whether `rl sweep` made this folder."""
    return isfile(Path(folder, MANIFEST)) and not RunFolder(Path(folder)).is_run()  # noqa: PTH113 (never raises)


def copy_name(policy: Path) -> str:
    """Return the path of an opponent's copy within a sweep."""
    return f"opponents/{hashlib.sha256(policy.read_bytes()).hexdigest()[:16]}.safetensors"


class SweepFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.locked = RunFolder(path).locked

    @classmethod
    @contextmanager
    def claimed(cls, out: str | Path | None, name: str) -> Generator["SweepFolder"]:
        """Lock `out`, which must be new or empty, or else a new folder under `runs/`."""
        if out is not None and is_sweep(out):
            raise InputError(
                f"{out} holds a sweep, and is never overwritten. "
                "Choose another --out, or continue it with `rl resume`."
            )
        with RunFolder.claimed(out, f"{name}-sweep") as folder:
            yield cls(folder.shown)

    def copy_in(self, files: dict[str, Path]) -> None:
        for name, file in files.items():
            storage.copy(file, self.path / name)

    def write(self, manifest: Manifest) -> None:
        is_private = any(holds_private_files(point.setup["code"]) for point in manifest.points)
        content = asdict(manifest)
        if tasks := content.pop("tasks"):
            storage.write_json(self.path / _TASKS, "tasks", {"tasks": [*tasks.values()]})
        storage.write_json(self.path / MANIFEST, "sweep", content, is_private)

    def read(self) -> Manifest:
        try:
            stored = storage.read_json(self.path / MANIFEST, "sweep")
            has_tasks = TASK in stored["points"][0]["values"]
            tasks = storage.read_json(self.path / _TASKS, "tasks")["tasks"] if has_tasks else []
        except DamagedFileError as error:
            remedy = "Restore it from a copy. Each run that has started can still be resumed alone."
            raise DamagedFileError(f"{error} {remedy}") from error
        points = [
            Point(**point | {"stages": [Stage(**stage) for stage in point["stages"]]})
            for point in stored["points"]
        ]
        if any(Path(point.name).name != point.name or point.name == ".." for point in points):
            raise InputError(f"{self.path / MANIFEST} names a folder outside the sweep.")
        named = {task["name"]: NamedTask.from_description(task) for task in tasks}
        return Manifest(points, stored["seeds"], stored["changes"], named)
