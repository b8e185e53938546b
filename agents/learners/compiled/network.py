"""The compiled twin of `networks/q_network.py`: convolutions if any, a trunk, and one or two streams."""

import math
from functools import lru_cache
from threading import Lock
from typing import Any, NamedTuple

import numpy as np

from ....core.config.agent import DqnSection
from ....core.config.network import ImageNetwork
from ....core.kernels.program import Call, Program
from ....core.kernels.simd import aligned
from ....core.seeds import generator
from ....core.types import Spaces, Weights
from ...networks.images import convolutions, input_image
from ...networks.layout import Layer, convolution_weights, dense_layout, initial_weights, noise_weights
from ...units.units import Units
from ..base import QFunction
from . import layers
from .convolutions import Windows, patch_places
from .frames import prepare
from .heads import Head, build_head
from .layers import Features, Source
from .sparse import Booleans
from .tape import Tape, Tensor

Shapes = dict[str, tuple[int, ...]]

_ALIGNMENT = 16
"""Each parameter starts at a multiple of this in its vector, so on a cache line."""


class _Evaluation(NamedTuple):
    stacks: np.ndarray
    run: Program
    values: np.ndarray
    scratch: dict[str, Tensor]


class CompiledNetwork(QFunction):
    """A network whose parameters are the flat vector `vectors[0]`. The others are room for a learner.

    `head` is for a head without a kernel. `guests` are the shapes of further parameters, which are not the
    network's but get room at the end of each vector, so that one optimizer serves all.
    """

    def __init__(
        self,
        agent: DqnSection,
        spaces: Spaces,
        seed: int,
        head: Head | None = None,
        vectors: int = 1,
        guests: Shapes | None = None,
    ) -> None:
        self._agent, self._spaces, self._guests = agent, spaces, guests or {}
        self.units, self.head = Units(spaces), head or build_head(agent.head)
        self._convolutions = (
            convolutions(agent.network, spaces) if isinstance(agent.network, ImageNetwork) else []
        )
        features = (
            self._convolutions[-1].output.size if self._convolutions else math.prod(spaces.unpacked.stack)
        )
        self.layout = dense_layout(agent, features, spaces.actions, self.head.atoms)
        self._conv_norm = isinstance(agent.network, ImageNetwork) and agent.network.conv_norm
        self._noise_scale = agent.noise_scale if agent.noisy else 0.0
        weights = initial_weights(self.layout.layers, generator(seed, "dense"))
        weights |= noise_weights(self.layout.action + self.layout.value, self._noise_scale)
        for index, pair in enumerate(convolution_weights(self._convolutions, generator(seed, "encoder"))):
            weights[f"encoder.weight.{index}"], weights[f"encoder.bias.{index}"] = pair
            if self._conv_norm:
                weights[f"encoder.gain.{index}"] = np.ones_like(pair[1])
                weights[f"encoder.shift.{index}"] = np.zeros_like(pair[1])
        self._shapes = {name: array.shape for name, array in weights.items()}
        sizes = [math.prod(shape) for shape in (*self._shapes.values(), *self._guests.values())]
        self._starts = np.cumsum([0, *(size + -size % _ALIGNMENT for size in sizes)])
        self.vectors = aligned((vectors, int(self._starts[-1])))
        self._evaluation, self._lock = lru_cache(32)(self._build_evaluation), Lock()
        self.load_vector(self.vectors[0], weights)

    def __reduce__(self) -> tuple[Any, ...]:
        """Copy by the weights, since programs hold the addresses of their arrays."""
        return type(self), (self._agent, self._spaces, 0, self.head), self.weights()

    def __setstate__(self, weights: Weights) -> None:
        self.load_weights(weights)

    def read(self, calls: list[Call], stacks: np.ndarray, scratch: dict[str, Tensor]) -> Source:
        """Turn stored observations [batch, *stack] into the input of `forward`."""
        network, spaces, size = self._agent.network, self._spaces, math.prod(self._spaces.unpacked.stack)
        source = x = Features(Tape({}, {}, scratch).tensor("inputs", len(stacks), size).values)
        places = np.arange(size)[None]
        if isinstance(network, ImageNetwork):
            places = patch_places(self._convolutions[0], input_image(network, spaces), spaces.history)
            source = Windows(x, places, self._convolutions[0].kernel)
            if network.standardize or network.frame_differences:
                frames = x.values.reshape(len(stacks), spaces.history, -1)
                calls += prepare(network, self.units, stacks, spaces.scale, frames)
                return source
        conversion = self.units.converting(stacks, x.values)
        if stacks.dtype == bool:
            return Booleans.read(
                calls, stacks.reshape(len(stacks), size), places, self.units, source, conversion
            )
        calls += conversion
        return source

    def forward(self, tape: Tape, x: Source) -> Tensor:
        """Record the pass from `read`'s result to the outputs [batch, actions, atoms]."""
        for index, layer in enumerate(self._convolutions):
            if isinstance(x, Features):  # It is the output of the convolution before.
                image = self._convolutions[index - 1].output._replace(channels_last=True)
                x = Windows(x, patch_places(layer, image), layer.kernel)
            weight, bias = (tape.parameter(f"encoder.{name}.{index}") for name in ("weight", "bias"))
            y = tape.tensor(f"encoder.{index}", x.rows, layer.output.channels)
            layers.affine(tape, x, weight, bias, y, relu=not self._conv_norm)
            if self._conv_norm:
                y = layers.normalized(tape, y, f"encoder.gain.{index}", f"encoder.shift.{index}")
            x = Features(*y.reshape(y.values.size // layer.output.size, layer.output.size))
        for layer in self.layout.trunk:
            x = Features(*layers.dense(tape, x, layer))

        def stream(x: Source, chain: list[Layer]) -> Tensor:
            y = layers.dense(tape, x, chain[0], noisy=bool(self._noise_scale and tape.noise))
            return stream(Features(*y), chain[1:]) if chain[1:] else y

        fork = layers.branch(tape, x) if self.layout.value else x
        outputs = stream(x, self.layout.action).reshape(x.rows, self._spaces.actions, self.head.atoms)
        if self.layout.value:
            layers.dueling(tape, outputs, stream(fork, self.layout.value))
        return outputs

    def values(
        self,
        calls: list[Call],
        stacks: np.ndarray,
        noise: np.random.Generator | None,
        scratch: dict[str, Tensor],
    ) -> np.ndarray:
        """Append the calls that map `stacks` to Q values [batch, actions], in the units of training."""
        return self.head.mean(calls, self.outputs(calls, stacks, noise, scratch))

    def outputs(
        self,
        calls: list[Call],
        stacks: np.ndarray,
        noise: np.random.Generator | None,
        scratch: dict[str, Tensor],
        vector: int = 0,
    ) -> np.ndarray:
        """Append the calls that map `stacks` to outputs [batch, actions, atoms], by that vector's weights."""
        weights = self.stored(self.vectors[vector])
        tape = Tape(weights, weights, scratch, noise)  # Its backward half never runs.
        outputs = self.forward(tape, self.read(calls, stacks, scratch))
        calls += tape.forward
        return outputs.values

    def q_values(self, stacks: np.ndarray, noise: np.random.Generator | None = None) -> np.ndarray:
        """Map stored observations to Q values [batch, actions] in the task's units."""
        with self._lock:
            return self.units.q_values(self._evaluate(stacks, noise).values[: len(stacks)].copy())

    def hidden_activations(self, stacks: np.ndarray) -> list[np.ndarray]:
        """Return the output [batch, units] of each hidden dense layer, without noise."""
        names = [
            f"{each.name}.gain" if each.norm else each.name for each in self.layout.layers if each.hidden
        ]
        with self._lock:
            scratch = self._evaluate(stacks, None).scratch
            return [scratch[name].values[: len(stacks)].copy() for name in names]

    def _evaluate(self, stacks: np.ndarray, noise: np.random.Generator | None) -> _Evaluation:
        stacks, spaces = np.asarray(stacks), self._spaces
        count = len(stacks)
        dtype = spaces.dtype if stacks.dtype == spaces.dtype or spaces.segments else "float64"
        # Each size needs a program, which takes milliseconds to build, so larger batches are padded.
        size = count if count <= 16 else 2 ** (count - 1).bit_length()
        evaluation = self._evaluation(size, dtype, noise if self._noise_scale else None)
        evaluation.stacks[:count], evaluation.stacks[count:] = stacks.reshape(count, *spaces.stack), 0
        evaluation.run()
        return evaluation

    def _build_evaluation(self, batch: int, dtype: str, noise: np.random.Generator | None) -> _Evaluation:
        calls, stacks = [], np.zeros((batch, *self._spaces.stack), dtype)
        values = self.values(calls, stacks, noise, scratch := {})
        return _Evaluation(stacks, Program(calls), values, scratch)

    def stored(self, vector: np.ndarray) -> Weights:
        """Return views of a flat vector as the kernels take them, in which a weight is [inputs, outputs]."""
        return {
            name: vector[start : start + math.prod(shape)].reshape((-1, shape[0]) if shape[1:] else shape)
            for (name, shape), start in zip(self._shapes.items(), self._starts, strict=False)
        }

    def named(self, vector: np.ndarray) -> Weights:
        """Return views of a flat vector in the shapes of the torch network's parameters."""
        shapes, stored = self._shapes.values(), self.stored(vector).items()
        return {
            name: np.moveaxis(array.reshape(*shape[1:], shape[0]), -1, 0)
            for (name, array), shape in zip(stored, shapes, strict=True)
        }

    def guests(self, vector: np.ndarray) -> Weights:
        """Return views of the guests' parameters in a flat vector."""
        places = zip(self._guests.items(), self._starts[len(self._shapes) :], strict=False)
        return {
            name: vector[start : start + math.prod(shape)].reshape(shape) for (name, shape), start in places
        }

    def load_vector(self, vector: np.ndarray, weights: Weights) -> None:
        for name, view in self.named(vector).items():
            view[...] = weights[name]

    def copies(self, vector: np.ndarray) -> Weights:
        return {name: view.copy() for name, view in self.named(vector).items()}

    def weights(self) -> Weights:
        return self.copies(self.vectors[0]) | self.head.weights() | self.units.weights()

    def load_weights(self, weights: Weights) -> None:
        self.load_vector(self.vectors[0], weights)
        self.head.load_weights(weights)
        self.units.load_weights(weights)
        self.head.set_reward_scale(self.units.value_scale)
