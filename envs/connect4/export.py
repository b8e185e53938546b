"""What Connect Four adds to an exported policy: minimax's worst reply, and positions to check it on."""

import numpy as np
import torch
from torch import Tensor, nn

from . import rules
from .ntuple import LENGTH, all_lines
from .observations import observe
from .rules import CELLS, COLUMNS, ROWS


class WorstReplyModule(nn.Module):
    """`minimax.WorstReply` and the rules that it needs, in torch operators that export.

    `pair_values` maps observations to [batch, move * reply]. This module maps them to [batch, move], where
    a move is worth what it gets against the best legal reply, and a full column is worth -1.
    """

    def __init__(self, pair_values: nn.Module) -> None:
        super().__init__()
        self.pair_values = pair_values

    def forward(self, observations: Tensor) -> Tensor:
        own, stones = _stones(observations)
        heights = stones.reshape(-1, ROWS, COLUMNS).sum(1)
        same_column = torch.eye(COLUMNS)
        has_room = heights.unsqueeze(1) + same_column < ROWS
        ends = _ends_the_game(own, heights).unsqueeze(2)
        # A move that ends the game has no reply, and is paired with itself.
        legal = (ends & (same_column > 0)) | (~ends & has_room)
        values = self.pair_values(observations).reshape(-1, COLUMNS, COLUMNS)
        return torch.where(heights < ROWS, torch.where(legal, values, torch.inf).amin(2), -1.0)


def _stones(observations: Tensor) -> tuple[Tensor, Tensor]:
    """Return the mover's stones and both players' stones, each as [batch, cells] of 0 or 1."""
    if observations.ndim == 2:
        return observations.relu(), observations.abs()
    planes = observations.flatten(2)
    return planes[:, 0], planes[:, 0] + planes[:, 1]


def _ends_the_game(own: Tensor, heights: Tensor) -> Tensor:
    """Return whether each move [batch, move] completes a line of the mover's, or fills the board."""
    cells = all_lines(ROWS, COLUMNS)[1]
    in_line = torch.tensor((cells[:, :, None] == np.arange(CELLS)).sum(1, dtype=np.float32))
    has_three = (own @ in_line.T == LENGTH - 1).float()
    completes = (has_three @ in_line).reshape(-1, ROWS, COLUMNS)
    stones_below = torch.arange(ROWS - 1.0, -1.0, -1.0).unsqueeze(1)
    lands = (heights.unsqueeze(1) == stones_below).float()
    return ((completes * lands).sum(1) > 0) | (heights.sum(1, keepdim=True) == CELLS - 1)


def sample_positions(count: int, flat: bool, rng: np.random.Generator) -> np.ndarray:
    """Return observations from all stages of the game. In some of them, the mover can win at once."""
    boards = np.zeros((count, 2), np.int64)
    for board, plies in zip(boards, np.linspace(0, CELLS - 4, count, dtype=int).tolist(), strict=True):
        rules.open_randomly(board, int(rng.integers(2**31)), plies, plies)
    for _ in range(3):  # An opening leaves no immediate win, so a few unrestricted moves follow it.
        after = boards.copy()
        outcomes = rules.advance(after, (rng.random((count, COLUMNS)) + rules.legal(boards)).argmax(1))
        boards = np.where((outcomes == rules.ONGOING)[:, None], after, boards)
    return observe(boards, flat)
