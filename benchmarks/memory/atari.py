"""The memory and the disk that a step of Atari takes, and the time that compression adds to training.

Each game is played at random for 10,000 steps. Those are repeated until a buffer of a million rows is full
and a tenth of it is overwritten. The repeats cannot help the compression: a frame refers only to one of the
31 before it in its episode, and each repeat starts a new episode.

Memory is the growth of the process's resident set, and disk is the size of the buffer's saved state. Both
include the rows and the prioritized sampler. DQN with the Nature network then trains on the full buffer, on
one thread. Decoding and encoding count in full, without a credit for the copying that they replace.
Needs POSIX, 3 GB of memory, 1 GB of disk and about ten minutes.
"""

import logging
import resource
import sys
from collections.abc import Callable, Generator
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from time import perf_counter
from unittest.mock import patch

import numpy as np
import psutil

from rlrun.buffers import Prioritized, Replay
from rlrun.buffers.compressed_frames import CompressedFrames
from rlrun.core.config.loader import load_config
from rlrun.engine.factory import experience
from rlrun.engine.storage import files as storage
from rlrun.envs.atari.game import AtariGame
from rlrun.training import train

GAMES = ("Pong", "Breakout", "SpaceInvaders", "MsPacman", "Riverraid", "Enduro")
"""Two quiet screens, two crowded ones and two that scroll. The compression was tuned on other games."""

PRESET, RECORDED_STEPS, TRAINED_STEPS = "atari-dqn", 10_000, 800

COLUMNS = {
    "Memory, bytes a step": "{:,.0f}",
    "Disk, bytes a step": "{:,.0f}",
    "Save, s": "{:.1f}",
    "Its extra memory, MB": "{:.0f}",
    "Load, s": "{:.1f}",
    "Step, ms": "{:.2f}",
    "Decoding adds": "{:.1%}",
    "Encoding adds": "{:.1%}",
}


def random_episodes(game: AtariGame) -> list[list[np.ndarray]]:
    rng, episodes = np.random.default_rng(0), [[game.reset(seed=0)[0].copy()]]
    for _ in range(RECORDED_STEPS):
        frame, _, terminated, truncated, _ = game.step(int(rng.integers(game.action_space.n)))
        episodes[-1].append(frame.copy())
        if terminated or truncated:
            episodes.append([game.reset()[0].copy()])
    return episodes


def empty_replay(rows: int) -> Replay:
    """Return Rainbow's buffer, which has more bytes for a row and more frames in a batch than DQN's."""
    return Replay((84, 84), np.uint8, capacity=rows, sampler=Prioritized(), n_step=3, history=4, seed=0)


def filled_replay(rows: int, episodes: list[list[np.ndarray]]) -> Replay:
    replay, written = empty_replay(rows), 0
    while written < 1.1 * rows:
        for first, *others in episodes:
            replay.start(first)
            for frame in others:
                replay.add(0, 0.0, frame)
            written += 1 + len(others)
    return replay


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


@contextmanager
def timed_calls(method: str) -> Generator[list[tuple[float, float]]]:
    """Yield a list that gets the start and the end of each call to a method of the compressed store."""
    calls: list[tuple[float, float]] = []
    original: Callable[..., object] = getattr(CompressedFrames, method)

    def timed(*arguments: object) -> object:
        began, result = perf_counter(), original(*arguments)
        calls.append((began, perf_counter()))
        return result

    with patch.object(CompressedFrames, method, timed):
        yield calls


def training_times(replay: Replay, overrides: list[str], out: Path) -> tuple[float, float, float]:
    """Return the median seconds of a whole step, of the decoding in it and of the encoding in it."""
    overrides = [*overrides, f"train.steps={TRAINED_STEPS}", "train.warmup=0", "train.threads=1"]
    overrides += ["train.device=cpu", "eval.episodes=1", "eval.max_steps=1"]
    with (
        patch.object(experience, "build_replay", lambda *_: replay),
        timed_calls("take") as takes,
        timed_calls("write") as writes,
    ):
        train(PRESET, overrides, out)
    every = load_config(PRESET, overrides).train.every
    step = np.median(np.diff([began for began, _ in takes])) / every
    return float(step), float(np.median(np.diff(takes))) / every, float(np.median(np.diff(writes)))


def measure(game: str, rows: int) -> list[float]:
    """Return a value for each of `COLUMNS`."""
    logging.disable(logging.WARNING)
    overrides = [f"env.id={game}"]
    episodes = random_episodes(AtariGame(load_config(PRESET, overrides).env))
    filled_replay(1000, [episodes[0][:100]])  # Loading the kernels takes memory once, and not for each step.
    before = psutil.Process().memory_info().rss
    replay = filled_replay(rows, episodes)
    memory = psutil.Process().memory_info().rss - before

    with TemporaryDirectory() as folder:
        path, peak, began = Path(folder, "buffer.safetensors"), peak_memory(), perf_counter()
        storage.write_tensors(path, "state", replay.state())
        save, extra = perf_counter() - began, peak_memory() - peak
        replay, began = empty_replay(rows), perf_counter()
        replay.load_state(storage.read_tensors(path, "state", mapped=("log/",)))
        load, disk = perf_counter() - began, path.stat().st_size
        path.unlink()
        step, decoding, encoding = training_times(replay, overrides, Path(folder, "run"))
    rest = step - decoding - encoding
    return [memory / rows, disk / rows, save, extra / 1e6, load, step * 1e3, decoding / rest, encoding / rest]


def print_row(name: str, values: list[float]) -> None:
    cells = [form.format(value) for form, value in zip(COLUMNS.values(), values, strict=True)]
    print("|", " | ".join([name, *cells]), "|", flush=True)


def report(games: list[str], rows: int) -> None:
    table = []
    print("| Game |", " | ".join(COLUMNS), "|\n|" + "---|" * (1 + len(COLUMNS)))
    # Each game has a fresh process, since memory that an earlier one freed would hide some of the growth.
    with ProcessPoolExecutor(1, max_tasks_per_child=1) as pool:
        for game in games:
            table.append(pool.submit(measure, game, rows).result())
            print_row(game, table[-1])
    print_row("Mean", np.mean(table, 0).tolist())
