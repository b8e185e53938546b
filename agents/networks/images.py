"""The geometry of images and convolutions, which a config is checked against without importing torch."""

from dataclasses import replace
from typing import NamedTuple

from ...core.config.network import ConvLayer, ConvNetwork, DataEfficientNetwork, ImageNetwork, ImpalaNetwork
from ...core.errors import ConfigError
from ...core.spaces.images import Image, image_of, is_picture
from ...core.types import Segment, Spaces

DIFFERENCE_GAIN = 4.0
"""What `frame_differences` multiplies a change by. Few pixels change, so the rest would drown them out."""


def looks_like_image(spaces: Spaces) -> bool:
    """Return whether convolutions suit the observation, or one of its parts."""
    return any(is_picture(part.shape, part.dtype) for part in spaces.parts)


def meets_convolutions(spaces: Spaces, part: Segment) -> bool:
    """Return whether an image network convolves a part. It always does unless the observation is packed."""
    return not spaces.segments or is_picture(part.shape, part.dtype)


def pictures(spaces: Spaces) -> list[Spaces]:
    """Return the spaces of each part that an image network convolves."""
    return [
        replace(spaces, shape=part.shape, dtype=part.dtype, scale=part.scale, segments=())
        for part in spaces.parts
        if meets_convolutions(spaces, part)
    ]


def values_beside_pictures(spaces: Spaces) -> int:
    """Return how many values of an input go straight to an image network's dense layers."""
    return spaces.history * sum(part.size for part in spaces.parts if not meets_convolutions(spaces, part))


def _layers(*sizes: tuple[int, int, int]) -> list[ConvLayer]:
    return [ConvLayer(channels=channels, kernel=kernel, stride=stride) for channels, kernel, stride in sizes]


def plain_layers(network: ImageNetwork, image: Image) -> list[ConvLayer]:
    """Return a network's layers. `conv` defaults to the Nature layers, or smaller ones on small images."""
    side = min(image.height, image.width)
    if isinstance(network, DataEfficientNetwork):
        return _layers((32, 5, 5), (64, 5, 5))
    if isinstance(network, ConvNetwork):
        if network.layers:
            return network.layers
        if side < 36:
            return _layers((16, 4, 2), (32, 3, 2)) if side >= 16 else _layers((16, min(side, 3), 1))
    return _layers((32, 8, 4), (64, 4, 2), (64, 3, 1))


class Convolution(NamedTuple):
    inputs: int
    kernel: int
    stride: int
    padding: int
    output: Image

    @property
    def weights(self) -> int:
        return self.inputs * self.kernel**2 * self.output.channels


def input_image(network: ImageNetwork, spaces: Spaces) -> Image:
    """Return the image that the network reads, in which the history is stacked along the channels."""
    image = image_of(spaces.shape, network.channels)
    if image is None:
        problem = f"{network.kind} needs observations with 2 or 3 axes, not of shape {spaces.shape}."
        raise ConfigError("agent.network.kind", f"{problem} Use kind: mlp.")
    if network.frame_differences and spaces.history == 1:
        raise ConfigError("agent.network.frame_differences", "needs several frames. Raise env.history.")
    return image._replace(channels=image.channels * spaces.history)


def convolutions(network: ImageNetwork, spaces: Spaces) -> list[Convolution]:
    """Return the network's convolutions, in the order in which they run."""
    image = input_image(network, spaces)
    return _impala(network, image) if isinstance(network, ImpalaNetwork) else _plain(network, image)


def _plain(network: ImageNetwork, image: Image) -> list[Convolution]:
    found = []
    for index, layer in enumerate(plain_layers(network, image)):
        channels, height, width, _ = image
        if layer.kernel > min(height, width):
            raise ConfigError(
                f"agent.network.layers.{index}" if isinstance(network, ConvNetwork) else "agent.network.kind",
                f"a kernel of {layer.kernel} does not fit its {height}x{width} input. Use kind: conv with "
                "smaller kernels or strides, or larger images (env.size on Atari), or set "
                "agent.network.channels if the image is read the wrong way round.",
            )
        height, width = ((side - layer.kernel) // layer.stride + 1 for side in (height, width))
        image = Image(layer.channels, height, width)
        found.append(Convolution(channels, layer.kernel, layer.stride, 0, image))
    return found


def _impala(network: ImpalaNetwork, image: Image) -> list[Convolution]:
    """Return five convolutions for each stage: one before its pooling, and two in each residual block."""
    found = []
    for channels in network.stages:
        found.append(Convolution(image.channels, 3, 1, 1, Image(channels, image.height, image.width)))
        image = Image(channels, (image.height + 1) // 2, (image.width + 1) // 2)
        found += [Convolution(channels, 3, 1, 1, image)] * 4
    return found
