"""For the tests of sweeps: a wrapper that holds or kills a run, and ways to wait for one."""

import json
import subprocess
import time
from contextlib import contextmanager
from threading import Event

import psutil
import pytest
from run_kit import RL

from rlrun.core.errors import Interrupted
from rlrun.experiments import sweep

WRAPPERS = '''
import ctypes, os, signal, time, traceback
from pathlib import Path

import gymnasium as gym


class Trap(gym.Wrapper):
    """From a run's 130th step on, while the file `armed` exists, it does `what`. It changes no result."""

    def __init__(self, env, folder, what):
        super().__init__(env)
        self.folder, self.what, self.steps = Path(folder), what, 0

    def step(self, action):
        if any(frame.f_code.co_name == "make_plan" for frame, _ in traceback.walk_stack(None)):
            return self.env.step(action)
        self.steps += 1
        if self.steps == 1:
            (self.folder / f"seen-{os.getpid()}").touch()
        if self.steps >= 130 and self.what != "nothing" and (self.folder / "armed").exists():
            (self.folder / f"caught-{os.getpid()}").touch()
            if self.what == "raise":
                raise ZeroDivisionError("the simulator broke")
            if self.what == "exit":
                os._exit(3)
            if self.what == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            if self.what == "freeze":
                ctypes.PyDLL(None).sleep(600)  # It keeps the GIL.
            time.sleep(0.3)
        return self.env.step(action)
'''


class Traps:
    def __init__(self, folder):
        self.folder = folder / "traps"
        self.folder.mkdir()
        (self.folder / "wrappers.py").write_text(WRAPPERS)
        (self.folder / "armed").touch()

    def grid(self, *whats):
        """The override with one value for each of `whats`."""
        name = f"{self.folder / 'wrappers.py'}:Trap"
        wrappers = [
            [{"name": name, "train_only": True, "kwargs": {"folder": str(self.folder), "what": what}}]
            for what in whats
        ]
        return "env.wrappers=" + ",".join(map(json.dumps, wrappers))

    def pids(self, mark):
        return [int(path.name.partition("-")[2]) for path in self.folder.glob(f"{mark}-*")]

    def wait_for(self, count):
        """The processes that are in a trap, once there are so many."""
        wait_until(lambda: len(self.pids("caught")) >= count)
        return [psutil.Process(pid) for pid in self.pids("caught")]

    def disarm(self):
        (self.folder / "armed").unlink()


def unstarted(config, grid, out, **options):
    """A sweep that was stopped before its first run."""

    class OnceWritten(Event):
        def is_set(self):
            return (out / "sweep.json").exists()

    with pytest.raises(Interrupted, match="stopped with 0 of"):
        sweep(config, grid, out, stop=OnceWritten(), **options)
    assert not list(out.rglob("run.json"))
    return out


def wait_until(condition):
    deadline = time.monotonic() + 120  # Only so that a failure does not hang.
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@contextmanager
def started(*arguments):
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*RL, *map(str, arguments)], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()
