"""Where a Gymnasium task gives its mask of legal actions."""

import logging
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from ...core.errors import RunError
from ..interface import Interface
from ..observations import MASK_KEY

log = logging.getLogger(__name__)

_OTHER_ENTRIES = ("action_masks", "mask")
"""Other libraries' names for the mask in a Dict observation. Tianshou reads `mask`."""


def mask_finder(env: gym.Env, interface: Interface) -> Callable[[Any, dict[str, Any]], Any]:
    """Return the function from an observation and its `info` to the task's mask, or to None."""
    if entry := interface.mask_key:
        return lambda observation, info: observation.get(entry)
    if env.has_wrapper_attr("action_masks") and callable(method := env.get_wrapper_attr("action_masks")):
        return lambda observation, info: method()
    return lambda observation, info: info.get(MASK_KEY, info.get("action_masks"))


def mask_entry(observation: Any, interface: Interface) -> str | None:
    """Return the entry of a first observation that has a mask's name and form, if there is one.

    The name alone is not enough, because a `mask` may as well mark padding, or parts of a picture.
    """
    for entry in _OTHER_ENTRIES if isinstance(observation, Mapping) else ():
        mask = observation.get(entry)
        are_flags = isinstance(mask, tuple | list | Mapping) or np.isin(np.asarray(mask), (0, 1)).all()
        if mask is not None and are_flags and fits(mask, interface) and interface.legal(mask).any():
            log.info(
                "The observation's entry %r is taken as the mask of legal actions. If it is something "
                "else, set env.masks: false.",
                entry,
            )
            return entry
    return None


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
