"""Expected errors. Each message names the cause and the remedy, so it can be shown without a traceback."""

from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path


class RlrunError(Exception):
    exit_code = 1


class InputError(RlrunError):
    """Bad input, found before anything was written."""

    exit_code = 2


class ConfigError(InputError):
    """A bad value under one dotted key. The loader adds `source`: where the user wrote it."""

    def __init__(self, key: str, problem: str, source: str = "") -> None:
        super().__init__(key, problem, source)
        self.key, self.problem, self.source = key, problem, source

    def __str__(self) -> str:
        return ": ".join(part for part in (self.source, self.key, self.problem) if part)


class DamagedFileError(InputError):
    """A stored file that is missing, cut short or altered."""


class ChangedFileError(InputError):
    """A file that a user's code reads, and that is no longer what the run first read."""


class RunError(RlrunError):
    """A failure while running."""


class Interrupted(RlrunError):
    """Training was asked to stop, and did so after saving a checkpoint."""

    exit_code = 130

    def __init__(self, run_dir: Path, steps: int) -> None:
        super().__init__(run_dir, steps)
        self.run_dir, self.steps = run_dir, steps

    def __str__(self) -> str:
        return f"stopped at step {self.steps:,}, with a checkpoint saved"


class WriteError(RunError):
    """A file could not be written. The training itself is sound, so the run can be resumed."""


class StopRequested(Exception):
    """Unwinds the training loop between two steps, where a checkpoint can be saved."""


class CutOff(StopRequested):
    """Unwinds the training loop from within a step, so that no checkpoint can be saved.

    A search raises it when a stop ends a trial early.
    """


def how_to_get(extra: str) -> str:
    return f'the extra rlrun[{extra}]. In your clone of rlrun, run: pip install ".[{extra}]"'


@contextmanager
def needs_extra(extra: str, key: str, feature: str) -> Generator[None]:
    """Turn a failed import into an error that names the extra. `key` is the key or flag that needs it."""
    try:
        yield
    except ModuleNotFoundError as error:
        problem = f"{feature} needs the package {error.name}, which comes with {how_to_get(extra)}"
        raise ConfigError(key, problem) from error
