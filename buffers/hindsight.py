"""Andrychowicz et al. 2017, "Hindsight Experience Replay", with the paper's `future` strategy."""

from typing import Any

import numpy as np

from ..core.protocols import Goals
from ..core.types import Batch, State, Step
from .replay import Replay
from .rows import NONE


class HindsightReplay(Replay):
    """A buffer that relabels a share of each batch with goals that their episodes achieved later.

    It stores single steps. Call `set_horizon` with n and gamma before sampling.
    """

    def __init__(self, *arguments: Any, goals: Goals, share: float, **keywords: Any) -> None:
        super().__init__(*arguments, **keywords)
        self._goals, self._share = goals, share
        self._goal_ends_episode = True
        """Whether reaching the goal terminates. Unless the task says, it holds until a step disproves it."""

    def extend(self, actions: np.ndarray, step: Step, first_env: int = 0) -> None:
        """Store a step, unless it shows that the rules would relabel it wrongly."""
        self._goals.check(step.observations, step.rewards, step.discounts)
        super().extend(actions, step, first_env)

    def sample(self, batch_size: int) -> Batch:
        batch = super().sample(batch_size)
        if len(chosen := np.flatnonzero(self._rng.random(len(batch.ids)) < self._share)):
            self._relabel(batch, chosen, self._log.read_slots[chosen])
        return batch

    def _relabel(self, batch: Batch, chosen: np.ndarray, slots: np.ndarray) -> None:
        """Change the goals of the `chosen` transitions, and recompute their n-step returns."""
        log, rules = self._log, self._goals
        assert log.horizon is not None
        n_step, gamma = log.horizon
        later, paths = log.futures(slots, self._rng.random(len(slots)), n_step)
        goals = log.store.take(later)[:, rules.achieved]
        taken = paths[:, 1:] != NONE  # [chosen, n]. The next four arrays have a row for each such step.
        outcomes = log.store.take(paths[:, 1:][taken])
        achieved = outcomes[:, rules.achieved]
        goal_of_step = goals[np.nonzero(taken)[0]]
        went_on = log.field("discount", paths[:, :-1][taken]) != 0

        at_real_goal = rules.reached(achieved, outcomes[:, rules.desired])
        if not rules.says_when_it_ends and (at_real_goal & went_on).any():
            self._goal_ends_episode = False
        if self._goal_ends_episode:  # An end for any other reason, such as a fall, holds under every goal.
            went_on = (went_on | at_real_goal) & ~rules.reached(achieved, goal_of_step)
        rewards, factors = np.zeros(taken.shape), np.ones(paths.shape)
        rewards[taken] = rules.rewards(achieved, goal_of_step)
        factors[:, 1:][taken] = gamma * went_on
        discounts = factors.cumprod(1)

        batch.rewards[chosen] = (discounts[:, :-1] * rewards).sum(1)
        batch.discounts[chosen] = discounts[:, -1]
        for stacks in (batch.observations, batch.next_observations):
            stacks.reshape(len(stacks), self._spaces.history, -1)[chosen, :, rules.desired] = goals[:, None]
        if batch.next_masks is not None:  # A task may allow no action at its real goal.
            batch.next_masks[chosen] |= ~batch.next_masks[chosen].any(1, keepdims=True)

    def sampling_state(self) -> State:
        return super().sampling_state() | {"goal_ends_episode": self._goal_ends_episode}

    def load_sampling_state(self, state: State) -> None:
        super().load_sampling_state(state)
        self._goal_ends_episode = state["goal_ends_episode"]
