"""The step from format 4 to format 5, in which an action of several choices need not be a joint one."""

from ....core.types import State


def _spec(spec: State) -> State:
    kept = {key: value for key, value in spec.items() if key != "joint_actions"}
    spaces = {"choices": []} | spec["spaces"]
    return {"action_layout": spec.get("joint_actions"), "team": None} | kept | {"spaces": spaces}


MIGRATIONS = {"setup": _spec}
