"""The error for a game that breaks a promise which learning or scoring relies on."""

from collections.abc import Generator
from contextlib import contextmanager

from ...core.errors import ConfigError, RunError


class GameFault(RunError):
    """A broken promise, with the config key under which to refuse it if it shows before the run."""

    def __init__(self, problem: str, key: str = "env.id") -> None:
        super().__init__(problem)
        self.key = key


@contextmanager
def refusing() -> Generator[None]:
    """Turn what would stop a run into a refusal, since nothing is written yet."""
    try:
        yield
    except RunError as error:
        raise ConfigError(error.key if isinstance(error, GameFault) else "env.id", str(error)) from error
