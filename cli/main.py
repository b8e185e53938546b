"""The commands. Each imports the library only when it runs, so that `rl --help` is instant."""

import gc
import sys
from contextlib import suppress
from enum import StrEnum
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

from ..core import global_random
from ..core.errors import InputError, RunError
from .commands.arena import arena
from .commands.check import check
from .commands.collect import collect
from .commands.compare import compare
from .commands.export import export
from .commands.resume import resume
from .commands.runs import runs
from .commands.sweep import sweep
from .options import (
    Checkpoint,
    ClusterAddress,
    ConfigArgument,
    Debug,
    Json,
    Out,
    Overrides,
    Stored,
    UseEdits,
    WhichPolicy,
    with_cluster,
)
from .reports import report_evaluation, report_training
from .terminal.output import Output, cannot_write, command, notify, reserving_stdout
from .terminal.watching import watching

app = typer.Typer(
    help="Train, evaluate and compare DQN variants from a YAML file.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Side(StrEnum):
    human = "human"
    agent = "agent"


Depth = Annotated[
    int, typer.Option(metavar="N", help="Connect Four: plies to search ahead. 0 is the network alone.")
]


def _show_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print(f"rlrun {version('rlrun')}", flush=True)
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def train(
    config: ConfigArgument,
    overrides: Overrides = None,
    out: Out = None,
    json: Json = False,
    debug: Debug = False,
    cluster: ClusterAddress = None,
) -> None:
    """Train a config, and log it to TensorBoard."""
    with command(json, debug) as output:
        from .. import training

        with watching(output) as hooks:
            result = training.train(config, with_cluster(overrides, cluster), out, **hooks)
        report_training(output, result)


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
    with command(json, debug) as output:
        from ..training import Player, load_player, load_policy
        from ..training.policies.load import score
        from ..training.run_dir.policy_file import check_episodes

        if episodes is not None:
            check_episodes(episodes)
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
            policy.record(video, seed)
        scores = score(policy, overrides, episodes, seed, render)
        report_evaluation(output, policy, scores, accuracy, seed, depth, video, overrides)


def play(
    run: Stored,
    first: Annotated[
        Side | None, typer.Option(case_sensitive=False, help="Who starts. Without it, you are asked.")
    ] = None,
    depth: Depth = 0,
    checkpoint: WhichPolicy = Checkpoint.best,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Play a two-player game against a policy."""
    with command(json, debug) as output:
        from ..training import Player, load_player
        from .connect4.play import TerminalGame
        from .game.play import TextGame

        player, stream = load_player(run, checkpoint.value, depth), output.for_people
        terminal = TerminalGame(player, stream) if isinstance(player, Player) else TextGame(player, stream)
        game = terminal.play(None if first is None else first == Side.human)
        output.result(game, f"Result: {game['result']}. Moves: {game['moves'] or 'none'}.")


def presets(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The preset to print.")] = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """List the presets, or print one."""
    with command(json, debug) as output:
        from ..core.config.presets import preset_text, presets

        if name is None:
            described = presets()
            width = max(map(len, described))
            output.result(
                {"presets": described}, *(f"{name:{width}}  {text}" for name, text in described.items())
            )
        else:
            text = preset_text(name)
            output.result({"name": name, "yaml": text}, text.rstrip())


def schema(json: Json = False, debug: Debug = False) -> None:
    """Print the JSON Schema of a config, for an editor to check and complete keys with."""
    with command(json, debug) as output:
        from ..core.config.json_schema import json_schema

        found = json_schema()
        output.result(found, dumps(found, indent=2))


for function in (
    train,
    evaluate,
    resume,
    sweep,
    runs,
    compare,
    export,
    collect,
    play,
    arena,
    check,
    presets,
    schema,
):
    app.command("eval" if function is evaluate else None)(function)


def main() -> None:
    gc.set_threshold(100_000)  # At the default of 700, imports keep searching in vain for cycles.
    global_random.claim()
    with reserving_stdout():
        try:
            app(prog_name="rl")
        except SystemExit as end:
            # Typer reports a wrong argument itself, before any command runs, and exits while handling it.
            usage_error = getattr(end.__context__, "format_message", None)
            if usage_error and "--json" in sys.argv:
                with suppress(RunError):
                    Output(sys.stdout, as_json=True).result({"error": usage_error(), "exit_code": end.code})
            raise
        except OSError as error:  # The help and the version are printed outside any command.
            notify(f"error: {cannot_write(error)}")
            sys.exit(1)
