"""Results go to stdout. Notices, errors and whatever an environment prints go to stderr."""

import json
import logging
import os
import shlex
import sys
import traceback
from collections.abc import Generator
from contextlib import contextmanager, redirect_stdout, suppress
from typing import Any, TextIO

import typer

from ...core.errors import Interrupted, RlrunError, RunError
from ...core.system.processes import ending_with_this_process
from ...core.usercode.trust import trusting


class Output:
    """Writes a command's result, as one JSON object or as lines for people."""

    def __init__(self, stream: TextIO, as_json: bool) -> None:
        self._stream, self._as_json = stream, as_json

    @property
    def for_people(self) -> TextIO:
        """The stream for a dialogue with the user, which must stay out of the JSON."""
        return sys.stderr if self._as_json else self._stream

    def result(self, data: dict[str, Any], *lines: str) -> None:
        try:
            for line in [_as_json(data)] if self._as_json else lines:
                print(line, file=self._stream, flush=True)
        except OSError as error:
            os.dup2(os.open(os.devnull, os.O_WRONLY), self._stream.fileno())  # Python flushes again at exit.
            if not isinstance(error, BrokenPipeError):  # A reader may leave early, as `head` does.
                raise RunError(cannot_write(error)) from error


def cannot_write(error: OSError) -> str:
    return f"cannot write the output: {error.strerror or error}."


def _as_json(data: dict[str, Any]) -> str:
    """Write strict JSON. It has no infinity, so one among a config's kwargs becomes text."""
    return json.dumps(json.loads(json.dumps(data, default=str), parse_constant=str))


def notify(text: str) -> None:
    """Print a line on stderr. Losing its reader, as when Ctrl-C ends `tee`, must not cost a checkpoint."""
    try:
        print(text, file=sys.stderr, flush=True)  # Looked up each time, since the progress bar swaps it.
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)


class _Notices(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        notify(record.getMessage())


def _fill_closed_streams() -> None:
    """Open the null device in place of each closed standard stream, or a run's file would take its number.

    Notices may be lost, but results may not, so the stand-in for stdout refuses every write.
    """
    streams = (("stdin", os.O_RDONLY, "r"), ("stdout", os.O_RDONLY, "w"), ("stderr", os.O_WRONLY, "w"))
    for name, access, mode in streams:
        if getattr(sys, name) is None:
            os.set_inheritable(number := os.open(os.devnull, access), True)
            setattr(sys, name, os.fdopen(number, mode, errors="backslashreplace", closefd=False))


@contextmanager
def reserving_stdout() -> Generator[None]:
    """Keep the real stdout for results, so that neither C code nor an exit hook can print into the JSON."""
    _fill_closed_streams()
    sys.stdout = stream = os.fdopen(os.dup(1), "w", encoding=sys.stdout.encoding, errors="backslashreplace")
    os.dup2(2, 1)
    try:
        yield
    finally:
        sys.stdout = sys.stderr
        with suppress(OSError):  # Every write is flushed, so the error has been reported.
            stream.close()


def shell_line(*words: object) -> str:
    """Return a command that can be pasted into a shell, whatever characters a path has."""
    return shlex.join(str(word) for word in words)


@contextmanager
def command(as_json: bool, debug: bool, trust: bool = False) -> Generator[Output]:
    """Run a command's body, turning its errors into a few lines and an exit code."""
    output, logger, handler = Output(sys.stdout, as_json), logging.getLogger("rlrun"), _Notices()
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    logger.propagate = False  # An environment may have given the root logger a handler of its own.
    try:
        with redirect_stdout(sys.stderr), ending_with_this_process(), trusting(trust):
            yield output
    except (Exception, KeyboardInterrupt, SystemExit) as error:  # An environment may call `sys.exit`.
        from ...core.usercode.errors import ran_user_code, users_traceback

        traced = debug or (ran_user_code(error) and not isinstance(error, RlrunError | KeyboardInterrupt))
        if traced:
            notify(traceback.format_exc().rstrip() if debug else users_traceback(error))
        failure = _describe(error, traced)
        notify(f"{'rl' if failure['exit_code'] == 130 else 'error'}: {failure['error']}")
        with suppress(RunError):
            output.result(failure)
        raise typer.Exit(failure["exit_code"]) from None
    finally:
        logger.removeHandler(handler)
        logger.setLevel(logging.NOTSET)
        logger.propagate = True


def _describe(error: BaseException, traced: bool) -> dict[str, Any]:
    if isinstance(error, Interrupted):
        message = f"{error}. To continue, run:\n  {shell_line('rl', 'resume', error.run_dir)}"
        return {"error": message, "exit_code": 130, "run_dir": error.run_dir, "steps": error.steps}
    if isinstance(error, KeyboardInterrupt):
        return {"error": "interrupted.", "exit_code": 130}
    if isinstance(error, RlrunError):
        return {"error": str(error), "exit_code": error.exit_code}
    lines = [f"{type(error).__name__}: {error}", *getattr(error, "__notes__", [])]
    lines += [] if traced else ["Add --debug to see the traceback."]
    return {"error": "\n".join(lines), "exit_code": 1}
