"""The change of units between a task and a network, which is saved with the network's weights."""

import math
from collections.abc import Iterator

import numpy as np

from ...core.kernels.jit import lean_kernel
from ...core.kernels.program import Call
from ...core.types import Spaces, Weights

PREFIX = "units."
"""How the names of the units begin among a network's weights."""


@lean_kernel
def _standardize(values: np.ndarray, centre: np.ndarray, gain: np.ndarray, out: np.ndarray) -> None:
    """Compute in float64, since a narrow range may lie far from 0. `values` and `out` are [rows, values]."""
    for row in range(values.shape[0]):
        for i in range(values.shape[1]):
            out[row, i] = (values[row, i] - centre[i]) * gain[i]


def rows_of(spaces: Spaces, stacks: np.ndarray) -> list[np.ndarray]:
    """Split observations [batch, *stack] into a view [batch * history, values] for each of their parts."""
    size = math.prod(spaces.shape)
    rows = np.ascontiguousarray(stacks).reshape(len(stacks) * spaces.history, size)
    if not spaces.segments:
        return [rows]
    pieces = np.split(rows, np.cumsum([part.nbytes for part in spaces.segments[:-1]]), axis=1)
    return [piece.view(part.dtype) for piece, part in zip(pieces, spaces.segments, strict=True)]


class Units:
    """A network reads (observation - centre) * gain, and its outputs times `value_scale` are Q values.

    New units change nothing, except that they bring bytes into [0, 1].
    """

    def __init__(self, spaces: Spaces) -> None:
        self._spaces = spaces
        self.conversion = _plain_conversion(spaces)
        """The centre and the gain of each value of an observation, [2, values]. It is changed in place."""
        self.centre, self.gain = self.conversion
        self.is_fitted, self.is_plain = np.array(False), np.array(True)
        """Hold `standardizes` and its opposite for programs."""
        self.scale_variable = np.ones(())
        """Holds `value_scale` for programs."""

    @property
    def standardizes(self) -> bool:
        """Whether `centre` and `gain` have been fitted to observations."""
        return bool(self.is_fitted)

    @standardizes.setter
    def standardizes(self, is_fitted: bool) -> None:
        self.is_fitted[()], self.is_plain[()] = is_fitted, not is_fitted

    @property
    def value_scale(self) -> float:
        return self.scale_variable.item()

    @value_scale.setter
    def value_scale(self, scale: float) -> None:
        self.scale_variable[()] = scale

    @property
    def converts(self) -> bool:
        """Whether observations must pass through `inputs`. Otherwise a network can read them as they are."""
        return self.standardizes or bool(self._spaces.segments)

    def inputs(self, stacks: np.ndarray) -> np.ndarray:
        """Turn stored observations [batch, *stack] into the network's float32 input."""
        out = np.empty((len(stacks), *self._spaces.unpacked.stack), np.float32)
        for arguments in self._conversions(stacks, out):
            _standardize(*arguments)
        return out

    def converting(self, stacks: np.ndarray, out: np.ndarray) -> list[Call]:
        """Return the calls that write the `inputs` of `stacks` to `out`."""
        return [Call(_standardize, *arguments) for arguments in self._conversions(stacks, out)]

    def _conversions(self, stacks: np.ndarray, out: np.ndarray) -> Iterator[tuple[np.ndarray, ...]]:
        start = 0
        for values in rows_of(self._spaces, stacks):
            own = slice(start, start := start + values.shape[1])
            yield values, self.centre[own], self.gain[own], out.reshape(len(values), len(self.gain))[:, own]

    def q_values(self, outputs: np.ndarray) -> np.ndarray:
        """Turn the network's values into Q values in the task's units."""
        return outputs if self.value_scale == 1 else outputs * np.float32(self.value_scale)

    def weights(self) -> Weights:
        """Return a copy of whatever differs from new units."""
        arrays = {"centre": self.centre.copy(), "gain": self.gain.copy()} if self.standardizes else {}
        if self.value_scale != 1:
            arrays["value_scale"] = np.array([self.value_scale])
        return {PREFIX + name: array for name, array in arrays.items()}

    def load_weights(self, weights: Weights) -> None:
        """Take the units that `weights` hold. Any that they lack go back to those of a new network."""
        self.standardizes = f"{PREFIX}gain" in weights
        if self.standardizes:
            self.centre[:], self.gain[:] = weights[f"{PREFIX}centre"], weights[f"{PREFIX}gain"]
        else:
            self.conversion[:] = _plain_conversion(self._spaces)
        self.value_scale = float(weights.get(f"{PREFIX}value_scale", [1.0])[0])


def _plain_conversion(spaces: Spaces) -> np.ndarray:
    sizes = [part.size for part in spaces.parts]
    return np.stack([np.zeros(sum(sizes)), np.repeat([part.scale for part in spaces.parts], sizes)])


def learned(weights: Weights) -> Weights:
    """Return a network's weights without its units."""
    return {name: array for name, array in weights.items() if not name.startswith(PREFIX)}
