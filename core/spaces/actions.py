"""How an action of several choices, or of real numbers, becomes one that Q values can be learned for.

Each entry of the action space is a choice among some options, and a real number's options are its bins.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, islice
from operator import add, getitem
from typing import Any, NamedTuple, Self

import numpy as np
from gymnasium import spaces

from ..errors import ConfigError
from ..wording import clipped

MAX_Q_VALUES = 4096
"""The most joint actions, or options of all choices together."""
_LARGEST_BOUND = 1e18
"""A bound beyond this, such as the largest float32, stands for none."""

ActionLayout = dict[str, Any]
"""An action space as JSON values. It is `{parts, keys}` for a Tuple or Dict, where a Tuple's `keys` are None,
and `{sizes, starts, shape, dtype}` for an array of choices, where a Discrete's `shape` is None. An array of
real numbers also has `stops`: its bins run from `starts` to those."""


def is_countable(space: spaces.Space) -> bool:
    """Whether an action space consists of discrete choices alone."""
    if isinstance(space, spaces.Tuple | spaces.Dict):
        return len(space) > 0 and all(map(is_countable, _parts(space)))
    if isinstance(space, spaces.Box):
        return space.low.dtype.kind in "biu" and space.is_bounded()
    return isinstance(space, spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary)


def as_flags(mask: Any) -> np.ndarray:
    """Return a mask as booleans, or raise `ValueError` if it holds anything but 0 and 1.

    NaN, the -inf of an additive mask and the numbers in a list of legal actions would all pass for true.
    """
    values = np.asarray(mask)
    if values.dtype.kind == "b":
        return values
    flags = values.astype(bool)
    if values.dtype.kind in "iu" and values.tobytes() == flags.tobytes():  # The quick test, for bytes.
        return flags
    if np.count_nonzero(wrong := values != flags):
        found = clipped(repr(values[wrong].tolist()[0]), 40)
        raise ValueError(f"the action mask holds {found}. It must hold 1 for a legal action, and else 0")
    return flags


class ActionArray(NamedTuple):
    """One array within an action."""

    path: tuple[Any, ...]
    """The keys that lead to it."""
    choices: slice
    values: np.ndarray
    """The value of each option of those choices, end to end."""
    first: int
    """The number of the first of those options."""
    shape: tuple[int, ...] | None

    def pick(self, options: np.ndarray) -> Any:
        """Return the array for a whole action's options [..., choices]. A single Discrete is an int."""
        values = self.values[options[..., self.choices] - self.first]
        if self.shape is None and options.ndim == 1:
            return values.item()
        return values.reshape(options.shape[:-1] + (self.shape or ()))


@dataclass(frozen=True)
class ActionCodec(ABC):
    """Converts between a task's actions and an agent's. All choices' options are numbered end to end."""

    layout: ActionLayout

    @classmethod
    def for_space(cls, space: spaces.Space, bins: int = 2) -> Self:
        """Return the codec of a space, in which each real number has `bins` options."""
        codec = cls(_layout(space, bins))
        codec.require_few()
        return codec

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """How many options each choice has."""
        return tuple(size for array in _arrays(self.layout) for size in array["sizes"])

    @property
    def bins(self) -> int:
        """How many options a real number has, or 0 if there is none."""
        return max((max(array["sizes"]) for array in _arrays(self.layout) if "stops" in array), default=0)

    @property
    @abstractmethod
    def count(self) -> int:
        """The number of Q values."""

    @property
    @abstractmethod
    def choices(self) -> tuple[int, ...]:
        """The value of `Spaces.choices`."""

    @abstractmethod
    def require_few(self) -> None:
        """Refuse a space that would need too many Q values."""

    @abstractmethod
    def options(self, chosen: Any) -> np.ndarray:
        """Return the options [..., choices] of one of the agent's actions, or of a batch of them."""

    @abstractmethod
    def index(self, action: Any) -> Any:
        """Return the agent's action for a task's, or raise `ValueError` if it has none."""

    @abstractmethod
    def legal(self, mask: Any) -> np.ndarray:
        """Return one flag for each Q value, or raise `ValueError` if a task's mask does not fit."""

    def action(self, chosen: Any) -> Any:
        """Return one of the agent's actions as a task takes it, or a batch as a VectorEnv does."""
        options = self.options(chosen)
        return _nested(self.layout, (array.pick(options) for array in self.arrays))

    def places_in(self, other: "ActionCodec") -> list[int]:
        """Return where each Q value lies in a codec of the same sort, whose Dict has another order."""
        if not self.choices:
            return [other.index(self.action(index)) for index in range(self.count)]
        firsts = {array.path: array.first for array in other.arrays}
        return [firsts[array.path] + option for array in self.arrays for option in range(len(array.values))]

    @cached_property
    def arrays(self) -> list[ActionArray]:
        found, choice = [], 0
        for path, array in zip(_paths(self.layout), _arrays(self.layout), strict=True):
            choices = slice(choice, choice + len(array["sizes"]))
            shape = None if array["shape"] is None else tuple(array["shape"])
            found.append(ActionArray(path, choices, _option_values(array), sum(self.sizes[:choice]), shape))
            choice = choices.stop
        return found

    @cached_property
    def _firsts(self) -> np.ndarray:
        """The number of each choice's first option."""
        return np.cumsum([0, *self.sizes[:-1]])

    def _options_of(self, action: Any) -> np.ndarray:
        options = []
        for array in self.arrays:
            given, sizes = reduce(getitem, array.path, action), self.sizes[array.choices]
            if np.size(given) != len(sizes):
                raise ValueError(f"the action {action} is outside the task's action space")
            wanted = np.repeat(np.ravel(given), sizes)
            if array.values.dtype.kind == "f":
                wanted = wanted.astype(array.values.dtype)
            options.append(array.first + np.flatnonzero(wanted == array.values))
        if len(found := np.concatenate(options)) != len(self.sizes):
            where = "none of those that env.bins gives" if self.bins else "outside the task's action space"
            raise ValueError(f"the action {action} is {where}")
        return found

    def _flags_of_choices(self, mask: Any) -> np.ndarray:
        """Read a mask that has the flags of each choice, nested or end to end as for MaskablePPO."""
        pieces = _pieces(self.layout, mask)
        ends, own_ends = list(accumulate(map(len, pieces))), list(accumulate(self.sizes))
        if ends[-1] != own_ends[-1] or not set(ends) <= set(own_ends):
            raise ValueError(
                f"the action mask has {' + '.join(str(len(piece)) for piece in pieces)} flags. Give one for "
                f"each option of each choice, which makes {clipped(' + '.join(map(str, self.sizes)))}"
            )
        return np.concatenate(pieces)


class JointActions(ActionCodec):
    """An agent's action is one of all combinations, in row-major order: the last choice varies fastest."""

    @property
    def count(self) -> int:
        return math.prod(self.sizes)

    @property
    def choices(self) -> tuple[int, ...]:
        return ()

    def require_few(self) -> None:
        if self.count > MAX_Q_VALUES:
            raise ConfigError(
                "env.id",
                f"its action space has more than {MAX_Q_VALUES:,} joint actions, and DQN learns a value for "
                "each. Offer fewer, or make one choice a step.",
            )

    @cached_property
    def _combinations(self) -> np.ndarray:
        after = [math.prod(self.sizes[choice + 1 :]) for choice in range(len(self.sizes))]
        return self._firsts + np.arange(self.count)[:, None] // after % self.sizes

    def options(self, chosen: Any) -> np.ndarray:
        return self._combinations[chosen]

    def index(self, action: Any) -> int:
        digits = (self._options_of(action) - self._firsts).tolist()
        return reduce(lambda index, pair: index * pair[0] + pair[1], zip(self.sizes, digits, strict=True), 0)

    def table(self) -> list[Any]:
        """Return the action of each index, as JSON values."""
        return [_plain(self.action(index)) for index in range(self.count)]

    def legal(self, mask: Any) -> np.ndarray:
        """Read a mask with a flag for each option or, if it does not fit that form, for each joint action."""
        try:
            return np.logical_and.reduce(self._flags_of_choices(mask)[self._combinations], 1)
        except ValueError as error:
            flags = np.concatenate(_pieces(self.layout, mask))
            if flags.size == self.count and np.shape(mask) in ((self.count,), self.sizes):
                return flags
            raise ValueError(f"{error}, or one for each of the {self.count} joint actions") from None


class FactoredActions(ActionCodec):
    """An agent's action is the option of each choice, and each option has a Q value.

    Seyde et al. 2023, "Solving Continuous Control via Q-learning" (DecQN).
    """

    @property
    def count(self) -> int:
        return sum(self.sizes)

    @property
    def choices(self) -> tuple[int, ...]:
        return self.sizes

    def require_few(self) -> None:
        if self.count > MAX_Q_VALUES:
            raise _too_many_options(self.count, has_bins=self.bins > 0)

    def options(self, chosen: Any) -> np.ndarray:
        return np.asarray(chosen)

    def index(self, action: Any) -> np.ndarray:
        return self._options_of(action)

    def legal(self, mask: Any) -> np.ndarray:
        """Read a mask with a flag for each option. If some choice has no legal one, all flags are false."""
        flags = self._flags_of_choices(mask)
        return flags & np.logical_or.reduceat(flags, self._firsts).all()

    def table(self) -> list[list[Any]]:
        """Return the value of each option of each choice, as JSON values."""
        values = iter([value for array in self.arrays for value in array.values.tolist()])
        return [list(islice(values, size)) for size in self.sizes]


def codec_for(space: spaces.Space, bins: int) -> ActionCodec:
    """Return joint actions if they are few enough to be possible, and otherwise factored ones."""
    factored = FactoredActions.for_space(space, bins)
    return joint if (joint := JointActions(factored.layout)).count <= MAX_Q_VALUES else factored


def _parts(space: spaces.Tuple | spaces.Dict) -> list[spaces.Space]:
    return list(space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces)


def _layout(space: spaces.Space, bins: int) -> ActionLayout:
    if isinstance(space, spaces.Tuple | spaces.Dict) and len(space):
        keys = list(space.spaces) if isinstance(space, spaces.Dict) else None
        if not all(isinstance(key, str | int) for key in keys or ()):  # A policy file holds them as JSON.
            raise ConfigError("env.id", f"its actions have the keys {clipped(str(keys))}. Use text or ints.")
        return {"parts": [_layout(part, bins) for part in _parts(space)], "keys": keys}
    if isinstance(space, spaces.Discrete):
        return {"sizes": [int(space.n)], "starts": [int(space.start)], "shape": None, "dtype": "int64"}
    shape = [int(side) for side in space.shape or ()]
    if not isinstance(space, spaces.Box | spaces.MultiDiscrete | spaces.MultiBinary) or 0 in shape:
        raise ConfigError(
            "env.id",
            f"its actions hold {clipped(str(space), 80)}, which has no set of options. Add to env.wrappers a "
            "gymnasium.ActionWrapper whose actions are discrete choices or bounded numbers.",
        )
    if (entries := math.prod(shape)) > MAX_Q_VALUES:
        raise _too_many_options(entries, has_bins=False)
    if isinstance(space, spaces.MultiDiscrete):
        options = {"sizes": space.nvec.ravel().tolist(), "starts": space.start.ravel().tolist()}
    elif isinstance(space, spaces.Box):
        options = _options_in_box(space, bins)
    else:
        options = {"sizes": [2] * entries, "starts": [0] * entries}
    return options | {"shape": shape, "dtype": np.dtype(space.dtype).name}


def _options_in_box(space: spaces.Box, bins: int) -> ActionLayout:
    is_real = space.low.dtype.kind == "f"
    lows, highs = (list(map(float if is_real else int, ends.flat)) for ends in (space.low, space.high))
    if not space.is_bounded() or (is_real and max(map(abs, lows + highs)) > _LARGEST_BOUND):
        raise ConfigError(
            "env.id",
            f"its actions hold {clipped(str(space), 80)}, and options need bounds to lie between. Give the "
            "Box a finite low and high, in the task or in a gymnasium.ActionWrapper. If the wrapper "
            "ClipAction has removed them, leave it out: no action will lie beyond them.",
        )
    bounds = list(zip(lows, highs, strict=True))
    if not is_real:
        return {"sizes": [high - low + 1 for low, high in bounds], "starts": lows}
    options = {"sizes": [bins if low < high else 1 for low, high in bounds], "starts": lows, "stops": highs}
    for size, (low, high) in zip(options["sizes"], bounds, strict=True):
        if len(np.unique(_bins(low, high, size).astype(space.dtype))) < size:
            problem = f"{space.dtype} has no {size} evenly spaced values from {low!r} to {high!r}."
            raise ConfigError("env.bins", f"{problem} Use fewer.")
    return options


def _too_many_options(count: int, has_bins: bool) -> ConfigError:
    problem = (
        f"the action's choices have at least {count:,} options in all, and {MAX_Q_VALUES:,} is the most."
    )
    if has_bins:
        return ConfigError("env.bins", f"{problem} Use fewer.")
    return ConfigError("env.id", f"{problem} Add to env.wrappers a gymnasium.ActionWrapper that has fewer.")


def _bins(low: float, high: float, count: int) -> np.ndarray:
    shares = np.arange(count) / max(count - 1, 1)
    return (1 - shares) * low + shares * high  # Unlike `linspace`, it has exactly 0 between -x and x.


def _option_values(array: ActionLayout) -> np.ndarray:
    if "stops" in array:
        choices = map(_bins, array["starts"], array["stops"], array["sizes"])
    else:
        choices = map(range, array["starts"], map(add, array["starts"], array["sizes"]))
    return np.array([value for values in choices for value in values], array["dtype"])


def _arrays(layout: ActionLayout) -> list[ActionLayout]:
    return [array for part in layout["parts"] for array in _arrays(part)] if "parts" in layout else [layout]


def _nested(layout: ActionLayout, arrays: Iterator[Any]) -> Any:
    """Put one value for each array into the tuples and dicts of the space."""
    if "parts" not in layout:
        return next(arrays)
    parts = [_nested(part, arrays) for part in layout["parts"]]
    return tuple(parts) if layout["keys"] is None else dict(zip(layout["keys"], parts, strict=True))


def _paths(layout: ActionLayout) -> list[tuple[Any, ...]]:
    if "parts" not in layout:
        return [()]
    parts = zip(layout["keys"] or range(len(layout["parts"])), layout["parts"], strict=True)
    return [(key, *path) for key, part in parts for path in _paths(part)]


def _plain(action: Any) -> Any:
    if isinstance(action, dict):
        return {key: _plain(part) for key, part in action.items()}
    return [_plain(part) for part in action] if isinstance(action, tuple) else np.asarray(action).tolist()


def _pieces(layout: ActionLayout, mask: Any) -> list[np.ndarray]:
    """Return the arrays of flags in a nested mask, in the order of the space's choices."""
    parts = layout.get("parts", ())
    if mask is None and layout:  # As for Gymnasium's `sample`, it allows all of a part, such as a Box.
        return [np.ones(sum(array["sizes"]), bool) for array in _arrays(layout)]
    if isinstance(mask, Mapping):
        if set(mask) != set(keys := layout.get("keys") or ()):
            raise ValueError(f"the action mask has the keys {list(mask)}, and the actions have {list(keys)}")
        mask = [mask[key] for key in keys]
    if not isinstance(mask, tuple | list) or not mask or np.isscalar(mask[0]):
        return [as_flags(mask).ravel()]
    layouts = parts if len(parts) == len(mask) else [{}] * len(mask)
    return [piece for pair in zip(layouts, mask, strict=True) for piece in _pieces(*pair)]
