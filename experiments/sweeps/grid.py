"""From `KEY=V1,V2…` arguments to the points of a sweep, each with a name that is safe for a folder."""

import math
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from itertools import product
from operator import getitem
from typing import Any

from ...core.config import yaml_text
from ...core.config.fields import Mark
from ...core.config.keys import marked_keys
from ...core.config.loader import COMMAND_LINE, Overrides, given_values, override_layers, parse_config
from ...core.errors import ConfigError, InputError
from ...core.wording import clipped

MAX_POINTS = 1_000
MAX_RUNS = 10_000
_MAX_VALUE, _MAX_NAME = 40, 150
"""The most characters that one value, and all together, take in a folder's name."""
# As in YAML, a quote opens text only where a value starts.
_QUOTED_OR_MARK = re.compile(r"""(?<![^\s\[{,:])(?:"(?:\\.|[^"\\])*"|'(?:''|[^'])*')|[\[\]{},]""")

Values = dict[str, str]
"""The values of overrides as YAML text, by dotted key."""
TASK = "task"
"""Among a point's varied values, the name of its task. It is no override."""


@dataclass(frozen=True)
class Grid:
    fixed: Values
    points: dict[str, Values]
    """The varied values of each point, by its folder's name. Where nothing varies, that name is empty."""
    listed_seeds: list[str]
    """The values of `seed=1,2`, which lists the seeds and is no axis of the grid."""
    seeds: int

    @classmethod
    def parse(cls, arguments: Overrides, seeds: int | None, ablate: bool) -> "Grid":
        given = _values_by_key(arguments)
        listed = given.pop("seed") if len(given.get("seed", ())) > 1 else []
        seeds = _seed_count(seeds, listed)
        axes = {key: values for key, values in given.items() if len(values) > 1}
        fixed = {key: values[0] for key, values in given.items() if key not in axes}
        if ablate and not axes:
            raise InputError("--ablate needs a key with several values, as in agent.double=true,false.")
        sizes = [len(values) for values in axes.values()]
        check_size(1 + sum(sizes) - len(sizes) if ablate else math.prod(sizes), seeds)
        if ablate:
            base = {key: values[0] for key, values in axes.items()}
            changes = [{key: value} for key, values in axes.items() for value in values[1:]]
            names, points = ["base", *_names(changes)], [base, *(base | change for change in changes)]
        else:
            points = [dict(zip(axes, values, strict=True)) for values in product(*axes.values())]
            names = _names(points)
        return cls(fixed, dict(zip(names, points, strict=True)), listed, seeds)

    @property
    def keys(self) -> list[str]:
        """The dotted keys that any point overrides."""
        given = (given_values(as_overrides(self.fixed | values)) for values in self.points.values())
        return list(dict.fromkeys(key for values in given for key in values))

    def on_tasks(self, tasks: Sequence[str]) -> "Grid":
        """Return the grid with a point for each of its points on each task."""
        check_size(len(self.points) * len(tasks), self.seeds)
        varied = [given_values(as_overrides(values)) for values in self.points.values()]
        for key in marked_keys(Mark.TASK):
            if any(values.get(key) != varied[0].get(key) for values in varied):
                problem = "cannot vary beside --tasks, since it names a task too. Add those to the file."
                raise ConfigError(key, problem, COMMAND_LINE)
        folders = dict(zip(tasks, _names([{TASK: task} for task in tasks]), strict=True))
        points = {
            f"{name},{folder}".lstrip(","): values | {TASK: task}
            for name, values in self.points.items()
            for task, folder in folders.items()
        }
        return replace(self, points=points)


def as_overrides(values: Values) -> list[str]:
    return [f"{key}={value}" for key, value in values.items()]


def split_values(text: str) -> list[str]:
    """Split a text at each comma that is outside brackets, braces and quotes."""
    values, start, depth = [], 0, 0
    for mark in _QUOTED_OR_MARK.finditer(text):
        depth = max(depth + (mark[0] in ("[", "{")) - (mark[0] in ("]", "}")), 0)
        if mark[0] == "," and not depth:
            values.append(text[start : mark.start()].strip())
            start = mark.end()
    return [*values, text[start:].strip()]


def as_text(key: str, value: Any) -> str:
    """Write a Python value as an override would give it."""
    tree = override_layers({key: value})[-1].tree
    return yaml_text.dump(reduce(getitem, key.split("."), tree), inline=True).strip()


def _values_by_key(arguments: Overrides) -> dict[str, list[str]]:
    if isinstance(arguments, Mapping):  # A list is one value, such as the sizes of layers.
        return {key: [as_text(key, value)] for key, value in arguments.items()}
    if isinstance(arguments, str):
        raise InputError(f"the grid must be a list, such as [{arguments!r}].")
    given: dict[str, list[str]] = {}
    for argument in map(str, arguments):
        key, equals, text = argument.partition("=")
        key, values, seen = key.strip(), split_values(text), set()
        if key in (TASK, "tasks"):
            raise ConfigError(key, "unknown key. Name the tasks with --tasks FILE.", COMMAND_LINE)
        if key in given:
            problem = "is given twice. Give its values once, with commas between them."
            raise ConfigError(key, problem, COMMAND_LINE)
        check_size(1 if key == "seed" else len(values), len(values) if key == "seed" else 1)
        for value in values:
            override_layers([f"{key}={value}" if equals else argument])  # Only so that it can refuse.
            meaning = repr(parse_config(value, COMMAND_LINE, key))
            if meaning in seen:
                raise ConfigError(key, f"has the value {clipped(value)} twice. Remove one.", COMMAND_LINE)
            seen.add(meaning)
        given[key] = values
    return given


def check_seed_count(seeds: int | None) -> None:
    if seeds is not None and (type(seeds) is not int or seeds < 1):
        raise InputError(f"--seeds must be a whole number of at least 1, not {seeds!r}.")


def _seed_count(seeds: int | None, listed: list[str]) -> int:
    check_seed_count(seeds)
    if listed and seeds not in (None, len(listed)):
        problem = f"lists {len(listed)} seeds, but --seeds is {seeds}. Drop --seeds, or give only the first."
        raise ConfigError("seed", problem, COMMAND_LINE)
    return seeds or len(listed) or 1


def check_size(points: int, seeds: int) -> None:
    if points > MAX_POINTS or points * seeds > MAX_RUNS:
        raise InputError(
            f"the grid has {points:,} configs and {points * seeds:,} runs, but a sweep takes at most "
            f"{MAX_POINTS:,} configs and {MAX_RUNS:,} runs. Give fewer values or seeds, or split it."
        )


def _names(points: list[Values]) -> list[str]:
    """Name each point's folder. Names that a file system could take for the same end in `~NUMBER`."""
    names = [
        ",".join(f"{safe_name(key)}={_shortened(safe_name(value))}" for key, value in point.items())
        for point in points
    ]
    names = [name[:_MAX_NAME].rstrip(".") for name in names]
    uses = Counter(name.lower() for name in names)
    return [name if uses[name.lower()] == 1 else f"{name}~{number}" for number, name in enumerate(names, 1)]


def safe_name(text: str) -> str:
    return re.sub(r"(?:[^A-Za-z0-9.+-]|\.{2,})+", "_", text).strip("_") or "_"


def _shortened(text: str) -> str:
    """Cut the middle out of a long value, since paths differ at their ends."""
    half = _MAX_VALUE // 2
    return text if len(text) <= _MAX_VALUE else f"{text[: half - 1]}_{text[-half:]}"
