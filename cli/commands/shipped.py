"""`rl presets` and `rl suites`, which show the YAML files that come with rlrun."""

from collections.abc import Callable
from typing import Annotated

import typer

from ..options import Debug, Json
from ..terminal.output import Output, command


def presets(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The preset to print.")] = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """List the presets, or print one."""
    with command(json, debug) as output:
        from ...core.config.presets import preset_text, presets

        _show(output, name, presets, preset_text, "presets")


def suites(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="The suite to print.")] = None,
    json: Json = False,
    debug: Debug = False,
) -> None:
    """List the suites of tasks for `rl sweep --tasks`, or print one."""
    with command(json, debug) as output:
        from ...core.config.presets import suite_text, suites

        _show(output, name, suites, suite_text, "suites")


def _show(
    output: Output,
    name: str | None,
    descriptions: Callable[[], dict[str, str]],
    text_of: Callable[[str], str],
    key: str,
) -> None:
    """Print the file of that name, or without one, each file's description. `key` holds those in JSON."""
    if name is None:
        described = descriptions()
        width = max(map(len, described))
        output.result({key: described}, *(f"{each:{width}}  {text}" for each, text in described.items()))
    else:
        text = text_of(name)
        output.result({"name": name, "yaml": text}, text.rstrip())
