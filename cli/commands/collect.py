"""`rl collect`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ...core.wording import counted
from ..options import Checkpoint, Debug, Json, Stored, Trust, UseEdits, WhichPolicy
from ..terminal.output import command
from ..terminal.signals import interrupt_on_signal


def collect(
    run: Stored,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new or empty folder.")],
    episodes: Annotated[int, typer.Option(metavar="N", help="How many to record.")] = 100,
    epsilon: Annotated[
        float | None,
        typer.Option(metavar="E", help="The share of random actions. The default is eval.epsilon."),
    ] = None,
    checkpoint: WhichPolicy = Checkpoint.best,
    seed: Annotated[int, typer.Option(metavar="S", help="Chooses the episodes.")] = 0,
    trust: Trust = False,
    use_edits: UseEdits = False,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Record a policy's episodes as a Minari data set."""
    with command(json, debug, trust) as output, interrupt_on_signal() as stop:
        from ... import training

        done = training.collect(
            run,
            out,
            episodes,
            epsilon,
            checkpoint=checkpoint.value,
            seed=seed,
            use_edits=use_edits,
            stop=stop,
        )
        output.result(
            asdict(done),
            f"Recorded {counted(done.episodes, 'episode')} of {done.policy} into {done.path}: "
            f"{counted(done.steps, 'step')} at epsilon {done.epsilon:g}.",
            f"Their mean return is {done.mean_return:.6g}.",
            *([f"eval.max_steps cut {done.cut_episodes:,} of them short."] if done.cut_episodes else []),
        )
