"""Small runs for the tests of `training` and `cli`: making them, stopping them and comparing them."""

import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from threading import Event

import numpy as np
import pytest
import yaml
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from rlrun.core.errors import Interrupted
from rlrun.core.seeds import Purpose, episode_seed
from rlrun.engine.storage.folder import RunFolder
from rlrun.training import load_policy, resume, train

PARTS = Path(__file__).parent / "training" / "parts.py"
RL = [sys.executable, "-c", "from rlrun.cli.main import main; main()"]
SMALL = {
    "env": {"id": "CartPole-v1", "max_steps": 25},
    "buffer": {"capacity": 150, "n_step": 3},
    "agent": {
        "backend": "compiled",
        "network": {"hidden": [8]},
        "lr": {"start": 1e-2, "end": 1e-3, "steps": 400},
        "epsilon": {"start": 1.0, "end": 0.1, "steps": 400},
        "target": {"every": 35},
    },
    "train": {
        "steps": 300,
        "warmup": 40,
        "batch_size": 8,
        "every": 3,
        "log_every": 70,
        "checkpoint_every": 100,
        "device": "cpu",
        "threads": 1,
    },
    "eval": {"every": 90, "episodes": 2},
}
"""No period divides another, the buffer wraps, and both schedules are still moving at the end."""


def write_config(folder):
    path = folder / "small.yaml"
    path.write_text(yaml.safe_dump(SMALL))
    return path


def wrapped(name, **kwargs):
    """The override that puts a wrapper of `parts.py` on the training environments."""
    return "env.wrappers=" + json.dumps([{"name": f"{PARTS}:{name}", "kwargs": kwargs, "train_only": True}])


def small_run(out, *overrides, **hooks):
    return train(write_config(out.parent), overrides, out, **hooks)


class StopAfter(Event):
    """Set once it has been asked so many times. The loop asks before each step, in evaluation too."""

    def __init__(self, times):
        super().__init__()
        self.times = times

    def is_set(self):
        self.times -= 1
        return self.times < 0


class CrashAfter(StopAfter):
    """Ends the run without a checkpoint."""

    def is_set(self):
        if super().is_set():
            raise KeyboardInterrupt
        return False


def stopped_run(out, times, *overrides):
    """Start a small run, or go on with the one in `out`, and stop it. Returns the step."""
    with pytest.raises(Interrupted) as stop:
        if out.exists():
            resume(out, overrides, stop=StopAfter(times))
        else:
            small_run(out, *overrides, stop=StopAfter(times))
    return stop.value.steps


def crashed_run(out, times, *overrides):
    with pytest.raises(KeyboardInterrupt):
        small_run(out, *overrides, stop=CrashAfter(times))


def record(run):
    return json.loads((run / "run.json").read_text())


def state_steps(run):
    return sorted(int(path.stem[6:]) for path in run.glob("checkpoints/state-*.safetensors"))


def state_path(run, step):
    return RunFolder(run).state_path(step)


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def flip_bit(path, position, bit=0):
    data = bytearray(path.read_bytes())
    data[position] ^= 1 << bit
    with path.open("r+b") as file:  # Truncating it first would wait for the disk.
        file.write(data)


def logged_points(run):
    """(tag, step, value), in the order of `metrics.jsonl`."""
    lines = map(json.loads, (run / "metrics.jsonl").read_text().splitlines())
    return [
        (tag, line["step"], value)
        for line in lines
        for tag, value in line.items()
        if tag not in ("step", "time/seconds")
    ]


def event_values(run):
    """(step, value) from every file that TensorBoard would read, with nothing purged."""
    events = [
        event for path in sorted(run.glob("*tfevents*")) for event in LegacyEventFileLoader(str(path)).Load()
    ]
    return [(event.step, value) for event in events for value in event.summary.value]


def assert_logs_agree(run):
    """Both logs hold the same points, and one for each tag and step."""
    points = logged_points(run)
    assert len({(tag, step) for tag, step, _ in points}) == len(points) > 0
    assert [(tag, step, float(np.float32(value))) for tag, step, value in points] == [
        (value.tag, step, value.simple_value)
        for step, value in event_values(run)
        if value.HasField("simple_value")
    ]


_INCIDENTAL = ("seconds", "fingerprints", "overestimation")
"""The ends of the keys that a test's harmless wrapper changes."""


def _comparable(tree):
    if isinstance(tree, dict):
        if "tasks" in tree and not any(task["start"] or task["now"] for task in tree["tasks"] or ()):
            tree = tree | {"tasks": None}  # Fingerprints alone are no state.
        return {key: _comparable(value) for key, value in tree.items() if not key.endswith(_INCIDENTAL)}
    if isinstance(tree, list):
        return [_comparable(item) for item in tree]
    return tree.tobytes() if isinstance(tree, np.ndarray) else tree


def weights(run, checkpoint="last"):
    return _comparable(load_policy(run, checkpoint).weights())


def assert_same_run(run, reference):
    """Timings aside: both policies, the logs and the whole final state, so the runs would stay equal."""

    def outcome(folder):
        return {
            "last": weights(folder),
            "best": weights(folder, "best"),
            "points": [
                point
                for point in logged_points(folder)
                if not point[0].startswith("time/") and not point[0].endswith(_INCIDENTAL)
            ],
            "state": _comparable(RunFolder(folder).read_state()["loop"]),
            "record": [record(folder)[key] for key in ("status", "steps", "updates", "best_step")],
        }

    found, expected = outcome(run), outcome(reference)
    assert [part for part in expected if found[part] != expected[part]] == []
    assert_logs_agree(run)


def rl(*arguments, **options):
    """Run the command in a process of its own."""
    return subprocess.run([*RL, *map(str, arguments)], capture_output=True, text=True, **options)


def read_until(stream, text):
    seen = ""
    while text not in seen:
        line = stream.readline()
        assert line, f"the process ended without saying {text!r}:\n{seen}"
        seen += line


@contextmanager
def stalled(step, *arguments):
    """The command, waiting in that step of its `Stall` wrapper until its stdin is closed."""
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    environment = os.environ | {"STALL_AT": str(step)}
    with subprocess.Popen([*RL, *map(str, arguments)], env=environment, text=True, **pipes) as process:
        try:
            read_until(process.stderr, "stalled")
            yield process
        finally:
            process.kill()


_DYING = """
import os, signal, sys
from rlrun.cli.main import main
from rlrun.engine.loop import OfflineLoop, TrainingLoop

limit = int(sys.argv.pop())
def dying(loop, step):
    if limit <= loop.counters.saved_at < loop.counters.steps - 10:
        os.kill(os.getpid(), signal.SIGKILL)
    step(loop)
for each in (TrainingLoop, OfflineLoop):
    each._step = lambda loop, step=each._step: dying(loop, step)
main()
"""


def kill_after_checkpoint(out, step, config, *overrides):
    """SIGKILL `rl train` a little after its first checkpoint from `step` on. It needs no wrapper."""
    arguments = ["train", config, *overrides, "--out", out, step]
    done = subprocess.run(
        [sys.executable, "-c", _DYING, *map(str, arguments)], capture_output=True, text=True
    )
    assert done.returncode == -signal.SIGKILL, done.stderr


def first_test_seed():
    """Of the first episode that `rl eval` plays."""
    return episode_seed(0, Purpose.TEST, 0, 0)
