"""The measures of an episode that a task gives in its last `info`."""

import logging
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from ...core.measures import SUCCESS, measure_name
from ...core.types import Metrics
from ...core.wording import clipped, did_you_mean

log = logging.getLogger(__name__)


class InfoReader:
    """Reads `is_success` and the keys of `env.info`. It warns once of each key that gives no number."""

    def __init__(self, keys: Sequence[str]) -> None:
        self._names = {key: measure_name(key) for key in keys}
        self._warned_of: set[str] = set()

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
                    "env.info: an episode's last info has no number under %s, so that episode is left out of "
                    "its mean.%s",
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
