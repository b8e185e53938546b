"""The compiled twin of an `ExploringActor` with `EpsilonGreedy`, which chooses its actions in one call."""

import numpy as np

from ....core.config.schedule import value_at
from ....core.kernels.jit import lean_kernel
from ....core.kernels.program import Call, Draw, Program, as_words
from ....core.types import Spaces
from ...actor import Actor
from ...exploration.epsilon_greedy import EpsilonGreedy
from .backups import bounds_of
from .network import CompiledNetwork


class CompiledActor(Actor):
    def __init__(
        self,
        spaces: Spaces,
        envs: int,
        network: CompiledNetwork,
        noise: np.random.Generator,
        explore: EpsilonGreedy,
        rng: np.random.Generator,
    ) -> None:
        super().__init__(spaces, envs, network.q_values)
        self._explore, self._epsilon, draws = explore, np.zeros(()), np.zeros((envs, len(spaces.spans)))
        self._masks = np.ones((envs, spaces.actions), bool)
        self.actions = np.zeros((envs, *spaces.action_shape), np.int64)
        calls: list[Call] = [Draw(rng, draws)]
        values = network.values(calls, self.stacks, noise, {})
        arguments = values, self._masks, bounds_of(spaces), draws, self._epsilon
        self._choose = Program([*calls, Call(_epsilon_greedy, *arguments, self.actions.reshape(envs, -1))])

    def act(self, masks: np.ndarray | None, step: int = 0) -> np.ndarray:
        """Return an action for each environment, in an array that the next call reuses."""
        if masks is not None:
            self._masks[...] = masks
        self._epsilon[()] = value_at(self._explore.epsilon, step)
        self._choose()
        return self.actions

    def record_observe(self, observations: np.ndarray) -> Call:
        return Call(_push, as_words(self.stacks.reshape(-1, observations[0].size)), as_words(observations))


@lean_kernel
def _push(frames: np.ndarray, observations: np.ndarray) -> None:
    """Shift each environment's rows of `frames` [envs * history, words], and append its observation."""
    history = len(frames) // len(observations)
    for i in range(len(frames)):
        row, later = frames[i], frames[i + 1] if (i + 1) % history else observations[i // history]
        for j in range(len(row)):
            row[j] = later[j]


@lean_kernel
def _epsilon_greedy(
    values: np.ndarray,
    masks: np.ndarray,
    bounds: np.ndarray,
    draws: np.ndarray,
    epsilon: float,
    options: np.ndarray,
) -> None:
    for env in range(len(values)):
        for choice in range(len(bounds) - 1):
            legal, best, draw = 0, bounds[choice], draws[env, choice]
            for option in range(bounds[choice], bounds[choice + 1]):
                if masks[env, option]:
                    best = option if legal == 0 or values[env, option] > values[env, best] else best
                    legal += 1
            options[env, choice] = best
            if draw < epsilon:  # Such a draw is uniform below epsilon, so it can also pick the option.
                skipped = min(int(draw / epsilon * legal), legal - 1)
                for option in range(bounds[choice], bounds[choice + 1]):
                    if masks[env, option] and skipped >= 0:
                        options[env, choice], skipped = option, skipped - 1
