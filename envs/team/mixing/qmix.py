"""The layers of QMIX (Rashid et al. 2018) and their initial weights, which both learners share.

With the agents' values q and the state s, the team's value is
`abs(second(s)) . elu(q @ abs(first(s)) + bias(s)) + value(s)`.
"""

from ....agents.networks.layout import Layer, initial_weights
from ....core.config.parts import QmixMixer
from ....core.seeds import generator
from ....core.types import Weights

PREFIX = "mixer."
"""How the names of a mixer's parameters begin among those of a learner."""


def hypernetworks(config: QmixMixer, agents: int, state_size: int) -> dict[str, list[Layer]]:
    """Return the layers from the state to each part of the mixing network."""
    widths = {
        "first": [config.hidden, agents * config.embedding],
        "bias": [config.embedding],
        "second": [config.hidden, config.embedding],
        "value": [config.embedding, 1],
    }
    return {
        name: [
            Layer(f"{PREFIX}{name}.{index}", inputs, outputs, hidden=index < len(own) - 1, norm=False)
            for index, (inputs, outputs) in enumerate(zip([state_size, *own], own, strict=False))
        ]
        for name, own in widths.items()
    }


def first_weights(chains: dict[str, list[Layer]], seed: int) -> Weights:
    """Return the initial parameters, in which a weight is [inputs, outputs]."""
    layers = [layer for chain in chains.values() for layer in chain]
    return {name: array.T.copy() for name, array in initial_weights(layers, generator(seed, "mixer")).items()}
