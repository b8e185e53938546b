"""A sampler and an environment from outside the package. The network's is with the agents' tests."""

import json
import shutil
from pathlib import Path

import numpy as np

from rlrun.training import evaluate, load_policy, resume, train

EXAMPLES = Path(__file__).parents[2] / "examples"


def test_the_maze_is_solved_and_its_run_outlives_the_code(tmp_path):
    example = shutil.copytree(EXAMPLES / "own_environment", tmp_path / "example")
    train(example / "config.yaml", out=tmp_path / "run")
    shutil.rmtree(example)
    assert evaluate(tmp_path / "run", episodes=1).returns == [-16]  # Down 2, right 3, up 2, right 3, and 6.


def test_the_sampler_keeps_to_its_window_and_resumes_exactly(tmp_path):
    config = EXAMPLES / "own_sampler/config.yaml"
    small = ["buffer.kwargs.window=100", "train.warmup=300", "agent.lr=1e-3", "train.log_every=200"]
    train(config, [*small, "train.steps=800"], tmp_path / "whole")
    train(config, [*small, "train.steps=500"], tmp_path / "parts")
    resume(tmp_path / "parts", ["train.steps=800"])
    whole, parts = (load_policy(tmp_path / name, "last").weights() for name in ("whole", "parts"))
    np.testing.assert_equal(whole, parts)
    assert 40 < logged(tmp_path / "whole")[-1]["buffer/sample_age"] < 70


def logged(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
