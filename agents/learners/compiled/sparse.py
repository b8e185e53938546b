"""The first layer on sparse boolean observations, which adds a row of its weight for each true value."""

from typing import NamedTuple

import numpy as np

from ....core.kernels.jit import lean_kernel
from ....core.kernels.program import Call, only_if
from ....core.kernels.simd import LANES, load, store
from ...units.units import Units
from .layers import Source
from .tape import Tape, Tensor

_MOST_TRUE = 0.125
"""The share of true values in a batch up to which adding rows is quicker than a matrix product."""


class Booleans(NamedTuple):
    """Boolean observations as the `Source` of a first layer, which reads them in patches or whole."""

    found: np.ndarray
    """[batch, values]. Each row starts with the places of its true values."""
    counts: np.ndarray
    """[batch]: how many those are."""
    places: np.ndarray
    """[patches, inputs]: the place of each input of the layer."""
    is_sparse: np.ndarray
    is_dense: np.ndarray
    """Two variables, of which one is true for each batch."""
    dense: Source
    """The observations as floats, which only a dense batch is converted to."""

    @classmethod
    def read(
        cls,
        calls: list[Call],
        stacks: np.ndarray,
        places: np.ndarray,
        units: Units,
        dense: Source,
        conversion: list[Call],
    ) -> "Booleans":
        found, counts = np.zeros(stacks.shape, np.uint32), np.zeros(len(stacks), np.int64)
        verdict = np.zeros(2, bool)
        calls.append(Call(_find, stacks.view(np.uint8), units.conversion, found, counts, into=verdict))
        calls += only_if(verdict[1, ...], conversion)
        return cls(found, counts, places, verdict[0, ...], verdict[1, ...], dense)

    @property
    def rows(self) -> int:
        return len(self.found) * len(self.places)

    def times(self, tape: Tape, weight: Tensor, y: Tensor) -> None:
        uses = np.argsort(self.places, None, "stable")
        starts = np.searchsorted(self.places.reshape(-1)[uses], np.arange(self.found.shape[1] + 1))
        patches, inputs = (each.astype(np.uint32) for each in np.divmod(uses, self.places.shape[1]))
        true, step = (self.found, self.counts, starts.astype(np.uint32)), len(self.places)
        self.dense.times(dense := Tape({}, {}, {}), weight, y)
        tape.append(only_if(self.is_dense, dense.forward), only_if(self.is_dense, dense.backward))
        tape.append(
            only_if(
                self.is_sparse, [Call(_add_rows, *true, weight.values, inputs, 0, y.values, patches, step)]
            ),
            only_if(self.is_sparse, [Call(_add_rows, *true, y.grad, patches, step, weight.grad, inputs, 0)]),
        )


@lean_kernel
def _find(
    stacks: np.ndarray, conversion: np.ndarray, found: np.ndarray, counts: np.ndarray
) -> tuple[bool, bool]:
    """List the true values, and return whether the batch is sparse, and whether it is dense."""
    true, is_converted = 0, False
    for i in range(conversion.shape[1]):  # Weights from a task with other observations bring their units.
        is_converted |= (conversion[0, i] != 0) | (conversion[1, i] != 1)
    for b in range(len(stacks)):
        count = np.uint64(0)
        for place in range(stacks.shape[1]):  # There is no branch, since the processor could not predict it.
            found[b, count] = place
            count += np.uint64(stacks[b, place] != 0)
        counts[b] = count
        true += counts[b]
    is_dense = is_converted or true > _MOST_TRUE * stacks.size
    return not is_dense, is_dense


@lean_kernel
def _add_rows(
    found: np.ndarray,
    counts: np.ndarray,
    starts: np.ndarray,
    source: np.ndarray,
    source_rows: np.ndarray,
    source_step: int,
    out: np.ndarray,
    out_rows: np.ndarray,
    out_step: int,
) -> None:
    """Set `out` to a sum of rows of `source`, one for each use that the layer makes of a true value.

    The uses of a place are `starts[place]` up to the next start. Row numbers count from
    `b * step` for observation b, so the step is 0 for a weight, which all of them share.
    """
    out[:] = 0
    for b in range(len(found)):
        own_source, own_out = source[b * source_step :], out[b * out_step :]
        for place in found[b, : counts[b]]:
            for use in range(starts[place], starts[place + 1]):
                terms, sums = own_source[source_rows[use]], own_out[out_rows[use]]
                for j in range(0, len(sums), LANES):
                    store(sums, j, load(sums, j) + load(terms, j))
