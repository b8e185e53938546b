"""The backup of the minimax agent. It stands apart from `minimax.py`, since it needs torch."""

from collections.abc import Callable

import torch
from torch import Tensor

from ...agents.backups import Transitions, legal_values


class MaxMin:
    """Minimax over pairs, `moves * a + b`: my move a is the best one, given that the reply b is the worst."""

    def __init__(self, moves: int) -> None:
        self._moves = moves

    def __call__(
        self, batch: Transitions, next_values: Tensor, target_values: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        assert batch.next_masks is not None
        legal = batch.next_masks.view(-1, self._moves, self._moves)
        worst, replies = next_values.view(legal.shape).masked_fill(~legal, torch.inf).min(2)
        move = legal_values(worst, legal.any(2)).argmax(1, keepdim=True)
        pair = self._moves * move + replies.gather(1, move)
        return torch.zeros_like(next_values).scatter_(1, pair, 1.0), batch.rewards
