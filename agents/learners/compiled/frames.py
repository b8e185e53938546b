"""The compiled twin of `ConvEncoder.prepare`: from stacks of frames to a convolution's input."""

import math

import numpy as np

from ....core.config.network import ImageNetwork
from ....core.kernels.jit import lean_kernel
from ....core.kernels.program import Call, only_if
from ....core.kernels.simd import aligned
from ...networks.images import DIFFERENCE_GAIN
from ...networks.layout import NORM_EPS
from ...units.units import Units
from .layers import standardize

_BLOCK = 2**15
"""How many squares of bytes an int32 can sum."""


def prepare(
    network: ImageNetwork, units: Units, stacks: np.ndarray, scale: float, frames: np.ndarray
) -> list[Call]:
    """Return the calls that write `stacks` to `frames` [batch, history, values].

    Bytes in plain units, which only `scale` changes, take one pass in place of three.
    """
    rows = frames.reshape(len(frames), -1)
    calls = units.converting(stacks, rows)
    if network.standardize:
        calls.append(Call(standardize, rows, aligned((len(rows),))))
    if network.frame_differences:
        calls.append(Call(_differences, frames))
    if stacks.dtype != np.uint8:
        return calls
    options = scale, network.standardize, network.frame_differences
    one_pass = Call(_prepare_bytes, stacks.reshape(rows.shape), *options, frames)
    return only_if(units.is_fitted, calls) + only_if(units.is_plain, [one_pass])


@lean_kernel
def _differences(frames: np.ndarray) -> None:
    for b in range(len(frames)):
        for t in range(frames.shape[1] - 1):
            earlier, later = frames[b, t], frames[b, t + 1]
            for i in range(len(earlier)):
                earlier[i] = (later[i] - earlier[i]) * np.float32(DIFFERENCE_GAIN)


@lean_kernel
def _prepare_bytes(
    stacks: np.ndarray, scale: float, standardizes: bool, subtracts: bool, frames: np.ndarray
) -> None:
    _, history, size = frames.shape
    for b in range(len(stacks)):
        stack, mean, factor = stacks[b], 0.0, scale
        if standardizes:
            mean, variance = _moments(stack)
            factor /= math.sqrt(variance * scale**2 + NORM_EPS)
        for t in range(history):
            frame, out = stack[t * size : (t + 1) * size], frames[b, t]
            if subtracts and t < history - 1:
                later, gain = stack[(t + 1) * size : (t + 2) * size], np.float32(factor * DIFFERENCE_GAIN)
                for i in range(size):
                    out[i] = (np.float32(later[i]) - np.float32(frame[i])) * gain
            else:
                for i in range(size):
                    out[i] = (np.float32(frame[i]) - np.float32(mean)) * np.float32(factor)


@lean_kernel
def _moments(values: np.ndarray) -> tuple[float, float]:
    """Return the mean and the variance of bytes, from exact sums."""
    total = squares = 0
    for start in range(0, len(values), _BLOCK):
        block = values[start : start + _BLOCK]
        block_total = block_squares = np.int32(0)
        for i in range(len(block)):  # Each cast keeps the sums narrow, so that more fit in a vector.
            value = np.int32(block[i])
            block_total = np.int32(block_total + value)
            block_squares = np.int32(block_squares + np.int32(value * value))
        total, squares = total + int(block_total), squares + int(block_squares)
    mean = total / len(values)
    return mean, squares / len(values) - mean**2
