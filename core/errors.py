"""Expected errors. Each message names the cause and the remedy, so it can be shown without a traceback."""

from collections.abc import Iterable
from difflib import get_close_matches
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


def nearest(word: str, options: Iterable[str]) -> str | None:
    """Return the option that `word` is most likely a misspelling of, if any is close."""
    by_lower = {option.lower(): option for option in options}
    matches = get_close_matches(word.lower(), by_lower, n=1)
    return by_lower[matches[0]] if matches else None


def did_you_mean(word: str, options: Iterable[str]) -> str:
    """Return " Did you mean X?" to append to an error, or "" if no option is close."""
    match = nearest(word, options)
    return f" Did you mean {match}?" if match else ""


def clipped(text: str, limit: int = 200) -> str:
    """Shorten and escape a user's text, so that it fits on one line of an error."""
    text = text if len(text) <= limit else f"{text[: limit - 3]}..."
    return text if text and text.isprintable() else repr(text)


def size_text(size: float) -> str:
    """Format a number of bytes in decimal units, as in "1.5 MB"."""
    for unit in ("B", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def counted(count: int, noun: str) -> str:
    """Format a count with its noun, as in "1 run" and "1,000 runs"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"
