"""`rl presets`."""

from typing import Annotated

import typer

from ..options import Debug, Json
from ..terminal.output import command


def presets(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The preset to print.")] = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """List the presets, or print one."""
    with command(json, debug) as output:
        from ...core.config.presets import preset_text, presets

        if name is None:
            described = presets()
            width = max(map(len, described))
            output.result(
                {"presets": described}, *(f"{name:{width}}  {text}" for name, text in described.items())
            )
        else:
            text = preset_text(name)
            output.result({"name": name, "yaml": text}, text.rstrip())
