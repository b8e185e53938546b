"""`rl eval`."""

from os.path import isdir
from pathlib import Path
from typing import Annotated

import typer

from ...core.errors import InputError
from ..options import Checkpoint, Debug, Depth, Force, Json, Nodes, Trust, UseEdits, WhichPolicy
from ..reports import report_evaluation, report_saved
from ..terminal.output import command
from ..terminal.signals import interrupt_on_signal


def evaluate(
    run: Annotated[
        Path,
        typer.Argument(metavar="RUN", help="A run folder or a policy file. With --save, folders of runs."),
    ],
    checkpoint: WhichPolicy = Checkpoint.best,
    episodes: Annotated[
        int | None,
        typer.Option(metavar="N", help="How many: 100, 5 with --render, or 1 trial."),
    ] = None,
    seed: Annotated[int, typer.Option(metavar="S", help="Chooses the episodes.")] = 0,
    video: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Film the first episode, as .mp4, .webm or .gif.")
    ] = None,
    trace: Annotated[
        Path | None,
        typer.Option(metavar="FILE.csv", help="Write each step's observation, Q values, action and reward."),
    ] = None,
    opponent: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="In a game: random, a run, file.py:Name or alphabeta:DEPTH."),
    ] = None,
    opening: Annotated[
        int | None, typer.Option(metavar="N", help="In a game: random plies that open each game.")
    ] = None,
    depth: Depth = None,
    nodes: Nodes = None,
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
    save: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Score every run below, and keep the result in each by this name."),
    ] = None,
    jobs: Annotated[
        int | None, typer.Option(metavar="N", help="With --save: runs at a time. The default is one a core.")
    ] = None,
) -> None:
    """Score a policy on episodes that did not select it."""
    folders, overrides = _split(run, overrides or [])
    depth, nodes = depth or 0, nodes or 0
    if save is not None:
        with command(json, debug, trust) as output, interrupt_on_signal():
            from ...experiments import save_scores

            for_one_run = {"--video": video, "--trace": trace, "--render": render, "--positions": positions}
            for flag, is_given in for_one_run.items():
                if is_given:
                    raise InputError(f"{flag} is for one run at a time. Leave out either it or --save.")
            results = save_scores(
                folders,
                save,
                overrides,
                checkpoint=checkpoint.value,
                episodes=episodes,
                seed=seed,
                opponent=opponent,
                opening=opening,
                depth=depth,
                nodes=nodes,
                jobs=jobs,
                use_edits=use_edits,
                force=force,
            )
            report_saved(output, folders, save, results)
        raise typer.Exit(1 if any(result.error for result in results) else 0)

    with command(json, debug, trust) as output, interrupt_on_signal():
        if len(folders) > 1 or jobs is not None or _holds_other_runs(run):
            raise InputError(
                "to score several runs, add --save NAME. `rl compare --scores NAME` then compares them. "
                "To score one run of a sweep, give its `seed=N` folder."
            )

        from ...engine.storage.policy_file import check_episodes
        from ...training import Player
        from ...training.policies import load_for_scoring, score

        if episodes is not None:
            check_episodes(episodes)
        if video:
            from ...engine.storage.video import check_video

            check_video(video, force)
        policy = load_for_scoring(
            run,
            checkpoint.value,
            overrides=overrides,
            use_edits=use_edits,
            opponent=opponent,
            opening=opening,
            depth=depth,
            nodes=nodes,
        )
        accuracy = None
        if positions:
            if not isinstance(policy, Player):
                raise InputError(f"--positions scores Connect Four, and {run} plays {policy.config.env.id}.")
            accuracy = policy.accuracy(*positions)
        if video:
            policy.record(video, seed, force=force)
        scores = score(policy, overrides, episodes, seed, render, trace, force)
        report_evaluation(output, policy, scores, accuracy, seed, video, overrides)


def _split(first: Path, arguments: list[str]) -> tuple[list[Path], list[str]]:
    """Tell further folders from overrides. A sweep's folders have `=` in their names too."""

    def is_folder(text: str) -> bool:
        return isdir(text) or "/" in text.partition("=")[0]  # noqa: PTH112 (never raises)

    overrides = [text for text in arguments if not is_folder(text)]
    return [first, *map(Path, filter(is_folder, arguments))], overrides


def _holds_other_runs(folder: Path) -> bool:
    from ...engine.storage.folder import RECORD, RunFolder

    return isdir(folder) and not RunFolder(folder).is_run() and any(folder.rglob(RECORD))  # noqa: PTH112
