"""A config as it leaves this machine in a policy file or for a tracker, which is without its paths."""

from functools import lru_cache
from os.path import isabs
from pathlib import Path
from typing import Any

from ...core.config import yaml_text
from ...core.config.fields import SharedAs
from ...core.config.keys import all_keys
from ...core.config.loader import config_text, tree_text
from ...core.config.schema import Config
from ...core.types import State

_SHARED_AS = {key.dotted: mark.value for key in all_keys() for mark in key.marks(SharedAs)}
"""What a policy file holds in place of the keys that name a place of this machine."""


@lru_cache(8)
def shared_text(text: str) -> str:
    """Return `shared_tree` as text. It is cached, since writing YAML takes most of a small checkpoint."""
    return tree_text(_without_places(yaml_text.parse(text, "the config")))


def shared_tree(config: Config) -> State:
    """Return a config as others may see it: with no path of this machine, and no tracker."""
    return _without_places(yaml_text.parse(config_text(config.without_trackers()), "the config"))


def _without_places(value: Any, key: str = "") -> Any:
    """Cut each absolute path under a dotted key down to its name. Keywords and choices are the user's own."""
    if isinstance(value, dict):
        if key.rpartition(".")[2] in ("kwargs", "space"):
            return value
        return {name: _without_places(item, f"{key}.{name}".lstrip(".")) for name, item in value.items()}
    if isinstance(value, list):
        return [_without_places(item, key) for item in value]
    if key in _SHARED_AS and value is not None:
        return _SHARED_AS[key]
    return (Path(value).name or value) if isinstance(value, str) and isabs(value) else value  # noqa: PTH117


def with_places(shared: Any, own: Any, key: str = "") -> Any:
    """Undo `_without_places`, from the config `own` of the run that wrote the policy."""
    if isinstance(shared, dict) and isinstance(own, dict):
        return {
            name: with_places(item, own.get(name, item), f"{key}.{name}".lstrip("."))
            for name, item in shared.items()
        }
    return own if _without_places(own, key) == shared else shared
