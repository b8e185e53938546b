"""A file of named tasks, each of which is laid over a sweep's config, and a run's record of its task."""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import asdict, dataclass
from os.path import expanduser, isfile
from pathlib import Path
from typing import Any

import yaml

from ...core.config import yaml_text
from ...core.config.fields import Mark, Tree, keys_overlap, shown
from ...core.config.keys import marked_keys
from ...core.config.loader import COMMAND_LINE, ConfigLayer, anchored, flatten
from ...core.config.presets import suite_paths
from ...core.config.schema import Config
from ...core.config.train import Eval
from ...core.errors import ConfigError, InputError
from ...core.types import State
from ...core.wording import clipped, did_you_mean
from ...engine.kind import kind_class
from ...engine.storage import files as storage

TASK_FILE = "task.json"
_EXAMPLE = "`small: {env: {kwargs: {map_name: 4x4}}}`"
_NOT_A_TASKS = {
    "seed": "all tasks share their seeds. Give it in the config, or on the command line.",
    "extends": "a task is laid over the config, so only that can extend another. Write out the task's keys.",
}


@dataclass(frozen=True)
class NamedTask:
    """What a run knows of the task that its sweep gave it."""

    name: str
    reference: tuple[float, float] | None
    """A poor and a good score, which become 0 and 1 in an aggregate over tasks."""
    suite: str | None
    """The name of the shipped suite that it is from, if any."""
    keys: list[str]
    """The dotted keys that any task of its file sets, and the command line left as they were."""
    place: int
    """Its position in the file."""

    @classmethod
    def from_description(cls, stored: State) -> "NamedTask":
        reference = stored["reference"] and tuple(stored["reference"])
        return cls(stored["name"], reference, stored["suite"], stored["keys"], stored["place"])


def reference_measure(suite: str | None, sections: Iterable[Eval]) -> tuple[str, int]:
    """Return the tag and the sign of what a task's reference measures, given its runs' `eval` sections.

    That is the `eval.metric` that they share. Otherwise, and in a shipped suite, it is the return.
    """
    own = {(section.tag, section.sign) for section in sections}
    return own.pop() if len(own) == 1 and suite is None else ("eval/return", 1)


def write_task(run: Path, task: NamedTask) -> None:
    storage.write_json(run / TASK_FILE, "task", asdict(task))


def read_task(run: Path) -> NamedTask | None:
    """Return a run's task, or None if no sweep over tasks made the run."""
    if not isfile(run / TASK_FILE):  # noqa: PTH113 (never raises)
        return None
    return NamedTask.from_description(storage.read_json(run / TASK_FILE, "task"))


@dataclass(frozen=True)
class TaskFile:
    layers: dict[str, ConfigLayer]
    """Each task's keys, by its name."""
    references: dict[str, tuple[float, float] | None]
    suite: str | None

    @classmethod
    def read(cls, given: str | Path) -> "TaskFile":
        """Read a file or a shipped suite. A file wins over a suite of the same name."""
        return cls.at(*_locate(str(given)))

    @classmethod
    def at(cls, path: Path, suite: str | None) -> "TaskFile":
        layers, references = {}, {}
        for name, entry in _entries(path).items():
            tree = _checked_entry(name, entry, str(path))
            references[name] = _reference(name, tree.pop("reference", None), str(path))
            layers[name] = anchored(str(path), tree, path.parent, [path])
        return cls(layers, references, suite)

    def check_reference(self, name: str, configs: Sequence[Config]) -> None:
        """Refuse a reference that would turn the ranking of these configs on a task around."""
        _, sign = reference_measure(self.suite, [config.eval for config in configs])
        sign *= kind_class(configs[0]).task(configs[0]).sign
        if (reference := self.references[name]) and (reference[1] - reference[0]) * sign < 0:
            problem = f"must be a poor score and then a good one. Write [{reference[1]:g}, {reference[0]:g}]."
            raise ConfigError(f"{name}.reference", problem, self.layers[name].source)

    def named(self, overridden: Collection[str]) -> dict[str, NamedTask]:
        """Return the tasks of a sweep whose command line gives the `overridden` keys."""
        values = [flatten(layer.tree) for layer in self.layers.values()]
        keys = []
        for key in dict.fromkeys(key for own in values for key in own):
            override = next((other for other in overridden if keys_overlap(key, other)), None)
            differs = any(own.get(key) != values[0].get(key) for own in values)
            if override is None:
                keys.append(key)
            elif key in marked_keys(Mark.TASK) or (differs and key.startswith(("env.", "eval.env."))):
                problem = "tells the tasks apart, so their names would not fit. Change it in their file."
                raise ConfigError(override, problem, COMMAND_LINE)
        return {
            name: NamedTask(name, self.references[name], self.suite, keys, place)
            for place, name in enumerate(self.layers)
        }


def _locate(name: str) -> tuple[Path, str | None]:
    suites = suite_paths()
    if isfile(path := expanduser(name)):  # noqa: PTH111, PTH113 (never raise)
        return Path(path), None
    if name.lower() in suites:
        return suites[name.lower()], name.lower()
    raise InputError(
        f"--tasks: {clipped(name)} is neither a file nor a suite.{did_you_mean(name, suites)} "
        f"The suites are {', '.join(suites)}."
    )


def _entries(path: Path) -> dict[str, Any]:
    """Return a file's entries by their names as typed, which as values could be numbers: 1.10, or 2020_21."""
    tree = yaml_text.read(path)
    if not tree or not isinstance(tree, dict):
        found = "is empty" if tree in (None, {}) else f"holds {shown(tree)}"
        raise InputError(f"{path}: the file {found}. Give each task a name and its keys, as in {_EXAMPLE}.")
    names = [name.value for name, _ in yaml.compose(path.read_bytes(), yaml.CBaseLoader).value]
    if "<<" in names:
        raise ConfigError("<<", "merges keys within a task, and cannot stand for tasks.", str(path))
    if len(set(names)) < len(names):
        raise ConfigError(max(names, key=names.count), "names two tasks. Rename one.", str(path))
    verbatim = {f"{name}.{key}" for name in tree for key in marked_keys(Mark.VERBATIM)}
    return dict(zip(names, yaml_text.read(path, verbatim).values(), strict=True))


def _checked_entry(name: str, entry: Any, source: str) -> Tree:
    """Return a task's keys. One that has none is the config as it stands."""
    entry, sections = {} if entry is None else entry, {*Config.model_fields, "extends"}
    if name in sections and not (isinstance(entry, dict) and entry.keys() <= {*sections, "reference"}):
        problem = f"this is a config, not a file of tasks. Put the keys under a name, as in {_EXAMPLE}."
        raise ConfigError(name, problem, source)
    if not isinstance(entry, dict):
        raise ConfigError(name, f"must hold a task's keys, as in {_EXAMPLE}, not {shown(entry)}.", source)
    for key in map(str, entry):
        if key in _NOT_A_TASKS:
            raise ConfigError(f"{name}.{key}", _NOT_A_TASKS[key], source)
        if key not in sections and did_you_mean(key, ["reference"]) and key != "reference":
            raise ConfigError(f"{name}.{key}", "unknown key. Did you mean reference?", source)
    return entry


def _reference(name: str, given: Any, source: str) -> tuple[float, float] | None:
    if given is None:
        return None
    items = given if isinstance(given, list) else []
    scores = [yaml_text.scalar(item.strip()) if isinstance(item, str) else item for item in items]
    are_numbers = all(type(score) in (int, float) and math.isfinite(score) for score in scores)
    if len(scores) != 2 or not are_numbers or scores[0] == scores[1]:
        problem = f"must be a poor score and then a good one, as in [-200, -97.5], not {shown(given)}."
        raise ConfigError(f"{name}.reference", problem, source)
    return float(scores[0]), float(scores[1])
