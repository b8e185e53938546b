"""Runs a program as a search's objective. There is no shell, so no argument is split or expanded."""

import math
import os
import re
import shutil
import subprocess
from collections.abc import Callable, Collection, Iterator
from contextlib import ExitStack, nullcontext, suppress
from os.path import isdir
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Event
from time import monotonic
from typing import IO

from ....core.errors import ConfigError, CutOff, RunError
from ....core.system.processes import ProcessTree
from ....core.wording import clipped
from ..section.env import SearchEnv
from ..section.space import value_text
from ..space import Params
from ..trials.pruning import Pruned
from .printed_scores import PrintedScores

_TAIL_BYTES = 4096
_LONGEST_LINE = 2**20
_POLL_SECONDS = 0.05
_GRACE_SECONDS = 2.0


class Command:
    def __init__(self, search: SearchEnv, stop: Event) -> None:
        config = search.objective
        assert config.command is not None
        self._words, self._timeout, self._stop = config.command, config.timeout or math.inf, stop
        self._folder, self._search = config.folder or ".", search
        if not isdir(self._folder):  # noqa: PTH112 (never raises)
            raise ConfigError("env.objective.folder", f"{clipped(self._folder)} is no folder. Give one.")
        program = self._words[0]
        if "{" not in program and not shutil.which(self._program_path(program)):
            problem = f"{clipped(program)} is not a program that can be run from {self._folder}."
            remedy = "Give each argument as an item of its own, and a script as ./name, made executable."
            raise ConfigError("env.objective.command", f"{problem} {remedy}")

    def _program_path(self, program: str) -> str:
        return str(Path(self._folder, program).absolute()) if os.sep in program or "/" in program else program

    def __call__(self, params: Params, report: Callable[[float], object]) -> float:
        """Run the program with these parameters, and return its score. A failure raises `RunError`."""
        program, *arguments = filled_in(self._words, params, self._search.space)
        scores = PrintedScores(self._search.objective.score)
        # Files, because a pipe would fill the memory, and stay open in whatever the program leaves running.
        with ExitStack() as stack:
            folder = stack.enter_context(TemporaryDirectory(prefix="rlrun-", ignore_cleanup_errors=True))
            paths = [Path(folder, name) for name in ("stdout", "stderr")]
            stdout, stderr = (stack.enter_context(path.open("ab")) for path in paths)
            printed, logged = (stack.enter_context(path.open("rb")) for path in paths)

            def read(has_ended: bool) -> None:
                for file in (printed, logged):
                    for line in _new_lines(file, has_ended):
                        if (score := scores.read(line, self._search.prune, file is logged)) is not None:
                            # Once the program has ended, pruning would save nothing.
                            with suppress(Pruned) if has_ended else nullcontext():
                                report(score)

            code = self._run([self._program_path(program), *arguments], stdout, stderr, lambda: read(False))
            # A batch system signals every process of a job. What the program then prints is no score.
            if self._stop.wait(2 * _POLL_SECONDS if code else 0):
                raise CutOff
            if code != 0:
                said = (_tail(logged) or _tail(printed) or "it printed nothing")[-1000:]
                raise RunError(f"the command {self._ending(code)}: {said}")
            read(True)
        return scores.final()

    def _run(
        self, words: list[str], stdout: IO[bytes], stderr: IO[bytes], poll: Callable[[], None]
    ) -> int | None:
        """Run the program, and return its exit code, or None if it timed out or the search was stopped."""
        deadline = monotonic() + self._timeout
        unbuffered = {"PYTHONUNBUFFERED": "1"} if self._search.prune else {}
        tree = ProcessTree(
            words,
            unbuffered | os.environ,
            cwd=self._folder,
            stdin=subprocess.DEVNULL,
            stdout=stdout,
            stderr=stderr,
        )
        try:
            while not self._stop.is_set() and (left := deadline - monotonic()) > 0:
                with suppress(subprocess.TimeoutExpired):
                    return tree.root.wait(min(_POLL_SECONDS, left))
                poll()
            return None
        finally:
            tree.terminate()
            tree.close(_GRACE_SECONDS)

    def _ending(self, code: int | None) -> str:
        if code is None:
            return f"timed out after {self._timeout:g} s"
        return f"was ended by signal {-code}" if code < 0 else f"exited with code {code}"


def filled_in(words: list[str], params: Params, names: Collection[str]) -> list[str]:
    """Put a trial's values into a command. A word with an absent parameter is left out, with its flag."""
    placeholder, filled = re.compile("|".join(re.escape(f"{{{name}}}") for name in names)), []
    for before, word in zip(["", *words], words, strict=False):
        if all(found[1:-1] in params for found in placeholder.findall(word)):
            # In one pass, so that no value is read again.
            filled.append(placeholder.sub(lambda found: value_text(params[found[0][1:-1]]), word))
        elif placeholder.fullmatch(word) and re.fullmatch(r"--?\w[\w.-]*", before):
            filled.pop()
    return filled


def _new_lines(file: IO[bytes], has_ended: bool) -> Iterator[str]:
    """Yield the lines that a growing file has gained. One without its end waits for it, unless it is long."""
    while line := file.readline(_LONGEST_LINE):
        if not (has_ended or line.endswith(b"\n") or len(line) == _LONGEST_LINE):
            file.seek(-len(line), os.SEEK_CUR)
            return
        yield from line.decode(errors="replace").splitlines()


def _tail(file: IO[bytes]) -> str:
    file.seek(max(file.seek(0, os.SEEK_END) - _TAIL_BYTES, 0))
    return file.read().decode(errors="replace").strip()
