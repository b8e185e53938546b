"""Self-play with the defaults of `env.kind: game`, held against exhaustive search or against random play."""

import argparse
import logging
from collections.abc import Iterator
from copy import deepcopy
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from rlrun.envs.pettingzoo.make import make_game
from rlrun.training import GamePlayer, load_player, train

CONFIGS = {
    "tictactoe": {"env": {"kind": "game", "id": "pettingzoo.classic.tictactoe_v3"}},
    "boxes": Path(__file__).parents[1] / "examples" / "own_game" / "config.yaml",
    "connect_four": {"env": {"kind": "game", "id": "pettingzoo.classic.connect_four_v3"}},
}


def solved_positions(player: GamePlayer) -> Iterator[tuple[Any, dict[int, float]]]:
    """Yield every position that play can reach, with the exact, undiscounted value of each legal move."""
    solved: dict[bytes, tuple[Any, dict[int, float]]] = {}

    def value(game: Any) -> float:
        mover = game.agent_selection
        seen = game.observe(mover)
        if (key := seen["observation"].tobytes()) not in solved:
            moves = {}
            for action in np.flatnonzero(seen["action_mask"]).tolist():
                (after := deepcopy(game)).step(action)
                moves[action] = after.rewards[mover]
                if not after.terminations[mover]:
                    moves[action] += value(after) * (1 if after.agent_selection == mover else -1)
            solved[key] = seen, moves
        return max(solved[key][1].values())

    game = make_game(player.config.env, player.kind.code)
    game.reset()
    value(game)
    yield from solved.values()


def score(name: str, run: Path) -> str:
    player = load_player(run)
    if name == "connect_four":
        return f"won {player.evaluate(1_000).summary['wins']} of 1,000 games against random play"
    positions = list(solved_positions(player))
    best, kept = np.array([(max(moves.values()), moves[player.act(seen)]) for seen, moves in positions]).T
    found = f"a worse move in {(kept < best).sum()} of {len(best):,} positions"
    if name == "tictactoe":
        held = kept[best >= 0]
        return f"{found}; a losing one in {(held < 0).sum()} of the {len(held):,} that can be held"
    errors = [
        abs(player.q_values(seen)[move] - exact) for seen, moves in positions for move, exact in moves.items()
    ]
    return f"{found}; its values are off by {np.mean(errors):.3f}, and at most by {max(errors):.3f}"


def report(name: str, seed: int, overrides: list[str]) -> None:
    with TemporaryDirectory() as folder:
        seconds = train(CONFIGS[name], [f"seed={seed}", "train.threads=1", *overrides], folder).train_seconds
        print(f"{name}, seed {seed}, {seconds:.0f} s: {score(name, Path(folder))}", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--games", nargs="+", choices=CONFIGS, default=list(CONFIGS))
    parser.add_argument("--seeds", type=int, default=3, help="seeds 0 to N-1")
    parser.add_argument("overrides", nargs="*", metavar="KEY=VALUE")
    options = parser.parse_args()
    logging.getLogger("rlrun").setLevel(logging.ERROR)
    for name, seed in product(options.games, range(options.seeds)):
        report(name, seed, options.overrides)


if __name__ == "__main__":
    main()
