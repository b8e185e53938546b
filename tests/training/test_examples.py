"""The examples of parts from outside the package. The network's is with the agents' tests."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from run_kit import CrashAfter, assert_same_run

from rlrun.experiments import compare, sweep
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
    small.append("agent.epsilon.steps=600")  # Its default follows the first length.
    train(config, [*small, "train.steps=800"], tmp_path / "whole")
    train(config, [*small, "train.steps=500"], tmp_path / "parts")
    resume(tmp_path / "parts", ["train.steps=800"])
    whole, parts = (load_policy(tmp_path / name, "last").weights() for name in ("whole", "parts"))
    np.testing.assert_equal(whole, parts)
    assert 40 < logged(tmp_path / "whole")[-1]["buffer/sample_age"] < 70


SHORT = [
    *("train.steps=400", "train.warmup=100", "train.checkpoint_every=150", "train.log_every=100"),
    *("eval.every=100", "eval.episodes=2", "env.max_steps=20"),
]


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("name", "tag"),
    [
        ("backup", "train/loss"),
        ("head", "train/loss"),
        ("loss", "train/loss_RewardPrediction"),
        ("exploration", "exploration/states_seen"),
        ("callback", "callback/waited"),
    ],
)
def test_a_part_trains_resumes_exactly_and_outlives_its_file(tmp_path, name, tag):
    example = shutil.copytree(EXAMPLES / f"own_{name}", tmp_path / "example")
    train(example / "config.yaml", SHORT, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        train(example / "config.yaml", SHORT, tmp_path / "parts", stop=CrashAfter(300))
    shutil.rmtree(example)
    resume(tmp_path / "parts")
    assert_same_run(tmp_path / "parts", tmp_path / "whole")
    assert any(tag in point for point in logged(tmp_path / "whole"))
    assert len(evaluate(tmp_path / "parts", episodes=2).returns) == 2


@pytest.mark.slow
def test_the_keywords_of_a_part_can_be_swept_and_compared(tmp_path):
    config = EXAMPLES / "own_exploration/config.yaml"
    sweep(config, [*SHORT, "agent.exploration.kwargs.beta=1,2"], seeds=1, out=tmp_path / "sweep", jobs=1)
    names = [group.name for group in compare([tmp_path / "sweep"]).groups]
    assert sorted(name[-6:] for name in names) == ["beta=1", "beta=2"]


def logged(run):
    return [json.loads(line) for line in (run / "metrics.jsonl").read_text().splitlines()]
