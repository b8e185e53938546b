"""The compiled twin of `networks/convolutions.py`. A convolution is a dense layer on the image's patches."""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ....core.kernels.jit import lean_kernel
from ....core.kernels.program import Call
from ....core.kernels.simd import LANES, aligned, load, store
from ....core.spaces.images import Image
from ...networks.images import Convolution
from .layers import Features
from .matmul import Patches, matmul
from .tape import Tape, Tensor


def patch_places(layer: Convolution, image: Image, history: int = 1) -> np.ndarray:
    """Return where in the flat image each value of each patch lies, as [patches, kernel * kernel * channels].

    The image's channels are those of `history` frames that lie one after another. They are read where they
    lie, since putting them last would take a further pass over the batch.
    """
    places = np.arange(image.size)
    if image.channels_last:
        places = np.concatenate(places.reshape(history, image.height, image.width, -1), -1)
    else:
        places = np.stack(list(places.reshape(-1, image.height, image.width)), -1)
    windows = sliding_window_view(places, (layer.kernel, layer.kernel, layer.inputs))
    return windows[:: layer.stride, :: layer.stride].reshape(-1, layer.kernel**2 * layer.inputs)


class Windows(NamedTuple):
    """The patches of a batch of images, as the `Source` [batch * patches, values] of a convolution."""

    images: Features
    places: np.ndarray
    kernel: int

    @property
    def rows(self) -> int:
        return self.images.rows * len(self.places)

    def times(self, tape: Tape, weight: Tensor, y: Tensor) -> None:
        (values, grad), places = self.images, self.places
        corners = np.add.outer(np.arange(len(values)) * values.shape[1], places[:, 0]).reshape(-1)
        patches = Patches(values.reshape(-1), corners, places[0] - places[0, 0])
        backward = matmul(patches.T, y.grad, weight.grad)
        if grad is not None:  # A layer's output has its channels last, so each line of a patch is contiguous.
            grad_patches = aligned((self.rows, places.shape[1]))
            lines = grad_patches.reshape(self.rows, self.kernel, places.shape[1] // self.kernel)
            starts = patches.columns[:: lines.shape[2]].copy()
            backward += [
                *matmul(y.grad, weight.values.T, grad_patches),
                Call(_fold, lines, corners, starts, grad.reshape(-1)),
            ]
        tape.append(matmul(patches, weight.values, y.values), backward)


@lean_kernel
def _fold(lines: np.ndarray, corners: np.ndarray, starts: np.ndarray, images: np.ndarray) -> None:
    """Sum the lines [patches, kernel, values] of overlapping patches into the images that they came from."""
    images[:] = 0
    for patch in range(len(corners)):
        for line in range(len(starts)):
            start, terms = corners[patch] + starts[line], lines[patch, line]
            sums = images[start : start + len(terms)]
            for j in range(0, len(terms), LANES):
                store(sums, j, load(sums, j) + load(terms, j))
