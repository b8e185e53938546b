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
    table: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the tables for a paper, as .md or .tex.")
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the learning curves, as .png, .svg or .pdf.")
    ] = None,
    intervals: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw each group's aggregate scores, with intervals.")
    ] = None,
    profiles: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Draw the share of runs that beat each score.")
    ] = None,
    width: Annotated[
        float, typer.Option(metavar="INCHES", help="The figures' width. A paper's column has about 3.25.")
    ] = 6.5,
    label: Annotated[
        list[str] | None,
        typer.Option(metavar="GROUP=LABEL", help="Rename a group or a task. Repeat it for more."),
    ] = None,
    scores: Annotated[
        str | None, typer.Option(metavar="NAME", help="Compare by the results that rl eval --save kept.")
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
            metavar="TASK=POOR,GOOD", help="The scores that normalise to 0 and 1. Repeat it for more."
        ),
    ] = None,
    checkpoint: Annotated[
        Checkpoint | None,
        typer.Option(case_sensitive=False, help="Which policy's score counts. The default is last."),
    ] = None,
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
        from ...experiments.analysis.labels import parse_labels
        from ...experiments.analysis.scoring import parse_references
        from ...experiments.analysis.tables.build import as_lines

        found = comparison.compare(
            folders,
            checkpoint=checkpoint and checkpoint.value,
            scores=scores,
            metric=metric,
            lower_is_better=lower_is_better,
            auc=auc,
            target=target,
            baseline=baseline,
            references=parse_references(reference or []),
            labels=parse_labels(label or []),
            csv=csv,
            table=table,
            plot=plot,
            intervals=intervals,
            profiles=profiles,
            width=width,
            force=force,
        )
        files = {"csv": csv, "table": table, "plot": plot, "intervals": intervals, "profiles": profiles}
        written = [f"Wrote {path}." for path in files.values() if path]
        output.result(asdict(found) | files, *as_lines(found), *written)
