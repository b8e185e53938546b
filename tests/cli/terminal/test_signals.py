"""Real signals, sent to the real command while its environment waits at a known step."""

import json
import os
import shlex
import signal
import subprocess
import sys

import pytest
from run_kit import (
    assert_same_run,
    contents,
    logged_points,
    read_until,
    record,
    rl,
    stalled,
    state_steps,
    wrapped,
    write_config,
)

from rlrun.core.errors import InputError
from rlrun.training import resume

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs POSIX signals")

KILLED = {
    "compiled, uniform, 4 environments": (46, "env.count=4", "env.history=2"),
    "compiled, elite, 1 step": (180, "buffer.kind=elite", "buffer.n_step=1", "agent.dueling=true"),
    "torch, prioritized, noisy, 2 environments": (
        91,
        *("agent.backend=torch", "agent.noisy=true", "agent.head={kind: c51, atoms: 11}"),
        *("buffer.kind=prioritized", "buffer.beta_steps=100", "env.count=2", "env.history=3"),
    ),
}
"""The step of each environment at which to kill, and the overrides."""


@pytest.fixture
def run(tmp_path):
    return tmp_path / "my run"


def training(run, step, *overrides, fork=False):
    config = write_config(run.parent)
    return stalled(step, "train", config, wrapped("Stall", fork=fork), *overrides, "--out", run, "--json")


@pytest.mark.sampled(1)
@pytest.mark.parametrize("name", KILLED)
def test_a_killed_run_resumes_to_the_weights_and_metrics_of_an_unbroken_one(run, unbroken, name):
    step, *overrides = KILLED[name]
    with training(run, step, *overrides) as process:
        process.send_signal(signal.SIGKILL)
        assert process.wait() == -signal.SIGKILL
    assert state_steps(run)[-1] == 100 < logged_points(run)[-1][1]
    resumed = rl("resume", run, "--json")
    assert (resumed.returncode, json.loads(resumed.stdout)["steps"]) == (0, 300)
    assert "from step 100" in resumed.stderr
    assert_same_run(run, unbroken(*overrides))


def test_the_lock_keeps_another_process_out_and_ends_with_the_run_though_its_worker_lives_on(run, unbroken):
    with training(run, 130, fork=True) as process:
        with pytest.raises(InputError, match="in use by another process"):
            resume(run)
        process.kill()
        process.wait()
        resume(run)  # The worker waits until its stdin is closed, as this block ends.
    assert_same_run(run, unbroken())


@pytest.mark.sampled(1)
@pytest.mark.parametrize("signals", [["SIGINT"], ["SIGHUP", "SIGTERM", "SIGTERM"]], ids=["Ctrl-C", "repeats"])
def test_a_signal_saves_a_checkpoint_and_prints_the_command_that_resumes(run, unbroken, signals):
    first, *others = (getattr(signal, name) for name in signals)
    with training(run, 130) as process:
        process.send_signal(first)
        read_until(process.stderr, "Saving a checkpoint")
        for number in others:
            process.send_signal(number)
        stdout, stderr = process.communicate()
    assert process.returncode == 130
    assert json.loads(stdout).items() >= {"exit_code": 130, "run_dir": str(run), "steps": 130}.items()
    assert shlex.split(stderr.splitlines()[-1]) == ["rl", "resume", str(run)]
    assert (record(run)["status"], state_steps(run)) == ("interrupted", [100, 130])
    resume(run)
    assert_same_run(run, unbroken())


def test_a_second_ctrl_c_exits_at_once_and_leaves_the_earlier_checkpoint(run, unbroken):
    with training(run, 130) as process:
        before = contents(run)
        process.send_signal(signal.SIGINT)
        read_until(process.stderr, "Saving a checkpoint")
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=120) == json.load(process.stdout)["exit_code"] == 130
    assert contents(run) == before
    resume(run)
    assert_same_run(run, unbroken())


@pytest.mark.slow
def test_the_checkpoint_is_saved_though_ctrl_c_has_also_ended_the_reader_of_the_output(run):
    with training(run, 130) as process:
        process.stdout.close()
        process.stderr.close()
        process.send_signal(signal.SIGINT)
        process.stdin.close()
        assert process.wait(timeout=120) == 130
    assert state_steps(run) == [100, 130]


def test_a_step_that_hangs_ends_in_time_and_leaves_the_earlier_checkpoint(run, monkeypatch):
    monkeypatch.setenv("RLRUN_STOP_SECONDS", "0.2")
    with training(run, 130) as process:
        before = contents(run)
        process.terminate()
        assert process.wait(timeout=120) == 130
        assert "parts.py, line" in json.load(process.stdout)["error"]
    assert contents(run) == before


WAITING = """
import ctypes, signal, sys, time
from rlrun.cli.terminal.signals import stop_on_signal
from rlrun.core.system import stopping

stopping.STOP_SECONDS = 2 if sys.argv[1] == "saving" else 0.2
stopping.LEAVE_SECONDS = 0.2 if sys.argv[1] == "compiled" else 120
if sys.argv[1] == "nohup":
    signal.signal(signal.SIGHUP, signal.SIG_IGN)
with stop_on_signal(print) as stop:
    print("ready", flush=True)
    if sys.argv[1] == "compiled":  # It holds the GIL, and no signal ends its wait.
        mutex = ctypes.create_string_buffer(128)
        ctypes.PyDLL(None).pthread_mutex_lock(mutex), ctypes.PyDLL(None).pthread_mutex_lock(mutex)
    if sys.argv[1] == "saving":
        while not stop.is_set():
            time.sleep(0.01)
    sys.stdin.read()  # It is closed after the signal.
    time.sleep(600 if sys.argv[1] == "hanging" else stopping.STOP_SECONDS + 0.8)
    sys.exit(7 if stop.is_set() else 0)
"""


@pytest.mark.parametrize(
    ("case", "name", "code"),
    [
        pytest.param(
            "compiled", "SIGTERM", -9, marks=pytest.mark.skipif(sys.platform != "linux", reason="glibc")
        ),
        ("saving", "SIGTERM", 7),
        ("hanging", "SIGHUP", 130),
        ("slow", "SIGINT", 7),
        ("nohup", "SIGHUP", 0),
    ],
)
def test_the_deadline_spares_only_a_save_a_first_ctrl_c_and_nohup(case, name, code):
    with subprocess.Popen(
        [sys.executable, "-c", WAITING, case], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            read_until(process.stdout, "ready")
            with pytest.raises(subprocess.TimeoutExpired):
                process.wait(0.2)
            process.send_signal(getattr(signal, name))
            process.stdin.close()
            assert process.wait(timeout=120) == code
        finally:
            process.kill()
