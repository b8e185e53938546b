"""A pass through a network, recorded once as the kernel calls of its forward and its backward half."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ....core.kernels.program import Call
from ....core.kernels.simd import aligned
from ....core.types import Weights


class Tensor(NamedTuple):
    """Values, and the array that the backward pass fills with the loss's gradient in them."""

    values: np.ndarray
    grad: np.ndarray

    def reshape(self, *shape: int) -> "Tensor":
        return Tensor(self.values.reshape(shape), self.grad.reshape(shape))


class Tape:
    """Collects calls. A function that takes a tape computes nothing: it returns arrays that the calls fill.

    `weights` and `grads` are the parameters as the kernels store them. Tapes that run one after another share
    `scratch`, so that they reuse the same cached memory. Without `noise`, noisy layers have none.
    """

    def __init__(
        self,
        weights: Weights,
        grads: Weights,
        scratch: dict[str, Tensor],
        noise: np.random.Generator | None = None,
    ) -> None:
        self._weights, self._grads, self._scratch, self.noise = weights, grads, scratch, noise
        self.forward: list[Call] = []
        self.backward: list[Call] = []

    def parameter(self, name: str) -> Tensor:
        return Tensor(self._weights[name], self._grads[name])

    def tensor(self, name: str | None, *shape: int) -> Tensor:
        """Return the scratch tensor of this name, or without a name a new one, which outlasts the pass."""
        if name in self._scratch:
            return self._scratch[name]
        new = Tensor(aligned(shape), aligned(shape))
        if name is not None:
            self._scratch[name] = new
        return new

    def append(self, forward: Sequence[Call], backward: Sequence[Call]) -> None:
        self.forward += forward
        self.backward[:0] = backward
