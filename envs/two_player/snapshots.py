"""A snapshot: a frozen copy of the agent at an earlier step, to play against."""

from collections.abc import Callable
from typing import NamedTuple

from ...core.types import State, Weights
from .table import Strategy


class Snapshot(NamedTuple):
    weights: Weights
    step: int
    strategy: Strategy

    def state(self) -> State:
        """Return the arguments from which a `MakeSnapshot` builds it again."""
        return {"weights": self.weights, "step": self.step}


MakeSnapshot = Callable[..., Snapshot]
"""Builds a snapshot from its `weights` and its `step`."""
