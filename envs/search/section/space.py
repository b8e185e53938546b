"""The `env.space` of a search: each parameter's range or choices."""

from collections.abc import Callable
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import BeforeValidator, Field, model_serializer, model_validator

from ....core.config.fields import AnyCase, Flag, Mark, Positive, Real, Section, Tree, Unambiguous, shown
from ....core.config.yaml_text import dump
from ....core.errors import ConfigError
from ....core.wording import did_you_mean

MAX_PARAMETERS = 1024
MAX_CHOICES = 1000
_MAX_INT = 2**48
"""The largest magnitude of an integer parameter. Up to it, each integer maps to its own float64."""

_BUILTIN_BOUNDS = {
    "branin": [(-5, 10), (0, 15)],
    "hartmann4": [(0, 1)] * 4,
    "hartmann6": [(0, 1)] * 6,
    "styblinski_tang": [(-5, 5)] * 4,
}


def builtin_space(name: Any) -> dict[str, dict[str, float]]:
    """Return a built-in function's space as a config would give it, or nothing for any other name."""
    bounds = _BUILTIN_BOUNDS.get(str(name).lower(), [])
    return {f"x{i}": {"low": low, "high": high} for i, (low, high) in enumerate(bounds, 1)}


def value_text(value: Any) -> str:
    """Format a parameter's value for a command or a table: text as it is, and anything else as YAML."""
    if isinstance(value, float):
        return repr(value)
    return value if isinstance(value, str) else dump(value, inline=True).strip()


class SparseSection(Section):
    """A section whose keys are alternatives, so that only those in use are written out."""

    @model_serializer(mode="wrap")
    def _in_use(self, write: Any) -> dict[str, Any]:
        fields = type(self).model_fields
        return {name: value for name, value in write(self).items() if value != fields[name].default}


def _by_dotted_key(when: Any, prefix: str = "") -> Any:
    """Flatten the names in a `when`, which an override nests. A mapping as a value goes in a list."""
    if not isinstance(when, dict):
        return when
    flat = {}
    for name, value in when.items():
        is_nested = isinstance(value, dict)
        flat |= _by_dotted_key(value, f"{prefix}{name}.") if is_nested else {f"{prefix}{name}": value}
    return flat


class Parameter(SparseSection):
    low: Annotated[Real | None, Mark.SETTING] = None
    """The lowest value of a range."""
    high: Annotated[Real | None, Mark.SETTING] = None
    """The highest value of a range."""
    type: Annotated[Literal["float", "int"], AnyCase, Mark.SETTING] = "float"
    """The type of the values in a range."""
    log: Annotated[Flag, Mark.SETTING] = False
    """Search the range on a log scale."""
    choices: Annotated[
        Annotated[list[Unambiguous], Field(min_length=1, max_length=MAX_CHOICES)] | None, Mark.SETTING
    ] = None
    """The values to choose from, in no order. They take the place of a range."""
    step: Annotated[Positive | None, Mark.SETTING] = None
    """Search only `low`, `low + step`, `low + 2 * step` and so on."""
    when: Annotated[
        Annotated[dict[str, Unambiguous], BeforeValidator(_by_dotted_key)] | None, Mark.SETTING
    ] = None
    """The parameter exists only in trials where each of these others has that value, or one of that list."""

    NESTS: ClassVar[bool] = True

    @classmethod
    def inherited(cls, base: Tree, layer: Tree) -> Tree:
        """A range replaces inherited choices, and choices replace an inherited range. A `when` stays."""
        gives_a_form = layer.keys() & {"low", "high", "choices"}
        is_replaced = gives_a_form and ("choices" in base) != ("choices" in layer)
        return {key: value for key, value in base.items() if key == "when" or not is_replaced}

    @model_validator(mode="after")
    def _range_or_choices(self) -> Self:
        if self.choices is not None:
            if (self.low, self.high, self.type, self.log, self.step) != (None, None, "float", False, None):
                raise ValueError("give either choices, or a range with low and high.")
            if len({value_text(choice) for choice in self.choices}) < len(self.choices):
                raise ValueError("two choices are written alike. Keep one.")
        elif self.low is None or self.high is None:
            raise ValueError("give low and high, or choices.")
        elif self.low >= self.high:
            raise ValueError(f"low ({self.low:g}) must be below high. For one value, write choices: [VALUE].")
        elif self.log and self.low <= 0:
            raise ValueError(f"a log scale needs a low above 0, not {self.low:g}.")
        elif self.type == "int" and any(end % 1 or abs(end) > _MAX_INT for end in (self.low, self.high)):
            raise ValueError("with type: int, low and high must be whole numbers within 2**48 of 0.")
        elif self.step and self.log:
            raise ValueError("a step is for a linear scale. Remove it or log, or list the choices.")
        elif self.step and not 1 - 1e-9 <= (self.high - self.low) / self.step <= _MAX_INT:
            raise ValueError("the step must fit between low and high at least once, and at most 2**48 times.")
        elif self.step and self.type == "int" and self.step % 1:
            raise ValueError("with type: int, the step must be a whole number.")
        return self


def in_order_of_dependence(space: dict[str, Parameter]) -> list[str]:
    """List the parameters, each after those that its `when` names. A `when` that cannot hold is refused."""
    for name, parameter in space.items():
        for other, wanted in (parameter.when or {}).items():
            key, chooser = f"env.space.{name}.when", space.get(other)
            if chooser is None:
                raise ConfigError(key, f"{shown(other)} is not a parameter.{did_you_mean(other, space)}")
            if not (chooser.choices or chooser.step or chooser.type == "int"):
                raise ConfigError(key, f"{other} is continuous, and would never have that very value.")
            if wanted == [] and [] not in (chooser.choices or ()):
                raise ConfigError(key, f"lists no value of {other}. Give at least one.")
    try:
        return list(TopologicalSorter({name: each.when or () for name, each in space.items()}).static_order())
    except CycleError as error:
        raise ConfigError(
            "env.space", f"these depend on each other by `when`: {', '.join(error.args[1][1:])}."
        ) from None


def by_dotted_name(space: Any, prefix: str = "") -> Any:
    """Flatten a space whose dotted names came nested, as overrides give them. `null` removes a parameter."""
    if not isinstance(space, dict):
        return {} if space is None else space
    flat: dict[str, Any] = {}
    for name, value in space.items():
        name = f"{prefix}{name}"
        if not isinstance(value, dict | Parameter | None):
            forms = "{low: 0, high: 1} or {choices: [a, b]}"
            hint = did_you_mean(name.rpartition(".")[2], Parameter.model_fields) if prefix else ""
            raise ValueError(f"{name} must be like {forms}, not {shown(value)}.{hint}")
        found = {name: value} if _is_parameter(value) else by_dotted_name(value, f"{name}.")
        for inner, keys in found.items():
            flat[inner] = _merged(flat.get(inner), keys, inner)
    return flat if prefix else {name: keys for name, keys in flat.items() if keys is not None}


def map_values(space: Any, change: Callable[[str, str, Any], Any], name: str = "") -> Any:
    """Copy a space that is not yet validated, with the values in its `choices` and `when` changed.

    `change` takes the key where they stand, the parameter that they are of, and the values.
    """
    if not isinstance(space, dict):
        return space
    if not (name and _is_parameter(space)):
        return {key: map_values(each, change, f"{name}.{key}".lstrip(".")) for key, each in space.items()}
    owners = {"choices": name, "when": ""}  # A `when` has the parameters' names as its own keys.
    return {
        key: change(f"env.space.{name}.{key}", owners[key], each) if key in owners else each
        for key, each in space.items()
    }


def _is_parameter(value: Any) -> bool:
    """Whether a mapping is one parameter, and not the next parts of dotted names such as `model.type`."""
    if not isinstance(value, dict) or not value:
        return True
    if isinstance(when := value.get("when"), dict) and not when.keys() & {"low", "high", "choices"}:
        return True
    return any(key in Parameter.model_fields and not isinstance(item, dict) for key, item in value.items())


def _merged(earlier: Any, keys: Any, name: str) -> Any:
    if not isinstance(keys, dict):
        return keys
    for key in keys.keys() - Parameter.model_fields.keys():
        hint = (
            did_you_mean(str(key), Parameter.model_fields)
            or f" Its keys are {', '.join(Parameter.model_fields)}."
        )
        raise ValueError(f"{name} has the unknown key {shown(key)}.{hint}")
    return Parameter.inherited(earlier, keys) | keys if isinstance(earlier, dict) else keys
