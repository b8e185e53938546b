"""Several small regression networks side by side, in NumPy. Where they disagree, little is known.

Lakshminarayanan et al. 2017, "Simple and Scalable Predictive Uncertainty Estimation using Deep Ensembles".
"""

import math
from itertools import pairwise

import numpy as np

from ....agents.networks.layout import ADAM_BETAS, fan_in_uniform, named_views
from ....core.types import State, Weights

_ADAM_EPS = 1e-8


class Ensemble:
    """MLPs that are trained together. Their SiLU is smooth, so a maximum can lie between known points."""

    def __init__(self, members: int, inputs: int, hidden: list[int], rng: np.random.Generator) -> None:
        first: Weights = {}
        for i, (fan_in, width) in enumerate(pairwise([inputs, *hidden, 1])):
            first[f"{i}.weight"] = math.sqrt(3) * fan_in_uniform((members, fan_in, width), fan_in, rng)
            first[f"{i}.bias"] = fan_in_uniform((members, 1, width), fan_in if i else 1, rng)
        self._shapes = {name: array.shape for name, array in first.items()}
        self._vectors = np.zeros((4, sum(array.size for array in first.values())), np.float32)
        """The parameters, the gradient, and Adam's two moments."""
        self._layers, self._grads = (self._by_layer(vector) for vector in self._vectors[:2])
        self._updates = 0
        self.load_weights(first)

    def _by_layer(self, vector: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        views = list(named_views(vector, self._shapes).values())
        return list(zip(views[::2], views[1::2], strict=True))

    def _forward(self, x: np.ndarray) -> tuple[np.ndarray, list[np.ndarray], list[np.ndarray]]:
        """Return the outputs [members, batch], each layer's input, and each hidden layer's sigmoid."""
        inputs, sigmoids = [x], []
        for weight, bias in self._layers[:-1]:
            z = inputs[-1] @ weight + bias
            sigmoids.append(0.5 + 0.5 * np.tanh(0.5 * z))
            inputs.append(z * sigmoids[-1])
        weight, bias = self._layers[-1]
        return (inputs[-1] @ weight + bias)[..., 0], inputs, sigmoids

    def predict(self, x: np.ndarray) -> np.ndarray:
        """Map float32 [batch, inputs] to each member's outputs [members, batch]."""
        return self._forward(x)[0]

    def fit(self, x: np.ndarray, targets: np.ndarray, weights: np.ndarray, lr: float) -> np.ndarray:
        """Take one step of Adam on each member's mean of `weights * error ** 2 / 2`. Returns those errors."""
        outputs, inputs, sigmoids = self._forward(x)
        errors = outputs - targets
        delta = (errors * weights / len(x))[..., None]
        for i in reversed(range(len(self._layers))):
            grad_weight, grad_bias = self._grads[i]
            np.matmul(inputs[i].mT, delta, out=grad_weight)
            delta.sum(1, keepdims=True, out=grad_bias)
            if i:
                delta = (delta @ self._layers[i][0].mT) * (
                    sigmoids[i - 1] + inputs[i] * (1 - sigmoids[i - 1])
                )
        self._adam(lr)
        return errors

    def _adam(self, lr: float) -> None:
        (parameters, gradient, first, second), (beta1, beta2) = self._vectors, ADAM_BETAS
        self._updates += 1
        first += (1 - beta1) * (gradient - first)
        second += (1 - beta2) * (gradient * gradient - second)
        deviation = np.sqrt(second / (1 - beta2**self._updates))
        parameters -= lr / (1 - beta1**self._updates) * first / (deviation + _ADAM_EPS)

    def weights(self) -> Weights:
        return named_views(self._vectors[0].copy(), self._shapes)

    def load_weights(self, weights: Weights) -> None:
        for name, view in named_views(self._vectors[0], self._shapes).items():
            view[...] = weights[name]

    def state(self) -> State:
        return {"online": self.weights(), "moments": self._vectors[2:], "updates": self._updates}

    def load_state(self, state: State) -> None:
        self.load_weights(state["online"])
        self._vectors[2:], self._updates = state["moments"], state["updates"]
