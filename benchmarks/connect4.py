"""A Connect Four run's accuracy on solved positions, with and without search, and its match results."""

import argparse
from functools import partial
from pathlib import Path
from time import process_time

import numpy as np
import torch

from rlrun.envs.connect4.positions import read_positions
from rlrun.envs.connect4.puct import puct
from rlrun.envs.connect4.rules import COLUMNS, alpha_beta
from rlrun.training import load_player


def indifferent(boards: np.ndarray) -> np.ndarray:
    return np.zeros((len(boards), COLUMNS))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("run")
    parser.add_argument("positions", nargs="+", type=Path)
    parser.add_argument("--nodes", nargs="*", type=int, default=[10_000])
    options = parser.parse_args()
    torch.set_num_threads(1)
    sets = {path.stem: read_positions(path) for path in options.positions}
    players = {}
    for depth in (0, 2, 4):
        players[f"No network, depth {depth}"] = partial(alpha_beta, depth=depth)
        players[f"Network, depth {depth}"] = load_player(options.run, depth=depth).values
    for nodes in options.nodes:
        players[f"No network, {nodes:,} nodes"] = partial(puct, indifferent, nodes=nodes)
        players[f"Network, {nodes:,} nodes"] = load_player(options.run, nodes=nodes).values
    print("| Player |", " | ".join(sets), "| All | Milliseconds a move |")
    for name, player in sorted(players.items()):
        began = process_time()
        correct = [positions.correct(player(positions.boards)) for positions in sets.values()]
        each_move = 1000 * (process_time() - began) / len(together := np.concatenate(correct))
        print(f"| {name} |", *(f"{each.mean():.3f} |" for each in [*correct, together]), f"{each_move:.1f} |")
    for opponent, games in (("random", 1000), ("alphabeta:4", 400)):
        match = load_player(options.run, opponent=opponent).evaluate(games)
        results = "{wins} won, {draws} drawn, {losses} lost".format_map(match.summary)
        print(f"Against {opponent}: {results}; {(match.mean_return + 1) / 2:.1%} of the points")


if __name__ == "__main__":
    main()
