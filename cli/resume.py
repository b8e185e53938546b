"""`rl resume`."""

from pathlib import Path
from typing import Annotated

import typer

from .options import Debug, Json
from .output import command
from .reports import report_training
from .watching import watching

app = typer.Typer()


@app.command()
def resume(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="A run folder.")],
    overrides: Annotated[
        list[str] | None, typer.Argument(metavar="KEY=VALUE", help="train.steps=N extends the run.")
    ] = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Continue a run exactly where its last checkpoint stands."""
    with command(json, debug) as output:
        from .. import training

        with watching(output) as hooks:
            result = training.resume(run, overrides or [], **hooks)
        report_training(output, result)
