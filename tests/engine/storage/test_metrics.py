"""Logs that are too long for a state to hold."""

import os
import shutil
import tracemalloc

import psutil
import pytest
from run_kit import (
    assert_logs_agree,
    assert_same_run,
    contents,
    crashed_run,
    flip_bit,
    logged_points,
    state_path,
    weights,
)

from rlrun.core.config.loader import load_config
from rlrun.engine.storage import metrics, tensorboard
from rlrun.engine.storage.metrics import BACKUP, MetricsLog
from rlrun.training import resume, train

DAMAGE = {
    "cut short": lambda path: os.truncate(path, path.stat().st_size // 4),
    "flipped": lambda path: flip_bit(path, 0),
    "deleted": lambda path: path.unlink(),
}


@pytest.fixture(scope="module")
def crashed(tmp_path_factory):
    """A run whose backup has grown before, between and after its checkpoints of steps 100 and 200."""
    run = tmp_path_factory.mktemp("crashed") / "run"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(metrics, "_MOST_IN_A_STATE", 300)
        crashed_run(run, 340)
    assert state_path(run, 200).exists() and logged_points(run)[-1][1] > 250
    return run


@pytest.fixture
def run(crashed, tmp_path, monkeypatch):
    monkeypatch.setattr(metrics, "_MOST_IN_A_STATE", 300)
    return shutil.copytree(crashed, tmp_path / "run")


@pytest.mark.sampled(2)
@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("name", ["metrics.jsonl", BACKUP, "*tfevents*", "checkpoints/state-*200*"])
def test_a_long_log_survives_damage_to_any_one_file(run, unbroken, caplog, name, damage):
    DAMAGE[damage](*run.glob(name))
    resume(run)
    assert_same_run(run, unbroken())
    assert "may be lost" not in caplog.text
    (run / "metrics.jsonl").unlink()  # The backup is whole again too.
    resume(run)
    assert_same_run(run, unbroken())


@pytest.mark.parametrize("damage", DAMAGE)
def test_with_every_copy_damaged_the_run_says_so_and_trains_as_it_would_have(run, unbroken, caplog, damage):
    DAMAGE[damage](run / "metrics.jsonl")
    DAMAGE[damage](run / BACKUP)
    DAMAGE["deleted"](*run.glob("*tfevents*"))
    resume(run)
    assert caplog.text.count("earlier points may be lost") == 1
    assert weights(run) == weights(unbroken())
    assert_logs_agree(run)
    found, whole = ({p for p in logged_points(r) if "time/" not in p[0]} for r in (run, unbroken()))
    assert {point for point in whole if point[1] > 200} <= found < whole
    assert damage != "flipped" or len(whole - found) == 2  # The first episode's return and length


def test_resuming_a_finished_or_extended_run_does_not_build_its_old_events_again(run, monkeypatch):
    resume(run)
    before, built, scalars = contents(run), [], tensorboard.scalars
    monkeypatch.setattr(tensorboard, "scalars", lambda *point: built.append(point[0]) or scalars(*point))
    resume(run)
    assert not built and contents(run) == before
    resume(run, ["train.steps=1000"])
    assert min(built) > 300
    assert_logs_agree(run)


@pytest.mark.slow
@pytest.mark.skipif(not hasattr(psutil.Process, "io_counters"), reason="counts the bytes written")
@pytest.mark.parametrize(
    ("steps", "more"),
    [(2_400, {"buffer.capacity": 1_100, "train.checkpoint_every": 200}), (10_000, {})],
    ids=["a full buffer", "a buffer that is filling"],
)
def test_four_times_the_one_step_episodes_write_at_most_five_times_the_bytes(tmp_path, steps, more):
    def written(steps):
        env = {"id": "CartPole-v1", "max_steps": 1, "count": 16}
        before = psutil.Process().io_counters().write_chars
        train({"env": env, "train": {"steps": steps, "every": 1000}}, more, tmp_path / str(steps))
        return psutil.Process().io_counters().write_chars - before

    written(2_000)  # numba may write its cache.
    assert written(4 * steps) <= 5 * written(steps)


def test_the_log_holds_little_in_memory(tmp_path):
    log = MetricsLog(tmp_path, load_config("cartpole"), None)
    log.write(0, 0.0, {"episode/return": 0.0})
    tracemalloc.start()
    for step in range(1_000):
        log.write(step, 0.0, {"a long tag " * 100: 1.0})
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    log.close()
    assert peak < 200_000 < 1_000_000 < (tmp_path / "metrics.jsonl").stat().st_size
