"""`rl suites`."""

from typing import Annotated

import typer

from ..options import Debug, Json
from ..terminal.output import command


def suites(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The suite to print.")] = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """List the suites of tasks for `rl sweep --tasks`, or print one."""
    with command(json, debug) as output:
        from ...core.config.presets import suite_text, suites

        if name is None:
            described = suites()
            width = max(map(len, described))
            output.result(
                {"suites": described}, *(f"{name:{width}}  {text}" for name, text in described.items())
            )
        else:
            text = suite_text(name)
            output.result({"name": name, "yaml": text}, text.rstrip())
