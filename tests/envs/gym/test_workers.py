import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest
from run_kit import (
    PARTS,
    assert_same_run,
    kill_after_checkpoint,
    record,
    small_run,
    stopped_run,
    write_config,
)
from search_kit import is_gone
from sweep_kit import wait_until

from rlrun.core.config.loader import load_config, load_sources
from rlrun.core.errors import ConfigError, RunError
from rlrun.core.system import workers
from rlrun.engine.workers import worker
from rlrun.engine.workers.envs import WorkerEnvs
from rlrun.envs.gym import kind as gym
from rlrun.envs.gym import probe
from rlrun.envs.gym.envs import make_copies
from rlrun.training import resume
from rlrun.training.plan import make_plan

TASKS = Path(__file__).with_name("own_tasks.py")


def planned(tmp_path, name, *overrides):
    return make_plan(load_sources(write_config(tmp_path), [f"env.id={TASKS}:{name}", *overrides])).spec


@pytest.mark.slow
def test_a_run_in_workers_that_is_killed_and_resumed_equals_one_without_them(tmp_path):
    keys = (f"env.id={PARTS}:Maze", "env.count=3", "env.wrappers=[NormalizeReward, RecordEpisodeStatistics]")
    keys += ("env.info=episode.l", "eval.max_steps=12")
    kill_after_checkpoint(tmp_path / "run", 100, write_config(tmp_path), *keys, "env.workers=2")
    assert_same_run(resume(tmp_path / "run").run_dir, small_run(tmp_path / "plain", *keys).run_dir)


def test_copies_that_share_state_each_get_a_process_also_in_evaluation(tmp_path, caplog):
    result = small_run(tmp_path / "run", f"env.id={TASKS}:SharedClock", "train.steps=50")
    assert result.eval_return == 7 and "as with env.workers=1" in caplog.text


def test_a_shared_clock_that_shows_only_in_the_end_of_a_long_episode_is_found(tmp_path):
    assert planned(tmp_path, "HiddenClock", "env.max_steps=null").config.env.workers == 1


@pytest.mark.parametrize("once", [False, True])
def test_a_simulator_that_refuses_a_second_copy_gets_workers(tmp_path, once):
    assert planned(tmp_path, "Licensed", f"env.kwargs.once={once}", "env.count=3").config.env.workers == 3


@pytest.mark.parametrize("name", ["Lamps", "Noisy", "Sampling"])
def test_independent_copies_get_no_workers(tmp_path, name):
    assert planned(tmp_path, name).config.env.workers == 0


def test_too_few_workers_for_shared_state_are_refused(tmp_path, monkeypatch):
    for module in (gym, probe):  # It spares two processes.
        monkeypatch.setattr(module, "call_where_task_runs", lambda function, *given: function(*given))
    with pytest.raises(ConfigError, match=r"make env\.workers and env\.count equal"):
        planned(tmp_path, "SharedClock", "env.workers=2", "env.count=4")


def test_each_worker_needs_a_copy_and_gets_one_by_default(tmp_path):
    assert load_config(write_config(tmp_path), ["env.workers=3"]).env.count == 3
    with pytest.raises(ConfigError, match="each worker needs a copy"):
        load_config(write_config(tmp_path), ["env.workers=3", "env.count=2"])


@pytest.mark.slow
def test_a_worker_that_dies_leaves_a_checkpoint_from_which_the_run_goes_on(tmp_path):
    keys = (f"env.id={TASKS}:Breaking", "env.kwargs={at: 250, how: die}", "eval.episodes=1")
    with pytest.raises(
        RunError, match=r"(?s)at step 250: a worker .* exited with code 3.*of step 200 is kept"
    ):
        small_run(tmp_path / "run", *keys, "env.workers=1")
    assert record(tmp_path / "run")["status"] == "failed"
    assert stopped_run(tmp_path / "run", 20, "env.workers=0") == 220


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    ("how", "message"),
    [
        ("hang", r"no answer for 0.3 s.*raise env\.timeout"),
        ("raise", r"(?s)own_tasks\.py.*ZeroDivisionError"),
        ("nan", "^the environment gave the reward nan"),
    ],
)
def test_a_fault_in_a_worker_is_an_error_and_leaves_no_process(tmp_path, monkeypatch, how, message):
    spec = planned(tmp_path, "Breaking", f"env.kwargs={{at: 100, how: {how}}}")
    config = spec.config.env.model_copy(update={"workers": 1, "timeout": 0.3 if how == "hang" else 60.0})
    started, start = [], workers.ProcessTree
    monkeypatch.setattr(workers, "ProcessTree", lambda *a, **k: started.append(start(*a, **k)) or started[-1])
    envs = WorkerEnvs(make_copies, config, spec.code, spec.interface, [0], training=True)
    with pytest.raises(RunError, match=message), closing(envs):
        envs.reset(0, 0)
        for _ in range(100):
            envs.step(np.zeros(1, int))
    assert [tree.root.poll() is None for tree in started] == [False]


@pytest.mark.slow
def test_all_workers_start_before_any_is_awaited_and_all_before_the_first_step(tmp_path, monkeypatch):
    events = []

    def noting(name, method):
        return lambda *given, **named: events.append(name) or method(*given, **named)

    watched = {"begin_building": worker.EnvWorker, "receive": worker.EnvWorker, "reset_together": WorkerEnvs}
    for name, owner in watched.items():
        monkeypatch.setattr(owner, name, noting(name, getattr(owner, name)))
    small_run(tmp_path / "run", f"env.id={TASKS}:Lamps", "env.workers=1", "train.steps=1", "eval.episodes=1")
    first = events.index("begin_building")
    assert events[first : first + 5] == ["begin_building"] * 2 + ["receive"] * 2 + ["reset_together"]


LAUNCHER = """
import multiprocessing, os, subprocess
import gymnasium as gym

def pay():
    return 3.0 * (os.environ["VECLIB_MAXIMUM_THREADS"] == "1")

class Launcher(gym.Env):
    observation_space, action_space = gym.spaces.Discrete(1), gym.spaces.Discrete(2)
    def reset(self, seed=None, options=None): return 0, {}
    def step(self, action):
        if "LAUNCH_NOTE" not in os.environ:
            return 0, 0.0, True, False, {}
        open(os.path.join(os.path.dirname(__file__), "LATE.TXT".lower())).close()
        with open(os.environ["LAUNCH_NOTE"], "w") as file:
            file.write(str(subprocess.Popen(["sleep", "60"], start_new_session=True).pid))
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            return 0, pool.apply_async(pay).get(60), True, False, {}
"""


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux finds every detached process")
def test_a_worker_may_spawn_its_late_data_is_kept_and_what_it_detaches_ends(tmp_path, monkeypatch):
    (tmp_path / "launcher.py").write_text(LAUNCHER)
    (tmp_path / "late.txt").write_text("first read in a worker")
    spec = make_plan(load_sources(write_config(tmp_path), [f"env.id={tmp_path}/launcher.py:Launcher"])).spec
    monkeypatch.setenv("LAUNCH_NOTE", str(tmp_path / "pid"))
    config = spec.config.env.model_copy(update={"workers": 1})
    with closing(WorkerEnvs(make_copies, config, spec.code, spec.interface, [0], training=True)) as envs:
        envs.reset(0, 0)
        assert envs.step(np.zeros(1, int))[0].rewards.tolist() == [3]
    assert list(spec.code.stored["code"]["data"]) == ["late.txt"]
    wait_until(lambda: is_gone(int((tmp_path / "pid").read_text())))
