"""Writes config-reference.md from the config schema. Run it after changing a key."""

from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic.fields import FieldInfo

from rlrun.core.config.fields import Section, kind_name, sections_in
from rlrun.core.config.keys import Key, all_keys
from rlrun.core.config.schedule import Schedule
from rlrun.core.config.schema import ENV_SECTIONS
from rlrun.core.config.yaml_text import dump

PAGE = Path(__file__).with_name("config-reference.md")

INTRO = """\
# Config reference

Every key, with its default. [config.md](config.md) explains files and overrides.
`python docs/make_reference.py` generates this page from the schema.
The defaults are those of a Gymnasium task. Other kinds of environment change some, which `rl check` shows.
"""


def reference() -> str:
    tables: dict[tuple[str, type[Section]], list[Key]] = {}
    for key in all_keys():
        tables.setdefault((key.dotted.rpartition(".")[0], key.section), []).append(key)
    schedules = {prefix: keys for (prefix, section), keys in tables.items() if section is Schedule}
    parts = [INTRO]
    for prefix in dict.fromkeys(prefix for prefix, _ in tables if prefix not in schedules):
        parts += [_section(prefix, keys) for place, keys in tables.items() if place[0] == prefix]
    users = ", ".join(f"`{prefix}`" for prefix in schedules)
    parts.append(f"## Schedules\n\nThe keys of {users} when given as a mapping.\n")
    parts.append(_table(next(iter(schedules.values()))))
    return "\n".join(parts)


def _section(prefix: str, keys: list[Key]) -> str:
    section = keys[0].section
    title = f"`{prefix}`" if prefix else "Top level"
    if (kind := kind_name(section)) is None:
        return f"## {title}{_owner(prefix, section)}\n\n{_table(keys)}"
    text = f"## {title} with `kind: {kind}`\n\n{section.model_fields['kind'].description}\n"
    if (parent := kind_name(section.__mro__[1])) not in (None, kind):
        return f"{text}It has the keys of `{parent}`.\n"
    others = [key for key in keys if not key.dotted.endswith(".kind")]
    return f"{text}\n{_table(others)}" if others else text


def _owner(prefix: str, section: type[Section]) -> str:
    """Name the kind that holds a section, where other kinds hold other sections under the same key."""
    holders = [key for key in all_keys() if key.dotted == prefix and sections_in(key.field.annotation)]
    own = [key for key in holders if section in sections_in(key.field.annotation)]
    return f" of `{own[0].kind}`" if len(own) == 1 < len(holders) else ""


def _table(keys: list[Key]) -> str:
    rows = [
        f"| `{key.dotted.rpartition('.')[2]}` | {_default(key)} | {_meaning(key.field)} |" for key in keys
    ]
    return "\n".join(["| Key | Default | Meaning |", "|---|---|---|", *rows, ""])


def _default(key: Key) -> str:
    if key.field.is_required():
        return "required"
    value: Any = key.field.get_default(call_default_factory=True)
    value = _of_its_kind(key, value)
    if isinstance(value, Section):
        if (kind := kind_name(type(value))) is not None:
            return f"`kind: {kind}`"
        value = value.model_dump(exclude_unset=True)
        if not value:
            return ""
    return f"`{dump(value, inline=True).strip()}`"


def _of_its_kind(key: Key, otherwise: Any) -> Any:
    """Return a key's default as the first kind of environment that takes its section changes it."""
    value: Any = next((env for env in ENV_SECTIONS if key.section in env.TAKES), ENV_SECTIONS[0]).DEFAULTS
    for name in key.dotted.split("."):
        if not isinstance(value, dict) or name not in value:
            return otherwise
        value = value[name]
    is_heading = isinstance(otherwise, Section) and not isinstance(otherwise, Schedule)
    return otherwise if is_heading else value


def _meaning(field: FieldInfo) -> str:
    if field.description is None:
        kinds = [f"`{kind}`" for section in sections_in(field.annotation) if (kind := kind_name(section))]
        return (
            f"A section, described below. Its kinds: {', '.join(kinds)}."
            if kinds
            else "A section, described below."
        )
    choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
    listed = f" One of {', '.join(f'`{choice}`' for choice in choices)}." if choices else ""
    return field.description + listed


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
