"""Records of play, which is repeated to test whether episodes follow from their seeds."""

from collections.abc import Callable
from zlib import crc32

import numpy as np

from ...agents.exploration.base import random_action
from ...core.protocols import Envs
from ...core.types import EpisodeStart

_CHECKED_STEPS, _CHECKED_EPISODES = 200, 3


def play_checksum(envs: Envs, seed: int = 0) -> int:
    """Return a checksum of what a single copy shows in a short random play that follows from `seed`."""
    rng, checksum, steps = np.random.default_rng(seed), 0, 0
    for episode in range(_CHECKED_EPISODES):
        envs.reset(0, _CHECKED_EPISODES * seed + episode)
        checksum, has_ended = crc32(envs.observations.tobytes(), checksum), False
        while not has_ended and (steps := steps + 1) <= _CHECKED_STEPS:
            mask = None if envs.masks is None else envs.masks[0]
            step, _ = envs.step(np.array([random_action(envs.spaces, mask, rng)]))
            checksum = crc32(envs.observations.tobytes() + np.float64(envs.scores[0]).tobytes(), checksum)
            has_ended = step.ends[0]
    return checksum


class EpisodeTrace:
    """The actions of the episode that one copy has just started, and what the copy showed after each."""

    def __init__(self, envs: Envs, start: EpisodeStart) -> None:
        self.start, self._envs = start, envs
        self._first = self._shown()
        self._steps: list[tuple[np.ndarray, bool, tuple[int, float]]] = []

    def add(self, actions: np.ndarray, has_ended: bool) -> None:
        """Note a step of all copies. The others' actions count only in rounds, which share a generator."""
        counts = (np.arange(len(actions)) == self.start.env) | self._envs.plays_in_rounds
        kept = actions.copy()
        kept[~counts] = -1
        self._steps.append((kept, has_ended, self._shown()))

    def repeats(self, on_step: Callable[[], None]) -> bool:
        """Whether the same seed and actions give the same episode again, in the same copy."""
        envs, env = self._envs, self.start.env
        envs.reset_together([self.start])
        if self._shown() != self._first:
            return False
        for actions, has_ended, shown in self._steps:
            on_step()
            if envs.step(actions)[0].ends[env] != has_ended or self._shown() != shown:
                return False
        return True

    def leaves_a_mark(self, on_step: Callable[[], None]) -> bool:
        """Whether the task's attributes differ after one more replay. The copy must have just played one.

        A counter or a cursor shows here at once, while the episodes may differ only after thousands.
        """
        if not (before := self._envs.fingerprints(self.start.env)):
            return False
        return not self.repeats(on_step) or self._envs.fingerprints(self.start.env) != before

    def _shown(self) -> tuple[int, float]:
        envs, env = self._envs, self.start.env
        mask = b"" if envs.masks is None else envs.masks[env].tobytes()
        return crc32(envs.observations[env].tobytes() + mask), envs.scores[env]
