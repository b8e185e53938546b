"""The schema seen as a flat list of dotted keys, for error messages and the reference page."""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from pydantic.fields import FieldInfo

from .fields import USER_CODE, Mark, Section, kind_name, sections_in
from .schema import ENV_SECTIONS, Config


class Key(NamedTuple):
    dotted: str
    field: FieldInfo
    section: type[Section]

    @property
    def kind(self) -> str | None:
        """The kind of section that has this key. A key that several kinds share appears once for each."""
        return kind_name(self.section)


def all_keys() -> list[Key]:
    """List the keys of every section. A section that two kinds hold is listed once."""
    return list({(key.dotted, key.section): key for key in _walk(Config, "")}.values())


@cache
def marked_keys(mark: Mark, env: type[Section] | None = None) -> tuple[str, ...]:
    """List the dotted keys that carry a mark, in any kind of environment or in `env` alone.

    The `kind` of a user's own part counts as marked `CODE`.
    """

    def is_marked(key: Key) -> bool:
        if env and key.section is not env and key.section in ENV_SECTIONS:
            return False
        return mark in key.field.metadata or (mark is Mark.CODE and key.field.default == USER_CODE)

    return tuple(dict.fromkeys(key.dotted for key in all_keys() if is_marked(key)))


def _walk(section: type[Section], prefix: str) -> Iterator[Key]:
    for name, field in section.model_fields.items():
        yield Key(prefix + name, field, section)
        for inner in sections_in(field.annotation):
            yield from _walk(inner, f"{prefix}{name}.")
