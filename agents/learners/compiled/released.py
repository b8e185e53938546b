"""The compiled learner under its released names, with the two kernels that took an MLP as tables.

`core/moved_table.py` serves them under their released paths. Nothing in the package imports this file.
"""

import math
from functools import lru_cache
from typing import Any

import numpy as np

from ....core.config.agent import DqnSection
from ....core.types import Batch, Spaces, Weights
from ...networks.layout import named_views
from . import learner, network

SOURCE, INPUTS, ROW, OUTPUTS, OFFSET, HIDDEN, NORM_ROW, STORED = range(8)
"""The columns of `layers`. Only a network's own table has STORED, which says that its vectors are laid out
as it stores them. Otherwise the parameters lie end to end, in torch's shapes."""


class CompiledNetwork(network.CompiledNetwork):
    def __init__(self, agent: DqnSection, spaces: Spaces, seed: int, vectors: int = 1) -> None:
        super().__init__(agent, spaces, seed, vectors)
        self.inputs = self.rows = self.layout.layers[0].inputs
        self.scale = 1.0
        lines = [
            (0, each.inputs, 0, each.outputs, 0, each.hidden, each.norm, 1) for each in self.layout.layers
        ]
        self.layers, self.heads = np.array(lines), np.array([spaces.actions, 0, agent.dueling])

    def flat(self, stacks: np.ndarray) -> np.ndarray:
        return self.units.inputs(stacks).reshape(len(stacks), self.inputs)


class CompiledLearner(learner.CompiledLearner):
    network_type = CompiledNetwork


@lru_cache(8)
def _learner(inputs: int, actions: int, hidden: tuple[int, ...], norm: bool, **keys: Any) -> CompiledLearner:
    head, mlp = {"loss": keys.pop("loss", "huber")}, {"hidden": list(hidden), "layer_norm": norm}
    agent = DqnSection.model_validate({"network": mlp, "head": head, **keys})
    return CompiledLearner(agent, Spaces((inputs,), "float32", actions), 0)


def _described(layers: np.ndarray, heads: np.ndarray, **keys: Any) -> CompiledLearner:
    hidden = tuple(layers[: layers[:, HIDDEN].argmin(), OUTPUTS].tolist())
    sizes = int(layers[0, INPUTS]), int(heads[0]), hidden, bool(layers[0, NORM_ROW])
    return _learner(*sizes, dueling=bool(heads[2]), **keys)


def _views(online: network.CompiledNetwork, layers: np.ndarray, vector: np.ndarray) -> Weights:
    return online.named(vector) if layers.shape[1] > STORED else named_views(vector, online.layout.shapes())


def forward(
    params: np.ndarray, layers: np.ndarray, heads: np.ndarray, x: np.ndarray, scale: float, work: np.ndarray
) -> np.ndarray:
    online = _described(layers, heads).online
    online.load_weights(_views(online, layers, params))
    return online.q_values(x * scale)


def update(
    vectors: np.ndarray,
    layers: np.ndarray,
    heads: np.ndarray,
    scratch: np.ndarray,
    observations: np.ndarray,
    actions: np.ndarray,
    rewards: np.ndarray,
    discounts: np.ndarray,
    next_observations: np.ndarray,
    next_masks: np.ndarray,
    weights: np.ndarray,
    settings: tuple[float, float, float, float, float],
    t: int,
    lr: float,
    errors: np.ndarray,
    statistics: np.ndarray,
) -> None:
    scale, double, huber_delta, clip, adam_eps = settings
    loss, grad_clip = "squared" if math.isinf(huber_delta) else "huber", None if math.isinf(clip) else clip
    own = _described(layers, heads, double=bool(double), loss=loss, grad_clip=grad_clip, adam_eps=adam_eps)
    views = [_views(own.online, layers, vector) for vector in vectors]
    own.load_state(dict(zip(("online", "target", "", "first", "second"), views, strict=True), updates=t - 1))
    transitions = observations * scale, actions, rewards, discounts, next_observations * scale, weights
    batch = Batch(actions, *transitions, next_masks=next_masks if len(next_masks) else None)
    errors[:], statistics[:4] = own.update(batch, lr)
    for named, vector in zip(views, own.online.vectors, strict=True):
        for name, array in own.online.named(vector).items():
            named[name][...] = array
