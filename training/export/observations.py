"""The inputs of an exported policy, and their encoding in torch, as `ObservationCodec` does it."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from ...agents.units.units import Units
from ...core.errors import InputError
from ...core.spaces.interface import Interface
from ...core.spaces.observations import Leaf
from ...core.types import Spaces

Arrays = dict[str, np.ndarray]
"""A batch: one array for each input, by the input's name."""

_FAR = 100
"""Values that lie this many of their own deviations from 0 would lose their digits in float32."""


class _Input(NamedTuple):
    """One array of an observation. The network reads (values - centre) * gain, after any one-hot encoding."""

    part: Leaf
    centre: np.ndarray
    gain: np.ndarray

    @property
    def is_far(self) -> bool:
        return bool(np.abs(self.centre * self.gain).max() > _FAR)

    @property
    def dtype(self) -> str:
        if self.part.centre or self.part.dtype == "float64":
            return "float64" if self.is_far else "float32"
        return "int64" if self.part.sizes else self.part.dtype

    def random(self, shape: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
        """Draw values [*shape, *part.shape] of the size that the network is used to."""
        part, shape = self.part, (*shape, *self.part.shape)
        if part.sizes:
            draws = rng.integers(np.reshape(part.sizes, part.shape), size=shape)
            return np.reshape(part.starts or 0, part.shape) + draws
        if part.dtype == "bool":
            return rng.integers(2, size=shape)
        spread = np.divide(1, self.gain, out=np.zeros_like(self.gain), where=self.gain > 0)
        values = self.centre.reshape(part.shape) + spread.reshape(part.shape) * rng.uniform(-1, 1, shape)
        if np.dtype(part.dtype).kind == "f":
            return values
        return values.round().clip(np.iinfo(part.dtype).min, np.iinfo(part.dtype).max)


def _inputs(interface: Interface, units: Units) -> Iterator[_Input]:
    """Fold `env.rescale`, the scaling of bytes and the network's units into one map for each part."""
    parts, start = [Leaf(**part) for part in interface.encoder.describe()["parts"]], 0
    is_joined = len(parts) > len(interface.spaces.parts)  # Then bytes are scaled before they are stored.
    for part in parts:
        own, start = slice(start, start + part.segment.size), start + part.segment.size
        factor = (part.scale if is_joined else 1.0) / np.array(part.radius or 1.0)
        yield _Input(
            part, np.array(part.centre or 0.0) + units.centre[own] / factor, units.gain[own] * factor
        )


class Inputs:
    """The model's inputs. There is one for each array in an observation."""

    def __init__(self, interface: Interface, units: Units) -> None:
        self._spaces, inputs = interface.spaces.unpacked, list(_inputs(interface, units))
        self._inputs = {".".join(map(str, ["observation", *each.part.path])): each for each in inputs}
        if len(self._inputs) < len(inputs):
            raise InputError("two keys of the observation would give one input name. Rename one of them.")
        self._history = () if self._spaces.history == 1 else (self._spaces.history,)

    def describe(self) -> dict[str, str]:
        """Return each input's type and shape as text, by its name."""
        return {
            name: f"{each.dtype}[{', '.join(map(str, ['batch', *self._history, *each.part.shape]))}]"
            for name, each in self._inputs.items()
        }

    def encoding(self) -> nn.Module:
        """Return the module that maps the list of inputs to [batch, *stack] in the network's units."""
        return _Encoding(list(self._inputs.values()), self._spaces)

    def samples(self, count: int, rng: np.random.Generator) -> Arrays:
        """Return a batch of random inputs."""
        shape = (count, *self._history)
        return {name: each.random(shape, rng).astype(each.dtype) for name, each in self._inputs.items()}

    def observations(self, batch: Arrays, row: int) -> list[Any]:
        """Return one row's observations as a `Policy` takes them, the oldest first."""
        steps = [(row, step) for step in range(self._spaces.history)] if self._history else [row]
        return [self._nested({name: array[step] for name, array in batch.items()}) for step in steps]

    def _nested(self, arrays: Arrays) -> Any:
        top: dict[Any, Any] = {}
        for name, each in self._inputs.items():
            *way, last = [None, *each.part.path]
            branch = top
            for key in way:
                branch = branch.setdefault(key, {})
            branch[last] = arrays[name]
        return top[None]


class _Encoding(nn.Module):
    def __init__(self, inputs: list[_Input], spaces: Spaces) -> None:
        super().__init__()
        self._inputs, self._spaces = inputs, spaces

    def forward(self, tensors: list[Tensor]) -> Tensor:
        vectors = [self._vector(each, x) for each, x in zip(self._inputs, tensors, strict=True)]
        return torch.cat(vectors, 2).reshape(-1, *self._spaces.stack)

    def _vector(self, source: _Input, x: Tensor) -> Tensor:
        """Encode one input as float32 [batch, history, values]."""
        part = source.part
        x = x.reshape(-1, self._spaces.history, math.prod(part.shape))
        if part.sizes and part.starts:
            ranges = [start + np.arange(size) for start, size in zip(part.starts, part.sizes, strict=True)]
            owners = np.arange(len(ranges)).repeat(part.sizes)
            x = x.index_select(2, torch.tensor(owners)) == torch.tensor(np.concatenate(ranges))
        dtype = torch.float64 if source.is_far else torch.float32  # Some runtimes lack float64.
        centre, gain = (_constant(each, dtype) for each in (source.centre, source.gain))
        return ((x.to(dtype) - centre) * gain).float()


def _constant(values: np.ndarray, dtype: torch.dtype) -> Tensor:
    """Return values as a tensor, or as one number if they are all equal, as a picture's often are.

    That number keeps an axis, because the exporter's optimizer drops a scalar within 1e-8 of 0 from a sum.
    """
    return torch.tensor(values if np.ptp(values) else values[:1], dtype=dtype)
