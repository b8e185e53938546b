"""From a file or preset, what it extends, and overrides, to one validated config."""

import json
import re
from collections.abc import Callable, Generator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import starmap
from os import PathLike, fspath
from os.path import expanduser, isdir, isfile, realpath
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from ..errors import ConfigError, InputError
from ..usercode.code import UserCode
from ..usercode.given import GivenEnv
from ..usercode.packages import as_file_reference
from ..wording import clipped, did_you_mean
from . import yaml_text
from .explain import explain
from .fields import Mark, Tree, is_user_code, shown, split_code
from .keys import marked_keys
from .merge import WholeConfig, merge
from .migrations import migrated, refuse_edition, was_stored
from .presets import preset_paths
from .rules import complete
from .schema import ENV_SECTIONS, Config, env_defaults

MAX_EXTENDS = 16
MAX_PATH = 4096
COMMAND_LINE = "command line"
GIVEN_IN_PYTHON = "the config"
_TASK_NAME = re.compile(r"(\.py(:\w+)?|-v\d+)$")
_USERS_OWN = ("kwargs", "space")
"""Mappings whose keys, and their order, are the user's."""
_AS_ENV = "Hand over an environment, with any data that it holds, as train(config, env=...)."

GivenConfig = str | Path | Mapping[str, Any]
"""A YAML file, a preset's name, or a mapping with the keys of such a file."""
Overrides = Sequence[str] | Mapping[str, Any]
"""KEY=VALUE texts with YAML values, or a mapping from dotted keys to Python values."""


class ConfigLayer(NamedTuple):
    source: str
    """Where the user wrote it, as errors name it."""
    tree: Tree
    within: Sequence["ConfigLayer"] = ()
    """The layers of a whole config that this one names, such as the one that a search tunes."""


@dataclass(frozen=True)
class Sources:
    """The layers of a config, from the most basic to the overrides."""

    name: str
    layers: list[ConfigLayer]
    code: UserCode | None = None
    """The stored code that the layers refer to, if they come from within another run."""
    given_env: GivenEnv | None = None
    """The environment that `env.id` stands for, if a caller handed one over."""
    task_defaults: Tree | None = None
    """The defaults that the task's spaces call for, once it has been probed."""

    def validate(self) -> Config:
        with self.blame():
            tree = self.with_defaults()
            try:
                return complete(Config.model_validate(tree), flatten(self.given()).keys())
            except ValidationError as error:
                raise explain(error, tree) from error

    def given(self) -> Tree:
        """Merge the layers, without any default."""
        return self._merged({})

    def with_defaults(self) -> Tree:
        """Merge the layers over the defaults of their kind of environment, and of their task."""
        return self._merged(merge(env_defaults(self.given()), self.task_defaults or {}, [Config]))

    def _merged(self, tree: Tree) -> Tree:
        for layer in self.layers:
            tree = merge(tree, layer.tree, [Config])
        return tree

    @contextmanager
    def blame(self) -> Generator[None]:
        """Add to a `ConfigError` the layer that gave its key."""
        try:
            yield
        except ConfigError as error:
            if not error.source:
                parts = error.key.split(".")
                givers = [layer for layer in self.layers if _depth(layer.tree, parts)]
                files = [layer for layer in self.layers if layer.source != COMMAND_LINE]
                latest_first = (givers or files or self.layers)[::-1]
                error.source = max(latest_first, key=lambda layer: _depth(layer.tree, parts)).source
            raise


def _depth(tree: Any, parts: list[str]) -> int:
    """How many leading parts of a dotted key the tree holds."""
    children = {str(key): value for key, value in tree.items()} if isinstance(tree, dict) else {}
    return 1 + _depth(children[parts[0]], parts[1:]) if parts and parts[0] in children else 0


def load_sources(config: GivenConfig, overrides: Overrides = ()) -> Sources:
    if isinstance(config, Mapping):
        tree = _as_tree(_from_python(config, GIVEN_IN_PYTHON), GIVEN_IN_PYTHON)
        tree = _up_to_date(tree, GIVEN_IN_PYTHON)
        return Sources("config", _layers(GIVEN_IN_PYTHON, tree, Path(), []) + override_layers(overrides))
    if not isinstance(config, str | PathLike):
        raise InputError(f"a config is a file, a preset or a mapping, not {shown(config)}. {_AS_ENV}")
    path = _locate(str(config), Path())
    if (path is None or path.suffix == ".py") and _TASK_NAME.search(str(config)):
        remedy = "Write one that names your task, as `env: {id: ...}`."
        raise InputError(f"{clipped(str(config))} is no config. {remedy}")
    if path is None:
        raise InputError(_not_found(str(config), Path()))
    return Sources(path.stem, _file_layers(path, []) + override_layers(overrides))


def load_config(config: GivenConfig, overrides: Overrides = ()) -> Config:
    """The config in a file or preset, checked as far as is possible without its environment."""
    return load_sources(config, overrides).validate()


def stored_sources(text: str, source: str, overrides: Overrides = ()) -> Sources:
    """Read a config that `config_text` wrote into a stored file."""
    tree = migrated(_as_tree(parse_config(text, source), source))
    return Sources(source, [ConfigLayer(source, tree), *override_layers(overrides)])


def parse_config(text: str, source: str, key: str = "") -> Any:
    """Read the text of a config, or of the value of one dotted key."""
    return yaml_text.parse(text, source, key, marked_keys(Mark.VERBATIM))


def config_text(config: Config) -> str:
    """Write a config with every key, one a line, as text that loads to an equal config."""
    tree = _kind_first(config.model_dump())
    for key in config.env.UNSTORED:  # Written out, they would contradict an override of what implies them.
        section, _, name = key.rpartition(".")
        del (tree[section] if section else tree)[name]
    return tree_text(tree)


def tree_text(tree: Tree) -> str:
    return "\n".join(yaml_text.dump({name: value}) for name, value in tree.items())


def _kind_first(tree: Tree) -> Tree:
    """Move each section's `kind` to its front, ahead of the keys that it inherits."""
    return {
        name: _kind_first(value) if isinstance(value, dict) and name not in _USERS_OWN else value
        for name, value in sorted(tree.items(), key=lambda item: item[0] != "kind")
    }


def flatten(tree: Tree, prefix: str = "") -> dict[str, Any]:
    """Map each dotted key to its leaf. Lists and empty mappings are leaves."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        nested = isinstance(value, dict) and value
        flat |= flatten(value, f"{prefix}{key}.") if nested else {f"{prefix}{key}": value}
    return flat


def map_code(tree: Any, change: Callable[[str, str], str], key: str = "") -> Any:
    """Copy `tree`, with each reference to a user's code replaced by `change(dotted key, reference)`."""
    return _map_marked(
        tree, Mark.CODE, lambda key, text: change(key, text) if is_user_code(text) else text, key
    )


def map_paths(tree: Any, change: Callable[[str, str], str]) -> Any:
    """Copy `tree`, with each path replaced by `change(dotted key, path)`."""
    return _map_marked(tree, Mark.PATH, change, "")


def keyed_references(tree: Tree) -> list[tuple[str, str]]:
    """List each value that may name code, after its dotted key."""
    found: list[tuple[str, str]] = []
    _map_marked(tree, Mark.CODE, lambda key, text: found.append((key, text)) or text, "")
    return found


def code_references(tree: Tree, is_wanted: Callable[[str], bool] = is_user_code) -> list[str]:
    """List the references to a user's files in a config, or to other code, each once."""
    return list(dict.fromkeys(text for _, text in keyed_references(tree) if is_wanted(text)))


def _map_marked(tree: Any, mark: Mark, change: Callable[[str, str], str], key: str) -> Any:
    if isinstance(tree, dict) and mark is Mark.CODE and key in marked_keys(Mark.CONFIG):
        return type(tree)(_map_marked(tree, mark, lambda inner, text: change(f"{key}.{inner}", text), ""))

    if key == "eval.env":  # Its keys are those of `env`.
        return _map_marked(tree, mark, lambda inner, text: change(f"eval.{inner}", text), "env")

    def map_setting(place: str, setting: str, value: Any) -> Any:
        return _map_marked(value, mark, lambda _, text: change(place, text), setting)

    if isinstance(tree, dict):
        for section in ENV_SECTIONS if key == "env" else ():  # Another layer may give the kind.
            tree = section.map_settings(tree, map_setting)
        return {
            name: _map_marked(item, mark, change, f"{key}.{name}".lstrip(".")) for name, item in tree.items()
        }
    if isinstance(tree, list):
        return [_map_marked(item, mark, change, key) for item in tree]
    return change(key, tree) if isinstance(tree, str) and key in marked_keys(mark) else tree


def _locate(name: str, folder: Path, but: Path | None = None) -> Path | None:
    """Find a config. A file wins over a preset of the same name, unless it is the file `but`."""
    path = _path(name, folder)
    preset = preset_paths().get(name.lower())
    if isfile(path) and not (preset and but and path.samefile(but)):  # noqa: PTH113 (never raises)
        return path
    return preset


def _path(name: str, folder: Path) -> Path:
    return folder / (expanduser(name) if name.startswith("~/") else name)  # noqa: PTH111 (never raises)


def _not_found(name: str, folder: Path) -> str:
    path = _path(name, folder)
    if name and isfile(path / "config.yaml"):  # noqa: PTH113
        return f"{name} is a folder. Give the file in it: {Path(name, 'config.yaml')}."
    if name and isdir(path):  # noqa: PTH112
        return f"{name} is a folder. Give a config file or a preset."
    try:
        files = [str(Path(name).parent / file.name) for file in path.parent.glob("*.y*ml")]
    except (OSError, ValueError):  # No folder can have this name.
        files = []
    hint = did_you_mean(name, [*preset_paths(), *files])
    return f"{clipped(name)} is neither a file nor a preset.{hint} `rl presets` lists the presets."


def _as_tree(value: Any, source: str) -> Tree:
    if not value or not isinstance(value, dict):
        found = "is empty" if value in (None, {}) else f"holds {shown(value)}, not keys"
        raise InputError(f"{source}: the file {found}. The smallest config is `env: {{id: CartPole-v1}}`.")
    return value


def _file_layers(path: Path, chain: list[Path]) -> list[ConfigLayer]:
    if any(path.samefile(other) for other in chain):
        cycle = " -> ".join(str(file) for file in [*chain, path])
        raise ConfigError("extends", f"the files form a cycle: {cycle}. Remove one link.", str(chain[-1]))
    if len(chain) > MAX_EXTENDS:
        raise ConfigError("extends", f"more than {MAX_EXTENDS} files deep. Merge some.", str(chain[0]))
    tree = _as_tree(yaml_text.read(path, marked_keys(Mark.VERBATIM)), str(path))
    is_in_run = path.name.endswith("config.yaml") and path.with_name("run.json").is_file()
    return _layers(str(path), _up_to_date(tree, str(path), is_in_run), path.parent, [*chain, path])


def _up_to_date(tree: Tree, source: str, is_in_run: bool = False) -> Tree:
    """Migrate a config that a run wrote, though it may have been copied since. Others must be of today."""
    if is_in_run or was_stored(tree):
        return migrated(tree)
    refuse_edition(tree, source)
    return tree


def _layers(
    source: str, tree: Tree, folder: Path, chain: list[Path], key: str = "extends"
) -> list[ConfigLayer]:
    """Return the layers of a tree and of all that it extends. `chain` is the files that led to it."""
    parent = tree.pop("extends", None)
    layer = anchored(source, tree, folder, chain)
    if parent is None:
        return [layer]
    if not isinstance(parent, str):
        raise ConfigError(key, f"must name one preset or file, not {shown(parent)}.", source)
    parent_path = _locate(parent, folder, but=chain[-1] if chain else None)
    if parent_path is None:
        raise ConfigError(key, _not_found(parent, folder), source)
    return [*_file_layers(parent_path, chain), layer]


@dataclass(frozen=True)
class _Anchor:
    """Resolves the paths of one layer, which are relative to the file that gives them."""

    source: str
    folder: Path
    chain: list[Path]
    within: list[ConfigLayer]

    def path(self, key: str, name: str) -> str:
        if not name or len(name) > MAX_PATH or "\0" in name:
            problem = f"{shown(name)} is no path. Give 1 to {MAX_PATH:,} characters, none of them NUL."
            raise ConfigError(key, problem, self.source)
        # A link keeps its own name and neighbours.
        path = _path(name, self.folder)
        return str(Path(realpath(path.parent), path.name))

    def code(self, key: str, reference: str) -> str:
        file, name = split_code(reference)
        return self.path(key, file) + (f":{name}" if name else "")

    def config(self, key: str, config: str | Tree) -> Tree:
        tree = {"extends": config} if isinstance(config, str) else config
        *bases, own = _layers(self.source, tree, self.folder, self.chain, key)
        self.within.extend(bases)
        return WholeConfig(Sources("", [*bases, own]).given()) if bases else own.tree


def anchored(source: str, tree: Tree, folder: Path, chain: list[Path]) -> ConfigLayer:
    """Make a layer of `tree`, with all its paths absolute."""
    anchor = _Anchor(source, folder, chain, [])
    tree = _map_marked(tree, Mark.CODE, lambda _, text: as_file_reference(text, folder), "")
    tree = map_paths(map_code(tree, anchor.code), anchor.path)
    for holder in (tree, tree.get("eval")):
        if isinstance(holder, dict) and isinstance(env := holder.get("env"), dict):
            for section in ENV_SECTIONS:  # Another layer may be the one that gives the kind.
                section.anchor_paths(env, anchor)
    return ConfigLayer(source, tree, anchor.within)


def override_layers(overrides: Overrides) -> list[ConfigLayer]:
    """Turn overrides into layers. Their order matters only where two give the same key."""
    if isinstance(overrides, str):
        raise InputError(f"overrides must be a list, such as [{overrides!r}].")
    cleared: Tree = {}
    tree: Tree = {}
    is_mapping = isinstance(overrides, Mapping)
    for parts, value in (
        starmap(_python_override, overrides.items()) if is_mapping else map(_override, overrides)
    ):
        nested = nest(parts, value)
        tree = merge(tree, nested, [])
        if value is None and (parts[-1] in _USERS_OWN or parts == ["eval", "env"]):
            # A layer of its own, or a later `kwargs.name=1` would bring the inherited ones back.
            cleared = merge(cleared, nested, [])
    refuse_edition(tree, COMMAND_LINE)
    if "extends" in tree:
        raise ConfigError("extends", "works in a file only. Give that config as CONFIG.", COMMAND_LINE)
    return [anchored(COMMAND_LINE, layer, Path(), []) for layer in (cleared, tree) if layer]


def given_values(overrides: Overrides) -> dict[str, Any]:
    """Return the value of each dotted key that the overrides give."""
    return {key: value for layer in override_layers(overrides) for key, value in flatten(layer.tree).items()}


def nest(parts: list[str], value: Any) -> Tree:
    """The tree that holds `value` under a dotted key's parts."""
    return {parts[0]: nest(parts[1:], value) if parts[1:] else value}


def _override(override: str) -> tuple[list[str], Any]:
    key, equals, text = str(override).partition("=")
    key = key.strip()
    parts = key.split(".")
    if not equals or not all(map(yaml_text.is_key, parts)):
        problem = f"{shown(override)} is not an override. Write KEY=VALUE, as in agent.lr=1e-3."
        raise ConfigError("", problem, COMMAND_LINE)
    if text.strip()[:1] in ("", "#"):  # Often an unset shell variable, which must not pass for null.
        raise ConfigError(clipped(key), "has no value. Give one, or null, or text in quotes.", COMMAND_LINE)
    return parts, parse_config(text, COMMAND_LINE, key)


def _python_override(key: Any, value: Any) -> tuple[list[str], Any]:
    if not isinstance(key, str) or not all(map(yaml_text.is_key, key.split("."))):
        raise ConfigError("", f"{shown(key)} is not a dotted key, such as 'agent.lr'.", COMMAND_LINE)
    return key.split("."), _from_python(value, COMMAND_LINE, key)


def _from_python(value: Any, source: str, key: str = "") -> Any:
    """Copy Python values as if a file had given them, so that they can be stored and have a file's limits."""

    def plain(item: Any) -> Any:
        if isinstance(item, Mapping):  # Its keys stay numbers, which JSON would turn into text.
            return {plain(name): plain(each) for name, each in item.items()}
        if isinstance(item, list | tuple):
            return list(map(plain, item))
        if item is None or isinstance(item, str | int | float):
            return json.loads(json.dumps(item))  # That drops a subclass, such as an enum.
        if isinstance(item, PathLike):
            return fspath(item)
        if hasattr(item, "tolist") and not isinstance(item, type):  # NumPy's arrays and numbers.
            return plain(item.tolist())
        remedy = "Give text, numbers, lists and mappings, and name your own code as 'file.py:Name'."
        raise ConfigError(key, f"{shown(item)} cannot be stored with a run. {remedy} {_AS_ENV}", source)

    try:
        _refuse_keyword_arrays(value, key, source)
        return parse_config(yaml_text.dump(plain(value)), source, key)
    except (TypeError, ValueError, RecursionError) as error:
        raise ConfigError(key, f"cannot be stored with a run: {error}.", source) from error


def _refuse_keyword_arrays(value: Any, key: str, source: str) -> None:
    """Refuse an array under `kwargs`, which the user's code would get as a list."""
    if isinstance(value, Mapping):
        for name, item in value.items():
            _refuse_keyword_arrays(item, f"{key}.{name}".lstrip("."), source)
    elif isinstance(value, list | tuple):
        for item in value:
            _refuse_keyword_arrays(item, key, source)
    elif "kwargs" in key.split(".") and not isinstance(value, type) and getattr(value, "ndim", 0):
        problem = f"a config holds no arrays or tables, such as this {type(value).__name__}."
        raise ConfigError(key, f"{problem} Give a list, or a file's path. {_AS_ENV}", source)
