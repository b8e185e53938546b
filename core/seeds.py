"""Every random stream of a run derives from the run's seed and a name, so no stream can disturb another."""

from enum import IntEnum
from hashlib import blake2b

import numpy as np


class Purpose(IntEnum):
    """What an episode is played for. Episodes of different purposes never share a seed."""

    TRAIN = 0
    SELECT = 1
    """Evaluation during training, which picks the best policy."""
    TEST = 2
    """Evaluation after training, as by `rl eval`."""
    COLLECT = 3
    """Recording a data set, on which a later run may be trained."""


def _hash(*parts: int | str) -> int:
    plain = tuple(part if isinstance(part, str) else int(part) for part in parts)  # NumPy's repr differs.
    return int.from_bytes(blake2b(repr(plain).encode(), digest_size=16).digest())


def generator(seed: int, name: str) -> np.random.Generator:
    """Return the random stream of this name for a run's seed."""
    return np.random.default_rng(_hash(seed, name))


def episode_seed(seed: int, purpose: Purpose, env: int, episode: int) -> int:
    """Return an episode's seed. It is below 2**31, as simulators need, and its low bits are the purpose."""
    return _hash(seed, env, episode) % 2**29 * 4 + purpose
