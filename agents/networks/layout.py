"""The layers of a Q network and their initial weights, which both learners share."""

import math
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ...core.config.agent import DqnSection
from ...core.config.network import MlpNetwork
from ...core.types import Spaces, Weights
from .images import Convolution

NORM_EPS = 1e-5
ADAM_BETAS = (0.9, 0.999)
_UNLIKELY = 5.0
"""How far below the mean logit a new atom starts."""


class Layer(NamedTuple):
    name: str
    inputs: int
    outputs: int
    hidden: bool
    """Whether a ReLU follows."""
    norm: bool

    def shapes(self) -> dict[str, tuple[int, ...]]:
        names = ("bias", "gain", "shift") if self.norm else ("bias",)
        vectors = {f"{self.name}.{name}": (self.outputs,) for name in names}
        return {f"{self.name}.weight": (self.outputs, self.inputs), **vectors}


class Layout(NamedTuple):
    """A trunk, then a stream for the actions and, when dueling, one beside it for the state's value."""

    trunk: list[Layer]
    action: list[Layer]
    value: list[Layer]

    @property
    def layers(self) -> list[Layer]:
        return self.trunk + self.action + self.value

    def shapes(self) -> dict[str, tuple[int, ...]]:
        return {name: shape for layer in self.layers for name, shape in layer.shapes().items()}

    @property
    def size(self) -> int:
        return sum(math.prod(shape) for shape in self.shapes().values())


def action_outputs(agent: DqnSection, spaces: Spaces) -> int:
    """Return how many actions the network values. An agent of two plies has one for each move and reply."""
    return spaces.actions**agent.PLIES


def dense_layout(agent: DqnSection, features: int, actions: int, atoms: int = 1) -> Layout:
    """Return the dense layers that follow an encoder with `features` outputs.

    The last hidden layer belongs to the streams (Wang et al. 2016), unless it is an MLP's only one.
    """
    network = agent.network
    shared = max(len(network.hidden) - 1, isinstance(network, MlpNetwork))

    def chain(name: str, inputs: int, hidden: list[int], *outputs: int) -> list[Layer]:
        widths = [inputs, *hidden, *outputs]
        layers = []
        for i, (fan_in, fan_out) in enumerate(pairwise(widths)):
            is_hidden = i < len(hidden)
            layers.append(Layer(f"{name}.{i}", fan_in, fan_out, is_hidden, is_hidden and network.layer_norm))
        return layers

    trunk = chain("trunk", features, network.hidden[:shared])
    fork, rest = trunk[-1].outputs if trunk else features, network.hidden[shared:]
    fork += agent.memory_size  # The streams read the recurrent units beside the trunk.
    value = chain("value", fork, rest, atoms) if agent.dueling else []
    return Layout(trunk, chain("action", fork, rest, actions * atoms), value)


def named_views(vector: np.ndarray, shapes: dict[str, tuple[int, ...]]) -> Weights:
    """Return a view of each parameter, where they lie end to end in a flat vector."""
    parts = np.split(vector, np.cumsum([math.prod(shape) for shape in shapes.values()])[:-1])
    return {name: part.reshape(shape) for (name, shape), part in zip(shapes.items(), parts, strict=True)}


def fan_in_uniform(shape: tuple[int, ...], fan_in: int, rng: np.random.Generator) -> np.ndarray:
    """Draw uniformly within 1 / sqrt(fan_in) of 0, as torch does by default for weights and biases."""
    return (rng.uniform(-1, 1, shape) / math.sqrt(fan_in)).astype(np.float32)


def initial_weights(layers: list[Layer], rng: np.random.Generator) -> Weights:
    weights = {}
    for layer in layers:
        for name, shape in layer.shapes().items():
            if name.endswith((".gain", ".shift")):
                weights[name] = np.full(shape, name.endswith(".gain"), np.float32)
            else:
                weights[name] = fan_in_uniform(shape, layer.inputs, rng)
    return weights


def noise_weights(layers: list[Layer], noise_scale: float) -> Weights:
    """Return the initial sigmas of noisy layers, or none if they have no noise."""
    return {
        f"{name}_sigma": np.full(shape, noise_scale / math.sqrt(layer.inputs), np.float32)
        for layer in layers
        for name, shape in layer.shapes().items()
        if noise_scale and name.endswith((".weight", ".bias"))
    }


def convolution_weights(
    layers: list[Convolution], rng: np.random.Generator
) -> list[tuple[np.ndarray, np.ndarray]]:
    """Return each convolution's initial weight [outputs, kernel, kernel, inputs], and its bias."""
    shapes = [(layer.output.channels, layer.kernel, layer.kernel, layer.inputs) for layer in layers]
    return [
        (
            fan_in_uniform(shape, math.prod(shape[1:]), rng),
            fan_in_uniform(shape[:1], math.prod(shape[1:]), rng),
        )
        for shape in shapes
    ]


def _output_layers(weights: Weights) -> tuple[str, ...]:
    """Return how the names of the parameters of each stream's last layer begin."""
    depths = {
        stream: sum(name.startswith(f"{stream}.") and name.endswith(".bias") for name in weights)
        for stream in ("action", "value")
    }
    return tuple(f"{stream}.{depth - 1}." for stream, depth in depths.items())


def with_scaled_outputs(weights: Weights, factor: float) -> Weights:
    """Return the weights of a network whose outputs are `factor` times those of the given one."""
    outputs = _output_layers(weights)
    return {
        name: array * np.float32(factor) if name.startswith(outputs) else array
        for name, array in weights.items()
    }


def with_stretched_support(weights: Weights, atoms: int, factor: float) -> Weights:
    """Return weights that give about the same distributions, on a support `factor` times as wide.

    The support is centred on 0. A new atom takes the logit of its place among the old ones, and one beyond
    them starts out unlikely.
    """
    middle, old = (atoms - 1) / 2, np.arange(atoms)
    places = middle + factor * (old - middle)
    is_beyond = np.abs(places - middle) > atoms / 2
    mixing = np.maximum(1 - np.abs(places.clip(0, atoms - 1)[:, None] - old), 0)
    mixing[is_beyond] = 1 / atoms
    stretched = dict(weights)
    for name in (name for name in weights if name.startswith(_output_layers(weights))):
        array = weights[name]
        logits = mixing @ array.reshape(len(array) // atoms, atoms, -1)
        if name.endswith(".bias"):
            logits[:, is_beyond] -= _UNLIKELY
        stretched[name] = logits.reshape(array.shape).astype(np.float32)
    return stretched
