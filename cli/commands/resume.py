"""`rl resume`."""

from pathlib import Path
from typing import Annotated

import typer

from ...core.errors import InputError
from ..options import ClusterAddress, Debug, Jobs, Json, Trust, UseEdits, with_cluster
from ..reports import report_sweep, report_training
from ..terminal.output import command
from ..terminal.watching import watching


def resume(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a run or of a sweep.")],
    overrides: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="KEY=VALUE", help="As train.steps=N to extend it, or agent.lr=1e-4 from here on."
        ),
    ] = None,
    jobs: Jobs = None,
    cluster: ClusterAddress = None,
    trust: Trust = False,
    json: Json = False,
    debug: Debug = False,
    use_edits: UseEdits = False,
    seeds: Annotated[
        int | None, typer.Option(metavar="N", help="Grow a sweep to N runs of each config.")
    ] = None,
) -> None:
    """Continue a run exactly where its last checkpoint stands, or finish what is left of a sweep."""
    failed = []
    with command(json, debug, trust) as output:
        from ... import experiments, training

        if experiments.is_sweep(run):
            if use_edits:
                raise InputError("--use-edits is for one run. Give it that run's folder within the sweep.")
            with watching(output, is_sweep=True) as hooks:
                swept = experiments.resume_sweep(
                    run, overrides or [], seeds=seeds, jobs=jobs, cluster=cluster, **hooks
                )
            report_sweep(output, swept, debug)
            failed = swept.failed
        elif (seeds, jobs) != (None, None):
            raise InputError(f"--seeds and --jobs are for sweeps, and {run} holds none.")
        else:
            with watching(output) as hooks:
                result = training.resume(run, with_cluster(overrides, cluster), use_edits=use_edits, **hooks)
            report_training(output, result)
    if failed:
        raise typer.Exit(1)
