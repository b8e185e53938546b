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


class StopRequested(Exception):
    """Unwinds the training loop, from a point where its state is whole."""


class CutOff(StopRequested):
    """The same from within a step, as when a trial is ended early. There is no whole state to save."""


def nearest(word: str, options: Iterable[str]) -> str | None:
    """The option that `word` is most likely a misspelling of."""
    by_lower = {option.lower(): option for option in options}
    matches = get_close_matches(word.lower(), by_lower, n=1)
    return by_lower[matches[0]] if matches else None


def did_you_mean(word: str, options: Iterable[str]) -> str:
    """A sentence to append to an error, or nothing if no option is close."""
    match = nearest(word, options)
    return f" Did you mean {match}?" if match else ""


def clipped(text: str, limit: int = 200) -> str:
    """A user's text, made fit for one line of an error."""
    text = text if len(text) <= limit else f"{text[: limit - 3]}..."
    return text if text and text.isprintable() else repr(text)


def size_text(size: float) -> str:
    """A number of bytes, in decimal units."""
    for unit in ("B", "kB", "MB", "GB"):
        if size < 1000:
            return f"{size:.1f} {unit}"
        size /= 1000
    return f"{size:,.1f} TB"


def counted(count: int, noun: str) -> str:
    """As in "1 run" and "1,000 runs"."""
    return f"{count:,} {noun}{'s' * (count > 1)}"
