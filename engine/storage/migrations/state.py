"""Brings a state that an earlier release stored into the present format."""

import json
import re

from ....core.types import State


def migrated(state: State) -> State:
    if state["format"] < 2:
        state["last"] = state["loop"]["agent"]["learner"]["online"]
    if state["format"] < 4:
        state["inexact_resumes"] = []
        _complete_monitor(state["loop"])
        _complete_agent(state["loop"].get("agent", {}))
        _drop_chosen_return(state)
        _name_wrapper_statistics(state["loop"].get("envs", {}))
    return state


def _complete_monitor(loop: State) -> None:
    """Add the parts of the monitor's state that were left out when empty."""
    empty = {"written": 0, "measures": None, "reports_success": False, "callbacks": {}, "evaluator": None}
    loop |= {key: value for key, value in empty.items() if key not in loop}


def _complete_agent(agent: State) -> None:
    """Add what a DQN's state has gained since its first format."""
    if "learner" in agent and "sums" in agent:
        scale = float(agent["learner"]["online"].get("units.value_scale", [1.0])[0])
        agent.setdefault("parts", {})
        agent["normalization"] = {"has_learned": True, "scales": [scale, 0.0]} | agent.get(
            "normalization", {}
        )


def _drop_chosen_return(state: State) -> None:
    """Drop a `best_return` of the episodes that chose the policy, and leave a finished run finished."""
    tally = state["loop"]["tally"]
    tally["retested_at"] = min(tally["evaluated_at"], tally["logged_at"])
    if not re.search(r"^  kind: search$", state["setup"]["config"], re.MULTILINE):
        tally["best_return"] = None


def _name_wrapper_statistics(envs: State) -> None:
    """Turn the running statistics of `NormalizeReward` into the state of that wrapper."""
    if "statistics" in envs:
        envs["tasks"] = [
            {"start": {}, "now": {"NormalizeReward": json.dumps(each)}, "fingerprints": {}}
            for each in envs.pop("statistics")
        ]
