"""`rl schema`."""

from json import dumps

from ..options import Debug, Json
from ..terminal.output import command


def schema(json: Json = False, debug: Debug = False) -> None:
    """Print the JSON Schema of a config, for an editor to check and complete keys with."""
    with command(json, debug) as output:
        from ...core.config.json_schema import json_schema

        found = json_schema()
        output.result(found, dumps(found, indent=2))
