"""Maps a search's parameters to points of the unit cube, which is all that the agent sees of them."""

import math
import re
from copy import deepcopy
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np

from ...core.config.fields import shown
from ...core.errors import ConfigError
from .section.space import Parameter, in_order_of_dependence, value_text

Params = dict[str, Any]

_TOLERANCE = 1e-9
"""How far outside its range, as a share of it, a burn-in value may lie. Spreadsheets round the bounds."""
_OFF_GRID = 1e-6
"""How far from a grid it may lie, in steps."""
_ABSENT = 0.5
_FOLDERS = re.compile(r"""[^\s,'"\[{]*/(?=[^/\s]+\.py:\w)""")


class Range:
    """Maps a range of floats or integers to [0, 1]. An integer takes the interval that rounds to it."""

    categories = 0

    def __init__(self, parameter: Parameter) -> None:
        assert parameter.low is not None and parameter.high is not None
        self._low, self._high, self._whole = parameter.low, parameter.high, parameter.type == "int"
        self._scale, self._unscale = (np.log, np.exp) if parameter.log else (np.positive, np.positive)
        self._start = self._scale(self._low - 0.5 * self._whole)
        self._length = self._scale(self._high + 0.5 * self._whole) - self._start

    def _values(self, units: Any) -> Any:
        values = self._unscale(self._start + units * self._length)
        return np.clip(np.rint(values) if self._whole else values, self._low, self._high)

    def _units(self, values: Any) -> Any:
        return (self._scale(values) - self._start) / self._length

    def snap(self, units: np.ndarray) -> np.ndarray:
        return self._units(self._values(units)) if self._whole else units

    def decode(self, unit: float) -> float | int:
        ends: dict[float, Any] = {0.0: self._low, 1.0: self._high}  # exp(log(x)) need not be x.
        value = ends.get(unit, self._values(unit))
        return int(value) if self._whole else float(value)

    def encode(self, value: Any) -> tuple[float, Any]:
        value, tolerance = _number(value), _TOLERANCE * (self._high - self._low)
        if not self._low - tolerance <= value <= self._high + tolerance:
            raise ValueError(f"is outside {self._low:g} to {self._high:g}")
        if self._whole and value % 1:
            raise ValueError("is not a whole number")
        value = min(max(value, self._low), self._high)
        return float(self._units(float(value))), int(value) if self._whole else float(value)


class Choices:
    """Maps choices to equal intervals of [0, 1]. A choice is encoded as the middle of its interval."""

    def __init__(self, choices: list[Any]) -> None:
        self.choices, self.categories = choices, len(choices)

    def _indices(self, units: Any) -> Any:
        return np.minimum(np.floor(units * self.categories), self.categories - 1)

    def snap(self, units: np.ndarray) -> np.ndarray:
        return (self._indices(units) + 0.5) / self.categories

    def decode(self, unit: float) -> Any:
        return deepcopy(self.choices[int(self._indices(unit))])

    def encode(self, value: Any) -> tuple[float, Any]:
        alike = [i for i, choice in enumerate(self.choices) if value_text(choice) == value_text(value)]
        equal = [i for i, choice in enumerate(self.choices) if choice == value]  # As 16.0 is to 16.
        for index in alike + equal or self._same_files(value):
            return (index + 0.5) / self.categories, self.choices[index]
        raise ValueError("is none of its choices")

    def _same_files(self, value: Any) -> list[int]:
        """Find the one choice that names the same file or `file.py:Name`, from another folder."""
        wanted = _FOLDERS.sub("", value_text(value))
        texts = (_FOLDERS.sub("", value_text(choice)) for choice in self.choices)
        found = [i for i, text in enumerate(texts) if text == wanted or _is_path_to(text, wanted)]
        return found if len(found) == 1 else []


class SteppedRange:
    """Maps a range with a `step` to [0, 1], by the number of steps from its lowest value."""

    categories = 0

    def __init__(self, parameter: Parameter) -> None:
        # As decimals, so that three steps of 0.1 are 0.3.
        self._low, high, self._step = (
            Decimal(repr(each)) for each in (parameter.low, parameter.high, parameter.step)
        )
        self._type = int if parameter.type == "int" else float
        self._steps = Range(Parameter(low=0, high=int((high - self._low) / self._step), type="int"))
        self.snap = self._steps.snap

    def decode(self, unit: float) -> float | int:
        return self._type(self._low + int(self._steps.decode(unit)) * self._step)

    def encode(self, value: Any) -> tuple[float, Any]:
        steps = (_number(value) - float(self._low)) / float(self._step)
        last = self._steps.decode(1.0)
        if not (-0.5 < steps < last + 0.5 and math.isclose(steps, round(steps), abs_tol=_OFF_GRID)):
            raise ValueError(
                f"is not among {self.decode(0.0):g} to {self.decode(1.0):g} in steps of {self._step}"
            )
        unit, _ = self._steps.encode(round(steps))
        return unit, self.decode(unit)


def _is_path_to(path: str, name: str) -> bool:
    return Path(path).is_absolute() and Path(path).as_posix().endswith(f"/{name}")


def _number(value: Any) -> float:
    if isinstance(value, bool) or not isinstance(value, int | float) or math.isnan(value):
        raise ValueError("is not a number")
    return value


def _axis(parameter: Parameter) -> Range | SteppedRange | Choices:
    if parameter.choices is not None:
        return Choices(parameter.choices)
    return SteppedRange(parameter) if parameter.step else Range(parameter)


class Space:
    """Converts between a trial's parameters and its point.

    A parameter whose `when` does not hold is absent from a trial, and has one fixed place in its point.
    """

    def __init__(self, parameters: dict[str, Parameter]) -> None:
        self.axes = {name: _axis(parameter) for name, parameter in parameters.items()}
        self.categories = [axis.categories for axis in self.axes.values()]
        self._order = in_order_of_dependence(parameters)
        self.conditions = {
            name: {other: self._units_of(name, other, wanted) for other, wanted in parameter.when.items()}
            for name in self._order
            if (parameter := parameters[name]).when
        }
        """For each conditional parameter, the places in [0, 1] at which each other one lets it exist."""
        self._columns = {name: column for column, name in enumerate(self.axes)}

    def _units_of(self, name: str, other: str, wanted: Any) -> list[float]:
        axis = self.axes[other]
        is_one = not isinstance(wanted, list) or (isinstance(axis, Choices) and wanted in axis.choices)
        units = []
        for value in [wanted] if is_one else wanted:
            try:
                units.append(axis.encode(value)[0])
            except ValueError as error:
                raise ConfigError(f"env.space.{name}.when", f"{other} {shown(value)} {error}.") from None
        return units

    def __len__(self) -> int:
        return len(self.axes)

    def snap(self, points: np.ndarray) -> np.ndarray:
        """Move points [count, parameters] so that those which mean the same trial are equal."""
        points = self._snap_axes(points)
        if not self.conditions:
            return points
        return np.where(self._exists(points), points, self._snap_axes(np.full((1, len(self)), _ABSENT)))

    def _snap_axes(self, points: np.ndarray) -> np.ndarray:
        return np.stack(
            [axis.snap(units) for axis, units in zip(self.axes.values(), points.T, strict=True)], 1
        )

    def _exists(self, points: np.ndarray) -> np.ndarray:
        """Return whether each parameter exists at each of some snapped points, [count, parameters]."""
        exists, columns = np.ones(points.shape, bool), self._columns
        for name, condition in self.conditions.items():
            for other, units in condition.items():
                holds = np.isclose(points[:, columns[other], None], units, 0, 1e-15).any(1)
                exists[:, columns[name]] &= exists[:, columns[other]] & holds
        return exists

    def decode(self, point: list[float]) -> Params:
        exists = (
            self._exists(self._snap_axes(np.array([point])))[0] if self.conditions else [True] * len(self)
        )
        places = zip(self.axes.items(), point, exists, strict=True)
        return {name: axis.decode(unit) for (name, axis), unit, is_there in places if is_there}

    def encode(self, params: Params) -> tuple[list[float], Params]:
        """Return the point of `params`, and `params` in their own types. Raises `ValueError` if invalid."""
        for name in params.keys() - self.axes.keys():
            raise ValueError(f"{shown(name)} is not a parameter")
        point, typed, problems = [], {}, {}
        for name, axis in self.axes.items():
            unit = _ABSENT
            try:
                unit, typed[name] = axis.encode(params[name])
            except KeyError:
                problems[name] = f"it has no {name}"
            except ValueError as error:
                problems[name] = f"{name} {shown(params[name])} {error}"
            point.append(unit)
        if self.conditions:
            point = self.snap(np.array([point]))[0].tolist()
        existing = self.decode(point) if self.conditions else self.axes
        for name in (name for name in self._order if name in problems and name in existing):
            raise ValueError(problems[name])
        return point, {name: typed[name] for name in existing}
