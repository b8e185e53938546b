"""The estimate of an offline run, from the episodes of its data set that it holds out."""

import shutil

import pytest
from run_kit import logged_points

from rlrun.core.config.migrations import migrated
from rlrun.core.errors import InputError
from rlrun.training import check, collect, load_policy, train

pytest.importorskip("minari")
ENV = {"id": "CartPole-v1", "max_steps": 12}
SMALL = {"env": ENV, "agent": {"gamma": 0.9, "losses": []}, "eval": {"episodes": 1}}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = tmp_path_factory.mktemp("offline")
    run = train(SMALL, ["train.steps=2", "train.warmup=0"], folder / "run").run_dir
    return collect(run, folder / "data", 60, epsilon=1).path


def test_a_fifth_is_kept_from_training_and_estimates_the_policy(data, tmp_path):
    own = shutil.copytree(data, tmp_path / "data")
    given = [f"buffer.dataset={own}", "train.offline=true", "train.steps=20"]
    policy = load_policy(train(SMALL, given, tmp_path / "run").run_dir)
    whole = train(SMALL, [*given, "buffer.held_out=0"], tmp_path / "whole").run_dir
    sizes = [
        max(value for tag, _, value in logged_points(run) if tag == "dataset/size")
        for run in (tmp_path / "run", whole)
    ]
    assert sizes[0] / sizes[1] == pytest.approx(0.8, abs=0.03)
    scores = policy.evaluate(20)
    found = policy.describe(scores)[0]["estimate"]
    truth = sum((1 - 0.9**length) / 0.1 for length in scores.lengths) / 20
    assert (found["episodes"], found["horizon"]) == (12, 12) and found["low"] <= truth <= found["high"]
    with pytest.raises(InputError, match="held_out"):
        load_policy(whole).estimate()
    shutil.rmtree(own)
    assert "no estimate" in policy.describe(scores)[1][-1]


def test_nothing_is_held_out_where_it_would_give_no_estimate(data):
    given = [f"buffer.dataset={data}", "train.offline=true", "env.history=2"]
    assert check(SMALL, given).config["buffer"]["held_out"] == 0
    with pytest.raises(InputError, match=r"buffer\.held_out"):
        check(SMALL, [*given, "buffer.held_out=0.5"])
    assert migrated({"format": 4, "buffer": {"dataset": "data"}})["buffer"]["held_out"] == 0
