"""The step from format 3 to format 4, which retests chosen policies, and writes even its empty keys."""

import json
import re
from os.path import isdir
from pathlib import Path

import numpy as np

from ....core.seeds import generator
from ....core.types import State


def _spec(spec: State) -> State:
    empty = {"files": {}, "changes": [], "packages": {}, "dataset": None}
    empty |= {"joint_actions": None, "mask_entry": None, "global_generators": [], "time_limit": None}
    empty |= {"learns_other_rewards": False, "shares_state": False}
    code = {label: _code_folder(folder) for label, folder in spec["code"].items()}
    return empty | spec | {"code": code, "encoder": {"left_out": []} | spec["encoder"]}


def _code_folder(old: State) -> State:
    """Add the new tables, and move the listings of folders out of the `checksums` of files."""
    if "modes" in old:
        return old
    tables = ("files", "data", "modes", "shared", "checksums", "unread", "listings", "expected", "outputs")
    folder = {table: {} for table in tables} | old
    sums = folder["checksums"]
    parents = {str(Path(path).parent) for path in [*sums, *(Path(old["origin"], n) for n in folder["data"])]}
    # Of a folder that was listed, but in which nothing was read, only the disk can say that it is a folder.
    listed = [path for path in sums if path in parents or isdir(path)]  # noqa: PTH112 (never raises)
    return folder | {
        "checksums": {path: value for path, value in sums.items() if path not in listed},
        "listings": {str(Path(path, "*")): sums[path] for path in listed},
    }


def _best_return(scores: State, spec: State) -> float | None:
    """Return None for a `best_return` of the episodes that chose the policy. A search's is its best score."""
    is_search = re.search(r"^  kind: search$", spec["config"], re.MULTILINE)
    return scores["best_return"] if is_search else None


def _record(record: State) -> State:
    empty = {"updates": 0, "train_seconds": 0.0, "eval_return": None, "best_return": None, "best_step": None}
    empty |= {"cut_episodes": 0, "final_return": None, "retests": {}, "inexact_resumes": [], "kernels": 1}
    record = empty | record
    return record | {"best_return": _best_return(record, record["setup"])}


def _policy(policy: State) -> State:
    return {"findings": None} | policy


def _trial_file(stored: State) -> State:
    return {"traceback": None} | stored | {"trial": _trial(stored["trial"])}


def _trial(trial: State) -> State:
    return {"reports": [], "forecast": None} | trial


def _state(state: State) -> State:
    monitor = {"written": 0, "measures": None, "reports_success": False, "callbacks": {}, "evaluator": None}
    loop = monitor | state["loop"]
    loop["tally"] = _counters(loop["tally"], state["setup"])
    loop["agent"] = _agent(loop["agent"], state["setup"])
    if "envs" in loop:
        loop["envs"] = _envs(loop["envs"])
    return {"inexact_resumes": []} | state | {"loop": loop, "platform": {"kernels": 1} | state["platform"]}


def _counters(old: State, spec: State) -> State:
    """Let a run owe no retest for what it has evaluated and logged, so that a finished run stays finished."""
    done = {"retested_at": min(old["evaluated_at"], old["logged_at"]), "retests": {}, "cut_episodes": 0}
    return done | old | {"best_return": _best_return(old, spec)}


def _agent(agent: State, spec: State) -> State:
    """Add what a DQN's state has gained since its first format."""
    if "learner" not in agent or "sums" not in agent:
        return agent
    scale = float(agent["learner"]["online"].get("units.value_scale", [1.0])[0])
    normalization = {"has_learned": True, "scales": [scale, 0.0]} | agent.get("normalization", {})
    learner = agent["learner"]
    if "rng" not in learner:  # It drew no random numbers, so it gets the generator that it would start with.
        (seed,) = re.findall(r"^seed: (\d+)$", spec["config"], re.MULTILINE)
        learner = learner | {"rng": generator(int(seed), "learner").bit_generator.state}
    return {"parts": {}} | agent | {"learner": learner, "normalization": normalization}


def _envs(old: State) -> State:
    envs = dict(old)
    if "trials" in envs:
        envs["trials"] = [_trial(trial) for trial in envs["trials"]]
    if "statistics" in envs:  # The running statistics of `NormalizeReward` become that wrapper's state.
        envs["tasks"] = [
            {"start": {}, "now": {"NormalizeReward": json.dumps(each)}, "fingerprints": {}}
            for each in envs.pop("statistics")
        ]
    if "observations" in envs:  # They are copies of a task.
        envs.setdefault("tasks", None)
    if "boards" in envs:  # In Connect Four, the agent was always the player to move.
        seats = np.bitwise_count(envs["boards"][:, 1]).astype(np.int64) % 2
        envs = {"seats": seats, "moves": envs["lengths"], "is_over": np.zeros(len(seats), bool)} | envs
    return envs


MIGRATIONS = {"setup": _spec, "run": _record, "policy": _policy, "trial": _trial_file, "state": _state}
