"""Random changes to a batch that leave its values as they are."""

from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np

from ..core.config.agent import DqnSection
from ..core.config.network import ImageNetwork
from ..core.errors import ConfigError
from ..core.kernels.jit import lean_kernel
from ..core.spaces.images import image_of
from ..core.types import Batch, Spaces

Augmentation = Callable[[Batch, np.random.Generator], Batch]


def chained(augmentations: Sequence[Augmentation]) -> Augmentation:
    return lambda batch, rng: reduce(lambda result, augment: augment(result, rng), augmentations, batch)


def _changed(
    batch: Batch, change: Callable[[np.ndarray, np.random.Generator], np.ndarray], rng: np.random.Generator
) -> Batch:
    """Change each stack of a batch by itself."""
    batch = batch._replace(observations=change(batch.observations, rng))
    if batch.sequences:  # Their next observations are among those rows.
        return batch
    return batch._replace(next_observations=change(batch.next_observations, rng))


class RandomBrightness:
    """Multiplies each stack by 1 + deviation * clip(normal, -2, 2), as DrQ does. Bytes stop at 255."""

    def __init__(self, agent: DqnSection, spaces: Spaces) -> None:
        self._deviation = agent.random_brightness
        is_bright = spaces.dtype == "uint8" or np.dtype(spaces.dtype).kind == "f"
        if spaces.segments or image_of(spaces.shape) is None or not is_bright:
            problem = f"needs one picture of bytes or floats, not {spaces.dtype}{list(spaces.shape)}."
            raise ConfigError("agent.random_brightness", f"{problem} Set it to 0.")

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        return _changed(batch, self._scaled, rng)

    def _scaled(self, stacks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        factors = 1 + self._deviation * rng.standard_normal((len(stacks), 1), np.float32).clip(-2, 2)
        scaled = stacks.reshape(len(stacks), -1) * factors
        if stacks.dtype == np.uint8:
            scaled = np.minimum(np.rint(scaled, out=scaled), 255, out=scaled)
        return scaled.astype(stacks.dtype, copy=False).reshape(stacks.shape)


class RandomShift:
    """Kostrikov et al. 2021, "Image Augmentation Is All You Need" (DrQ).

    A whole stack moves as one. An observation and its successor move independently.
    """

    def __init__(self, agent: DqnSection, spaces: Spaces) -> None:
        network, self._reach = agent.network, agent.random_shift
        if spaces.segments:
            problem = "needs an observation that is one picture, not a Dict or Tuple. Set it to 0."
            raise ConfigError("agent.random_shift", problem)
        image = image_of(spaces.shape, network.channels if isinstance(network, ImageNetwork) else "auto")
        if image is None or self._reach >= min(image.height, image.width):
            problem = f"needs images more than {self._reach} pixels a side, not the shape {spaces.shape}."
            raise ConfigError("agent.random_shift", f"{problem} Lower it, or set it to 0.")
        self._image = image

    def __call__(self, batch: Batch, rng: np.random.Generator) -> Batch:
        return _changed(batch, self._shifted, rng)

    def _shifted(self, stacks: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        (channels, height, width, channels_last), reach = self._image, self._reach
        depth = channels if channels_last else 1
        planes = np.ascontiguousarray(stacks).reshape(len(stacks), -1, height * width * depth)
        offsets, shifted = rng.integers(2 * reach + 1, size=(len(stacks), 2)) - reach, np.empty_like(planes)
        _shift(planes, offsets, width * depth, depth, shifted)
        return shifted.reshape(stacks.shape)


@lean_kernel
def _shift(planes: np.ndarray, offsets: np.ndarray, width: int, depth: int, out: np.ndarray) -> None:
    """Read images [batch, planes, values] at `offsets` [batch, 2], repeating their edges.

    A line has `width` values, and a pixel `depth`. Lines are short, so a plane moves in one piece, and then
    the values that have wrapped around are replaced.
    """
    size = planes.shape[2]
    for i in range(len(planes)):
        down, right = offsets[i, 0] * width, offsets[i, 1] * depth
        top, bottom = max(-down, 0), min(size - down, size)
        first, last = max(-right, 0), min(width - right, width)
        for index in range(planes.shape[1]):
            source, plane = planes[i, index], out[i, index]
            _copy(source[top + first + down + right :], plane[top + first : bottom - width + last])
            for x in range(first):
                _copy_column(source[top + down + x % depth :], plane[top + x : bottom], width)
            for x in range(last, width):
                _copy_column(source[top + down + width - depth + x % depth :], plane[top + x : bottom], width)
            for start in range(0, top, width):
                _copy(plane[top:], plane[start : start + width])
            for start in range(bottom, size, width):
                _copy(plane[bottom - width :], plane[start : start + width])


@lean_kernel
def _copy(source: np.ndarray, out: np.ndarray) -> None:
    for x in range(len(out)):
        out[x] = source[x]


@lean_kernel
def _copy_column(source: np.ndarray, out: np.ndarray, width: int) -> None:
    for x in range(0, len(out), width):
        out[x] = source[x]
