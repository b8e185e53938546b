"""The step from format 1 to format 2, whose states hold the last policy apart from the learner."""

from ....core.types import State


def _state(state: State) -> State:
    return state | {"last": state["loop"]["agent"]["learner"]["online"]}


MIGRATIONS = {"state": _state}
