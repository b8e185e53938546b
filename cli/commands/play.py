"""`rl play`."""

from enum import StrEnum
from typing import Annotated

import typer

from ..options import Checkpoint, Debug, Depth, Json, Nodes, Stored, Trust, WhichPolicy
from ..terminal.output import command

_NODES = 10_000


class Side(StrEnum):
    human = "human"
    agent = "agent"


def play(
    run: Stored,
    first: Annotated[
        Side | None, typer.Option(case_sensitive=False, help="Who starts. Without it, you are asked.")
    ] = None,
    depth: Depth = None,
    nodes: Nodes = None,
    checkpoint: WhichPolicy = Checkpoint.best,
    trust: Trust = False,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Play a two-player game against a policy. In Connect Four it searches 10,000 nodes by default."""
    with command(json, debug, trust) as output:
        from ...training import Player, load_player
        from ..play.connect4 import Connect4Board
        from ..play.dialogue import Dialogue
        from ..play.pettingzoo import PettingZooBoard

        player = load_player(run, checkpoint.value, depth or 0, nodes=nodes or 0)
        if isinstance(player, Player) and depth is None and nodes is None:
            player.nodes = _NODES
        board = Connect4Board(player) if isinstance(player, Player) else PettingZooBoard(player)
        game = Dialogue(board, output.for_people).play(None if first is None else first == Side.human)
        output.result(game, f"Result: {game['result']}. Moves: {game['moves'] or 'none'}.")
