"""What makes two runs repeats of one experiment: their settings, as text under dotted keys."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from ...core.config.buffer import RolloutBuffer
from ...core.config.fields import CountsAs, Mark, OnlyWith
from ...core.config.keys import Key, keys_in, marked_keys
from ...core.config.loader import flatten, map_code
from ...core.config.schedule import Schedule
from ...core.config.schema import REPLAY_KEYS, Config
from ...core.config.yaml_text import scalar
from ...core.types import State
from ...core.usercode.stored import fingerprints
from ...engine.evaluation.episodes import default_cut
from ..sweeps.inputs import content_name

Settings = dict[str, str]

SCHEDULE = "schedule"
"""The value of a key such as `agent.lr` where it is no constant. It acts as a section's `kind` does."""
CHANGES = "changed"
"""The setting that holds what was changed on resuming, and at which step."""
NO_CHANGES = "nothing"
RESOLVED = marked_keys(Mark.RESOLVED)
"""The settings whose `auto` is resolved as a run starts. Almost any other change can move them."""
KWARGS = "env.kwargs."
CODE, DATA = "code/", "data:"
"""The starts of the keys of a run's files. A run knows only those that it happened to import or read."""
GIVEN = f"{DATA}<"
"""The start of the keys of an object of `train(env=…)`, whose checksums stand in for its `env.kwargs`."""


def settings_of(config: Config, spec: State, run: Path) -> Settings:
    """Return a run's settings. Code, burn-in and copied policies count by their content, not their path."""
    config = config.without_trackers()
    keys = list(keys_in(config))
    tree = map_code(config.model_dump(), unlabelled) if spec["code"] else config.model_dump()
    values = _with_forms(_with_items(flatten(tree), keys), keys)
    unused = _unused(config, keys, values)
    for key in keys:
        for mark in key.marks(CountsAs):
            values |= {key.dotted: mark.other} if values.get(key.dotted) == mark.value else {}
    values |= _contents(config, spec, run, keys, values)
    values |= {} if _may_cut_otherwise(config, spec) else {"eval.max_steps": None}
    values[CHANGES] = _changes_text(spec["changes"])
    settings = {key: _text(value) for key, value in values.items() if key not in unused}
    settings |= {f"{DATA}{name}": checksum[:8] for name, checksum in spec["packages"].items()}
    return settings | _file_settings(spec)


def _unused(config: Config, keys: Sequence[Key], values: dict[str, Any]) -> set[str]:
    """Return the keys of `values` that do not split a group."""
    idle = [
        key.dotted
        for key in keys
        if key.has(Mark.INCIDENTAL)
        or key.has(Mark.TASK)
        or not all(mark.holds(values) for mark in key.marks(OnlyWith))
    ]
    idle += REPLAY_KEYS if isinstance(config.buffer, RolloutBuffer) else ()
    starts = tuple(f"{key}." for key in idle)
    return {
        key
        for key, value in values.items()
        if f"{key}.".startswith(starts) or (key.endswith(".kwargs") and value == {})
    }


def _contents(
    config: Config, spec: State, run: Path, keys: Sequence[Key], values: dict[str, Any]
) -> Settings:
    """Return a name for the content behind each key that refers to files."""
    found = {
        f"env.{key}": f"policy:{_digest((run / name).read_bytes())}" if (run / name).is_file() else name
        for key, name in config.env.opponent_paths().items()
    }
    for key in keys:
        if key.has(Mark.COPIED) and (files := spec["files"]):
            found[key.dotted] = f"trials:{_digest(json.dumps(files).encode())}"
        if key.has(Mark.PATH) and isinstance(path := values.get(key.dotted), str):
            found[key.dotted] = content_name(path)
    return found | ({"buffer.dataset": f"episodes:{spec['dataset'][:8]}"} if spec["dataset"] else {})


def _may_cut_otherwise(config: Config, spec: State) -> bool:
    """Whether `eval.max_steps` differs in effect from null, in whose place older runs have a number."""
    given, limit = config.eval.max_steps, config.env.time_limit
    is_default = given in (None, default_cut(config, spec["time_limit"]))
    return not is_default and not (given and limit and given >= limit)


def _file_settings(spec: State) -> Settings:
    """Return a digest of each file. Where several have one name, it covers each content once."""
    checksums = defaultdict(set)
    for folder in spec["code"].values():
        for name, checksum in fingerprints(folder).items():
            key = CODE + name if name in folder["files"] else DATA + name
            checksums[key].add(checksum)
    return {key: _digest("".join(sorted(own)).encode()) for key, own in checksums.items()}


def _changes_text(changes: Sequence[State]) -> str:
    """Spell each change as `agent.lr:0.001->0.0001@5000`. Of a section, only the keys that change appear."""
    texts = []
    for change in changes:
        for name, value in sorted(change["values"].items()):
            old, new = {name: change["before"][name]}, {name: value}
            if isinstance(old[name], dict) and isinstance(value, dict):
                old, new = flatten(old), flatten(new)
            keys = [key for key in old | new if old.get(key) != new.get(key)]
            texts += [f"{key}:{_text(old.get(key))}->{_text(new.get(key))}@{change['step']}" for key in keys]
    return ",".join(texts) or NO_CHANGES


def unlabelled(key: str, reference: str) -> str:
    """Write `code2/` as `code/`. A file is stored there only because the run has code from two folders."""
    return re.sub(r"^code\d+/", "code/", reference)


def _with_forms(values: dict[str, Any], keys: Sequence[Key]) -> dict[str, Any]:
    """Give a value to each key that holds a section in some runs, and a number or null in others."""
    scheduled = {key.dotted.rpartition(".")[0] for key in keys if key.section is Schedule}
    # A name lists the agent's schedules first, and among those the ones that a resume may change.
    order = [key for key in keys if key.dotted in scheduled]
    order.sort(key=lambda key: (key.dotted.split(".")[0], key.dotted.count("."), not key.has(Mark.RETUNABLE)))
    values |= {key.dotted: SCHEDULE for key in order}
    values |= {"agent.resets": "periodic"} if "agent.resets.every" in values else {}
    values |= {"agent.memory": values.pop("agent.memory.kind")} if "agent.memory.kind" in values else {}
    return values


def _with_items(values: dict[str, Any], keys: Sequence[Key]) -> dict[str, Any]:
    """Give the keys of each section in a list by themselves, so that a name can show which one differs."""
    for key in (key.dotted for key in keys if key.lists_sections and not key.has(Mark.COPIED)):
        if items := values.get(key):
            label = next((label for label in ("name", "kind") if label in items[0]), None)
            values[key] = [item.pop(label) for item in items] if label else len(items)
            values |= flatten(dict(enumerate(items)), f"{key}.")
    return values


def _text(value: Any) -> str:
    """Spell a value as an override would give it."""
    if value is None or isinstance(value, int | float):
        return "null" if value is None else repr(value).lower()
    is_plain = isinstance(value, str) and value.isprintable() and type(scalar(value)) is str
    return value if is_plain else json.dumps(value, separators=(",", ":"))


def _digest(data: bytes) -> str:
    return sha256(data).hexdigest()[:8]
