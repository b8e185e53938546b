"""`rl eval`."""

from pathlib import Path
from typing import Annotated

import typer

from ...core.errors import InputError
from ..options import Checkpoint, Debug, Depth, Force, Json, Stored, Trust, UseEdits, WhichPolicy
from ..reports import report_evaluation
from ..terminal.output import command
from ..terminal.signals import interrupt_on_signal


def evaluate(
    run: Stored,
    checkpoint: WhichPolicy = Checkpoint.best,
    episodes: Annotated[
        int | None,
        typer.Option(metavar="N", help="How many: 100, 5 with --render, or 1 trial."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="S", help="Chooses the episodes.")] = 0,
    video: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Film the first episode, as .mp4, .webm or .gif.")
    ] = None,
    opponent: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="In a game: random, a run, file.py:Name or alphabeta:DEPTH."),
    ] = None,
    opening: Annotated[
        int | None, typer.Option(metavar="N", help="In a game: random plies that open each game.")
    ] = None,
    depth: Depth = 0,
    positions: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE", help="Connect Four: score its moves on solved positions, in a file or a folder."
        ),
    ] = None,
    trust: Trust = False,
    force: Force = False,
    json: Json = False,
    debug: Debug = False,
    overrides: Annotated[
        list[str] | None,
        typer.Argument(metavar="KEY=VALUE", help="Other env and eval keys, as env.kwargs.gravity=-5."),
    ] = None,
    render: Annotated[bool, typer.Option("--render", help="Show the episodes as they are played.")] = False,
    use_edits: UseEdits = False,
) -> None:
    """Score a policy on episodes that did not select it."""
    with command(json, debug, trust) as output, interrupt_on_signal():
        from ...engine.storage.policy_file import check_episodes
        from ...training import Player, load_player, load_policy
        from ...training.policies import score

        if episodes is not None:
            check_episodes(episodes)
        if video:
            from ...engine.storage.video import check_video

            check_video(video, force)
        accuracy, overrides = None, overrides or []
        conditions = {"overrides": overrides, "use_edits": use_edits}
        if opponent is not None or opening is not None or depth or positions:
            policy = load_player(run, checkpoint.value, depth, opponent, opening, **conditions)
            if positions:
                if not isinstance(policy, Player):
                    raise InputError(
                        f"--positions scores Connect Four, and {run} plays {policy.config.env.id}."
                    )
                accuracy = policy.accuracy(*positions)
        else:
            policy = load_policy(run, checkpoint.value, **conditions)
        if video:
            policy.record(video, seed, force=force)
        scores = score(policy, overrides, episodes, seed, render)
        report_evaluation(output, policy, scores, accuracy, seed, depth, video, overrides)
