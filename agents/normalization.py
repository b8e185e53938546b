"""Normalises a learner's observations and rewards, by keeping its `Units` fitted as training goes."""

import numpy as np

from ..core.config.agent import DqnAgent
from ..core.program import Call
from ..core.protocols import Learner
from ..core.types import Batch, Spaces, State
from .networks.layout import with_scaled_outputs
from .normalizers import ObservationNormalizer, RewardNormalizer
from .parts import Parts
from .units import Units


class Normalization:
    """Carries out `agent.normalize_observations` and `agent.normalize_rewards`.

    `has_support` says that the head's outputs are logits over a fixed support, which cannot be rescaled.
    """

    def __init__(
        self, config: DqnAgent, spaces: Spaces, learner: Learner, parts: Parts, has_support: bool
    ) -> None:
        self._learner, self._parts = learner, parts
        self.units: Units = getattr(learner.online, "units", None) or Units(spaces)
        self._observations, self._rewards = None, None
        if config.normalize_observations and any(part.dtype != "bool" for part in spaces.parts):
            self._observations = ObservationNormalizer(spaces, config.network, self.units)
        if config.normalize_rewards:
            self._rewards = RewardNormalizer()
        self._has_learned = config.init_from is not None
        self._has_support = has_support
        parts.set_reward_scale(self.units.value_scale)

    def observe(self, stacks: np.ndarray, rewards: np.ndarray) -> None:
        """Take in the observations that were acted on, and the rewards that followed."""
        if self._observations:
            self._observations.observe(stacks)
        if self._rewards:
            self._rewards.observe(rewards)

    def record_observe(
        self, stacks: np.ndarray, rewards: np.ndarray, outgrown: np.ndarray, rescaled: np.ndarray
    ) -> list[Call]:
        """Return `observe` as calls for a program.

        They set `outgrown` when `refit` is due, and `rescaled` when the rewards' scale must change.
        """
        calls = self._observations.record_observe(stacks, outgrown) if self._observations else []
        if self._rewards:
            calls.append(self._rewards.record_observe(rewards, self.units.scale_variable, rescaled))
        return calls

    def refit(self) -> None:
        if self._observations:
            self._observations.refit()

    def prepare(self, batch: Batch) -> Batch:
        """Bring the units up to date for an update, and return its batch with the rewards in them."""
        scale = self.update_units()
        return batch if scale == 1 else batch._replace(rewards=batch.rewards / np.float32(scale))

    def update_units(self) -> float:
        """Bring the units up to date for learning, and return the rewards' scale."""
        if not self._has_learned and self._observations:
            self._observations.fit()
        scale = self.units.value_scale
        if self._rewards and (wanted := self._rewards.scale(scale)) != scale:
            self._change_scale(scale, wanted)
            scale = wanted
        self._has_learned = True
        return scale

    def _change_scale(self, old: float, new: float) -> None:
        """Shrink the outputs as the scale grows, so that Q keeps its values (van Hasselt et al. 2016).

        They are never enlarged: that would magnify the noise of a network that has seen no reward yet.
        """
        if self._has_learned and new > old and not self._has_support:
            online = self._learner.online
            online.load_weights(with_scaled_outputs(online.weights(), old / new))
            self._learner.sync_target(1.0)
        self.units.value_scale = new
        self._parts.set_reward_scale(new)

    def state(self) -> State:
        normalizers = {"observations": self._observations, "rewards": self._rewards}
        states = {name: normalizer.state() for name, normalizer in normalizers.items() if normalizer}
        return states and states | {"has_learned": self._has_learned}

    def load_state(self, state: State) -> None:
        """Restore the statistics. The units themselves are among the learner's weights."""
        for name, normalizer in (("observations", self._observations), ("rewards", self._rewards)):
            if normalizer:
                normalizer.load_state(state[name])
        self._has_learned = state.get("has_learned", True)
        self._parts.set_reward_scale(self.units.value_scale)
