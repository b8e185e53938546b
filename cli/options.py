"""Arguments and flags that several commands share."""

from enum import StrEnum
from json import dumps
from pathlib import Path
from typing import Annotated

import typer

ConfigArgument = Annotated[str, typer.Argument(metavar="CONFIG", help="A YAML file, or a preset's name.")]
Overrides = Annotated[
    list[str] | None,
    typer.Argument(metavar="KEY=VALUE", help="Dotted keys with YAML values, as agent.lr=3e-4."),
]
Out = Annotated[
    Path | None,
    typer.Option(metavar="DIR", help="A new or empty folder. The default is a new one under runs/."),
]
Json = Annotated[bool, typer.Option("--json", help="Write one JSON object to stdout, and nothing else.")]
Debug = Annotated[bool, typer.Option("--debug", help="Show the traceback of an error.")]
ClusterAddress = Annotated[
    str | None,
    typer.Option(metavar="ADDRESS", help="Run a sweep, or a search's trials, on this Dask scheduler."),
]
Jobs = Annotated[
    int | None,
    typer.Option(metavar="N", help="A sweep's runs at a time. The default fills this machine's cores."),
]
UseEdits = Annotated[
    bool, typer.Option("--use-edits", help="Run your code and data as they are now, not the run's copies.")
]
Trust = Annotated[
    bool, typer.Option("--trust", help="Allow the code of somebody else's run. It is needed once.")
]
Force = Annotated[bool, typer.Option("--force", help="Replace an output file that exists.")]


def with_cluster(overrides: list[str] | None, cluster: str | None) -> list[str]:
    """Return a single run's overrides, with `--cluster` added as the key `env.cluster`."""
    return [*(overrides or []), *([] if cluster is None else [f"env.cluster={dumps(cluster)}"])]


class Checkpoint(StrEnum):
    best = "best"
    last = "last"


Stored = Annotated[Path, typer.Argument(metavar="RUN", help="A run folder or a policy file.")]
WhichPolicy = Annotated[
    Checkpoint, typer.Option(case_sensitive=False, help="Which of a run folder's policies.")
]
Depth = Annotated[
    int | None,
    typer.Option(metavar="N", help="Connect Four: search every move, N plies ahead. 0 is the network alone."),
]
Nodes = Annotated[
    int | None, typer.Option(metavar="N", help="Connect Four: search the N most promising positions.")
]
