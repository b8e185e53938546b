"""The rules on bitboards, and alpha-beta over them.

`boards` is [games, 2] of int64: the stones of the side to move, and all stones. Bit 7c + r is row r, from
the bottom, of column c. Each column's seventh bit stays clear, so that no line wraps round an edge.
"""

import numpy as np

from ...core.kernels.jit import kernel

ROWS, COLUMNS = 6, 7
CELLS = ROWS * COLUMNS
ONGOING, WON, DRAWN = range(3)
"""The outcomes of a move. `WON` is a win for the player who made it."""

CELL_BITS = 1 << (7 * np.arange(COLUMNS) + np.arange(ROWS)[::-1, None])
"""Each cell's bit, as [ROWS, COLUMNS] with the top row first."""
_FULL = int(CELL_BITS.sum())
_BOTTOM = int(CELL_BITS[-1].sum())
_CENTRE_FIRST = (3, 2, 4, 1, 5, 0, 6)
_INFINITY = 100


@kernel
def landing_bit(stones: int, column: int) -> int:
    """Return the bit where a stone would land, or 0 if the column is full."""
    return (stones + _BOTTOM) & (63 << 7 * column)


@kernel
def has_four(own: int) -> bool:
    for direction in (1, 6, 7, 8):
        pairs = own & (own >> direction)
        if pairs & (pairs >> 2 * direction):
            return True
    return False


@kernel
def can_win(own: int, stones: int) -> bool:
    for column in range(COLUMNS):  # noqa: SIM110 (numba has no `any` of a generator)
        if has_four(own | landing_bit(stones, column)):
            return True
    return False


@kernel
def advance(boards: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Play a legal column in each game, in place, or nothing where it is -1. Returns the outcomes."""
    outcomes = np.full(len(boards), ONGOING)
    for game in range(len(boards)):
        if columns[game] >= 0:
            own, stones = boards[game, 0], boards[game, 1]
            bit = landing_bit(stones, columns[game])
            if not bit:
                raise ValueError("the column is full.")
            boards[game, 0], boards[game, 1] = own ^ stones, stones | bit
            outcomes[game] = WON if has_four(own | bit) else DRAWN if stones | bit == _FULL else ONGOING
    return outcomes


def legal(boards: np.ndarray) -> np.ndarray:
    """Return whether each column has room, as [games, COLUMNS]."""
    return (boards[:, 1:] & CELL_BITS[0]) == 0


@kernel
def legal_pairs(boards: np.ndarray) -> np.ndarray:
    """Return the legal pairs [games, move, reply]. A move that ends the game pairs only with itself."""
    pairs = np.zeros((len(boards), COLUMNS, COLUMNS), np.bool_)
    for game in range(len(boards)):
        own, stones = boards[game, 0], boards[game, 1]
        for move in range(COLUMNS):
            bit = landing_bit(stones, move)
            if bit:
                is_last = has_four(own | bit) or stones | bit == _FULL
                for reply in range(COLUMNS):
                    pairs[game, move, reply] = (
                        reply == move if is_last else landing_bit(stones | bit, reply) != 0
                    )
    return pairs


@kernel
def planes(boards: np.ndarray) -> np.ndarray:
    """Return [games, 3, ROWS, COLUMNS]: the mover's stones, the opponent's, and the playable cells."""
    found = np.empty((len(boards), 3, ROWS, COLUMNS), np.uint8)
    for game in range(len(boards)):
        own, stones = boards[game, 0], boards[game, 1]
        for plane, bits in enumerate((own, own ^ stones, stones + _BOTTOM)):
            for row in range(ROWS):
                for column in range(COLUMNS):
                    found[game, plane, row, column] = bits >> (7 * column + ROWS - 1 - row) & 1
    return found


@kernel
def _hash_uniform(seed: int, stones: int, column: int) -> float:
    """Hash the arguments to a uniform number in [0, 1) with SplitMix64, so there is no state to save."""
    x = np.uint64(seed) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(stones * 8 + column)
    x = (x ^ (x >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    x = (x ^ (x >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return float((x ^ (x >> np.uint64(31))) >> np.uint64(11)) / 2**53


@kernel
def best_columns(boards: np.ndarray, values: np.ndarray, seeds: np.ndarray) -> np.ndarray:
    """Return each game's legal column of the highest value. Its seed breaks ties at random."""
    columns = np.full(len(boards), -1)
    for game in range(len(boards)):
        best, stones = (-np.inf, -1.0), boards[game, 1]
        for column in range(COLUMNS):
            rank = (np.float64(values[game, column]), _hash_uniform(seeds[game], stones, column))
            if landing_bit(stones, column) and rank > best:
                best, columns[game] = rank, column
    return columns


@kernel
def open_randomly(board: np.ndarray, seed: int, fewest: int, most: int) -> int:
    """Start `board` [2] with some random plies, none of which lets the next one win. Returns how many."""
    own = stones = played = 0
    for _ in range(fewest + int(_hash_uniform(seed, 0, COLUMNS) * (most - fewest + 1))):
        chosen, best = 0, -1.0
        for column in range(COLUMNS):
            bit, draw = landing_bit(stones, column), _hash_uniform(seed, stones, column)
            if bit and draw > best and not can_win(own ^ stones, stones | bit):
                chosen, best = bit, draw
        if not chosen:
            break
        own, stones, played = own ^ stones, stones | chosen, played + 1
    board[0], board[1] = own, stones
    return played


@kernel
def _negamax(own: int, stones: int, depth: int) -> int:
    """Return the mover's value, with alpha-beta pruning. It loops, since numba caches recursion badly."""
    stack = [(own, stones, -_INFINITY, _INFINITY, 0)]
    value = 0
    while stack:
        own, stones, alpha, beta, tried = stack.pop()
        left = depth - len(stack)
        if tried:
            alpha = max(alpha, -value)
        elif left == 0 or stones == _FULL or can_win(own, stones):
            value = 0 if stones == _FULL else left
            continue
        while tried < COLUMNS and not landing_bit(stones, _CENTRE_FIRST[tried]):
            tried += 1
        if tried == COLUMNS or alpha >= beta:
            value = alpha
            continue
        stack.append((own, stones, alpha, beta, tried + 1))
        stack.append((own ^ stones, stones | landing_bit(stones, _CENTRE_FIRST[tried]), -beta, -alpha, 0))
    return value


@kernel
def alpha_beta(boards: np.ndarray, depth: int) -> np.ndarray:
    """Return the value of each move, [games, COLUMNS], by a search of `depth` plies.

    A forced win is positive and a forced loss negative, and either is larger if it comes sooner. There is no
    heuristic, so every other move is 0, and a depth of 0 plays at random.
    """
    values = np.zeros((len(boards), COLUMNS), np.float32)
    for game in range(len(boards)):
        own, stones = boards[game, 0], boards[game, 1]
        for column in range(COLUMNS):
            bit = landing_bit(stones, column)
            if bit and depth:
                wins = has_four(own | bit)
                values[game, column] = depth if wins else -_negamax(own ^ stones, stones | bit, depth - 1)
    return values
