"""Torch layers that take their weights and their noise from a NumPy generator, never from global state."""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...core.types import Weights
from ..tensors import tensor
from . import onednn
from .layout import NORM_EPS, Layer, noise_weights


def noise_factors(rng: np.random.Generator, count: int) -> np.ndarray:
    """Draw standard normal numbers x, and return f(x) = sign(x) sqrt(|x|) of each."""
    normal = rng.standard_normal(count, np.float32)
    return np.copysign(np.sqrt(np.abs(normal)), normal)


class DrawnAhead(np.random.Generator):
    """A generator that sends the noise of several forward passes to a device in one copy.

    It draws `size` factors for each of `passes`, and then for one pass at a time. They are the numbers that
    the layers would have drawn one by one.
    """

    def __init__(self, rng: np.random.Generator, size: int, passes: int) -> None:
        super().__init__(rng.bit_generator)
        self._size, self._passes, self._ahead = size, passes, torch.empty(0)

    def factors(self, count: int, device: torch.device) -> Tensor:
        if len(self._ahead) < count:
            self._ahead, self._passes = tensor(noise_factors(self, self._size * self._passes), device), 1
        taken, self._ahead = self._ahead[:count], self._ahead[count:]
        return taken


class Dense(nn.Module):
    """A linear map, then layer norm and a ReLU as the `Layer` says.

    With `noise_scale`, it is the factorised noisy layer of Fortunato et al. 2018, "Noisy Networks for
    Exploration": weight + weight_sigma * outer(f(noise out), f(noise in)), with the f of `noise_factors`.
    """

    def __init__(self, layer: Layer, weights: Weights, noise_scale: float = 0.0) -> None:
        super().__init__()

        def parameter(name: str) -> nn.Parameter:
            return nn.Parameter(torch.tensor(weights[f"{layer.name}.{name}"]))

        self.layer, self.noisy = layer, noise_scale > 0
        self.noise_size = layer.inputs + layer.outputs if self.noisy else 0
        self.weight, self.bias = parameter("weight"), parameter("bias")
        self._linear = onednn.linear if self.weight.numel() >= onednn.LARGE else F.linear
        self._rounded: tuple[object, Tensor] = None, torch.empty(0)
        if layer.norm:
            self.gain, self.shift = parameter("gain"), parameter("shift")
        if self.noisy:
            weights = noise_weights([layer], noise_scale)
            self.weight_sigma, self.bias_sigma = parameter("weight_sigma"), parameter("bias_sigma")

    def forward(self, x: Tensor, noise: np.random.Generator | None = None) -> Tensor:
        """Map [..., inputs] to [..., outputs]. One draw of noise serves the batch; `None` turns it off."""
        layer = self.layer
        autocasts = torch.is_autocast_enabled("cpu" if x.is_cpu else x.device.type)  # `device` is slow.
        if autocasts and not layer.hidden:
            # bfloat16 has under three digits, and the actions' values often differ by less.
            with torch.autocast(x.device.type, enabled=False):
                return self.forward(x.float(), noise)
        weight, bias = self.weight, self.bias
        y = self._linear(
            x, self._frozen_weight(x) if autocasts and not weight.requires_grad else weight, bias
        )
        if self.noisy and noise is not None:
            if isinstance(noise, DrawnAhead):
                factors = noise.factors(self.noise_size, x.device)
            else:
                factors = tensor(noise_factors(noise, self.noise_size), x.device)
            into, out_of = factors[: layer.inputs], factors[layer.inputs :]
            y = torch.addcmul(y, self._linear(x * into, self.weight_sigma, self.bias_sigma), out_of)
        if layer.norm:
            y = F.layer_norm(y, (layer.outputs,), self.gain, self.shift, NORM_EPS)
        return y.relu_() if layer.hidden else y

    def _frozen_weight(self, x: Tensor) -> Tensor:
        """Return the weight rounded as autocast would. A target network's seldom changes, so it is cached."""
        dtype = torch.get_autocast_dtype(x.device.type)
        key = self.weight.data_ptr(), self.weight._version, dtype  # A change in place raises the version.
        if self._rounded[0] != key:
            self._rounded = key, self.weight.to(dtype)
        return self._rounded[1]
