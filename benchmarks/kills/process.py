"""Runs `rl` in a process forked from this one, and sends it SIGKILL."""

import gc
import os
from contextlib import suppress
from multiprocessing import get_context
from pathlib import Path
from time import sleep

from rlrun.cli.main import app
from rlrun.engine.storage.files import PARTIAL


def _logged(arguments: list[str], log: Path) -> None:
    for descriptor in (1, 2):
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_APPEND), descriptor)
    app(arguments)


def is_saving(run: Path) -> bool:
    """Whether a run holds a half-written checkpoint file."""
    with suppress(FileNotFoundError):
        names = os.listdir(run / "checkpoints")  # noqa: PTH208 (it is polled, and Path is slow)
        return any(name.endswith(PARTIAL) or name.startswith(".tmp") for name in names)
    return False


def rl(arguments: list[str], run: Path, kill_after: float | None = None, in_save: bool = False) -> int | None:
    """Run a command on `run`, and return its exit code. With `in_save`, the kill waits for the next save."""
    gc.freeze()  # Otherwise the child's collector would visit, and so copy, all of this process's objects.
    process = get_context("fork").Process(target=_logged, args=(arguments, run.with_suffix(".log")))
    process.start()
    gc.unfreeze()
    process.join(kill_after)
    while in_save and process.is_alive() and not is_saving(run):
        sleep(3e-4)
    process.kill()
    process.join()
    return process.exitcode
