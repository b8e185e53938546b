"""Keeps the returns within the support of C51 or HL-Gauss: a default one widens, and a given one stops."""

import math

import numpy as np

from ...core.errors import RunError
from ...core.kernels.jit import lean_kernel
from ...core.kernels.program import Call
from ...core.types import State
from .units import Units

SUPPORT_STATISTICS = ("outside_support", "support_low", "support_high")
"""The share of an update's targets outside the support, and the places in it of the lowest and the highest,
from 0 to 1."""

_CROWDED = 0.25
"""Targets beyond this share of the way to an end leave too little room for their distributions' tails."""
_ROOM = 1.25
"""The support reaches this far beyond any return, since HL-Gauss draws the values near its ends inwards."""
_NEARLY_FULL = 0.6
"""What `_CROWDED` is where no bound on the returns would end the widening."""
_NOISE = 1.05
"""The factor by which a network's errors may carry its targets past that bound."""
_SMALLEST_WIDENING = 1.1
_AT_END = 0.05
"""A target this near an end of the support, as a share of its width, has run into that end."""

_BOUND, _LOW_RETURN, _HIGH_RETURN, _LOW_PLACE, _HIGH_PLACE = range(5)
"""What has been seen: the size that no return can exceed, the lowest and the highest return that are certain
whatever the network says, and the lowest and the highest place of a target."""
_NOTHING_SEEN = (0.0, math.inf, -math.inf, 0.5, 0.5)


@lean_kernel
def _note_batch(
    rewards: np.ndarray, discounts: np.ndarray, low: float, high: float, scale: float, seen: np.ndarray
) -> None:
    for b in range(len(rewards)):
        reward, discount = np.float64(rewards[b]), np.float64(discounts[b])
        seen[_BOUND] = max(seen[_BOUND], scale * abs(reward) / max(1 - abs(discount), 1e-9))
        seen[_LOW_RETURN] = min(seen[_LOW_RETURN], scale * (reward + max(discount * low, discount * high)))
        seen[_HIGH_RETURN] = max(seen[_HIGH_RETURN], scale * (reward + min(discount * low, discount * high)))


@lean_kernel
def _note_targets(places: np.ndarray, seen: np.ndarray) -> None:
    seen[_LOW_PLACE], seen[_HIGH_PLACE] = min(seen[_LOW_PLACE], places[0]), max(seen[_HIGH_PLACE], places[1])


class SupportGuard:
    """Watches the updates of a head whose support is `value_range` times the units' `value_scale`.

    `first_place` is where `support_low` stands in the learner's statistics. With `bootstraps=False`, a
    batch's rewards are returns that hold the network's own estimates.
    """

    def __init__(
        self,
        value_range: tuple[float, float, float],
        units: Units,
        first_place: int,
        widens: bool,
        bootstraps: bool,
    ) -> None:
        (self._low, self._high, self._slack), self._units = value_range, units
        self._places, self.widens, self._bootstraps = slice(first_place, first_place + 2), widens, bootstraps
        self._seen = np.array(_NOTHING_SEEN)

    def note(self, rewards: np.ndarray, discounts: np.ndarray, statistics: np.ndarray) -> None:
        """Take in an update's scaled rewards, its discounts and its statistics."""
        _note_batch(rewards, discounts, self._low, self._high, self._units.value_scale, self._seen)
        _note_targets(statistics[self._places], self._seen)

    def record_note(
        self, rewards: np.ndarray, discounts: np.ndarray, update: Call, statistics: np.ndarray
    ) -> list[Call]:
        """Record `note` around an update, which changes its batch."""
        return [
            Call(
                _note_batch, rewards, discounts, self._low, self._high, self._units.scale_variable, self._seen
            ),
            update,
            Call(_note_targets, statistics[self._places], self._seen),
        ]

    def review(self) -> float | None:
        """Return the value scale that a default support now needs, or None. Fail if a given one is left."""
        bound, low_return, high_return, low_place, high_place = self._seen.tolist()
        if not self.widens:
            if self._bootstraps:
                self.check_returns(low_return, high_return)
            return None
        scale, reach = self._units.value_scale, 2 * max(high_place - 0.5, 0.5 - low_place)
        bound /= scale * self._high
        if self._bootstraps and reach <= _NOISE * bound:
            factor = min(2 * reach / _CROWDED, _ROOM * bound) if reach > _CROWDED else 0
        else:  # The rewards bound nothing, as with a rollout's returns or a backup's bonus.
            factor = 2 * reach / _NEARLY_FULL if reach > _NEARLY_FULL else 0
        return scale * factor if factor > _SMALLEST_WIDENING else None

    def check_returns(self, low: float, high: float) -> None:
        """Fail if these real returns lie beyond an end of a given support that the targets have run into.

        Either sign alone may pass: a poor policy's returns are not the ones that are learned, and a new
        network's targets say little of the task.
        """
        scale = self._units.value_scale
        is_below = low < (self._low - self._slack) * scale and self._seen[_LOW_PLACE] < _AT_END
        is_above = high > (self._high + self._slack) * scale and self._seen[_HIGH_PLACE] > 1 - _AT_END
        if not self.widens and (is_below or is_above):
            raise RunError(
                f"discounted returns reach {low if is_below else high:.4g}, outside the head's support "
                f"[{self._low * scale:g}, {self._high * scale:g}], so the values would be wrong. Give a "
                "wider one, or let it follow the returns with agent.head.v_min=null agent.head.v_max=null. "
                "To cut them off on purpose, add agent.head.clip_returns=true."
            )

    def restart(self) -> None:
        """Forget what depends on the value scale, which has changed."""
        self._seen[_LOW_RETURN:] = _NOTHING_SEEN[_LOW_RETURN:]

    def state(self) -> State:
        return {"seen": self._seen}

    def load_state(self, state: State) -> None:
        self._seen[:] = state["seen"]
