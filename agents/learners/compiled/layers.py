"""The compiled twin of `networks/layers.py`: dense and noisy layers, layer norm, and dueling's streams.

Activations are [batch, features] and a weight is [inputs, outputs], so vectors run along the features.
"""

from typing import NamedTuple, Protocol

import numpy as np

from ....core.kernels.jit import lean_kernel
from ....core.kernels.program import Call, Draw
from ....core.kernels.simd import LANES, aligned, fma, full, if_less, load, load_or, store, total
from ...networks.layout import NORM_EPS, Layer
from .matmul import matmul
from .tape import Tape, Tensor

_BLOCK = 16 * LANES
"""How many values are summed in float32. A longer sum would lose digits on an image of nearly one colour."""


class Source(Protocol):
    """What a layer multiplies by its weight: a matrix [rows, inputs], however it is stored."""

    @property
    def rows(self) -> int: ...

    def times(self, tape: Tape, weight: Tensor, y: Tensor) -> None:
        """Record y = matrix @ weight."""
        ...


class Features(NamedTuple):
    """A plain matrix. It has no `grad` if it is the network's input."""

    values: np.ndarray
    grad: np.ndarray | None = None

    @property
    def rows(self) -> int:
        return len(self.values)

    def times(self, tape: Tape, weight: Tensor, y: Tensor) -> None:
        onwards = [] if self.grad is None else matmul(y.grad, weight.values.T, self.grad)
        backward = [*matmul(self.values.T, y.grad, weight.grad), *onwards]
        tape.append(matmul(self.values, weight.values, y.values), backward)


def dense(tape: Tape, x: Source, layer: Layer, noisy: bool = False) -> Tensor:
    """Record a linear map, and then layer norm and a ReLU as the `Layer` says."""
    weight, bias = tape.parameter(f"{layer.name}.weight"), tape.parameter(f"{layer.name}.bias")
    if noisy:
        weight, bias = _with_noise(tape, layer, weight, bias)
    y = tape.tensor(layer.name if layer.hidden else None, x.rows, layer.outputs)
    affine(tape, x, weight, bias, y, relu=layer.hidden and not layer.norm)
    return normalized(tape, y, f"{layer.name}.gain", f"{layer.name}.shift") if layer.norm else y


def affine(tape: Tape, x: Source, weight: Tensor, bias: Tensor, y: Tensor, relu: bool) -> None:
    floor = np.float32(0 if relu else -np.inf)
    x.times(tape, weight, y)
    tape.append(
        [Call(_add_bias, y.values, bias.values, floor)], [Call(_add_bias_backward, *y, bias.grad, floor)]
    )


@lean_kernel
def _add_bias(y: np.ndarray, bias: np.ndarray, floor: float) -> None:
    for b in range(len(y)):
        row = y[b]
        for j in range(0, len(row), LANES):
            value = load(row, j) + load(bias, j)
            store(row, j, if_less(value, floor, floor, value))


@lean_kernel
def _add_bias_backward(y: np.ndarray, grad: np.ndarray, grad_bias: np.ndarray, floor: float) -> None:
    grad_bias[:] = 0
    for b in range(len(y)):
        for j in range(0, len(grad_bias), LANES):
            # Choosing between the gradient and 0 would compile to a masked store, which can be slow.
            passed = if_less(floor, load(y[b], j), 1.0, 0.0) * load(grad[b], j)
            store(grad[b], j, passed)
            store(grad_bias, j, load(grad_bias, j) + passed)


def normalized(tape: Tape, x: Tensor, gain_name: str, shift_name: str) -> Tensor:
    """Record layer norm and a ReLU."""
    gain, shift = tape.parameter(gain_name), tape.parameter(shift_name)
    y, scales = tape.tensor(gain_name, *x.values.shape), aligned((len(x.values),))
    tape.append(
        [Call(_layer_norm, x.values, scales, gain.values, shift.values, y.values)],
        [Call(_layer_norm_backward, *x, scales, *gain, shift.grad, *y)],
    )
    return y


@lean_kernel
def standardize(x: np.ndarray, scales: np.ndarray) -> None:
    """Give each row a mean of 0 and a variance of 1, and note the factor that it took."""
    share = 1 / x.shape[1]
    for b in range(len(x)):
        row, mean, variance = x[b], 0.0, 0.0
        for start in range(0, len(row), _BLOCK):
            sums = full(0.0)
            for j in range(start, min(start + _BLOCK, len(row)), LANES):
                sums += load(row, j)
            mean += total(sums) * share
        for start in range(0, len(row), _BLOCK):
            squares = full(0.0)
            for j in range(start, min(start + _BLOCK, len(row)), LANES):
                centred = load_or(row, j, mean) - mean
                squares = fma(centred, centred, squares)
            variance += total(squares) * share
        scales[b] = scale = 1 / np.sqrt(variance + NORM_EPS)
        for j in range(0, len(row), LANES):
            store(row, j, (load(row, j) - mean) * scale)


@lean_kernel
def _layer_norm(
    x: np.ndarray, scales: np.ndarray, gain: np.ndarray, shift: np.ndarray, y: np.ndarray
) -> None:
    """Apply layer norm (Ba et al. 2016) and a ReLU. `x` is left standardised, for the backward pass."""
    standardize(x, scales)
    for b in range(len(x)):
        for j in range(0, len(gain), LANES):
            value = fma(load(x[b], j), load(gain, j), load(shift, j))
            store(y[b], j, if_less(value, 0.0, 0.0, value))


@lean_kernel
def _layer_norm_backward(
    x: np.ndarray,
    grad_x: np.ndarray,
    scales: np.ndarray,
    gain: np.ndarray,
    grad_gain: np.ndarray,
    grad_shift: np.ndarray,
    y: np.ndarray,
    grad_y: np.ndarray,
) -> None:
    share = np.float32(1 / len(gain))
    grad_gain[:] = grad_shift[:] = 0
    for b in range(len(x)):
        sums, products = full(0.0), full(0.0)
        for j in range(0, len(gain), LANES):
            unit, passed = load(x[b], j), if_less(0.0, load(y[b], j), load(grad_y[b], j), 0.0)
            store(grad_shift, j, load(grad_shift, j) + passed)
            store(grad_gain, j, fma(passed, unit, load(grad_gain, j)))
            grad_unit = passed * load(gain, j)
            store(grad_x[b], j, grad_unit)
            sums, products = sums + grad_unit, fma(grad_unit, unit, products)
        mean, along = total(sums) * share, total(products) * share
        for j in range(0, len(gain), LANES):
            store(grad_x[b], j, scales[b] * (load(grad_x[b], j) - mean - load(x[b], j) * along))


def _with_noise(tape: Tape, layer: Layer, weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """Record the noisy weight and bias. Making them costs far less than a second product with the batch."""
    assert tape.noise
    factors, perturbed = aligned((layer.inputs + layer.outputs,)), []
    into, out_of = factors[: layer.inputs], factors[layer.inputs :]
    tape.append([Draw(tape.noise, factors, normal=True), Call(_signed_roots, factors)], [])
    for name, mean, rows in (("weight", weight, into), ("bias", bias, np.ones(1, np.float32))):
        shape, sigma = (len(rows), layer.outputs), tape.parameter(f"{layer.name}.{name}_sigma")
        noisy = tape.tensor(f"{layer.name}.{name}", *mean.values.shape).values
        mean_values, mean_grad, sigma_values, sigma_grad = (array.reshape(shape) for array in (*mean, *sigma))
        tape.append(
            [Call(_perturb, mean_values, sigma_values, rows, out_of, noisy.reshape(shape))],
            [Call(_perturb_backward, mean_grad, sigma_grad, rows, out_of)],
        )
        perturbed.append(Tensor(noisy, mean.grad))
    return perturbed[0], perturbed[1]


@lean_kernel
def _signed_roots(x: np.ndarray) -> None:
    for i in range(len(x)):
        x[i] = np.copysign(np.sqrt(abs(x[i])), x[i])


@lean_kernel
def _perturb(
    mean: np.ndarray, sigma: np.ndarray, into: np.ndarray, out_of: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(into)):
        for j in range(0, len(out_of), LANES):
            store(out[i], j, fma(load(sigma[i], j), into[i] * load(out_of, j), load(mean[i], j)))


@lean_kernel
def _perturb_backward(grad: np.ndarray, grad_sigma: np.ndarray, into: np.ndarray, out_of: np.ndarray) -> None:
    for i in range(len(into)):
        for j in range(0, len(out_of), LANES):
            store(grad_sigma[i], j, load(grad[i], j) * (into[i] * load(out_of, j)))


def branch(tape: Tape, x: Source) -> Source:
    """Return `x` for a second layer to read. Its gradient is added to that from the first."""
    if not isinstance(x, Features) or x.grad is None:
        return x
    grad = aligned(x.grad.shape)
    tape.append([], [Call(_add, x.grad.reshape(-1), grad.reshape(-1))])
    return Features(x.values, grad)


@lean_kernel
def _add(sums: np.ndarray, terms: np.ndarray) -> None:
    for i in range(len(sums)):
        sums[i] += terms[i]


def dueling(tape: Tape, outputs: Tensor, value: Tensor) -> None:
    """Add the value [batch, atoms] to the advantages [batch, actions, atoms], and subtract their mean."""
    tape.append(
        [Call(_dueling, outputs.values, value.values)], [Call(_dueling_backward, outputs.grad, value.grad)]
    )


@lean_kernel
def _dueling(outputs: np.ndarray, value: np.ndarray) -> None:
    batch, actions, atoms = outputs.shape
    for b in range(batch):
        for z in range(0, atoms, LANES):
            sums = full(0.0)
            for a in range(actions):
                sums += load(outputs[b, a], z)
            baseline = load(value[b], z) - sums * (1 / actions)
            for a in range(actions):
                store(outputs[b, a], z, load(outputs[b, a], z) + baseline)


@lean_kernel
def _dueling_backward(grad: np.ndarray, grad_value: np.ndarray) -> None:
    batch, actions, atoms = grad.shape
    for b in range(batch):
        for z in range(0, atoms, LANES):
            sums = full(0.0)
            for a in range(actions):
                sums += load(grad[b, a], z)
            store(grad_value[b], z, sums)
            for a in range(actions):
                store(grad[b, a], z, load(grad[b, a], z) - sums * (1 / actions))
