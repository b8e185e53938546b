"""The step from format 2 to format 3, with packed observations, a backup of the log and sweeps in stages."""

from ....core.types import State


def _spec(spec: State) -> State:
    spaces, encoder = {"segments": []} | spec["spaces"], {"keep_types": False} | spec["encoder"]
    return spec | {"spaces": spaces, "encoder": encoder}


def _state(state: State) -> State:
    """Give an empty backup to a state that holds all the lines of its log. Its events are written anew."""
    return state | {"metrics": {"backed_up": [0, 0, 0], "events": None} | state["metrics"]}


def _sweep(manifest: State) -> State:
    return manifest | {"points": [{"inputs": {}, "stages": []} | point for point in manifest["points"]]}


MIGRATIONS = {"setup": _spec, "state": _state, "sweep": _sweep}
