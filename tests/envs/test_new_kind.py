"""A kind of environment is added by one module, `toy_kind.py`, and one line in the table of kinds."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

THE_LINE = """
from rlrun.core.config.kinds import KINDS

KINDS["corridor"] = "toy_kind:CorridorEnv"
"""
USE = """
from rlrun.experiments import compare, sweep
from rlrun.training import evaluate, load_policy, resume, train

config = {
    "env": {"kind": "corridor"},
    "agent": {"network": {"hidden": [8]}, "lr": 1e-2, "epsilon": 0.5, "target": {"every": 20}},
    "train": {"steps": 400, "warmup": 40, "batch_size": 8, "every": 2},
    "eval": {"every": 200, "episodes": 2},
}
train(config, out="whole")
assert evaluate("whole", episodes=2).mean_return == 1

train(config, ["train.steps=200"], "halves")
resume("halves", ["train.steps=400"])
whole, halves = (load_policy(run, "last").weights() for run in ("whole", "halves"))
assert all((whole[name] == halves[name]).all() for name in whole)

sweep(config, ["agent.gamma=0.9,0.8"], "sweep", seeds=2, jobs=1)
found = {group.name: group.environments["Corridor"].scores for group in compare("sweep").groups}
assert found == {"agent.gamma=0.9": [1, 1], "agent.gamma=0.8": [1, 1]}, found
"""


def test_a_new_kind_trains_resumes_sweeps_and_is_compared(tmp_path):
    """Python imports `sitecustomize` as it starts, so a sweep's workers get the line too."""
    (overlay := tmp_path / "overlay").mkdir()
    (overlay / "sitecustomize.py").write_text(THE_LINE)
    shutil.copy(Path(__file__).with_name("toy_kind.py"), overlay)
    path = os.pathsep.join([str(overlay), *filter(None, [os.environ.get("PYTHONPATH")])])
    done = subprocess.run(
        [sys.executable, "-c", USE],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": path},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
