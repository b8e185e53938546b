"""Checks what a user's sampler draws, since a learner would take nonsense for a batch."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.errors import RunError
from ...core.wording import clipped
from ..arrays import FLOAT32, INT64
from .base import Sampler


class BadDraw(RunError, ValueError):
    """A sampler's `draw` returned something that is no batch."""


def checked_draw(
    sampler: Sampler, drawn: Any, replacement: bool, holds: Callable[[np.ndarray], np.ndarray]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the slots and weights that `draw` gave, in the buffer's types. `holds` tells valid slots."""

    def bad(what: str, remedy: str) -> BadDraw:
        return BadDraw(f"the sampler drew {what}. Make {type(sampler).__name__}.draw return {remedy}.")

    form = "(slots, weights): an array of whole numbers, and one with a weight for each"
    try:
        given, weights = drawn
        with np.errstate(over="ignore"):  # An infinite weight is reported below.
            slots, weights = np.asarray(given), np.array(weights, FLOAT32)
    except (TypeError, ValueError) as error:
        raise bad(clipped(repr(drawn), 80), form) from error
    if not slots.size:
        raise bad("nothing", "`count` of the slots that `add` gave it, even if it prefers none")
    if slots.ndim != 1 or slots.shape != weights.shape:
        raise bad(f"slots of shape {slots.shape}, but weights of {weights.shape}", form)
    if slots.dtype.kind not in "iuf" or not np.all(np.isfinite(slots) & (slots == np.floor(slots))):
        raise bad(f"the slots {clipped(str(slots.tolist()), 80)}", form)
    slots = slots.astype(INT64)
    if not (held := holds(slots)).all():
        remedy = "only slots that `add` gave it, and that `remove` has not taken back"
        raise bad(f"the slot {slots[~held][0]}, which holds no transition", remedy)
    if not replacement and len(np.unique(slots)) < len(slots):
        raise bad("a slot twice", "distinct slots while `replacement` is false")
    remedy = "finite weights that are not negative, such as ones"
    if not (is_valid := np.isfinite(weights) & (weights >= 0)).all():
        raise bad(f"the weight {weights[~is_valid][0]:g}", remedy)
    if not weights.any():
        raise bad("only weights of 0, from which nothing is learned", remedy)
    return slots, weights
