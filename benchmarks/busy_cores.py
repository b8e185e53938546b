"""How the default threads fare beside another busy process, and on idle cores against another checkout.

    python benchmarks/busy_cores.py [FOLDER]

FOLDER holds another version's `rlrun` folder. Run this on a quiet Linux machine. It takes two cores.
Each time is the seconds from a run's first logged point to its last, so starting and compiling do not count.
"""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from statistics import median

OURS = Path(__file__).resolve().parents[2]
TASK = """
import gymnasium as gym
import numpy as np

class Noise(gym.Env):
    action_space = gym.spaces.Discrete(4)

    def __init__(self, shape):
        self.observation_space = gym.spaces.Box(0, 255, tuple(shape), np.uint8)

    def reset(self, seed=None, options=None):
        super().reset(seed=seed)
        return self.np_random.integers(256, size=self.observation_space.shape, dtype=np.uint8), {}

    def step(self, action):
        return self.reset()[0], float(action == 0), False, False, {}
"""
CONFIG = "env: {id: 'noise.py:Noise', max_steps: 20}\ntrain: {steps: 300, warmup: 40, log_every: 50}"
PICTURES = ["task.yaml", "env.kwargs.shape=[48,48,3]", "train.batch_size=32", "agent.backend=torch"]
NARROW = ["task.yaml", "env.kwargs.shape=[10,10,6]", "agent.network.kind=conv", "train.batch_size=128"]
NARROW += ["agent.network.hidden=[128]", "agent.backend=torch"]
IMPALA = ["task.yaml", "env.kwargs.shape=[32,32,3]", "agent.network.kind=impala", "train.batch_size=16"]
DENSE = ["task.yaml", "env.kwargs.shape=[8]", "agent.network.hidden=[512,512]", "train.batch_size=128"]
DENSE += ["train.steps=1000"]
ATARI = ["atari-dqn", "env.id=Pong", "buffer.capacity=2000", "train.steps=400", "train.warmup=100"]
PONG = ["pong", "train.steps=6000", "train.warmup=1000", "train.log_every=1000"]

COMMAND = "from rlrun.cli.main import main; main()"
SCRIPT = "import sys, torch; from rlrun.training import train; a = sys.argv; train(a[4], a[5:], a[3])"
"""A script that has imported torch, so that OpenMP's variables can no longer be set."""


def seconds(arguments: list[str], launcher: str = COMMAND, checkout: Path = OURS) -> float:
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "noise.py").write_text(TASK)
        Path(folder, "task.yaml").write_text(CONFIG)
        brief = ["eval.every=null", "eval.episodes=1", "eval.max_steps=20", "train.checkpoint_every=null"]
        command = [sys.executable, "-c", launcher, "train", "--out", "run", *arguments, *brief]
        environment = os.environ | {"PYTHONPATH": str(checkout)}
        if (done := subprocess.run(command, cwd=folder, env=environment, capture_output=True)).returncode:
            sys.exit(done.stderr.decode())
        lines = map(json.loads, Path(folder, "run", "metrics.jsonl").read_text().splitlines())
        times = [line["time/seconds"] for line in lines if "train/loss" in line]
        return times[-1] - times[0]


@contextmanager
def busy_process() -> Generator[None]:
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as process:
        try:
            yield
        finally:
            process.kill()


def report(title: str, time: float, reference: float) -> None:
    print(f"{title:36}{time:8.2f}{reference:8.2f}{time / reference:8.2f}", flush=True)


def main() -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    print(f"{'Beside a busy process':36}{'auto':>8}{'one':>8}{'ratio':>8}")
    with busy_process():
        for title, run in {"Pictures, torch": PICTURES, "Dense, compiled": DENSE}.items():
            one = seconds([*run, "train.threads=1"])
            report(f"{title}, by rl", seconds(run), one)
            report(f"{title}, by a script", seconds(run, SCRIPT), one)
        for title, run in {"Narrow convolution": NARROW, "Impala": IMPALA}.items():
            report(f"{title}, torch, by rl", seconds(run), seconds([*run, "train.threads=1"]))
    if len(sys.argv) > 1:
        print(f"{'On idle cores':36}{'ours':>8}{'other':>8}{'ratio':>8}")
        runs = {"pong": PONG, "atari-dqn on Pong": [*ATARI, "train.log_every=100"], "Dense, compiled": DENSE}
        for title, run in runs.items():
            checkouts = OURS, Path(sys.argv[1]).resolve()
            pairs = [[seconds(run, checkout=each) for each in checkouts] for _ in range(2)]
            report(title, *map(median, zip(*pairs, strict=True)))


if __name__ == "__main__":
    main()
