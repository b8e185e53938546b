"""`rl arena`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from ..options import Checkpoint, Debug, Json, Trust, WhichPolicy
from ..terminal.output import command, notify

if TYPE_CHECKING:
    from ...training import League, Match


def arena(
    players: Annotated[
        list[str],
        typer.Argument(
            metavar="PLAYER", help="A run, a policy file, random, alphabeta:DEPTH or file.py:Name."
        ),
    ],
    games: Annotated[int, typer.Option(metavar="N", help="For each pair, half from either seat.")] = 100,
    opening: Annotated[
        int | None, typer.Option(metavar="N", help="Random plies that open each game. The default is 2.")
    ] = None,
    checkpoint: WhichPolicy = Checkpoint.best,
    seed: Annotated[int, typer.Option(metavar="S", help="Chooses the games.")] = 0,
    game: Annotated[
        str | None,
        typer.Option(metavar="CONFIG", help="The game. The default is the first run's, or Connect Four."),
    ] = None,
    trust: Trust = False,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Play each pair of players at a two-player game, and give their Elo ratings."""
    with command(json, debug, trust) as output:
        from ... import training

        league = training.arena(
            players, games, opening=opening, checkpoint=checkpoint.value, seed=seed, game=game, on_match=_show
        )
        output.result(asdict(league), *_table(league))


def _show(match: "Match") -> None:
    line = "{player} against {opponent}: {wins} won, {draws} drawn, {losses} lost".format_map(asdict(match))
    notify(f"{line}; env.max_steps cut {match.cut_games}" if match.cut_games else line)


def _table(league: "League") -> list[str]:
    width = max(len("player"), *(len(each.name) for each in league.players))
    rows: list[tuple[object, ...]] = [("player", "Elo", "95% interval", "won", "drawn", "lost")]
    for each in league.players:
        rating, low, high = map(round, (each.rating, each.low, each.high))
        rows.append((each.name, rating, f"{low} to {high}", each.wins, each.draws, each.losses))
    return [
        f"{league.game}: {league.games:,} games a pair, each after {league.opening} random plies.",
        *("{:{width}}  {:>6}  {:>14}  {:>6}  {:>6}  {:>6}".format(*row, width=width) for row in rows),
    ]
