"""`rl sweep`."""

from typing import Annotated

import typer

from ..options import ClusterAddress, ConfigArgument, Debug, Jobs, Json, Out, Trust
from ..reports import report_sweep
from ..terminal.output import command
from ..terminal.watching import watching


def sweep(
    config: ConfigArgument,
    grid: Annotated[
        list[str] | None,
        typer.Argument(metavar="KEY=V1,V2…", help="Overrides. One with several values is varied."),
    ] = None,
    seeds: Annotated[
        int | None,
        typer.Option(metavar="N", help="Runs of each config, counting up from its seed. The default is 1."),
    ] = None,
    tasks: Annotated[
        str | None,
        typer.Option(
            metavar="FILE|SUITE", help="Train each config on these named tasks. `rl suites` lists ours."
        ),
    ] = None,
    ablate: Annotated[
        bool, typer.Option("--ablate", help="Take the first values as the base, and try each other alone.")
    ] = False,
    jobs: Jobs = None,
    cluster: ClusterAddress = None,
    out: Out = None,
    trust: Trust = False,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """Train a grid of overrides over seeds, in parallel."""
    with command(json, debug, trust) as output:
        from ... import experiments

        with watching(output, is_sweep=True) as hooks:
            result = experiments.sweep(
                config,
                grid or [],
                out,
                seeds=seeds,
                tasks=tasks,
                ablate=ablate,
                jobs=jobs,
                cluster=cluster,
                **hooks,
            )
        report_sweep(output, result, debug)
    if result.failed:
        raise typer.Exit(1)
