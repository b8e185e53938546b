"""Kills `rl train` at random moments, resumes it, and compares it with a run that was never killed.

Each command runs in a process forked from this one, which has already imported and compiled what it needs, so
the kills fall in the run and not in Python's start-up. A kill counts as within a save only if it left a
half-written checkpoint file behind. A run that ends differently is kept under runs/. Needs POSIX.
"""

import argparse
import csv
import logging
import os
import random
import shutil
import signal
import sys
from collections import Counter
from importlib import import_module
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from time import perf_counter

import torch

from rlrun.engine.storage.folder import RunFolder
from rlrun.training import collect, train

from ..logs.simulators import Shop
from .cases import CASES, CONFIG, LOGS
from .outcome import outcome
from .process import is_saving, rl


def write_inputs(scratch: Path) -> None:
    """Write the data set and the table that some cases read."""
    (config := scratch / "config.yaml").write_text(CONFIG)
    collect(train(config, ["train.steps=200"], scratch / "recorded").run_dir, scratch / "data", 5)
    shop = Shop()
    shop.episodes, shop.steps = 60, 5
    columns = shop.table(0)
    with (scratch / "shop.csv").open("w", newline="") as file:
        csv.writer(file).writerows([columns, *zip(*columns.values(), strict=True)])


def kill_and_resume(command: list[str], run: Path, seconds: float, rng: random.Random) -> Counter[str]:
    """Kill a command within its `seconds`, a third of the time in a save, and then finish its run."""
    in_save, kills_again = rng.random() < 1 / 3, rng.random() < 1 / 4
    while (first := rl(command, run, delay := rng.uniform(0, seconds), in_save)) == 0:
        shutil.rmtree(run)  # It finished first, so the next try comes earlier.
        seconds = delay if in_save else seconds
    has_state = any(run.glob("checkpoints/state-*.safetensors"))
    counts = Counter({"killed": 1, "within a save": is_saving(run), "before any state": not has_state})
    # A kill before the first file leaves no run, and the same command starts it again.
    is_run = RunFolder(run).is_run()
    again = ["resume", str(run)] if is_run else command
    second = rl(again, run, rng.uniform(0, seconds / 2)) if kills_again and is_run else None
    counts["resume killed too"] += second == -signal.SIGKILL
    last = 0 if second == 0 else rl(again, run)
    counts["finished"] += first == -signal.SIGKILL and second in (None, 0, -signal.SIGKILL) and last == 0
    return counts


def kill_case(name: str, kills: int, scratch: Path, rng: random.Random) -> Counter[str]:
    text, overrides = CASES[name]
    overrides = [each.replace("{scratch}", str(scratch)) for each in overrides]
    (config := scratch / "config.yaml").write_text(text)
    folder = Path(mkdtemp(dir=scratch))
    run, unbroken = folder / "run", folder / "unbroken"
    command = ["train", str(config), *overrides, "--out", str(run)]
    if text == LOGS:
        import_module("polars")  # Reading a table here would start its threads, which a fork would wait for.
    else:
        train(config, overrides, folder / "warm-up")
    began = perf_counter()
    if rl(command, run) != 0:
        sys.exit(f"{name}: fails without any kill.\n{run.with_suffix('.log').read_text()}")
    seconds, expected, counts = perf_counter() - began, outcome(run.rename(unbroken)), Counter[str]()
    learner = name.partition(",")[0]
    if (
        learner in ("compiled", "torch")
        and f"backend: {learner}" not in (unbroken / "config.yaml").read_text()
    ):
        sys.exit(f"{name}: the run got another learner.")
    for _ in range(kills):
        run.with_suffix(".log").unlink()
        counts.update(trial := kill_and_resume(command, run, seconds, rng))
        found = outcome(run) if trial["finished"] else {}
        if differing := [key for key in expected | found if found.get(key) != expected.get(key)]:
            kept = shutil.copytree(folder, Path("runs", f"kills-{folder.name}-{counts['killed']}"))
            print(f"{name}: {differing[:5] if found else 'a command failed'}. See {kept}.", flush=True)
        counts["identical"] += not differing
        shutil.rmtree(run, ignore_errors=True)
    return counts


def describe(counts: Counter[str]) -> str:
    kinds = ", ".join(
        f"{counts[kind]:d} {kind}" for kind in ("within a save", "before any state", "resume killed too")
    )
    return f"{counts['identical']} of {counts['killed']} identical ({kinds})"


def cpu_seconds() -> float:
    return sum(os.times()[:4])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100, help="in all, shared evenly by the cases")
    parser.add_argument("--seed", type=int, default=0, help="chooses the delays")
    parser.add_argument("--cases", nargs="+", default=[""], metavar="TEXT", help="those whose names hold one")
    options = parser.parse_args()
    names = [name for name in CASES if any(text in name for text in options.cases)]
    if not names:
        parser.error(f"no case matches. They are: {'; '.join(CASES)}")
    torch.set_num_threads(1)  # A process that is forked from one with a pool of threads would hang.
    logging.getLogger("rlrun").setLevel(logging.ERROR)
    rng, totals = random.Random(options.seed), Counter[str]()
    with TemporaryDirectory() as scratch:
        write_inputs(Path(scratch))
        for number, name in enumerate(names):
            began = cpu_seconds()
            counts = kill_case(name, len(range(number, options.kills, len(names))), Path(scratch), rng)
            print(f"{name}: {describe(counts)}, {cpu_seconds() - began:.1f} s of CPU", flush=True)
            totals.update(counts)
    print(f"In all, over {len(names)} cases: {describe(totals)}, {cpu_seconds():.0f} s of CPU")
    sys.exit(totals["identical"] != options.kills)


if __name__ == "__main__":
    main()
