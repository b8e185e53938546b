"""The schema seen as a flat list of dotted keys, for error messages and the reference page."""

from collections.abc import Iterator
from functools import cache
from typing import Annotated, Any, NamedTuple, TypeVar, get_args, get_origin

from pydantic.fields import FieldInfo

from .fields import USER_CODE, Mark, Section, kind_name, sections_in
from .schema import Config

M = TypeVar("M")


class Key(NamedTuple):
    dotted: str
    field: FieldInfo
    section: type[Section]

    @property
    def kind(self) -> str | None:
        """The kind of section that has this key. A key that several kinds share appears once for each."""
        return kind_name(self.section)

    def has(self, mark: Mark) -> bool:
        """Whether the key carries a mark. The `kind` of a user's own part counts as marked `CODE`."""
        return (
            mark in self.field.metadata
            or (mark is Mark.CODE and self.field.default == USER_CODE)
            or (mark is Mark.CHANGEABLE and Mark.MONITORING in self.field.metadata)
        )

    def marks(self, sort: type[M]) -> list[M]:
        """Return the key's marks of a sort that takes arguments, such as `Follows`."""
        return [mark for mark in self.field.metadata if isinstance(mark, sort)]

    @property
    def lists_sections(self) -> bool:
        options = (self.field.annotation, *get_args(self.field.annotation))
        return any(get_origin(each) is list and sections_in(each) for each in map(_bare, options))


def _bare(annotation: Any) -> Any:
    return get_args(annotation)[0] if get_origin(annotation) is Annotated else annotation


@cache
def all_keys() -> tuple[Key, ...]:
    """List the keys of every section. A section that two kinds hold is listed once."""
    return tuple({(key.dotted, key.section): key for key in _walk(Config, "")}.values())


def keys_in(section: Section, prefix: str = "") -> Iterator[Key]:
    """Yield the keys of one config, as its own kinds declare them. Those of a list's items are left out."""
    for name, field in type(section).model_fields.items():
        yield Key(prefix + name, field, type(section))
        if isinstance(value := getattr(section, name), Section):
            yield from keys_in(value, f"{prefix}{name}.")


@cache
def marked_keys(mark: Mark, env: type[Section] | None = None) -> tuple[str, ...]:
    """List the dotted keys that carry a mark, in any kind of environment or in `env` alone."""
    keys = (key for key in all_keys() if key.has(mark))
    if env:
        own = {key.section for key in _walk(env, "env.")}
        keys = (key for key in keys if key.section in own or not key.dotted.startswith("env."))
    return tuple(dict.fromkeys(key.dotted for key in keys))


def _walk(section: type[Section], prefix: str) -> Iterator[Key]:
    for name, field in section.model_fields.items():
        yield Key(prefix + name, field, section)
        for inner in sections_in(field.annotation):
            yield from _walk(inner, f"{prefix}{name}.")
