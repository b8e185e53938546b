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
        lines = np.ascontiguousarray(stacks).reshape(len(stacks), -1, height, width * depth)
        shifted = np.empty_like(lines)
        _shift(lines, rng.integers(2 * reach + 1, size=(len(stacks), 2)) - reach, depth, shifted)
        return shifted.reshape(stacks.shape)


@lean_kernel
def _shift(lines: np.ndarray, offsets: np.ndarray, depth: int, out: np.ndarray) -> None:
    """Read images [batch, planes, height, width * depth] at `offsets` [batch, 2], repeating their edges."""
    _, planes, height, width = lines.shape
    for i in range(len(lines)):
        down, right = offsets[i, 0], offsets[i, 1] * depth
        first, last = max(-right, 0), min(width - right, width)
        for plane in range(planes):
            for y in range(height):
                source, line = lines[i, plane, min(max(y + down, 0), height - 1)], out[i, plane, y]
                kept, inside = source[first + right : last + right], line[first:last]
                for x in range(len(kept)):
                    inside[x] = kept[x]
                for x in range(first):
                    line[x] = source[x % depth]
                for x in range(last, width):
                    line[x] = source[width - depth + x % depth]
