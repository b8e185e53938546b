"""Reads what a task's `reset` and `step` return, and checks it against what Gymnasium has them promise."""

import logging
import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from ...core.errors import RunError
from ...core.measures import SUCCESS, measure_name
from ...core.types import Metrics, Spaces
from ...core.wording import clipped, did_you_mean

log = logging.getLogger(__name__)

FLOAT32_MAX = float(np.finfo(np.float32).max)
NON_FINITE_OBSERVATION = (
    "the environment gave a non-finite observation (NaN, infinity, or beyond float32). Fix it there."
)
_SMALL_VECTOR = 32
"""The length up to which a vector's sum in Python is a quicker test for NaN than `np.isfinite`."""


def reset_result(result: Any) -> tuple[Any, Any]:
    return result_parts("reset", result, "observation", "info")


def step_result(result: Any) -> tuple[Any, float, bool, bool, Any]:
    """Return a step's results, with the reward as a float and the two flags as booleans."""
    names = ("observation", "reward", "terminated", "truncated", "info")
    observation, reward, terminated, truncated, info = result_parts("step", result, *names)
    reward = finite_reward(reward)
    return observation, reward, _flag("terminated", terminated), _flag("truncated", truncated), info


def result_parts(method: str, result: Any, *names: str) -> Any:
    """Return what a method gave, if it has a part for each name, and a mapping last."""
    if not isinstance(result, tuple | list) or len(result) != len(names):
        problem = f"it returned {_shown(result)}."
    elif not isinstance(result[-1], Mapping):
        problem = f"its info was {_shown(result[-1])}. Return a dict, such as {{}}."
    else:
        return result
    raise RunError(f"the environment's {method}() must return ({', '.join(names)}), and {problem}")


def _flag(name: str, value: Any) -> bool:
    """Return a flag as a boolean. An expression with `and` and `or` may give a count, None or no items."""
    if value is None or isinstance(value, int | np.bool_ | np.integer):
        return bool(value)
    if isinstance(value, list | tuple | set) and not value:
        return False
    with suppress(TypeError, ValueError):
        if (item := np.asarray(value).item()) in (0, 1):
            return bool(item)
    raise RunError(
        f"the environment gave {_shown(value)} as {name}. Return True or False there, in the order "
        "(observation, reward, terminated, truncated, info)."
    )


def _shown(value: Any) -> str:
    return clipped(" ".join(repr(value).split()), 80)


def finite_reward(reward: Any) -> float:
    try:
        number = float(reward if isinstance(reward, (float, int)) else np.asarray(reward).item())
    except (TypeError, ValueError, OverflowError):
        number = math.nan
    if not abs(number) <= FLOAT32_MAX:
        if isinstance(reward, list | tuple | np.ndarray) and np.ndim(reward) == 1 and len(reward) > 1:
            remedy = "Weigh them into one number, as with a wrapper. For several agents, set env.kind: team."
            raise RunError(f"the environment gave the rewards {_shown(reward)}. {remedy}")
        raise RunError(
            f"the environment gave the reward {reward}, which is non-finite or no float32. Fix it there."
        )
    return number


def encoded(encode: Callable[[Any], np.ndarray], observation: Any) -> np.ndarray:
    try:
        return encode(observation)
    except ValueError as error:
        raise misfit(error) from error


def misfit(error: ValueError) -> RunError:
    return RunError(f"{error}. Make the environment match its observation_space.")


def finite_check(spaces: Spaces) -> Callable[[np.ndarray], Any] | None:
    """Return the test that an encoded observation is within float32's range, if its type needs one."""
    if np.dtype(spaces.dtype).kind != "f":
        return None
    is_small = len(spaces.shape) == 1 and spaces.shape[0] <= _SMALL_VECTOR
    if not is_small:
        return fits_float32
    if spaces.dtype == "float64":
        return lambda values: math.hypot(*values.tolist()) <= FLOAT32_MAX or fits_float32(values)
    return lambda values: math.isfinite(sum(values.tolist()))  # As doubles, float32s cannot overflow.


def fits_float32(values: np.ndarray) -> bool:
    """Whether all numbers are finite, and within float32's range. Counting is quicker than `all`."""
    if values.dtype.kind != "f":
        return True
    fit = np.isfinite(values) if values.itemsize <= 4 else np.abs(values) <= FLOAT32_MAX
    return np.count_nonzero(fit) == values.size


class InfoReader:
    """Reads `is_success` and the keys of `env.info`. It warns once of each key that gives no number."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._names = {key: measure_name(key) for key in keys}
        self._warned_of: set[str] = set()
        self.has_keys = bool(keys)

    def __call__(self, info: Mapping[str, Any]) -> Metrics:
        measures = {}
        if (success := _number(info.get("is_success"))) is not None:
            measures[SUCCESS] = success
        for key, name in self._names.items():
            if (number := _number(_entry(info, key))) is not None:
                measures[name] = number
            elif key not in self._warned_of:
                self._warned_of.add(key)
                hint = "" if key in info else did_you_mean(key, map(str, info))
                log.warning(
                    "env.info: an episode's last info has no number under %s, so no mean that would count "
                    "that episode is given.%s",
                    clipped(key),
                    hint or f" It has: {clipped(', '.join(map(str, info)) or 'nothing')}.",
                )
        return measures


def _entry(info: Any, key: str) -> Any:
    """Return the value under a key, in which dots may lead into nested mappings, or None."""
    if not isinstance(info, Mapping):
        return None
    outer, dot, inner = key.partition(".")
    return info.get(key) if key in info or not dot else _entry(info.get(outer), inner)


def _number(value: Any) -> float | None:
    if value is None or isinstance(value, str):
        return None
    try:
        number = float(np.asarray(value).item())
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) else None
