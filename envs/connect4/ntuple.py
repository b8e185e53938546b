"""An encoder for a board: an n-tuple network (Lucas 2008) whose tables hold vectors.

The n-tuples are all straight lines of four cells. A line's pattern selects one learned vector for each of
its cells, and a cell's features are the ReLU of the sum over its lines. Parallel lines share a table, so
what is learned in one place holds everywhere, and it all takes only additions.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from ...agents.networks.encoders import Encoder
from ...agents.networks.layout import fan_in_uniform
from ...core.kernels.jit import kernel
from ...core.types import Spaces
from .lines_section import LinesNetwork

LENGTH = 4
DIRECTIONS = ((0, 1), (1, 0), (1, 1), (1, -1))


class LinesEncoder(Encoder):
    """The n-tuple encoder. It reads [planes, rows, columns], with at most one plane set in each cell."""

    def __init__(self, network: LinesNetwork, spaces: Spaces, rng: np.random.Generator) -> None:
        planes, rows, columns = spaces.shape
        super().__init__(rows * columns * network.features)
        patterns = (planes + 1) ** LENGTH
        directions, self._cells = all_lines(rows, columns)
        self._first_rows = directions * patterns
        shape = (len(DIRECTIONS) * patterns, LENGTH, network.features)
        self.table = nn.Parameter(torch.tensor(fan_in_uniform(shape, 100, rng)))
        self.bias = nn.Parameter(torch.zeros(rows * columns, network.features))
        self.plain = PlainLines(planes, rows * columns, self._cells, self._first_rows)

    def prepare(self, stacks: Tensor, scale: float) -> Tensor:
        """Find the row of the table that each line's pattern selects, as [batch, lines]."""
        boards = stacks.flatten(2)
        if not _takes_kernels(boards):
            return self.plain.rows(boards)
        return torch.from_numpy(_rows(boards.contiguous().numpy(), self._cells, self._first_rows))

    def forward(self, x: Tensor) -> Tensor:
        if not _takes_kernels(x):
            return self.plain.features(self.table, self.bias, x)
        features: Any = _Features.apply(self.table, self.bias, x, self._cells)
        return features


def _takes_kernels(x: Tensor) -> bool:
    """Whether to use the numba kernels, which are much faster, but need the CPU and cannot be exported."""
    return x.is_cpu and not torch.compiler.is_exporting()


def all_lines(rows: int, columns: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each line's direction [lines] and its cells [lines, LENGTH], which are numbered row by row."""
    lines = [
        (direction, [(row + i * down) * columns + column + i * across for i in range(LENGTH)])
        for direction, (down, across) in enumerate(DIRECTIONS)
        for row in range(rows - (LENGTH - 1) * down)
        for column in range(columns)
        if 0 <= column + (LENGTH - 1) * across < columns
    ]
    directions, cells = zip(*lines, strict=True)
    return np.array(directions), np.array(cells)


class PlainLines(nn.Module):
    """The encoder's two steps in plain torch, with constants that follow the network to its device."""

    def __init__(self, planes: int, size: int, cells: np.ndarray, first_rows: np.ndarray) -> None:
        super().__init__()

        def constant(values: np.ndarray) -> Tensor:
            return nn.Buffer(torch.tensor(values), persistent=False)

        self.cells, self.first_rows = constant(cells), constant(first_rows)
        self.states = constant(np.arange(1, planes + 1)[:, None])
        self.powers = constant((planes + 1) ** np.arange(LENGTH - 1, -1, -1))
        self.to_cells = constant((np.arange(size)[:, None] == cells.ravel()).astype(np.float32))

    def rows(self, boards: Tensor) -> Tensor:
        """Map boards [batch, planes, cells] to the table's rows [batch, lines].

        A cell's state is the number of its plane, or 0 if it is empty. A line's states are the digits of its
        pattern, which counts from the first row of its direction's table.
        """
        states = ((boards != 0) * self.states).amax(1)
        return (states[:, self.cells] * self.powers).sum(2) + self.first_rows

    def features(self, table: Tensor, bias: Tensor, rows: Tensor) -> Tensor:
        """Map the table's rows [batch, lines] to features [batch, cells * features]."""
        # Most lines share a few rows, for which the gradient of `table[rows]` is slow on CUDA.
        vectors = F.embedding(rows, table.flatten(1)).unflatten(2, table.shape[1:]).flatten(1, 2)
        # A product sums in a fixed order, which a scatter to repeated indices does not on a GPU or in ONNX.
        return (self.to_cells @ vectors + bias).relu().flatten(1)


class _Features(torch.autograd.Function):
    """`PlainLines.features` and its gradient, in numba kernels."""

    @staticmethod
    def forward(ctx: Any, table: Tensor, bias: Tensor, rows: Tensor, cells: np.ndarray) -> Tensor:
        features = torch.empty(len(rows), bias.numel())
        by_cell = features.view(-1, *bias.shape).numpy()
        _forward(table.detach().numpy(), bias.detach().numpy(), rows.numpy(), cells, by_cell)
        ctx.save_for_backward(table, bias, rows, features)
        ctx.cells = cells
        return features

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, None, None]:
        table, bias, rows, features = ctx.saved_tensors
        grad_table, grad_bias = torch.zeros_like(table), torch.zeros_like(bias)
        features, grad_features = features.detach().numpy(), gradients[0].contiguous().numpy()
        _backward(grad_table.numpy(), grad_bias.numpy(), rows.numpy(), ctx.cells, features, grad_features)
        return grad_table, grad_bias, None, None


@kernel
def _rows(boards: np.ndarray, cells: np.ndarray, first_rows: np.ndarray) -> np.ndarray:
    """Compute `PlainLines.rows`."""
    batch, planes, size = boards.shape
    rows, states = np.empty((batch, len(cells)), np.int64), np.empty(size, np.int64)
    for b in range(batch):
        states[:] = 0
        for plane in range(planes):
            for cell in range(size):
                states[cell] = plane + 1 if boards[b, plane, cell] else states[cell]
        for line in range(len(cells)):
            pattern = 0
            for i in range(LENGTH):
                pattern = pattern * (planes + 1) + states[cells[line, i]]
            rows[b, line] = first_rows[line] + pattern
    return rows


@kernel
def _forward(
    table: np.ndarray, bias: np.ndarray, rows: np.ndarray, cells: np.ndarray, out: np.ndarray
) -> None:
    """Write `PlainLines.features` into `out` [batch, cells, features], one board at a time."""
    first = bias.reshape(-1)
    for b in range(len(rows)):
        flat = out[b].reshape(-1)
        for i in range(len(flat)):
            flat[i] = first[i]
        for line in range(len(cells)):
            for i in range(LENGTH):
                # numba spends no check for negative values on an unsigned index.
                row, cell = np.uint64(rows[b, line]), np.uint64(cells[line, i])
                for feature in range(table.shape[2]):
                    out[b, cell, feature] += table[row, i, feature]
        for i in range(len(flat)):
            flat[i] = np.float32(0) if flat[i] < 0 else flat[i]


@kernel
def _backward(
    grad_table: np.ndarray,
    grad_bias: np.ndarray,
    rows: np.ndarray,
    cells: np.ndarray,
    features: np.ndarray,
    grad_features: np.ndarray,
) -> None:
    """Add to `grad_table` and `grad_bias`. `features` and its gradient are [batch, cells * features]."""
    grad_sums = np.empty_like(grad_bias)
    flat, total = grad_sums.reshape(-1), grad_bias.reshape(-1)
    for b in range(len(rows)):
        for i in range(len(flat)):
            flat[i] = grad_features[b, i] * np.float32(features[b, i] > 0)
            total[i] += flat[i]
        for line in range(len(cells)):
            for i in range(LENGTH):
                row, cell = np.uint64(rows[b, line]), np.uint64(cells[line, i])
                for feature in range(grad_table.shape[2]):
                    grad_table[row, i, feature] += grad_sums[cell, feature]
