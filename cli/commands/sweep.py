"""`rl sweep`, and the flags and the report that it shares with `rl resume`."""

from dataclasses import asdict
from typing import TYPE_CHECKING, Annotated

import typer

from ...core.wording import counted
from ..options import ClusterAddress, ConfigArgument, Debug, Json, Out, Trust
from ..terminal.output import Output, command, notify, shell_line
from ..terminal.watching import watching

if TYPE_CHECKING:
    from ...experiments import SweepResult


Jobs = Annotated[
    int | None,
    typer.Option(metavar="N", help="A sweep's runs at a time. The default fills this machine's cores."),
]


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


def report_sweep(output: Output, result: "SweepResult", debug: bool) -> None:
    data, folder, count = asdict(result), result.run_dir, len(result.runs)
    for run in data["runs"]:
        del run["traceback"], run["in_user_code"]
    lines = [
        f"Finished {count - len(result.failed):,} of {counted(count, 'run')}: {result.steps:,} "
        f"steps and {result.updates:,} updates, in {result.train_seconds:.1f} s of training."
    ]
    if len(result.failed) < count:
        lines.append(f"Compare them:      {shell_line('rl', 'compare', folder)}")
        lines.append(f"See their curves:  {shell_line('tensorboard', '--logdir', folder)}")
    if result.failed:
        failed = [run for run in result.runs if run.error]
        traces = (run.traceback for run in failed if run.traceback and (debug or run.in_user_code))
        for trace in dict.fromkeys(traces):
            notify(trace)
        causes = [f"  {run.name}: {run.error}".replace("\n", "\n    ") for run in failed]
        retry = f"To try them again, run:\n  {shell_line('rl', 'resume', folder)}"
        message = "\n".join([f"{len(failed):,} of {count:,} runs failed.", *causes, retry])
        notify(f"error: {message}")
        data |= {"error": message, "exit_code": 1}
    output.result(data, *lines)
