"""The memory of a run's copies and processes."""

from pathlib import Path

import pytest

from rlrun.core.errors import ConfigError
from rlrun.core.system import machine
from rlrun.training import check, train

MB = 10**6
TASK = f"{Path(__file__).parent / 'heavy_task.py'}:Heavy"


def config(**kwargs):
    small = {"buffer": {"capacity": 100}, "train": {"steps": 20, "warmup": 10, "batch_size": 2}}
    return {
        "env": {"id": TASK, "kwargs": kwargs},
        "agent": {"network": {"kind": "mlp", "hidden": [2]}},
        **small,
    }


@pytest.fixture(autouse=True)
def one_gigabyte(monkeypatch):
    monkeypatch.setattr(machine, "memory", lambda: 1000 * MB)
    monkeypatch.setattr("rlrun.envs.gym.kind.Gym.survey", lambda kind: None)


def test_check_counts_what_each_copy_holds_and_not_what_they_share():
    memory = check(config(own=10 * MB, shared=30 * MB), ["env.count=2", "eval.episodes=5"]).memory
    assert memory["copies"] == pytest.approx(7 * 10 * MB, rel=0.1)


@pytest.mark.slow
def test_a_worker_counts_with_what_its_task_loads(tmp_path):
    with pytest.raises(ConfigError, match=r"env\.workers: the processes need [23]\.\d GB"):
        train(config(shared=80 * MB), ["env.workers=10"], tmp_path / "run")  # Evaluation has ten more.


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("task", "overrides", "refusal"),
    [
        ({"side": 160}, ["eval.count=2000", "eval.episodes=2000"], r"eval\.count: the copies need"),
        ({"own": 10 * MB}, ["env.count=100", "buffer.capacity=1000"], r"env\.count: the copies need 1\.1 GB"),
    ],
)
def test_too_many_copies_are_refused_by_their_key(tmp_path, task, overrides, refusal):
    with pytest.raises(ConfigError, match=refusal):
        train(config(**task), overrides, tmp_path / "run")
