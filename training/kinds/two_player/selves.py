"""The agent as it was at an earlier step."""

from collections.abc import Callable
from typing import NamedTuple

from ....core.types import State, Weights
from ....envs.two_player.table import Strategy


class EarlierSelf(NamedTuple):
    weights: Weights
    step: int
    strategy: Strategy

    def state(self) -> State:
        """Return the arguments from which a `MakeSelf` builds it again."""
        return {"weights": self.weights, "step": self.step}


MakeSelf = Callable[..., EarlierSelf]
"""Builds an earlier self from its `weights` and its `step`."""
