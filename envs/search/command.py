"""A program as an objective. It runs without a shell, so no argument is split or expanded."""

import math
import os
import re
import shutil
import subprocess
from contextlib import suppress
from os.path import isdir
from pathlib import Path
from tempfile import TemporaryFile
from threading import Event
from time import monotonic
from typing import IO

import psutil

from ...core.errors import ConfigError, CutOff, RunError, clipped
from ...core.search_schema import Objective, value_text
from .space import Params

_TAIL_BYTES = 4096
_POLL_SECONDS = 0.1


class Command:
    def __init__(self, config: Objective, stop: Event) -> None:
        assert config.command is not None
        self._words, self._timeout, self._stop = config.command, config.timeout or math.inf, stop
        self._folder = config.folder or "."
        if not isdir(self._folder):  # noqa: PTH112 (never raises)
            raise ConfigError("env.objective.folder", f"{clipped(self._folder)} is no folder. Give one.")
        program = self._words[0]
        if "{" not in program and not shutil.which(self._located(program)):
            problem = f"{clipped(program)} is not a program that can be run from {self._folder}."
            remedy = "Give each argument as an item of its own, and a script as ./name, made executable."
            raise ConfigError("env.objective.command", f"{problem} {remedy}")

    def _located(self, program: str) -> str:
        return str(Path(self._folder, program).absolute()) if os.sep in program or "/" in program else program

    def __call__(self, params: Params) -> float:
        """Raises `RunError` if the trial fails."""
        texts = {f"{{{name}}}": value_text(value) for name, value in params.items()}
        # In one pass, so that no value is read again.
        placeholder = re.compile("|".join(map(re.escape, texts)))
        program, *arguments = (placeholder.sub(lambda match: texts[match[0]], word) for word in self._words)
        # Files, because a pipe would fill the memory, and stay open in whatever the program leaves running.
        with TemporaryFile() as stdout, TemporaryFile() as stderr:
            with subprocess.Popen(
                [self._located(program), *arguments],
                cwd=self._folder,
                stdin=subprocess.DEVNULL,
                stdout=stdout,
                stderr=stderr,
            ) as process:
                code = self._wait(process)
            printed, complaint = _tail(stdout), _tail(stderr)
        if code and self._stop.wait(_POLL_SECONDS if code < 0 or code > 128 else 0):
            raise CutOff  # The signal that stops the search has reached the program too.
        if code:
            ending = f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"
            raise RunError(f"the command {ending}: {(complaint or printed or 'it printed nothing')[-1000:]}")
        try:
            return float(re.split(r"[\s=:]", printed)[-1])
        except ValueError:
            last = (
                f"its last line is {clipped(printed.splitlines()[-1])}" if printed else "it printed nothing"
            )
            raise RunError(f"the command must print a number last, but {last}") from None

    def _wait(self, process: subprocess.Popen[bytes]) -> int:
        deadline = monotonic() + self._timeout
        try:
            while not self._stop.is_set():
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(min(_POLL_SECONDS, deadline - monotonic()))
                if monotonic() >= deadline:
                    raise RunError(f"the command timed out after {self._timeout:g} s")
            raise CutOff
        finally:
            if process.poll() is None:
                _kill_tree(process.pid)


def _kill_tree(pid: int) -> None:
    """The program shares our process group, so that whatever kills the search kills it too."""
    with suppress(psutil.Error):
        root = psutil.Process(pid)
        root.suspend()  # Or it could start another child meanwhile.
        for process in [*root.children(recursive=True), root]:
            with suppress(psutil.Error):
                process.kill()


def _tail(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
    return file.read().decode(errors="replace").strip()
