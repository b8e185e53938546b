"""Brings a state that an earlier release stored into the present format."""

import json

from ...core.types import State


def migrated(state: State) -> State:
    if state["format"] < 2:
        state["last"] = state["loop"]["agent"]["learner"]["online"]
    if state["format"] < 4:
        state["inexact_resumes"] = []
        _name_wrapper_statistics(state["loop"].get("envs", {}))
    return state


def _name_wrapper_statistics(envs: State) -> None:
    """Turn the running statistics of `NormalizeReward` into the state of that wrapper."""
    if "statistics" in envs:
        envs["tasks"] = [
            {"start": {}, "now": {"NormalizeReward": json.dumps(each)}, "fingerprints": {}}
            for each in envs.pop("statistics")
        ]
