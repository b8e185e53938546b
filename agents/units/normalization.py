"""Normalises a learner's observations and rewards, by keeping its `Units` fitted as training goes."""

import numpy as np

from ...core.config.agent import DqnSection
from ...core.config.parts import SupportHead
from ...core.kernels.jit import lean_kernel
from ...core.kernels.program import Call
from ...core.types import Batch, Spaces, State
from ..learners.base import Learner
from ..networks.layout import with_scaled_outputs, with_stretched_support
from ..parts import Parts
from .normalizers import ObservationNormalizer, RewardNormalizer, RewardStandardizer
from .support import SupportGuard


class Normalization:
    """Carries out `agent.normalize_observations` and `agent.normalize_rewards`.

    A head may have a support, over which its outputs are logits. A default one widens by the value scale.
    """

    def __init__(
        self, config: DqnSection, spaces: Spaces, learner: Learner, parts: Parts, bootstraps: bool
    ) -> None:
        self._learner, self._parts = learner, parts
        self.units = learner.units
        self._observations, self._rewards = None, None
        if config.normalize_observations and any(part.dtype != "bool" for part in spaces.parts):
            self._observations = ObservationNormalizer(spaces, config.network, self.units)
        head = parts.get("head")
        self._atoms = head.atoms if head is not None and head.value_range else 0
        """The size of the head's support, or 0 if it has none."""
        support = None
        if head is not None and self._atoms:
            support = config.head if isinstance(config.head, SupportHead) else head.support_config
        if config.normalize_rewards and not (support and support.is_given):  # That is in the task's units.
            self._rewards = RewardStandardizer() if config.standardize_rewards else RewardNormalizer()
        self._has_learned = config.init_from is not None
        self.guard = None
        if (
            head is not None
            and support
            and not support.clip_returns
            and "support_low" in head.statistic_names
        ):
            place = learner.statistic_names.index("support_low")
            self.guard = SupportGuard(head.value_range, self.units, place, not support.is_given, bootstraps)
        self._trained_scale = np.ones(())
        """The scale of the latest update. Another one in the units has come with loaded weights."""
        self._least_scale = np.zeros(())
        """The scale that a default support has needed."""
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
        scale = self.units.scale_variable
        calls = self._observations.record_observe(stacks, outgrown) if self._observations else []
        if self._rewards:
            calls.append(self._rewards.record_observe(rewards, scale, self._least_scale, rescaled))
        return [*calls, Call(_or_differs, rescaled, scale, self._trained_scale, into=rescaled)]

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
        if (scale := self.units.value_scale) != self._trained_scale:
            self._follow_loaded_scale(scale)
        if self._rewards and (wanted := max(self._rewards.scale(scale), self._least_scale.item())) != scale:
            self._change_scale(scale, wanted)
            scale = wanted
        self._has_learned = True
        return scale

    def fit_support(self) -> None:
        """Widen a default support that the latest updates have crowded, and fail if they left a given one."""
        if self.guard and (wanted := self.guard.review()):
            self._least_scale[()] = wanted
            self._change_scale(self.units.value_scale, wanted)

    def _follow_loaded_scale(self, scale: float) -> None:
        """Take on the scale of weights that were loaded, as by `agent.init_from` or a callback."""
        self._learner.sync_target(1.0)
        self._set_scale(scale)
        if self.guard and self.guard.widens:
            self._least_scale[()] = 0 if self._rewards and self._rewards.dwarfs_rewards(scale) else scale

    def _change_scale(self, old: float, new: float) -> None:
        """Change the output layers with the scale, so that Q keeps its values (van Hasselt et al. 2016).

        They are never enlarged: that would magnify the noise of a network that has seen no reward yet.
        """
        online, weights = self._learner.online, None
        if self._has_learned and self.guard and self.guard.widens:
            weights = with_stretched_support(online.weights(), self._atoms, new / old)
        elif self._has_learned and new > old and not self._atoms:
            weights = with_scaled_outputs(online.weights(), old / new)
        if weights:
            online.load_weights(weights)
            self._learner.sync_target(1.0)
        self._set_scale(new)

    def _set_scale(self, scale: float) -> None:
        self.units.value_scale = self._trained_scale[()] = scale
        self._parts.set_reward_scale(scale)
        if self.guard:
            self.guard.restart()

    def state(self) -> State:
        watchers = {"observations": self._observations, "rewards": self._rewards, "support": self.guard}
        states = {name: watcher.state() for name, watcher in watchers.items() if watcher}
        scales = [self._trained_scale.item(), self._least_scale.item()]
        return states | {"has_learned": self._has_learned, "scales": scales}

    def load_state(self, state: State) -> None:
        """Restore the statistics. The units themselves are among the learner's weights."""
        for name, normalizer in (("observations", self._observations), ("rewards", self._rewards)):
            if normalizer:
                normalizer.load_state(state[name])
        if self.guard and "support" in state:  # `agent.head.clip_returns` may have been on until now.
            self.guard.load_state(state["support"])
        self._has_learned = state["has_learned"]
        self._trained_scale[()], self._least_scale[()] = state["scales"]
        self._parts.set_reward_scale(self.units.value_scale)


@lean_kernel
def _or_differs(flag: bool, a: float, b: float) -> bool:
    return flag or a != b
