"""Recorded episodes as flat arrays, and their split into those that train, choose and are held out."""

from dataclasses import dataclass, replace
from functools import cached_property
from zlib import crc32

import numpy as np

from ...core.seeds import generator

NO_ACTION = -1
"""The action of a last row that holds only an episode's final observation."""
_NEGLIGIBLE = 1e-3
"""An endless horizon is followed until the discount has fallen to this."""
_NOTHING = 1e-7
"""No step counts once the discount has fallen to this, however long the episodes are."""


@dataclass(frozen=True)
class Decisions:
    """Episodes laid end to end. A row is an observation, the action taken there, and its reward."""

    observations: np.ndarray
    """[rows, values]"""
    actions: np.ndarray
    """[rows], as are the rewards."""
    rewards: np.ndarray
    sizes: np.ndarray
    """[episodes]: the number of rows in each."""
    terminated: np.ndarray
    """[episodes]: true where an episode came to its end, and false where its record was cut."""
    propensities: np.ndarray | None = None
    """[rows]: the probability with which each action was taken."""
    masks: np.ndarray | None = None
    """[rows, actions]"""

    @cached_property
    def starts(self) -> np.ndarray:
        """[episodes]: each one's first row."""
        return np.cumsum(self.sizes) - self.sizes

    @cached_property
    def episode(self) -> np.ndarray:
        """[rows]: each one's episode."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def step(self) -> np.ndarray:
        """[rows]: each one's place in its episode."""
        return np.arange(len(self.actions)) - self.starts[self.episode]

    @cached_property
    def decided(self) -> np.ndarray:
        """[rows]: true where a row has an action."""
        return self.actions != NO_ACTION

    @cached_property
    def lengths(self) -> np.ndarray:
        """[episodes]: the number of decisions in each."""
        return self.sizes - ~self.decided[self.starts + self.sizes - 1]

    @cached_property
    def is_end(self) -> np.ndarray:
        """[rows]: true where a decision ended its episode."""
        return (self.step == self.lengths[self.episode] - 1) & self.terminated[self.episode]

    @cached_property
    def goes_on(self) -> np.ndarray:
        """[rows]: true where a decision did not end its episode."""
        return self.decided & ~self.is_end

    @cached_property
    def is_cut(self) -> np.ndarray:
        """[rows]: true where a decision is the last that was recorded of an episode that went on."""
        return self.goes_on & (self.step == self.lengths[self.episode] - 1)

    @cached_property
    def cut_rates(self) -> np.ndarray:
        """[steps]: the share of the episodes that go on from each step whose record is cut there."""
        return self._rate(self.is_cut, self.goes_on)

    @cached_property
    def has_outcome(self) -> np.ndarray:
        """[rows]: true where a decision is a transition, since the row after it or the end is known.

        A cut hides what followed its last row. Ends at that step are left out at the same rate, or episodes
        would seem to end more often than they do.
        """
        goes_on = self.goes_on
        is_hidden = goes_on & (self.step == self.sizes[self.episode] - 1)
        is_thinned = generator(0, "ends").random(len(goes_on)) < self._rate(is_hidden, goes_on)[self.step]
        return (goes_on & ~is_hidden) | (self.is_end & ~is_thinned)

    def returns(self, gamma: float, steps: int) -> np.ndarray:
        """Return [episodes]: the discounted sum of each one's rewards, over at most `steps`."""
        counts = self.decided & (self.step < steps)
        return np.bincount(self.episode, counts * self.rewards * gamma**self.step)

    def horizon(self, gamma: float) -> np.ndarray:
        """Return [steps]: the chance that the record of an episode that has not ended reaches each step.

        That is the Kaplan-Meier estimate of the cuts. Records that are never cut go on for as long as the
        discount leaves anything of them, or with a gamma of 1, as long as the longest.
        """
        reach = np.cumprod([1, *(1 - self.cut_rates[: self.lengths.max()])])
        further = np.log(_NEGLIGIBLE) / np.log(gamma) - len(reach) + 1 if 0 < gamma < 1 and reach[-1] else 0
        reach = np.append(reach[:-1], np.full(int(np.clip(further, 0, 10_000)), reach[-1]))
        return reach[gamma ** np.arange(len(reach)) > _NOTHING]

    def _rate(self, events: np.ndarray, among: np.ndarray) -> np.ndarray:
        """Return [steps]: the share of the rows `among` at each step that are `events`."""
        return np.bincount(self.step, events) / np.maximum(np.bincount(self.step, among), 1)

    def with_time_limit_as_cut(self) -> "Decisions":
        """Take an end that all the longest episodes share for a time limit, which no observation may show."""
        is_longest = self.lengths == self.lengths.max()
        if is_longest.sum() < min(len(is_longest), 3) or not self.terminated[is_longest].all():
            return self
        last_rows = (self.starts + self.sizes - 1)[is_longest & (self.sizes > self.lengths)]
        return replace(self, terminated=self.terminated & ~is_longest).without(last_rows)

    def without(self, last_rows: np.ndarray) -> "Decisions":
        """Return these episodes without some of their final observations."""
        sizes = self.sizes - np.bincount(self.episode[last_rows], minlength=len(self.sizes))
        return self._of_rows(np.delete(np.arange(len(self.actions)), last_rows), sizes, self.terminated)

    def take(self, episodes: np.ndarray) -> "Decisions":
        """Return the episodes with these numbers."""
        sizes = self.sizes[episodes]
        rows = np.arange(sizes.sum()) + np.repeat(self.starts[episodes] - (np.cumsum(sizes) - sizes), sizes)
        return self._of_rows(rows, sizes, self.terminated[episodes])

    def in_own_order(self) -> "Decisions":
        """Sort the episodes by their content, so that neither their names nor a file's order has a say."""
        columns = [*self.observations.T, self.rewards, self.actions]
        columns = columns if self.propensities is None else [self.propensities, *columns]
        sums = [np.bincount(self.episode, column * np.sqrt(self.step + 2)) for column in columns]
        return self.take(np.lexsort([self.terminated, *sums, self.sizes]))

    def split(self, *shares: float) -> list["Decisions"]:
        """Deal the episodes at random into parts with these shares, and a last part with the rest.

        The draw follows from the episodes and not from a run's seed, so that no run trains on what another
        one holds out.
        """
        order = generator(crc32(self.actions.tobytes()), "split").permutation(len(self.sizes))
        counts = [max(round(share * len(order)), 1) for share in shares]
        return [self.take(part) for part in np.split(order, np.cumsum(counts))]

    def in_stretches(self, rows: int) -> "Decisions":
        """Cut each episode into stretches of about this many rows, which then count as episodes."""
        counts = np.maximum(self.sizes // rows, 1)
        sizes = np.full(counts.sum(), rows)
        sizes[lasts := np.cumsum(counts) - 1] = self.sizes - (counts - 1) * rows
        terminated = np.zeros(len(sizes), bool)
        terminated[lasts] = self.terminated
        return replace(self, sizes=sizes, terminated=terminated)

    def _of_rows(self, rows: np.ndarray, sizes: np.ndarray, terminated: np.ndarray) -> "Decisions":
        propensities, masks = (
            None if each is None else each[rows] for each in (self.propensities, self.masks)
        )
        return Decisions(
            self.observations[rows],
            self.actions[rows],
            self.rewards[rows],
            sizes,
            terminated,
            propensities,
            masks,
        )
