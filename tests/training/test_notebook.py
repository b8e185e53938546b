"""A notebook that a local kernel really executes."""

import json
import sys

import pytest

nbclient = pytest.importorskip("nbclient")
nbformat = pytest.importorskip("nbformat")
pytest.importorskip("ipykernel")
pytest.importorskip("pandas")

SETUP = """
import random

import gymnasium as gym
import numpy as np
import pandas as pd

from rlrun.core.errors import InputError
from rlrun.training import evaluate, load_policy, resume, train


class Shop(gym.Env):
    observation_space, action_space = gym.spaces.Box(-2, 2, (1,)), gym.spaces.Discrete(2)

    def __init__(self, table):
        self.table = table

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        self.day, self.end = (day := int(self.np_random.integers(80))), day + 11
        return np.float32([self.table.demand[self.day]]), {}

    def step(self, action):
        reward = action * self.table.demand[self.day] + (random.random() if self.day == 50 else 0)
        self.day += 1
        return np.float32([self.table.demand[self.day]]), reward, self.day == self.end, False, {}


table = pd.DataFrame({"demand": np.sin(np.arange(100)), "note": "open"})
env = Shop(table)
config = {
    "agent": {"gamma": 0, "lr": 0.01, "epsilon": 0.3, "network": {"hidden": [8]}},
    "train": {"steps": 600, "warmup": 50, "threads": 1},
    "eval": {"every": 200, "episodes": 3},
}
"""
FIRST_DAY = [
    SETUP,
    "whole = train(config, out='whole', env=env)",
    "half = train(config, {'train.steps': 300}, out='run', env=env)",
]
NEXT_DAY = [
    SETUP,
    """
try:
    resume('run', {'train.steps': 600}, env=Shop(table.assign(note='closed')))
except InputError as error:
    print(error)
""",
    "result = resume('run', {'train.steps': 600}, env=env)",
    """
ours, theirs = (load_policy(run, 'last').weights() for run in ('run', 'whole'))
assert all(np.array_equal(ours[name], theirs[name]) for name in theirs)
scores = [evaluate(run, 'last', 20, env=env).returns for run in ('run', 'whole')]
assert scores[0] == scores[1] and np.mean(scores[0]) > 2.5
""",
]


def executed(cells, folder):
    """Run the cells in a new kernel, and return each one's outputs."""
    notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
    nbclient.execute(notebook, cwd=folder, kernel_name="here", timeout=600)
    return [cell.outputs for cell in notebook.cells]


@pytest.mark.slow
def test_an_object_trains_evaluates_and_resumes_exactly_in_another_kernel(tmp_path, monkeypatch):
    (kernel := tmp_path / "kernels" / "here").mkdir(parents=True)
    command = [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    (kernel / "kernel.json").write_text(
        json.dumps({"argv": command, "display_name": "", "language": "python"})
    )
    for name in ("JUPYTER_PATH", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR"):
        monkeypatch.setenv(name, str(tmp_path))

    (bar,) = executed(FIRST_DAY, tmp_path)[1]
    assert '<progress value="600" max="600">' in bar.data["text/html"]
    assert bar.data["text/plain"].startswith("step 600/600  return")

    _, (refusal,), (bar,), _ = executed(NEXT_DAY, tmp_path)
    assert "<Shop>.table differs" in refusal.text
    assert "600/600" in bar.data["text/plain"]
    assert not json.loads((tmp_path / "run" / "run.json").read_text())["inexact_resumes"]
