"""Periodic resets (Nikishin et al. 2022), with the shrink-and-perturb of D'Oro et al. 2023."""

from collections.abc import Callable

from ..core.config.agent import Resets
from ..core.types import State, Weights
from .learners.base import Learner
from .units.units import learned


class PeriodicResets:
    """Reinitialises a learner's dense layers, and moves its encoder part of the way to fresh weights.

    `new_weights(step)` draws a network's initial weights for the reset at that step.
    """

    def __init__(self, config: Resets, total_steps: int, new_weights: Callable[[int], Weights]) -> None:
        self._config, self._total_steps, self._new_weights = config, total_steps, new_weights
        self.latest = 0
        """The step at which the latest reset fell due."""

    def advance(self, learner: Learner, before: int, step: int) -> None:
        """Reset if the step before this one completed a period, and a whole period of the run is left.

        The delay of one step lets an evaluation that is due at the same time score the trained network.
        """
        every, keep = self._config.every, self._config.keep
        due = before - before % every
        if due == self.latest or before - due >= step - before or due + every > self._total_steps:
            return
        old, new = learner.online.weights(), learned(self._new_weights(due))
        for name, fresh in new.items():
            if name.startswith("encoder.") and fresh.dtype.kind == "f":
                new[name] = keep * old[name] + (1 - keep) * fresh
        learner.online.load_weights(old | new)
        learner.sync_target(1.0)
        learner.reset_optimizer()
        self.latest = due

    def state(self) -> State:
        return {"latest": self.latest}

    def load_state(self, state: State) -> None:
        self.latest = state["latest"]
