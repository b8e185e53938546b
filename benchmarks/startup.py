"""How long `rl --help` takes, and a compiled run to its first step, beside `python -c "import torch"`.

Each is a new process, and they take turns. The run's time is until its first episode is in its log, which is
some twenty steps after the first.
"""

import argparse
import subprocess
import sys
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

RL = Path(sys.executable).with_name("rl")
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}


def whole(*command: str | Path) -> float:
    began = perf_counter()
    subprocess.run(command, check=True, **QUIET)
    return perf_counter() - began


def to_first_episode() -> float:
    with TemporaryDirectory() as run:
        log, began = Path(run, "metrics.jsonl"), perf_counter()
        with subprocess.Popen(
            [RL, "train", "cartpole", "train.steps=2000", "--out", run], **QUIET
        ) as process:
            while not (log.exists() and log.stat().st_size):
                if process.poll():
                    raise SystemExit("The run failed.")
                sleep(0.005)
            return perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=15)
    contestants = {
        "import torch": lambda: whole(sys.executable, "-c", "import torch"),
        "rl --help": lambda: whole(RL, "--help"),
        "rl train cartpole, to its first episode": to_first_episode,
    }
    # The first turn only fills the caches.
    turns = [[run() for run in contestants.values()] for _ in range(1 + parser.parse_args().repeats)][1:]
    for index, name in enumerate(contestants):
        seconds, ratios = [turn[index] for turn in turns], [turn[index] / turn[0] for turn in turns]
        spread = f"{median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(f"{name:40}{median(seconds):6.2f} s   ratio {spread}")


if __name__ == "__main__":
    main()
