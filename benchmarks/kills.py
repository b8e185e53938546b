"""Kills `rl train` at random moments, resumes it, and compares it with a run that was never killed.

Each command runs in a process forked from this one, which has already imported and compiled everything, so
the kills fall in the run and not in Python's start-up. A kill counts as within a save only if it left a
half-written checkpoint file behind. Needs POSIX.
"""

import argparse
import json
import logging
import os
import random
import shutil
import signal
import sys
from collections import Counter
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter, sleep

import torch
from tensorboard.backend.event_processing.event_file_loader import LegacyEventFileLoader

from rlrun.cli.main import app
from rlrun.core.config.loader import flatten
from rlrun.engine.storage.files import PARTIAL
from rlrun.engine.storage.folder import RunFolder
from rlrun.training import collect, load_policy, train

CONFIG = """
env: {id: CartPole-v1}
buffer: {capacity: 500, n_step: 3}
agent: {network: {hidden: [32]}, lr: {start: 3e-3, end: 3e-4}, epsilon: {steps: 800}, target: {every: 51}}
train: {steps: 3000, warmup: 100, batch_size: 16, log_every: 90, checkpoint_every: 170, device: cpu,
  threads: 1}
eval: {every: 250, episodes: 2, max_steps: 100}
"""
EXAMPLES = Path(__file__).parents[1] / "examples"
TORCH = ["agent.backend=torch", "train.every=5", "train.steps=1000"]
VARIANTS = {
    "compiled, uniform, 4 environments": ["env.count=4", "env.history=2"],
    "compiled, prioritized": ["buffer.kind=prioritized", "buffer.beta_steps=900"],
    "compiled, elite": ["buffer.kind=elite", "agent.dueling=true"],
    "compiled, Rainbow, overlapped": [
        *("buffer.kind=prioritized", "agent.noisy=true", "agent.head={kind: c51, atoms: 21}"),
        *("agent.dueling=true", "env.count=2", "train.overlap=true"),
    ],
    "compiled, quantiles, convolutions": [
        "env.id=MinAtar/Breakout-v1",
        "agent.network.kind=conv",
        "agent.head.kind=quantile",
    ],
    "compiled, rollouts, HL-Gauss, ez-greedy, resets": [
        *("buffer={kind: rollout, length: 9}", "agent.target={tau: 1}", "env.count=4"),
        *("agent.head.kind=hl_gauss", "agent.exploration.kind=ez_greedy", "agent.resets.every=700"),
    ],
    "torch, prioritized, noisy, C51": [
        *TORCH,
        *("buffer.kind=prioritized", "agent.noisy=true", "agent.head={kind: c51, atoms: 21}", "env.count=2"),
    ],
    "compiled, hindsight": [f"env.id={EXAMPLES}/goals/bit_flip.py:BitFlip", "buffer.hindsight=0.8"],
    "torch, memory": [*TORCH, "agent.memory={size: 8, length: 10, refresh: 4}", "train.every=20"],
    "torch, uniform, history": [*TORCH, "env.history=3", "env.count=2"],
    "torch, rollouts": [
        *TORCH[::2],
        "buffer={kind: rollout, length: 16}",
        "agent.target={tau: 1}",
        "env.count=4",
    ],
    "compiled, workers": [
        "env.workers=1",
        "env.count=2",
        "train.steps=10_000",  # Starting the workers would fill most of a shorter run.
        "eval.count=1",
        "eval.every=4000",
    ],
    "torch, demonstrations": [*TORCH, "buffer.dataset={data}", "train.steps=600"],
    "torch, offline": [
        "buffer.dataset={data}",
        "train.offline=true",
        "train.warmup=0",
        "train.steps=200",
        "train.checkpoint_every=40",
    ],
    "torch, a user's network, head, backup and loss": [
        *TORCH,
        "train.steps=600",
        f"agent.network.kind={EXAMPLES}/own_network/network.py:Residual",
        f"agent.head.kind={EXAMPLES}/own_head/expectile.py:Expectile",
        f"agent.backup.kind={EXAMPLES}/own_backup/mellowmax.py:Mellowmax",
        f"agent.losses={EXAMPLES}/own_loss/reward_prediction.py:RewardPrediction",
    ],
    "compiled, a user's sampler, exploration and callback": [
        *("env.id=FrozenLake-v1", "train.steps=1000"),
        f"buffer.kind={EXAMPLES}/own_sampler/recent.py:Recent",
        f"agent.exploration.kind={EXAMPLES}/own_exploration/count_bonus.py:CountBonus",
        f"train.callbacks={EXAMPLES}/own_callback/patience.py:Patience",
    ],
    "compiled, Atari": [
        *(
            "env={kind: atari, id: Breakout, size: 16, count: 1}",
            "agent.network.kind=conv",
            "train.steps=400",
        ),
        *("train.checkpoint_every=90", "eval.max_steps=20", "eval.count=1"),
    ],
    "torch, Connect Four, minimax, pool": [
        *(
            "env={kind: connect4, count: 8, opponent: pool, pool_size: 2, pool_every: 300}",
            "agent.kind=minimax",
        ),
        *("agent.network.kind=lines", "train.steps=1000", "train.every=16"),
    ],
    "compiled, a game in self-play": [
        f"env={{kind: game, id: '{EXAMPLES}/own_game/boxes.py:Boxes', count: 4}}",
        "train.steps=1500",
    ],
    "compiled, a game against the pool": [
        *(
            "env={kind: game, id: pettingzoo.classic.tictactoe_v3, count: 4, opponent: pool}",
            "train.steps=700",
        ),
    ],
    "a search": None,
}
SEARCH = """
env: {kind: search, objective: branin, trials: 30}
train: {checkpoint_every: 10}
"""


def _quietly(arguments: list[str]) -> None:
    for descriptor in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), descriptor)
    app(arguments)


def rl(arguments: list[str], kill_after: float | None = None, saving_in: Path | None = None) -> int | None:
    """Run a command, and return its exit code. With `saving_in`, the kill waits for that run's next save."""
    process = get_context("fork").Process(target=_quietly, args=(arguments,))
    process.start()
    process.join(kill_after)
    while saving_in and process.is_alive() and not is_saving(saving_in):
        sleep(1e-4)
    process.kill()
    process.join()
    return process.exitcode


def is_saving(run: Path) -> bool:
    return any(path.suffix == PARTIAL or path.name.startswith(".tmp") for path in run.glob("checkpoints/*"))


def outcome(run: Path) -> dict[str, object]:
    """All that a run leaves, but for its timings: the final state, both policies and both logs."""
    state = RunFolder(run).read_state()
    assert state
    tree = {name: load_policy(run, name).weights() for name in ("best", "last")} | {"loop": state["loop"]}
    for trial in state["loop"].get("envs", {}).get("trials", ()):
        del trial["seconds"]
    found: dict[str, object] = {
        key: json.dumps(value, default=lambda array: array.tobytes().hex())
        for key, value in flatten(tree).items()
        if not key.endswith("seconds")
    }
    found["metrics"] = [
        {tag: value for tag, value in json.loads(line).items() if not tag.startswith("time/")}
        for line in (run / "metrics.jsonl").read_text().splitlines()
    ]
    found["events"] = [
        (event.step, value.tag, value.simple_value)
        for path in run.glob("*tfevents*")
        for event in LegacyEventFileLoader(str(path)).Load()
        for value in event.summary.value
        if not value.tag.startswith("time/")
    ]
    return found


def kill_and_resume(command: list[str], run: Path, seconds: float, rng: random.Random) -> Counter[str]:
    saving_in, kills_again = run if rng.random() < 1 / 3 else None, rng.random() < 1 / 4
    while rl(command, rng.uniform(0, seconds), saving_in) != -signal.SIGKILL:
        shutil.rmtree(run)  # It finished first.
    has_state = any(run.glob("checkpoints/state-*.safetensors"))
    counts = Counter({"killed": 1, "within a save": is_saving(run), "before any state": not has_state})
    # A kill before the first file leaves no run, and the same command starts it again.
    is_run = RunFolder(run).is_run()
    again = ["resume", str(run)] if is_run else command
    if kills_again and is_run:
        counts["resume killed too"] += rl(again, rng.uniform(0, seconds / 2)) == -signal.SIGKILL
    counts["finished"] += rl(again) == 0
    return counts


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0, help="chooses the delays")
    arguments = parser.parse_args()
    torch.set_num_threads(1)  # A process that is forked from one with a pool of threads would hang.
    logging.disable(logging.WARNING)
    rng, totals = random.Random(arguments.seed), Counter[str]()
    with TemporaryDirectory() as scratch:
        config, run = Path(scratch, "kills.yaml"), Path(scratch, "run")
        config.write_text(CONFIG)
        data = collect(train(config, out=Path(scratch, "recorded")).run_dir, Path(scratch, "data"), 5).path
        for number, (name, given) in enumerate(VARIANTS.items()):
            config.write_text(SEARCH if given is None else CONFIG)
            overrides = [each.replace("{data}", str(data)) for each in given or ()]
            unbroken = outcome(train(config, overrides, Path(scratch, f"unbroken{number}")).run_dir)
            command, began = ["train", str(config), *overrides, "--out", str(run)], perf_counter()
            if rl(command) != 0:
                sys.exit(f"{name}: fails without any kill.")
            seconds, counts = perf_counter() - began, Counter[str]()
            for _ in range(number, arguments.kills, len(VARIANTS)):
                shutil.rmtree(run)
                trial = kill_and_resume(command, run, seconds, rng)
                trial["identical"] += bool(trial.pop("finished")) and outcome(run) == unbroken
                counts.update(trial)
            shutil.rmtree(run)
            print(f"{name}: {describe(counts)}", flush=True)
            totals.update(counts)
    print(f"In all: {describe(totals)}")
    sys.exit(totals["identical"] != arguments.kills)


def describe(counts: Counter[str]) -> str:
    kinds = ", ".join(
        f"{counts[kind]:d} {kind}" for kind in ("within a save", "before any state", "resume killed too")
    )
    return f"{counts['identical']} of {counts['killed']} identical ({kinds})"


if __name__ == "__main__":
    main()
