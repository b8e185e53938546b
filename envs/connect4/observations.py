"""Converts between bitboards and observations, which always show the board from the mover's side."""

from collections.abc import Callable

import numpy as np

from ...core.types import Batch
from . import rules

ValueFunction = Callable[[np.ndarray], np.ndarray]
"""Maps boards to the value of each column for the side to move, [games, COLUMNS]."""


def observe(boards: np.ndarray, flat: bool) -> np.ndarray:
    """Return the boards as `rules.planes`, or if `flat`, as 42 values each.

    Those run row by row from the top, with 1 for the mover's stone and -1 for the opponent's.
    """
    planes = rules.planes(boards)
    return (planes[:, 0] - planes[:, 1]).view(np.int8).reshape(len(boards), -1) if flat else planes


def boards_of(observations: np.ndarray) -> np.ndarray:
    """Return the bitboards of a batch of observations, which may be flat or planes."""
    is_flat = observations.ndim == 2
    sides = np.stack([observations > 0, observations < 0], 1) if is_flat else observations[:, :2]
    return (sides.reshape(len(observations), 2, -1) @ rules.CELL_BITS.ravel()).cumsum(1)


def legal_pairs(observations: np.ndarray) -> np.ndarray:
    return rules.legal_pairs(boards_of(observations))


def mirror(batch: Batch, rng: np.random.Generator) -> Batch:
    """Reflect half of the transitions from left to right."""
    assert batch.masks is not None and batch.next_masks is not None
    size, columns = batch.masks.shape
    flipped = rng.random(size) < 0.5
    rows = np.flatnonzero(flipped)

    def reflect(array: np.ndarray) -> np.ndarray:
        grid = array.reshape(size, -1, columns).copy()
        grid[rows] = grid[rows, :, ::-1]
        return grid.reshape(array.shape)

    def opposite(actions: np.ndarray) -> np.ndarray:
        return np.where(flipped & (actions >= 0), columns - 1 - actions, actions)

    return batch._replace(
        observations=reflect(batch.observations),
        next_observations=reflect(batch.next_observations),
        masks=reflect(batch.masks),
        next_masks=reflect(batch.next_masks),
        actions=opposite(batch.actions),
        replies=None if batch.replies is None else opposite(batch.replies),
    )


def players_by_cell(board: np.ndarray) -> np.ndarray:
    """Return one board as [ROWS, COLUMNS], with 0 for an empty cell and 1 or 2 for a player's stone."""
    own, other, _ = rules.planes(board[None])[0]
    return own + 2 * other if board.item(1).bit_count() % 2 == 0 else other + 2 * own
