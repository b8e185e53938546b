"""`rl compare`."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from ..options import Checkpoint, Debug, Force, Json
from ..terminal.output import command
from ..terminal.signals import interrupt_on_signal


def compare(
    folders: Annotated[
        list[Path],
        typer.Argument(
            metavar="DIR", help="Runs, folders that hold runs, or TensorBoard folders of other tools."
        ),
    ],
    csv: Annotated[Path | None, typer.Option(metavar="FILE", help="Write the table, as .csv.")] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the learning curves, as .png, .svg or .pdf.")
    ] = None,
    target: Annotated[
        float | None, typer.Option(metavar="R", help="Add the steps and the seconds to this score.")
    ] = None,
    baseline: Annotated[
        str | None, typer.Option(metavar="NAME", help="The group that the others are held against.")
    ] = None,
    reference: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ENV=POOR,GOOD", help="The scores that normalise to 0 and 1. Repeat it for more."
        ),
    ] = None,
    checkpoint: Annotated[
        Checkpoint,
        typer.Option(case_sensitive=False, help="Which policy's score counts."),
    ] = Checkpoint.last,
    metric: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Compare by this logged measure, such as success_rate."),
    ] = None,
    lower_is_better: Annotated[
        bool, typer.Option("--lower-is-better", help="For a measure such as a loss or a cost.")
    ] = False,
    auc: Annotated[
        bool, typer.Option("--auc", help="Score a run by the area under its curve, and not by its end.")
    ] = False,
    force: Force = False,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Compare groups of runs over their seeds, with confidence intervals."""
    with command(json, debug) as output, interrupt_on_signal():
        from ...experiments.analysis import api as comparison
        from ...experiments.analysis import scoring, table

        found = comparison.compare(
            folders,
            checkpoint=checkpoint.value,
            metric=metric,
            lower_is_better=lower_is_better,
            auc=auc,
            target=target,
            baseline=baseline,
            references=scoring.parse_references(reference or []),
            csv=csv,
            plot=plot,
            force=force,
        )
        written = [f"The {what} is in {path}." for what, path in (("table", csv), ("plot", plot)) if path]
        output.result(asdict(found) | {"csv": csv, "plot": plot}, *table.as_lines(found), *written)
