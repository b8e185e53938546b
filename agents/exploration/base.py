"""The interface of an exploration strategy, and the choice of a best or a random legal action."""

from functools import cache
from typing import Protocol

import numpy as np

from ...core.types import Spaces


class Exploration(Protocol):
    """Chooses the actions in training.

    A call may also take the keyword `observations`, and the class may have a method `start_episode(env)`.
    """

    def __call__(
        self, q_values: np.ndarray, masks: np.ndarray | None, step: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Choose one action for each environment. `q_values` and `masks` are [envs, actions].

        The result is [envs], or [envs, choices] for the factored actions that `Spaces.choices` describes.
        """
        ...


def greedy(values: np.ndarray, masks: np.ndarray | None, choices: tuple[int, ...] = ()) -> np.ndarray:
    """Return the best legal action for each row of values [batch, actions]. The first wins a tie."""
    legal = values if masks is None else np.where(masks, values, -np.inf)
    if not choices:
        return legal.argmax(1)
    options = options_by_choice(choices)
    return options[:, 0] + legal[:, options].argmax(2)


def first_legal(spaces: Spaces, masks: np.ndarray | None, count: int) -> np.ndarray:
    """Return the first legal action in each of `count` environments."""
    return greedy(np.zeros((count, spaces.actions)), masks, spaces.choices)


@cache
def options_by_choice(choices: tuple[int, ...]) -> np.ndarray:
    """Return the places [choices, most options] of the options. A smaller choice repeats its last."""
    ends = np.cumsum(choices)[:, None]
    return np.minimum(ends - np.array(choices)[:, None] + np.arange(max(choices)), ends - 1)


def action_values(values: np.ndarray, actions: np.ndarray) -> np.ndarray:
    """Return the Q value [batch] of each row's action, or the mean of a factored one's options."""
    return np.take_along_axis(values, actions.reshape(len(actions), -1), 1).mean(1)


def one_hot(actions: np.ndarray, count: int) -> np.ndarray:
    """Return flags [batch, count] that are true for each row's action, or for each of its options."""
    return (actions.reshape(len(actions), -1, 1) == np.arange(count)).any(1)


def random_option(span: range, mask: np.ndarray | None, draw: float) -> int:
    """Pick a legal option from one of `Spaces.spans`. A uniform `draw` from [0, 1) favours none."""
    legal = span if mask is None else span.start + np.flatnonzero(mask[span.start : span.stop])
    return legal[min(int(draw * len(legal)), len(legal) - 1)]


def random_action(spaces: Spaces, mask: np.ndarray | None, rng: np.random.Generator) -> np.ndarray:
    """Pick a legal action, with one draw for each choice."""
    options = [random_option(span, mask, rng.random()) for span in spaces.spans]
    return np.reshape(options, spaces.action_shape)
