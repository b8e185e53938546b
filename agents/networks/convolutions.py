"""Encoders for images. Pixels and kernels have their channels last, which is fastest on CPUs and GPUs."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...core.config.network import ImageNetwork
from ...core.kernels.jit import kernel
from ...core.types import Spaces
from . import narrow
from .encoders import Encoder
from .images import (
    DIFFERENCE_GAIN,
    convolutions,
    input_image,
    meets_convolutions,
    pictures,
    values_beside_pictures,
)
from .layout import NORM_EPS, convolution_weights

_FRAMES = 4
"""The usual stack of grey frames. `_interleave` vectorises only because their number is fixed."""


@kernel
def _interleave(planes: np.ndarray, scale: float, out: np.ndarray) -> None:
    """Turn bytes [batch, _FRAMES, pixels] into scaled floats [batch, pixels * _FRAMES], in one pass."""
    factor = np.float32(scale)
    for b in range(planes.shape[0]):
        for pixel in range(planes.shape[2]):
            for frame in range(_FRAMES):
                out[b, _FRAMES * pixel + frame] = np.float32(planes[b, frame, pixel]) * factor


def _standardized(x: Tensor) -> Tensor:
    """Give each image of [batch, height, width, channels] a mean of 0 and a variance of 1."""
    if not torch.compiler.is_exporting():
        return F.layer_norm(x, x.shape[1:], eps=NORM_EPS)

    # The layer norm of older ONNX runtimes loses digits on an image that is nearly all one colour.
    # Centring before squaring, and summing one axis at a time, keeps them.
    def mean(y: Tensor) -> Tensor:
        return y.mean(3, keepdim=True).mean(2, keepdim=True).mean(1, keepdim=True)

    centred = x - mean(x)
    return centred / (mean(centred * centred) + NORM_EPS).sqrt()


def _with_differences(x: Tensor, history: int) -> Tensor:
    """Replace each frame but the newest, along the channels, by its change to the next."""
    channels = x.shape[3] // history
    changes = (x[..., channels:] - x[..., :-channels]) * DIFFERENCE_GAIN
    return torch.cat([changes, x[..., -channels:]], 3)


class ConvEncoder(Encoder):
    """Convolutions, each followed by a ReLU. A weight is [outputs, kernel, kernel, inputs]."""

    def __init__(self, network: ImageNetwork, spaces: Spaces, rng: np.random.Generator) -> None:
        layers = convolutions(network, spaces)
        super().__init__(layers[-1].output.size)
        self._layers, self._image = layers, input_image(network, spaces)
        self._history, self._config = spaces.history, network
        self.weight, self.bias, self.gain, self.shift = (nn.ParameterList() for _ in range(4))
        for weight, bias in convolution_weights(layers, rng):
            self.weight.append(torch.tensor(weight))
            self.bias.append(torch.tensor(bias))
            if network.conv_norm:
                self.gain.append(torch.ones(len(bias)))
                self.shift.append(torch.zeros(len(bias)))

    def prepare(self, stacks: Tensor, scale: float) -> Tensor:
        """Turn observations [batch, *stack] into float32 images [batch, height, width, channels]."""
        batch, (channels, height, width, channels_last) = stacks.shape[0], self._image
        is_grey_stack = channels == _FRAMES and stacks.dtype == torch.uint8 and not channels_last
        if is_grey_stack and stacks.is_cpu and not torch.compiler.is_exporting():
            x = torch.empty(batch, height, width, channels, dtype=torch.float32)
            planes = stacks.contiguous().numpy().reshape(batch, channels, height * width)
            _interleave(planes, scale, x.numpy().reshape(batch, self._image.size))
        elif channels_last:  # Here and below, joining the planes is faster than permuting them.
            frames = stacks.reshape(batch, self._history, height, width, -1).unbind(1)
            x = super().prepare(torch.cat(frames, -1), scale)
        else:
            x = super().prepare(torch.stack(stacks.reshape(batch, -1, height, width).unbind(1), -1), scale)
        if self._config.standardize:
            x = _standardized(x)
        return _with_differences(x, self._history) if self._config.frame_differences else x

    def forward(self, x: Tensor) -> Tensor:
        return self._body(x.permute(0, 3, 1, 2)).permute(0, 2, 3, 1).flatten(1)

    def _body(self, x: Tensor) -> Tensor:
        for index in range(len(self._layers)):
            x = self._convolve(index, x).relu_()
        return x

    def _convolve(self, index: int, x: Tensor) -> Tensor:
        _, kernel, stride, padding, _ = self._layers[index]
        if kernel == 1:  # With a stride, oneDNN's backward pass of this case overruns its memory on AVX2.
            x, stride = x[:, :, ::stride, ::stride], 1
        x = narrow.conv2d(x, self.weight[index].permute(0, 3, 1, 2), self.bias[index], stride, padding)
        if not self.gain:
            return x
        gain, shift = self.gain[index], self.shift[index]
        return F.layer_norm(x.permute(0, 2, 3, 1), gain.shape, gain, shift, NORM_EPS).permute(0, 3, 1, 2)


class ImpalaEncoder(ConvEncoder):
    """The residual network of Espeholt et al. 2018, "IMPALA", figure 3."""

    def _body(self, x: Tensor) -> Tensor:
        for stage in range(0, len(self._layers), 5):
            x = self._convolve(stage, x)
            # On MPS, the backward pass of a channels-last max-pool has been reported to abort.
            x = F.max_pool2d(x.contiguous() if x.is_mps else x, 3, stride=2, padding=1)
            for block in (stage + 1, stage + 3):
                x = x + self._convolve(block + 1, self._convolve(block, x.relu()).relu_())
        return x.relu()


class MixedEncoder(Encoder):
    """For a packed observation: each picture has its own convolutions, and the other parts pass by them."""

    def __init__(self, spaces: Spaces, convolve: Callable[[Spaces], Encoder]) -> None:
        encoders = [convolve(picture) for picture in pictures(spaces)]
        self._history, self._parts = spaces.history, spaces.parts
        self._is_picture = [meets_convolutions(spaces, part) for part in spaces.parts]
        super().__init__(sum(encoder.features for encoder in encoders) + values_beside_pictures(spaces))
        self.pictures = nn.ModuleList(encoders)

    def forward(self, x: Tensor) -> Tensor:
        pieces = x.reshape(x.shape[0], self._history, -1).split([part.size for part in self._parts], 2)
        encoders: Iterator[Any] = iter(self.pictures)
        features = []
        for piece, is_picture in zip(pieces, self._is_picture, strict=True):
            encoder = next(encoders) if is_picture else None
            features.append(encoder(encoder.prepare(piece, 1.0)) if encoder else piece.flatten(1))
        return torch.cat(features, 1)
