"""The building blocks of the config schema: how each type of value is read, and sections chosen by `kind`."""

import math
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass
from enum import Enum, auto
from typing import Annotated, Any, ClassVar, TypeVar, get_args

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field

from ..wording import clipped, did_you_mean
from .yaml_text import Switch, scalar

Tree = dict[Any, Any]
"""A config, or a section of one, as plain mappings that are not yet validated."""


class Mark(Enum):
    """What other code must know of a key. A field carries its marks in `Annotated`.

    Each key has one of the first four, which are `EFFECTS`. A `kind`, or a key that only holds others, needs
    none.
    """

    SETTING = auto()
    """Runs that differ in the value form different groups, whose scores can be compared."""
    SCORING = auto()
    """The value also changes what a score means, so runs that differ in it cannot be compared."""
    INCIDENTAL = auto()
    """The value never splits a group. But for the seed, it changes a result by rounding at most."""
    TASK = auto()
    """The value names the task, and a group may span several."""

    CODE = auto()
    """The value may be a `file.py:Name`."""
    PATH = auto()
    """The value is a path, relative to the file that gives it."""
    CONFIG = auto()
    """The value is a whole config."""
    CHANGEABLE = auto()
    """A resumed run may change the value."""
    RETUNABLE = auto()
    """A resumed run may change the value, or the keys of the section. That changes what it learns, and so
    the run records it."""
    MONITORING = auto()
    """As `CHANGEABLE`, and with no say in what a run has learned, so a sweep's finished runs take it too."""
    INPUTS = auto()
    """The value decides what the network's inputs and outputs mean, so an evaluation cannot change it."""
    RESOLVED = auto()
    """The value `auto` is settled as a run starts, and almost any other change can move the outcome."""
    COPIED = auto()
    """The run copies the trials that the value names, and their content decides its group."""
    VERBATIM = auto()
    """The items of the list are text as it was typed: 3.10 must not become 3.1."""

    COMPILED = auto()
    """The compiled learner implements this `kind`, or every value of this key."""
    ANY_LEARNER = auto()
    """Code outside the learners reads the key. On a `kind`: the part runs in torch beside either network."""
    TORCH = auto()
    """Any value but the default needs the torch learner."""


EFFECTS = (Mark.SETTING, Mark.SCORING, Mark.INCIDENTAL, Mark.TASK)
"""The marks that say how a key affects groups and scores."""


@dataclass(frozen=True)
class OnlyWith:
    """Marks a key that splits a group only while another `key` is set, or has this `value`."""

    key: str
    value: str | None = None

    def holds(self, values: dict[str, Any]) -> bool:
        other = values.get(self.key)
        return other == self.value if self.value else other is not None and other is not False


class Follows:
    """Marks a key whose default follows from other `keys`. A group's name then shows only those.

    `part` is the key within the marked one that follows, if not all of it does.
    """

    def __init__(self, *keys: str, part: str = "") -> None:
        self.keys, self.part = keys, part


FOLLOWS_ACTIONS = Follows("agent.actions")
"""Marks a key for which factored actions have another default than joint ones."""


@dataclass(frozen=True)
class CountsAs:
    """Marks a key whose `value` puts a run in one group with those that have `other`."""

    value: Any
    other: Any


@dataclass(frozen=True)
class SharedAs:
    """Marks a key that names a place on this machine or its network. A policy file has `value` instead."""

    value: str | None


@dataclass(frozen=True)
class TrainingOnly:
    """Marks a key of `env` or `eval` that an evaluation does not read. `hint` is for a user who gives it."""

    hint: str


USER_CODE = "file.py:Name"
"""The default `kind` of a section that takes a user's own code. It stands for any such reference."""


MAX_REAL = 3.4e38
"""Networks compute in float32."""

_CODE_ENDING = re.compile(r"\.py(?::(\w[\w/.-]*)?)?\Z")


def is_user_code(name: Any) -> bool:
    return isinstance(name, str) and _CODE_ENDING.search(name) is not None


def names_code(name: Any) -> bool:
    """Whether a `kind` names a class, in a user's file or in an installed module, and not a built-in."""
    return is_user_code(name) or (isinstance(name, str) and ":" in name)


def split_code(reference: str) -> tuple[str, str]:
    """Split a `file.py:Name` into the file and the name, which is empty if the user left it off."""
    match = _CODE_ENDING.search(reference)
    return (f"{reference[: match.start()]}.py", match[1] or "") if match else (reference, "")


def _number(value: Any) -> int | float:
    number = scalar(value.strip()) if isinstance(value, str) else value
    if isinstance(number, bool) or not isinstance(number, int | float):
        raise ValueError(f"must be a number, not {shown(value)}.{_number_hint(value)}")
    if isinstance(number, float) and not math.isfinite(number):
        raise ValueError(f"must be a finite number, not {number}.")
    if abs(number) > MAX_REAL:
        raise ValueError(f"is too large. No number may exceed {MAX_REAL:g} in size.")
    return number


def _number_hint(value: Any) -> str:
    if not isinstance(value, str):
        return ""
    if value.lower() in ("none", "null", "inf", "infinity", "off", "no"):
        return " Where a key can be turned off, write null without quotes."
    return " Write numbers like 0.5, 1e-4 or 10_000." if re.search(r"\d", value) else ""


def _whole(value: Any) -> int:
    number = _number(value)
    if number != int(number):
        raise ValueError(f"must be a whole number, not {number}.")
    if number >= 2**63:
        raise ValueError(f"must be below 2**63, not {number:.3g}.")
    return int(number)


def _flag(value: Any) -> bool:
    flag = scalar(value.strip()) if isinstance(value, str) else value
    if isinstance(flag, Switch):
        return flag.on
    if not isinstance(flag, bool):
        raise ValueError(f"must be true or false, not {shown(value)}.")
    return flag


def is_on(value: Any) -> bool:
    """Whether a value that is not yet validated would be read as true."""
    try:
        return _flag(value)
    except ValueError:
        return False


def lower(value: Any) -> Any:
    """Lower-case the name of a choice, which is read in any case. The name of a class is left as it is."""
    return value.lower() if isinstance(value, str) and not names_code(value) else value


def _unambiguous(value: Any) -> Any:
    """Refuse NaN and words such as `no`, which could be text or false to code whose types are unknown."""
    if isinstance(value, Switch):
        raise ValueError(f'{value} is ambiguous here. Write {str(value.on).lower()}, or "{value}" for text.')
    if isinstance(value, float) and math.isnan(value):
        raise ValueError("must not hold NaN. Give a number.")
    if isinstance(value, dict | list):
        for item in (*value, *value.values()) if isinstance(value, dict) else value:
            _unambiguous(item)
    return value


def shown(value: Any) -> str:
    """Format a user's value for an error message."""
    text = str(value).lower() if isinstance(value, bool) else "null" if value is None else repr(value)
    return text if len(text) <= 60 else f"{text[:57]}..."


AnyCase = BeforeValidator(lower)
Real = Annotated[float, BeforeValidator(_number)]
Positive = Annotated[float, Field(gt=0), BeforeValidator(_number)]
NonNegative = Annotated[float, Field(ge=0), BeforeValidator(_number)]
Fraction = Annotated[float, Field(ge=0, le=1), BeforeValidator(_number)]
Whole = Annotated[int, Field(ge=0), BeforeValidator(_whole)]
Count = Annotated[int, Field(ge=1), BeforeValidator(_whole)]
Flag = Annotated[bool, BeforeValidator(_flag)]
NullIsEmpty = BeforeValidator(lambda value: [] if value is None else value)
NullIsNoKeys = BeforeValidator(lambda value: {} if value is None else value)
Unambiguous = Annotated[Any, AfterValidator(_unambiguous)]
Kwargs = Annotated[dict[str, Unambiguous], NullIsNoKeys]


class Section(BaseModel):
    """A mapping in a config file. The docstring of each field is its documentation."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, defer_build=True)

    RESTRICTION: ClassVar[str | None] = None
    """For a section that only some kinds of environment take: the error that the others give."""
    SHORT_FORMS: ClassVar[dict[str, Tree]] = {}
    """The JSON Schema of what a key takes besides its own type. The key "" is the section itself."""
    NESTS: ClassVar[bool] = False
    """Whether the section may lie several mappings deep, under the parts of a dotted name."""

    @classmethod
    def inherited(cls, base: Tree, layer: Tree) -> Tree:
        """Return the part of a lower layer, `base`, that still holds once `layer` lies over it."""
        return base

    @classmethod
    def map_settings(cls, values: Tree, change: Callable[[str, str, Any], Any]) -> Tree:
        """Return `values`, with each value that it holds for a key of another config passed through `change`.

        `change` takes the key where the value stands, the key that it is meant for, and the value.
        """
        return values


class PartSection(Section):
    """The section of an exchangeable part, such as a head. Its keys are the keyword arguments of `CLASS`."""

    CLASS: ClassVar[str]
    """A built-in's class, as `module:Class`. A config is read without importing that module."""


class UserPart(PartSection):
    """A section whose `kind` is the user's own class, which is built as `Name(**kwargs)`."""

    kind: str = USER_CODE
    kwargs: Annotated[Kwargs, Mark.SETTING] = Field(default_factory=dict)
    """Keyword arguments for the class's constructor."""

    TAKES_INSTALLED: ClassVar[bool] = False
    """Whether `kind` may also be `module:Class`."""


S = TypeVar("S", bound=Section)


def with_value(section: S, key: str, value: Any) -> S:
    """Return a copy of `section` with another value under a dotted key."""
    name, _, rest = key.partition(".")
    return section.model_copy(
        update={name: with_value(getattr(section, name), rest, value) if rest else value}
    )


def is_within(key: str, *sections: str) -> bool:
    """Whether a dotted key is one of the sections, or lies within one."""
    return any(f"{key}.".startswith(f"{section}.") for section in sections)


def keys_overlap(key: str, other: str) -> bool:
    """Whether two dotted keys are the same, or one lies within the other."""
    return is_within(key, other) or is_within(other, key)


def was_given(key: str, given: Collection[str]) -> bool:
    """Whether a dotted key, or one within it, is among those that the user wrote."""
    return any(is_within(each, key) for each in given)


def kind_name(model: type[Section]) -> str | None:
    field = model.model_fields.get("kind")
    return None if field is None else field.default


def sections_in(annotation: Any) -> list[type[Section]]:
    """Return the sections that a field of this type may hold."""
    if isinstance(annotation, type) and issubclass(annotation, Section):
        return [annotation]
    return [section for argument in get_args(annotation) for section in sections_in(argument)]


def section_for(sections: list[type[Section]], values: dict[Any, Any]) -> type[Section] | None:
    """Return the section that `values` asks for by its `kind`. The first is the default."""
    if "kind" not in values or kind_name(sections[0]) is None:
        return sections[0]
    installed = any(issubclass(section, UserPart) and section.TAKES_INSTALLED for section in sections)
    is_code = names_code(values["kind"]) if installed else is_user_code(values["kind"])
    kind = USER_CODE if is_code else lower(values["kind"])
    return next((section for section in sections if kind_name(section) == kind), None)


class UnknownKind(ValueError):
    """The problem lies in the section's `kind`, not in the section."""


def _example(sections: tuple[type[Section], ...], value: Any) -> str:
    """Return the section that a user who gave a bare name in its place most likely meant."""
    name = clipped(value) if isinstance(value, str) else None
    if "id" in sections[0].model_fields:
        return f"{{id: {name or 'CartPole-v1'}}}"
    is_kind = section_for(list(sections), {"kind": value}) is not None
    return f"{{kind: {name if is_kind else kind_name(sections[0])}}}"


def by_kind(union: Any) -> BeforeValidator:
    """Validate a mapping as the one section that its `kind` names, so that errors concern that one alone."""
    sections = tuple(sections_in(union))
    kinds = [str(kind_name(section)) for section in sections]

    def choose(value: Any) -> Section:
        if isinstance(value, sections):
            return value
        if not isinstance(value, dict):
            raise ValueError(f"must be a section such as {_example(sections, value)}, not {shown(value)}.")
        section = section_for(list(sections), value)
        if "kind" not in value and kinds[0] == USER_CODE:
            raise UnknownKind(f"is missing. Name your class, as in {{kind: {USER_CODE}}}.")
        if section is None:
            hint = did_you_mean(str(value["kind"]), kinds)
            choices = f"one of {', '.join(kinds)}" if len(kinds) > 1 else kinds[0]
            raise UnknownKind(f"must be {choices}, not {shown(value['kind'])}.{hint}")
        return section.model_validate({**value, "kind": lower(value["kind"])} if "kind" in value else value)

    return BeforeValidator(choose)


def _listed_parts(value: Any) -> Any:
    items = [] if value is None else [value] if isinstance(value, str) else value
    return (
        [{"kind": item} if isinstance(item, str) else item for item in items]
        if type(items) is list
        else items
    )


PartList = BeforeValidator(_listed_parts)
"""For a list of parts: a bare name stands for `{kind: name}`, and null for no parts."""
