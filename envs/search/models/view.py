"""The interface through which a search's agent sees the search."""

from collections.abc import Callable
from typing import Protocol

import numpy as np

from ....core.types import Spaces


class SearchView(Protocol):
    """A search, as its agent sees it. A point is [parameters], each in [0, 1]."""

    spaces: Spaces
    categories: list[int]
    """For each parameter, how many unordered choices share [0, 1] evenly. 0 is a range."""

    def snap(self, points: np.ndarray) -> np.ndarray:
        """Move [count, parameters] so that points which mean the same trial are equal."""
        ...

    def tried(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the points and the rewards of all trials so far."""
        ...

    def next_trial(self, choose: Callable[[np.ndarray], list[float]]) -> list[float]:
        """Return the point to play. `choose` maps the points of the running trials to a new one.

        With several trials at a time, it is called for each free worker, and the first to end is played.
        A trial that has run before is played as it was stored.
        """
        ...
