"""Turns YAML text into plain values and back, with numbers read as people write them, and limits on size.

PyYAML parses; the scalars are typed here, because its YAML 1.1 rules read `1e-4` as text and `010` as 8.
"""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

import yaml

from ..errors import ConfigError, InputError
from ..wording import clipped, size_text

MAX_BYTES = 1_000_000
"""The limit for a file, and for the text of its keys and values once aliases are expanded."""
MAX_KEY = 200
MAX_DEPTH = 32
MAX_VALUES = 50_000
"""The limit for the number of keys and values once aliases are expanded."""

_CONSTANTS = {"": None, "~": None, "null": None, "true": True, "false": False}
_SWITCHES = {"yes": True, "on": True, "no": False, "off": False}
_INTEGER = re.compile(r"[-+]?\d(_?\d){0,99}")
_HEX = re.compile(r"0x[0-9a-fA-F]{1,80}")
_FLOAT = re.compile(r"[-+]?(\d(_?\d)*(\.(\d(_?\d)*)?)?|\.\d+)([eE][-+]?\d+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|nan)", re.IGNORECASE)
_FLOAT_TAG, _INT_TAG = "tag:yaml.org,2002:float", "tag:yaml.org,2002:int"
_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep, or an alias contains itself. Flatten it."
_TOO_MANY = f"holds more than {MAX_VALUES:,} values once its aliases are expanded. Make it smaller."
_TOO_LONG = f"larger than the limit of {size_text(MAX_BYTES)} once its aliases are expanded. Make it smaller."


class Switch(str):
    """An unquoted yes, no, on or off. Only the key that holds it can tell whether it is text."""

    @property
    def on(self) -> bool:
        return _SWITCHES[self.lower()]


def scalar(text: str) -> Any:
    """Return the value of an unquoted scalar."""
    lower = text.lower()
    if text == "None":
        return None
    if lower in _CONSTANTS:
        return _CONSTANTS[lower]
    if lower in _SWITCHES:
        return Switch(text)
    if _INTEGER.fullmatch(text):
        return int(text)
    if _HEX.fullmatch(text):
        return int(text, 16)
    if _FLOAT.fullmatch(text):
        return float(text)
    if _NOT_FINITE.fullmatch(text):
        return float(text.replace(".", ""))
    return text


def read(path: Path, verbatim: Collection[str] = ()) -> Any:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror}.") from error
    return parse(data, str(path), "", verbatim)


def parse(data: bytes | str, source: str, key: str = "", verbatim: Collection[str] = ()) -> Any:
    """Read YAML as dicts, lists and scalars that share nothing, even where the text used aliases.

    `key` is the dotted key that the text is the value of, if it is not a whole config. The items of a list
    under one of the `verbatim` keys stay text.
    """
    if len(data) > MAX_BYTES:
        raise ConfigError(key, f"larger than the limit of {size_text(MAX_BYTES)}. Is it a config?", source)
    try:
        _scan(data, source, key)
        root = yaml.compose(data, yaml.CBaseLoader)
        return (
            None if root is None else _Builder(source, verbatim).value(root, key, key.count(".") + bool(key))
        )
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # libyaml reads ahead, and may reach its own limit first.
            raise ConfigError(key, _TOO_DEEP, source) from error
        where = f"line {error.problem_mark.line + 1}: " if error.problem_mark and not key else ""
        cause = ", ".join(part for part in (error.context, error.problem) if part)
        remedy = "Put text in quotes" if key else "Use plain spaces, not tabs or no-break ones"
        problem = f"{where}not valid YAML: {cause}. {remedy}, and check colons and brackets."
        raise ConfigError(key, problem, source) from error
    except (yaml.YAMLError, UnicodeError) as error:
        problem = f"not YAML text: {getattr(error, 'reason', error)}. Save it as plain text in UTF-8."
        raise ConfigError(key, problem, source) from error


def _scan(data: bytes | str, source: str, key: str) -> None:
    """Apply the limits to the stream of events, before the recursive composer sees it."""
    depth = values = 0
    for event in yaml.parse(data, yaml.CBaseLoader):
        depth += isinstance(event, yaml.CollectionStartEvent) - isinstance(event, yaml.CollectionEndEvent)
        values += isinstance(event, yaml.NodeEvent | yaml.DocumentStartEvent)
        tag = getattr(event, "tag", None)
        if depth > MAX_DEPTH:
            problem = _TOO_DEEP
        elif values > MAX_VALUES + 1:
            problem = _TOO_MANY
        elif tag not in (None, _FLOAT_TAG, _INT_TAG):  # RL Zoo's configs write `!!float 1e-3`.
            problem = f"the YAML tag {tag.replace('tag:yaml.org,2002:', '!!')} is not supported. Remove it."
        else:
            continue
        raise ConfigError(key, f"line {event.start_mark.line + 1}: {problem}", source)


class _Builder:
    """Turns YAML nodes into values. It expands aliases, and stops as soon as they pass a limit."""

    def __init__(self, source: str, verbatim: Collection[str]) -> None:
        self._source, self._verbatim = source, verbatim
        self._values = self._characters = 0

    def value(self, node: yaml.Node, key: str, depth: int) -> Any:
        self._values += 1
        if depth > MAX_DEPTH:
            raise self._beyond_limit(key, _TOO_DEEP)
        if self._values > MAX_VALUES:
            raise self._beyond_limit(key, _TOO_MANY)
        if isinstance(node, yaml.ScalarNode):
            return self._scalar(node, key)
        if isinstance(node, yaml.SequenceNode):
            items = [(item, self.value(item, key, depth + 1)) for item in node.value]
            return [
                item.value if key in self._verbatim and item.id == "scalar" else value
                for item, value in items
            ]
        return self._mapping(node, key, depth)

    def _beyond_limit(self, key: str, problem: str) -> ConfigError:
        return ConfigError(".".join(key.split(".")[:3]), problem, self._source)

    def _scalar(self, node: yaml.ScalarNode, key: str) -> Any:
        self._characters += len(node.value)
        if self._characters > MAX_BYTES:
            raise self._beyond_limit(key, _TOO_LONG)
        if node.style and node.tag not in (_FLOAT_TAG, _INT_TAG):
            return node.value
        value = scalar(node.value)
        return float(value) if node.tag == _FLOAT_TAG and type(value) is int else value

    def _mapping(self, node: yaml.Node, key: str, depth: int) -> dict[Any, Any]:
        own: dict[Any, Any] = {}
        merged: dict[Any, Any] = {}
        lines: dict[Any, int] = {}
        for name_node, value_node in node.value:
            name, line = self.value(name_node, key, depth + 1), name_node.start_mark.line + 1
            if isinstance(name, dict | list) or not is_key(str(name)):
                problem = f"a key must be a plain word of at most {MAX_KEY} characters"
                raise ConfigError(key, f"line {line}: {problem}, not {clipped(str(name), 40)}.", self._source)
            name = str(name) if isinstance(name, Switch) else name
            dotted = f"{key}.{name}" if key else str(name)
            if name in lines:
                where = f"line {line}" if lines[name] == line else f"lines {lines[name]} and {line}"
                raise ConfigError(dotted, f"duplicate key, on {where}. Keep one.", self._source)
            lines[name] = line
            if name == "<<" and not name_node.style:
                merged = self._merged(value_node, key, depth)
            else:
                own[name] = self.value(value_node, dotted, depth + 1)
        return merged | own

    def _merged(self, node: yaml.Node, key: str, depth: int) -> dict[Any, Any]:
        """Return the keys that `<<` brings in. Among several mappings, the first to give a key wins."""
        value = self.value(node, key, depth + 1)
        bases = value if isinstance(value, list) else [value]
        if not all(isinstance(base, dict) for base in bases):
            raise ConfigError(key, "`<<` merges mappings only. Give it the alias of one.", self._source)
        return {name: item for base in reversed(bases) for name, item in base.items()}


def is_key(text: str) -> bool:
    return 0 < len(text) <= MAX_KEY and text.isprintable()


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, indentless=False)

    def represent_text(self, text: str) -> yaml.Node:
        is_plain = type(scalar(text)) is str and text.isprintable()
        return self.represent_scalar("tag:yaml.org,2002:str", str(text), style=None if is_plain else '"')

    def represent_items(self, items: list[Any]) -> yaml.Node:
        is_flat = not any(isinstance(item, dict | list) for item in items)
        return self.represent_sequence("tag:yaml.org,2002:seq", items, flow_style=is_flat)


_Dumper.add_representer(str, _Dumper.represent_text)
_Dumper.add_representer(Switch, _Dumper.represent_text)
_Dumper.add_representer(list, _Dumper.represent_items)


def dump(value: Any, inline: bool = False) -> str:
    """Return text that `parse` reads back as `value`: one key a line, or all on one line."""
    return yaml.dump(
        value, Dumper=_Dumper, sort_keys=False, default_flow_style=inline, allow_unicode=True, width=MAX_BYTES
    ).removesuffix("...\n")
