"""How one layer of config lies over another."""

from types import UnionType
from typing import get_args

from pydantic.fields import FieldInfo

from .fields import Mark, Section, Tree, kind_name, lower, section_for, sections_in
from .schema import Config


class WholeConfig(Tree):
    """A config that is the value of a key. It replaces an inherited one, where a mapping would merge."""


def merge(base: Tree, layer: Tree, sections: list[type[Section]]) -> Tree:
    """Lay `layer` over `base`, where both are one of `sections`. Mappings merge; anything else replaces."""
    section = section_for(sections, base | layer) if sections else None
    fields = section.model_fields if section else {}
    merged = _inherited(base, layer, sections, section)
    for key, value in layer.items():
        inner: list[type[Section]] = []
        if field := fields.get(key):
            inner = [Config] if Mark.CONFIG in field.metadata else sections_in(field.annotation)
            if value is None and is_heading(field):
                value = {}  # Its keys are all commented out.
        if section and section.NESTS:
            inner = sections
        if isinstance(value, dict):
            below = None if isinstance(value, WholeConfig) else merged.get(key)
            value = merge(below if isinstance(below, dict) else {}, value, inner)
        merged[key] = value
    return merged


def is_heading(field: FieldInfo) -> bool:
    """Whether a key can hold nothing but a section."""
    options = get_args(field.annotation) if isinstance(field.annotation, UnionType) else [field.annotation]
    return all(isinstance(option, type) and issubclass(option, Section) for option in options)


def _inherited(base: Tree, layer: Tree, sections: list[type[Section]], section: type[Section] | None) -> Tree:
    """Return the keys of `base` that are kept under `layer`, which asks for `section`."""
    if section is None:
        return dict(base)
    base = section.inherited(base, layer)
    if (former := section_for(sections, base)) is None:
        return dict(base)
    kind = lower(base.get("kind", kind_name(former)))
    if kind == lower(layer.get("kind", kind)):
        return dict(base)
    # Another kind keeps what the two share. A key that neither knows stays, to be reported as a mistake.
    # Keyword arguments are never shared: they belong to the code that the former kind named.
    dropped = former.model_fields.keys() - (section.model_fields.keys() - {"kwargs"})
    return {key: value for key, value in base.items() if key not in dropped}
