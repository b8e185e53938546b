"""The episodes that an offline run keeps from training, so that they can estimate its policy's return."""

import math
from collections.abc import Iterator

import numpy as np

from ...agents.actor import Values
from ...agents.networks.images import looks_like_image
from ...core.config.schedule import final
from ...core.config.schema import Config
from ...core.errors import ConfigError
from ...core.seeds import generator
from ...core.types import Spaces
from ..estimation.decisions import NO_ACTION, Decisions
from ..estimation.estimate import FEWEST_EPISODES, Estimate, Estimator
from .dataset import Dataset
from .decoded import Recording

_DEFAULT_SHARE = 0.2
_MOST_VALUES = 1024


def settled_share(config: Config, spaces: Spaces, data: Dataset) -> float:
    """Return `buffer.held_out` for a new run, and refuse a share from which no estimate could come."""
    share = config.buffer.held_out
    is_vector = math.prod(spaces.shape) <= _MOST_VALUES and not (spaces.segments or looks_like_image(spaces))
    is_possible = config.train.offline and is_vector and spaces.history == 1 and not config.dqn.memory
    is_possible &= config.dqn.init_from is None and not spaces.choices
    if share is None:
        return _DEFAULT_SHARE * (is_possible and _DEFAULT_SHARE * data.count >= FEWEST_EPISODES)
    if share and not is_possible:
        raise ConfigError(
            "buffer.held_out",
            f"an estimate needs train.offline, observations of at most {_MOST_VALUES:,} values that are no "
            "pictures, and none of env.history, agent.memory, agent.init_from and factored actions. Use 0.",
        )
    if share and not 0 < round(share * data.count) < data.count:
        raise ConfigError("buffer.held_out", f"must leave some of the {data.count:,} episodes on each side.")
    return share


class SplitDataset:
    """A data set, of which `episodes` are those that train. Every seed holds out the same ones."""

    def __init__(self, data: Dataset, config: Config) -> None:
        self._data, self._config, self.rows = data, config, data.rows
        count = round((config.buffer.held_out or 0) * data.count)
        self._is_held_out = generator(0, "split").permutation(data.count) < count

    def episodes(self, held_out: bool = False) -> Iterator[Recording]:
        for episode, is_held_out in zip(self._data.episodes(), self._is_held_out, strict=True):
            if is_held_out == held_out:
                yield episode

    def estimate(self, q_values: Values) -> Estimate:
        episodes = list(self.episodes(held_out=True))
        observations, masks, actions, rewards, discounts, _ = zip(*episodes, strict=True)
        seen = np.concatenate(observations)
        data = Decisions(
            seen.reshape(len(seen), -1),
            np.concatenate([np.append(each, NO_ACTION) for each in actions]),
            np.concatenate([np.append(each, 0) for each in rewards]),
            np.array([len(each) for each in observations]),
            np.array([each[-1] == 0 for each in discounts]),
            masks=None if masks[0] is None else np.concatenate(masks),
        )
        estimator = Estimator(data, final(self._config.dqn.gamma), max_steps=self._config.eval.max_steps)
        return estimator(lambda rows: q_values(rows.reshape(-1, *seen.shape[1:])))
