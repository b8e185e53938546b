"""Evaluation on a vector environment, in rounds of one episode a copy."""

from collections.abc import Sequence

import numpy as np

from ....core.protocols import EnvsWrapper
from ....core.types import Episode, EpisodeStart, Step
from .envs import VectorEnvs


class Rounds(EnvsWrapper):
    """Plays on in the copies whose episodes have ended, since no copy of a vector environment can wait.

    Only each copy's first episode counts. Taking the first episodes to end would favour the short ones.
    """

    plays_in_rounds = True

    def __init__(self, envs: VectorEnvs) -> None:
        super().__init__(envs)
        self._envs = envs

    def reset(self, env: int, seed: int, number: int = 0) -> None:
        self.reset_together([EpisodeStart(env, seed, number)])

    def reset_together(self, starts: Sequence[EpisodeStart]) -> None:
        self._envs.start_all(starts[0].seed)

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        self._envs.go_on()
        step, episodes = self._envs.step(np.where(actions < 0, self._envs.first_legal_actions(), actions))
        return step, [episode for episode in episodes if actions[episode.env].min() >= 0]
