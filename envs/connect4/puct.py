"""A best-first search that spends a budget of nodes where the network expects the game to go.

It is PUCT (Silver et al. 2017) on a graph of distinct positions, with a softmax of the Q values as the prior.
Bounds on each position's exact score cut off the moves that cannot matter (Winands et al. 2008, "Monte-Carlo
Tree Search Solver"). A score is 0 for a draw, and for a win 1 more than the cells that are then empty.
"""

from typing import Any

import numpy as np

from ...core.kernels.jit import kernel
from .observations import ValueFunction
from .rules import CELLS, COLUMNS, can_win, has_four, landing_bit

MAX_NODES = 1_000_000
_BATCH = 256
"""The most positions that the network values at once. More would be faster, but less well chosen."""
_TEMPERATURE, _EXPLORATION, _CAUTION = 0.15, 1.0, 0.2
"""These were tuned on 500 random positions, of which none is in the public sets."""
_FULL_COLUMN, _UNSEEN = -2 * CELLS, -1
"""The bounds of a column without room, which are below any score, and the child of a move never followed."""

_NODE = np.dtype(
    [
        ("own", np.int64),
        ("stones", np.int64),
        ("empty", np.int32),
        ("estimate", np.float32),  # The network's own value, without the search
        ("value", np.float32),
        ("low", np.int32),
        ("high", np.int32),
        ("children", np.int32, COLUMNS),
        ("visits", np.int32, COLUMNS),
        ("priors", np.float32, COLUMNS),
        ("values", np.float32, COLUMNS),
        ("lows", np.int8, COLUMNS),
        ("highs", np.int8, COLUMNS),
    ],
    align=True,
)
"""A position, with what is known of it and of each move. All is from the side of the player to move."""
_Nodes = Any
"""An array of `_NODE` records, whose fields a kernel reads as attributes."""


def puct(player: ValueFunction, boards: np.ndarray, nodes: int) -> np.ndarray:
    """Return the mover's values [games, COLUMNS]. `player` values at most `nodes` positions of each game.

    A full column has -inf. A proven win or loss exceeds 1 in size, and by more if it comes sooner.
    """
    found = [_one_game(player, own, stones, nodes) for own, stones in boards.tolist()]
    return np.reshape(found, (-1, COLUMNS))


def _one_game(player: ValueFunction, own: int, stones: int, budget: int) -> np.ndarray:
    """Search one position. Of the `count` nodes so far, the network has valued the first `known`."""
    nodes, table = np.empty(budget, _NODE), np.full(2 * budget + 1, _UNSEEN, np.int32)
    paths, boards = np.empty((_BATCH, CELLS + 1), np.int32), np.array([[own, stones]] * _BATCH)
    _add(nodes, 0, own, stones, CELLS - stones.bit_count())
    paths[0, :2] = 0, _UNSEEN  # The first path holds only the root.
    known, count, descents = 0, 1, 1
    while True:
        q_values = player(boards[: count - known]) if count > known else np.empty((0, COLUMNS))
        _back_up(nodes, known, q_values.astype(np.float32).clip(-1, 1), paths[:descents])
        if count == budget or _is_solved(nodes[0]["low"], nodes[0]["high"]):
            return _results(nodes[0])
        known, descents = count, min(1 + count // 8, _BATCH, budget - count)
        count = _descend(nodes, count, table, paths[:descents], boards)


def _results(root: np.void) -> np.ndarray:
    """Return the root's values. A move with few visits is marked down, since luck may have raised it."""
    lows, highs = root["lows"], root["highs"]
    values = np.clip(root["values"] - _CAUTION / np.sqrt(1 + root["visits"]), np.sign(lows), np.sign(highs))
    conditions = [highs == _FULL_COLUMN, lows > 0, highs < 0]
    return np.select(conditions, [-np.inf, 1 + lows / 100, highs / 100 - 1], values)


@kernel
def _is_solved(low: int, high: int) -> bool:
    return low > 0 or high < 0 or low == high


@kernel
def _add(nodes: _Nodes, index: int, own: int, stones: int, empty: int) -> None:
    """Start a node, with the bounds that the next two plies give."""
    node = nodes[index]
    node.own, node.stones, node.empty = own, stones, empty
    for column in range(COLUMNS):
        bit = landing_bit(stones, column)
        if not bit:
            low = high = _FULL_COLUMN
        elif has_four(own | bit):
            low = high = empty
        elif can_win(own ^ stones, stones | bit):
            low = high = 1 - empty
        else:
            low, high = min(3 - empty, 0), max(empty - 2, 0)
        node.children[column], node.visits[column] = _UNSEEN, 0
        node.lows[column], node.highs[column] = low, high


@kernel
def _choose(nodes: _Nodes, index: int) -> int:
    """Return the most promising of the moves that could still improve on the node's proven result."""
    node, chosen, best = nodes[index], -1, -np.inf
    weight = _EXPLORATION * np.sqrt(1.0 + node.visits.sum())
    for column in range(COLUMNS):
        if node.highs[column] >= 0 and not (node.highs[column] == 0 and node.low == 0):
            merit = node.values[column] + weight * node.priors[column] / (1 + node.visits[column])
            if merit > best:
                chosen, best = column, merit
    return chosen


@kernel
def _slot(nodes: _Nodes, table: np.ndarray, key: int) -> int:
    """Return a position's place in a hash table of nodes. Its key is the sum of its two bitboards."""
    slot = key % 1_000_000_007 * 48_271 % len(table)
    while table[slot] != _UNSEEN and nodes[table[slot]].own + nodes[table[slot]].stones != key:
        slot = (slot + 1) % len(table)
    return slot


@kernel
def _descend(nodes: _Nodes, count: int, table: np.ndarray, paths: np.ndarray, boards: np.ndarray) -> int:
    """Follow each path to a new or a solved position. Put the new into `boards`, and count all nodes."""
    known = count
    for path in paths:
        index = length = 0
        while index < known and not _is_solved(nodes[index].low, nodes[index].high):
            node, column = nodes[index], _choose(nodes, index)
            node.visits[column] += 1
            # Until it is backed up, the visit counts as a loss, which sends the next paths elsewhere.
            node.values[column] -= (1 + node.values[column]) / (1 + node.visits[column])
            if node.children[column] == _UNSEEN:
                own, stones = node.own ^ node.stones, node.stones | landing_bit(node.stones, column)
                slot = _slot(nodes, table, own + stones)
                if table[slot] == _UNSEEN:
                    _add(nodes, count, own, stones, node.empty - 1)
                    table[slot], boards[count - known, 0], boards[count - known, 1] = count, own, stones
                    count += 1
                node.children[column] = table[slot]
            path[length], index, length = index, node.children[column], length + 1
        path[length] = _UNSEEN
    return count


@kernel
def _back_up(nodes: _Nodes, first: int, q_values: np.ndarray, paths: np.ndarray) -> None:
    """Give the new nodes their Q values, and update the nodes on each path from its end to the root."""
    for new in range(len(q_values)):
        node, total = nodes[first + new], 0.0
        node.estimate = -1
        for column in range(COLUMNS):
            is_open = node.highs[column] >= 0
            node.values[column] = q_values[new, column]
            node.priors[column] = np.exp(q_values[new, column] / _TEMPERATURE) * is_open
            node.estimate = max(node.estimate, q_values[new, column] if is_open else -1)
            total += node.priors[column]
        for column in range(COLUMNS):
            node.priors[column] /= max(total, 1e-30)
        _update(nodes, first + new)
    for path in paths:
        for place in range(np.argmax(path == _UNSEEN) - 1, -1, -1):
            _update(nodes, path[place])


@kernel
def _update(nodes: _Nodes, index: int) -> None:
    """Take the children's bounds, and the mean of their values by visits. A lost move does not count."""
    node = nodes[index]
    total, weight, low, high = node.estimate, 1, _FULL_COLUMN, _FULL_COLUMN
    for column in range(COLUMNS):
        if node.children[column] != _UNSEEN:
            child = nodes[node.children[column]]
            node.values[column], node.lows[column], node.highs[column] = -child.value, -child.high, -child.low
        low, high = max(low, node.lows[column]), max(high, node.highs[column])
        if node.highs[column] >= 0:
            total, weight = total + node.visits[column] * node.values[column], weight + node.visits[column]
    node.low, node.high = low, high
    node.value = min(max(total / weight, np.sign(low)), np.sign(high))
