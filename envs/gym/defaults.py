"""The defaults that binned or factored actions change."""

import math

import numpy as np

from ...agents.networks.images import looks_like_image
from ...core.config.buffer import RolloutBuffer
from ...core.config.fields import Tree
from ...core.config.merge import merge
from ...core.config.parts import AdamWOptimizer, SoftBackup, SupportHead
from ...core.config.schema import Config
from ...core.spaces.interface import Interface

_CAPACITY, _BUFFER_BYTES = 500_000, 200_000_000
"""The buffer grows to this many observations, as far as they fit in this many bytes."""
_EVALUATIONS = 10


def defaults_for(given: Config, interface: Interface) -> Tree:
    """Return the defaults for a run whose actions are settled. Those of pictures are left as they are."""
    spaces, codec = interface.spaces, interface.action_codec
    if not codec or not (codec.bins or codec.choices) or looks_like_image(spaces):
        return {}
    fitting = _BUFFER_BYTES // (math.prod(spaces.shape) * np.dtype(spaces.dtype).itemsize)
    shared = {
        "agent": {"network": {"hidden": [128, 128]}, "dueling": True},
        "buffer": {"capacity": min(_CAPACITY, fitting)} if fitting > 100_000 else {},
        "train": {"checkpoint_every": 100_000},
    }
    return merge(shared, _for_bins(given, codec.sizes) if codec.bins else _for_choices(given), [])


def _for_bins(given: Config, sizes: tuple[int, ...]) -> Tree:
    """Return the defaults for real-valued actions that are cut into bins.

    One short step of a torque changes the return little, and Munchausen's bonus widens that gap.
    With an `alpha` of 1 the bonus cancels the pay for entropy, which would keep an agent from ending its
    episodes. It cannot where the entropy may exceed its `clip`.
    """
    temperature, _, clip = SoftBackup().scaled(1.0)
    is_clipped = temperature * sum(map(math.log, sizes)) > -clip
    # A given support is meant for the task's returns, and the bonus takes Q values below those.
    is_bounded = isinstance(head := given.dqn.head, SupportHead) and head.is_given
    stays_greedy = is_clipped or is_bounded or isinstance(given.buffer, RolloutBuffer)
    backup = {} if stays_greedy else {"backup": {"kind": "soft", "alpha": 1.0}}
    return {
        "agent": {"lr": {"end": 5e-5}, **backup},
        "train": {"batch_size": 128, "every": 8},
        "eval": {"every": max(given.train.steps // _EVALUATIONS, 5_000)},  # Such episodes tend to be long.
    }


def _for_choices(given: Config) -> Tree:
    """Return the defaults for factored, discrete choices.

    One reward must teach every choice, so a network soon overfits, and later rewards are mostly noise.
    """
    # Another optimizer would inherit the decay, as a penalty that is far too strong.
    optimizer = given.dqn.optimizer
    is_other = "kind" in optimizer.model_fields_set and not isinstance(optimizer, AdamWOptimizer)
    decay = {} if is_other else {"optimizer": {"kind": "adamw", "weight_decay": 0.1}}
    return {
        "agent": {"lr": {"start": 3e-3}, **decay},
        "buffer": {"n_step": 1},
        "train": {"every": 4},
    }
