"""An action of several choices, as in a MultiDiscrete space, becomes one index among all combinations."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate
from typing import Any

import numpy as np
from gymnasium import spaces

from ..errors import ConfigError
from ..wording import clipped

MAX_JOINT_ACTIONS = 4096

ActionLayout = dict[str, Any]
"""An action space as JSON values. It is `{parts, keys}` for a Tuple or Dict, where a Tuple's `keys` are None,
and `{sizes, starts, shape, dtype}` for an array of choices, where a Discrete's `shape` is None."""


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


@dataclass(frozen=True)
class JointActions:
    """Every combination of a space's choices, numbered in row-major order: the last choice varies fastest."""

    layout: ActionLayout

    @classmethod
    def for_space(cls, space: spaces.Space) -> "JointActions":
        joint, count = cls(_layout(space)), 1
        for size in joint.sizes:  # The whole product could have a million digits.
            if (count := count * size) > MAX_JOINT_ACTIONS:
                raise _too_many(space)
        return joint

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """How many values each choice has."""
        return tuple(size for array in _arrays(self.layout) for size in array["sizes"])

    @property
    def count(self) -> int:
        return math.prod(self.sizes)

    def action(self, index: int) -> Any:
        """Return the action with this index, as the task's `step` takes it."""
        choices = []
        for size in reversed(self.sizes):
            index, choice = divmod(index, size)
            choices.append(choice)
        return _action(self.layout, reversed(choices))

    def index(self, action: Any) -> int:
        """Return the index of a task's action, or -1 if it is none."""
        index = 0
        for choice, size in zip(_choices(self.layout, action), self.sizes, strict=True):
            if choice not in range(size):
                return -1
            index = index * size + int(choice)
        return index

    def table(self) -> list[Any]:
        """Return the action of each index, as JSON values."""
        return [_plain(self.action(index)) for index in range(self.count)]

    def legal(self, mask: Any) -> np.ndarray:
        """Return one flag for each joint action, or raise `ValueError` if `mask` has none of its forms.

        A mask has the flags of each choice, nested or end to end as for sb3-contrib's MaskablePPO. Or it has
        a flag for each joint action. Where both forms have the same size, the first is meant.
        """
        pieces, sizes = _pieces(self.layout, mask), self.sizes
        flags, ends = np.concatenate(pieces), list(accumulate(sizes))
        if flags.size == ends[-1] and set(accumulate(map(len, pieces))) <= set(ends):
            each = np.split(flags, ends[:-1])
            return reduce(lambda first, second: np.logical_and.outer(first, second).ravel(), each)
        if flags.size == self.count and np.shape(mask) in ((self.count,), sizes):
            return flags
        raise ValueError(
            f"the action mask has {' + '.join(str(len(piece)) for piece in pieces)} flags. Give one for each "
            f"value of each choice, which makes {' + '.join(map(str, sizes))}, or one for each of the "
            f"{self.count} joint actions"
        )


def _parts(space: spaces.Tuple | spaces.Dict) -> list[spaces.Space]:
    return list(space.spaces.values() if isinstance(space, spaces.Dict) else space.spaces)


def _layout(space: spaces.Space) -> ActionLayout:
    if isinstance(space, spaces.Tuple | spaces.Dict):
        keys = list(space.spaces) if isinstance(space, spaces.Dict) else None
        if not all(isinstance(key, str | int) for key in keys or ()):  # A policy file holds them as JSON.
            raise ConfigError("env.id", f"its actions have the keys {clipped(str(keys))}. Use text or ints.")
        return {"parts": [_layout(part) for part in _parts(space)], "keys": keys}
    if isinstance(space, spaces.Discrete):
        return {"sizes": [int(space.n)], "starts": [int(space.start)], "shape": None, "dtype": "int64"}
    shape = [int(side) for side in space.shape or ()]
    if math.prod(shape) > MAX_JOINT_ACTIONS:
        raise _too_many(space)
    if isinstance(space, spaces.MultiDiscrete):
        sizes, starts = space.nvec.ravel().tolist(), space.start.ravel().tolist()
    elif isinstance(space, spaces.Box):
        starts = [int(low) for low in space.low.flat]
        sizes = [int(high) - low + 1 for low, high in zip(starts, space.high.flat, strict=True)]
    else:
        sizes, starts = [2] * math.prod(shape), [0] * math.prod(shape)
    return {"sizes": sizes, "starts": starts, "shape": shape, "dtype": np.dtype(space.dtype).name}


def _too_many(space: spaces.Space) -> ConfigError:
    return ConfigError(
        "env.id",
        f"its action space {clipped(str(space), 80)} has more than {MAX_JOINT_ACTIONS:,} joint actions, and "
        "DQN learns a value for each. Add to env.wrappers a gymnasium.ActionWrapper that offers fewer, or "
        "that makes one choice a step.",
    )


def _arrays(layout: ActionLayout) -> list[ActionLayout]:
    return [array for part in layout["parts"] for array in _arrays(part)] if "parts" in layout else [layout]


def _action(layout: ActionLayout, choices: Iterator[int]) -> Any:
    if "parts" in layout:
        parts = [_action(part, choices) for part in layout["parts"]]
        return tuple(parts) if layout["keys"] is None else dict(zip(layout["keys"], parts, strict=True))
    values = [start + next(choices) for start in layout["starts"]]
    if layout["shape"] is None:
        return values[0]
    return np.array(values, layout["dtype"]).reshape(layout["shape"])


def _choices(layout: ActionLayout, action: Any) -> list[Any]:
    if "parts" not in layout:
        return (np.ravel(action) - np.array(layout["starts"])).tolist()
    parts = zip(layout["keys"] or range(len(layout["parts"])), layout["parts"], strict=True)
    return [choice for key, part in parts for choice in _choices(part, action[key])]


def _plain(action: Any) -> Any:
    if isinstance(action, dict):
        return {key: _plain(part) for key, part in action.items()}
    return [_plain(part) for part in action] if isinstance(action, tuple) else np.asarray(action).tolist()


def _pieces(layout: ActionLayout, mask: Any) -> list[np.ndarray]:
    """Return the arrays of flags in a nested mask, in the order of the space's choices."""
    parts = layout.get("parts", ())
    if isinstance(mask, Mapping):
        if set(mask) != set(keys := layout.get("keys") or ()):
            raise ValueError(f"the action mask has the keys {list(mask)}, and the actions have {list(keys)}")
        mask = [mask[key] for key in keys]
    if not isinstance(mask, tuple | list) or not mask or np.isscalar(mask[0]):
        return [as_flags(mask).ravel()]
    layouts = parts if len(parts) == len(mask) else [{}] * len(mask)
    return [piece for pair in zip(layouts, mask, strict=True) for piece in _pieces(*pair)]
