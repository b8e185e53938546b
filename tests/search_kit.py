"""Small searches, and objectives that count their calls."""

import csv
import json

import psutil
import pytest

from rlrun.envs.search import kind, policy
from rlrun.training import train

BOWL = "return (params['x'] - 0.3) ** 2 + (params['y'] + 1) ** 2"
PLANE = {"x": {"low": 0, "high": 1}, "y": {"low": -2, "high": 2}}
_OBJECTIVE = """
import json, os, signal, sys
from pathlib import Path

CALLS = Path({calls!r})

def score(params):
    with CALLS.open("a") as file:
        print(json.dumps(params), file=file)
    call = len(CALLS.read_text().splitlines())
    {body}
"""


@pytest.fixture
def in_this_process(monkeypatch):
    """Spare each search of one trial at a time the start of its trials' process."""
    for module in (kind, policy):
        monkeypatch.setattr(module, "needs_process", lambda job: bool(job["timeout"]))


def write_search(folder, body=BOWL, **env):
    """`body` is that of the objective, which sees `params` and the number of its `call`."""
    folder.mkdir(exist_ok=True)
    (folder / "objective.py").write_text(_OBJECTIVE.format(calls=str(folder / "calls"), body=body))
    env = {
        "kind": "search",
        "objective": {"python": "objective.py:score"},
        "trials": 14,
        "space": PLANE,
    } | env
    (folder / "search.yaml").write_text(json.dumps({"env": env}))
    return folder / "search.yaml"


def search(folder, body=BOWL, *overrides, **env):
    return train(write_search(folder, body, **env), overrides, folder / "run")


def calls(folder):
    path = folder / "calls"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def table(run):
    """The rows of `trials.csv`, without their timings."""
    with (run / "trials.csv").open(encoding="utf-8-sig", newline="") as file:
        return [{key: cell for key, cell in row.items() if key != "seconds"} for row in csv.DictReader(file)]


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
