"""A whole kind of environment in one module: a corridor, whose far end pays 1."""

from typing import Annotated, ClassVar, Literal

import numpy as np

from rlrun.core.config.env import Copies, EnvSection
from rlrun.core.config.fields import Count, Mark
from rlrun.core.protocols import Envs
from rlrun.core.types import Episode, Spaces, State, Step


class CorridorEnv(EnvSection):
    kind: Literal["corridor"] = "corridor"
    """Each step to the right must be followed by another. A step to the left ends the episode."""
    count: Annotated[Copies, Mark.SETTING] = 2
    """How many corridors are walked at once."""
    length: Annotated[Count, Mark.SCORING] = 3
    """The steps to the far end."""

    id: ClassVar[str] = "Corridor"
    history: ClassVar[int] = 1

    def make_envs(self, count: int) -> Envs:
        return Corridors(count, self.length)


class Corridors(Envs):
    def __init__(self, count: int, length: int) -> None:
        super().__init__(Spaces((1,), "float32", actions=2), count)
        self._length = length

    def reset(self, env: int, seed: int, number: int = 0) -> None:
        self.observations[env], self.scores[env] = 0, 0.0

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        steps = self.observations[:, 0]
        steps += actions >= 0
        rewards = ((actions == 1) & (steps == self._length)).astype(float)
        ends = (actions == 0) | (rewards > 0)
        self.scores = (self.scores + rewards).tolist()
        episodes = [Episode(env, self.scores[env], int(steps[env])) for env in np.flatnonzero(ends).tolist()]
        return Step(self.observations, None, rewards, 1.0 - ends, ends), episodes

    def state(self) -> State:
        return {"observations": self.observations}

    def restore(self, state: State) -> list[int]:
        self.observations[:] = state["observations"]
        return []
