import time
from contextlib import closing
from pathlib import Path

import connect4_kit
import numpy as np
import pytest
from run_kit import (
    PARTS,
    StopAfter,
    assert_same_run,
    kill_after_checkpoint,
    small_run,
    stopped_run,
    weights,
    write_config,
)
from search_kit import search

from rlrun.core.config.loader import load_sources
from rlrun.core.errors import ConfigError, Interrupted
from rlrun.engine.agents.replay import ReplayAgent
from rlrun.engine.workers.envs import WorkerEnvs
from rlrun.envs.gym.envs import make_copies
from rlrun.training import resume
from rlrun.training.plan import make_plan

TASKS = Path(__file__).parents[1] / "envs" / "gym" / "own_tasks.py"
OVERLAP = "train.overlap=true"


@pytest.mark.parametrize(
    ("overlap", "order"), [(False, ["act", "observe", "learn"]), (True, ["act", "learn", "observe"])]
)
def test_the_updates_of_a_step_come_before_its_observation(tmp_path, monkeypatch, overlap, order):
    calls = []

    def noting(name, method):
        return lambda *given: calls.append(name) or method(*given)

    for name in order:
        monkeypatch.setattr(ReplayAgent, name, noting(name, getattr(ReplayAgent, name)))
    small_run(tmp_path / "run", f"train.overlap={overlap}", "train.steps=60", "agent.backend=torch")
    assert calls == order * 60


def test_it_takes_as_many_updates_on_other_experience(tmp_path):
    plain, overlapped = small_run(tmp_path / "plain"), small_run(tmp_path / "overlapped", OVERLAP)
    assert overlapped.updates == plain.updates == 300 // 3 - 40 // 3
    assert weights(overlapped.run_dir) != weights(plain.run_dir)


@pytest.mark.parametrize("buffer", ["buffer.replacement=false", "buffer.kind=prioritized"])
def test_without_warm_up_only_the_updates_on_an_empty_buffer_are_left_out(tmp_path, buffer):
    keys = ("train.warmup=0", "train.every=1", "buffer.n_step=1", "env.count=2", "train.steps=20")
    assert small_run(tmp_path / "run", OVERLAP, buffer, *keys).updates == 18


@pytest.mark.slow
def test_any_number_of_workers_and_any_interruption_give_the_same_run(tmp_path):
    keys = (OVERLAP, f"env.id={PARTS}:Maze", "env.count=3", "buffer.kind=prioritized", "eval.max_steps=12")
    run = tmp_path / "run"
    kill_after_checkpoint(run, 100, write_config(tmp_path), *keys, "env.workers=2")
    assert 100 < stopped_run(run, 11, "env.workers=1") < 300
    assert_same_run(resume(run, ["env.workers=0"]).run_dir, small_run(tmp_path / "plain", *keys).run_dir)


def test_connect_four_resumes_exactly_with_it(tmp_path):
    with pytest.raises(Interrupted):
        connect4_kit.small_run(tmp_path / "run", OVERLAP, stop=StopAfter(20))
    whole = connect4_kit.small_run(tmp_path / "whole", OVERLAP)
    assert whole.updates
    assert_same_run(resume(tmp_path / "run").run_dir, whole.run_dir)


def test_a_search_refuses_it(tmp_path):
    with pytest.raises(ConfigError, match=r"train\.overlap.*each trial's score"):
        search(tmp_path, "return 0", OVERLAP)


@pytest.fixture
def stepping(tmp_path):
    """A worker that has taken a step, whose answer nobody has asked for yet, and the way to ask."""
    keys = [f"env.id={TASKS}:Signalling", f"env.kwargs.folder={tmp_path}", "env.max_steps=2"]
    spec = make_plan(load_sources(write_config(tmp_path), keys)).spec
    for name in ("stepped", "closed"):
        (tmp_path / name).unlink(missing_ok=True)
    config = spec.config.env.model_copy(update={"workers": 1, "timeout": 3})
    with closing(WorkerEnvs(make_copies, config, spec.code, spec.interface, [0], training=True)) as envs:
        envs.reset(0, 0)
        finish_step = envs.begin_step(np.zeros(1, int))
        deadline = time.monotonic() + 60
        while not (tmp_path / "stepped").exists():
            assert time.monotonic() < deadline
            time.sleep(0.01)
        yield envs, finish_step


@pytest.mark.slow
def test_learning_for_longer_than_the_timeout_is_no_hang_of_the_worker(stepping):
    time.sleep(3.5)
    step, _ = stepping[1]()
    assert step.observations.all() and step.rewards.tolist() == [1]


def test_a_worker_whose_answer_is_abandoned_still_closes_its_task(stepping, tmp_path):
    stepping[0].close()
    assert (tmp_path / "closed").exists()
