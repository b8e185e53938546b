"""Where a Gymnasium task gives its mask of legal actions."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from ...core.errors import ConfigError, RunError
from ...core.spaces.interface import Interface
from ...core.spaces.observations import MASK_KEY
from .section import Masks

PLURAL_KEY = "action_masks"
_VAGUE_KEY = "mask"
"""Tianshou's name for the mask in a Dict observation. It may as well mark padding, or working sensors."""
LATE_MASK = (
    "the environment gave an action mask, and had none at its first reset and step. Give one from reset() "
    "on, all true where every action is legal, or set env.masks: false."
)
NO_LEGAL_ACTION = "the action mask leaves no legal action. End the episode in such a state."


def mask_in_info(info: Mapping[str, Any]) -> Any:
    """Return the mask that an `info` holds under either of its usual names, or None."""
    return info.get(MASK_KEY, info.get(PLURAL_KEY))


def mask_method(env: gym.Env) -> Callable[[], Any] | None:
    """Return the `action_masks` method of a task or of one of its wrappers, if there is one."""
    found = env.get_wrapper_attr(PLURAL_KEY) if env.has_wrapper_attr(PLURAL_KEY) else None
    return found if callable(found) else None


def mask_finder(env: gym.Env, interface: Interface) -> Callable[[Any, dict[str, Any]], Any]:
    """Return the function from an observation and its `info` to the task's mask, or to None."""
    if entry := interface.mask_key:
        return lambda observation, info: observation.get(entry)
    if method := mask_method(env):
        return lambda observation, info: method()
    return lambda observation, info: mask_in_info(info)


def mask_entry(observation: Any, interface: Interface) -> str | None:
    """Return the entry of a first observation that has a mask's name and form, if there is one."""
    for entry in (PLURAL_KEY, _VAGUE_KEY) if isinstance(observation, Mapping) else ():
        mask = observation.get(entry)
        if mask is not None and fits(mask, interface) and interface.legal(mask).any():
            return entry
    return None


def refuse_guessed_mask(masks: Masks, interface: Interface) -> None:
    """Refuse to train on a mask that only its looks suggest, until `env.masks` says what it is."""
    if masks == "auto" and interface.mask_entry == _VAGUE_KEY:
        raise ConfigError(
            "env.masks",
            f"the observation's entry {_VAGUE_KEY!r} has a flag for each action, yet may mean something "
            "else. If it marks the legal actions, add env.masks=true. If not, add env.masks=false.",
        )


def fits(mask: Any, interface: Interface) -> bool:
    """Whether `mask` has a form that the task's action space allows."""
    try:
        interface.legal(mask)
    except ValueError:
        return False
    return True


def legal_actions(mask: Any, interface: Interface) -> np.ndarray:
    try:
        return interface.legal(mask)
    except ValueError as error:
        raise RunError(f"{error}. Fix it, or set env.masks: false.") from error
