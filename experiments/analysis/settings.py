"""What makes two runs repeats of one experiment: their settings, as text under dotted keys."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from hashlib import sha256
from pathlib import Path
from typing import Any

from ...core.config.buffer import RolloutBuffer
from ...core.config.fields import Mark
from ...core.config.keys import marked_keys
from ...core.config.loader import flatten, map_code
from ...core.config.schema import REPLAY_KEYS, Config
from ...core.config.yaml_text import scalar
from ...core.types import State
from ...core.usercode.stored import fingerprints
from ...engine.evaluation.episodes import default_cut
from ..sweeps.inputs import content_name

Settings = dict[str, str]

SCHEDULE = "schedule"
"""The value of a key such as `agent.lr` where it is no constant. It acts as a section's `kind` does."""
_SCHEDULED = ("agent.lr", "agent.epsilon", "agent.gamma", "agent.exploration.temperature", "buffer.n_step")
CHANGES = "changed"
"""The setting that holds what was changed on resuming, and at which step."""
NO_CHANGES = "nothing"
RESOLVED = ("agent.backend", "train.precision")
"""The settings whose `auto` is resolved as a run starts. Almost any other change can move them."""
CODE, DATA = "code/", "data:"
"""The starts of the keys of a run's files. A run knows only those that it happened to import or read."""

_INCIDENTAL = {
    "seed",
    "defaults",
    "format",
    "env.workers",
    "env.give_up_after",
    "env.cluster",
    "train.log_every",
    "train.log_episodes",
    "train.checkpoint_every",
    "train.keep_checkpoints",
    "train.device",
    "train.threads",
    "eval.count",
    "env.timeout",
    "env.info",
    "files",
    "buffer.accept_jpeg",
}
"""The keys that never split a group. But for the seed, they change a result by rounding at most."""


def settings_of(config: Config, spec: State, run: Path) -> Settings:
    """Return a run's settings. Code, burn-in and copied policies count by their content, not their path."""
    tree = map_code(config.model_dump(), unlabelled) if spec["code"] else config.model_dump()
    values = _with_items(flatten(tree))
    unused = {key for key, value in values.items() if key.endswith(".kwargs") and value == {}}
    unused |= {"env.id"}  # It is the task's, and a game has several spellings.
    unused |= set() if values.get("agent.noisy") else {"agent.noise_scale"}
    unused |= {"eval.every"} if config.train.stop_at is None else set()
    values |= {key: SCHEDULE for key in _SCHEDULED if f"{key}.start" in values}
    values |= {"env.masks": True} if values.get("env.masks") == "auto" else {}  # As older runs spell it.
    values |= {"agent.resets": "periodic"} if "agent.resets.every" in values else {}
    values |= {"agent.memory": values.pop("agent.memory.kind")} if "agent.memory.kind" in values else {}
    unused |= set() if values.get("env.opponent") == "pool" else {"env.pool_size", "env.pool_every"}
    unused |= set() if config.buffer.dataset else {"buffer.dataset_share"}
    if isinstance(config.buffer, RolloutBuffer):
        unused |= {key for key in values if key.startswith(tuple(REPLAY_KEYS))}
    for key, name in config.env.opponent_paths().items():
        values[f"env.{key}"] = (
            f"policy:{_digest((run / name).read_bytes())}" if (run / name).is_file() else name
        )
    if files := spec.get("files"):
        values["env.burn_in"] = f"trials:{_digest(json.dumps(files).encode())}"
    paths = [key for key in marked_keys(Mark.PATH) if isinstance(values.get(key), str)]
    values |= {key: content_name(values[key]) for key in paths}
    values |= {} if _may_cut_otherwise(config, spec) else {"eval.max_steps": None}
    values |= {"buffer.dataset": f"episodes:{spec['dataset'][:8]}"} if "dataset" in spec else {}
    values[CHANGES] = _changes_text(spec.get("changes", []))
    settings = {key: _text(value) for key, value in values.items() if key not in _INCIDENTAL | unused}
    settings |= {f"{DATA}{name}": checksum[:8] for name, checksum in spec.get("packages", {}).items()}
    return settings | _file_settings(spec)


def _may_cut_otherwise(config: Config, spec: State) -> bool:
    """Whether `eval.max_steps` differs in effect from null, in whose place older runs have a number."""
    given, limit = config.eval.max_steps, config.env.time_limit
    is_default = given in (None, default_cut(config, spec.get("time_limit")))
    return not is_default and not (given and limit and given >= limit)


def _file_settings(spec: State) -> Settings:
    """Return a digest of each file. Where several have one name, it covers them all."""
    checksums = defaultdict(list)
    for folder in spec["code"].values():
        for name, checksum in fingerprints(folder).items():
            key = CODE + name if name in folder["files"] else DATA + name
            checksums[key].append(checksum)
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


def _with_items(values: dict[str, Any]) -> dict[str, Any]:
    """Give the keys of each section in a list by themselves, so that a name can show which one differs."""
    for key in ("env.wrappers", "agent.network.layers", "agent.losses", "train.callbacks"):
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
