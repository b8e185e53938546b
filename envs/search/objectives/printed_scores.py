"""Reads scores from what a program prints."""

import re
from collections.abc import Iterator
from contextlib import suppress

from ....core.errors import RunError
from ....core.wording import clipped

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan\b|inf(?:inity)?\b)"
_ANY_NUMBER = re.compile(rf"(?<![\w.]){_NUMBER}(?!\d)", re.IGNORECASE)
_LONE_SCORE = re.compile(
    rf"\s*(?:(?P<label>[^\W\d][\w/-]*)\s*[:=]\s*)?(?P<number>{_NUMBER})\s*", re.IGNORECASE
)
_RUNS_ON = re.compile(r"[-+]?(\d{1,3}\s\d{3}(?!\d)|\d+(\.\d+)?(?:[:/,_']|[a-df-z]+)\d|\d+\.\d+\.\d)")
"""A number that does not end where a plain one would, such as 1,234.5, 1:23 or 1m30s."""
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_STAMP = re.compile(r"\d{4}[-/]\d\d[-/]\d\dT?|\d\d?:\d\d:\d\d([.,]\d+)?|\d+(\.\d+){2,}")
"""A date, a time of day or a version."""
_COUNT = re.compile(r"(?<=[^\W\d]\s)\d+\s[^\W\d]|^\d+\s[^\W\d]")
"""A whole number within a sentence, as in `using 4 threads`."""
_DURATION = re.compile(r"time|elapsed|took|sec|minutes|duration|(done|finished) in")


class AmbiguousScore(Exception):
    """A program's output does not show which of its numbers is the score."""

    @property
    def refusal(self) -> str:
        return f"{self} Name the score's word in a new search, as in env.objective.score=loss."


class PrintedScore(float):
    """A score that was read without a name, with the `label` that it followed. That may be empty."""

    label = ""


class _Stream:
    """What one of a program's two streams has shown so far."""

    def __init__(self) -> None:
        self.last_line = ""
        self.named: tuple[str | None, str] | None = None
        """The number after the latest mention of the score's name, unless it is none, and its line."""
        self.labels: dict[str, bool] = {}
        """The first few labels that its numbers followed, and whether each only began a count."""

    def note_labels(self, line: str) -> None:
        for label, is_count in _labels(line):
            if label in self.labels or list(self.labels.values()).count(is_count) < 3:
                self.labels[label] = is_count and self.labels.get(label, True)


def _labels(line: str) -> Iterator[tuple[str, bool]]:
    """Yield the words before each number of a line, and whether that number is a count in a sentence."""
    line, start = _STAMP.sub("", line).strip(), 0
    for found in _ANY_NUMBER.finditer(line):
        words, start = re.findall(r"[\w/]+", line[start : found.start()].lower()), found.end()
        yield " ".join(words), bool(_COUNT.match(line, found.start()))


class PrintedScores:
    """Reads one trial's output. `name` is the word that a score follows, if the config gives one.

    A named score is read from stderr too, where `logging` writes, unless stdout has it.
    """

    def __init__(self, name: str | None) -> None:
        self._name = name
        word = rf"(?<![\w/-]){re.escape(name or '')}[\"']?"
        pattern = rf"{word}(?:(?:\s*[:=]\s*|\s+)(?:[\w.]+\()?(?P<number>{_NUMBER})|\s*[:=])"
        self._named = re.compile(pattern, re.IGNORECASE) if name else None
        self._stdout, self._stderr = _Stream(), _Stream()
        self._reporting: _Stream | None = None
        """The stream that first gave a named score. A program that logs to both would report each twice."""
        self._report_labels: dict[str, None] = {}

    def read(self, line: str, as_report: bool, is_stderr: bool = False) -> float | None:
        """Take in a line, and return the score on the way that it holds, if `as_report` asks for that."""
        line, stream = _COLOUR.sub("", line), self._stderr if is_stderr else self._stdout
        stream.last_line = line.strip() or stream.last_line
        if self._named:
            number = self._read_named(self._named, line, stream)
            return float(number) if number and as_report and stream is self._reporting else None
        stream.note_labels(line)
        if as_report and not is_stderr and (found := _LONE_SCORE.fullmatch(line)):
            self._report_labels[(found["label"] or "").lower()] = None
            if len(self._report_labels) > 1:
                raise several_labels(*self._report_labels)
            return float(found["number"])
        return None

    def _read_named(self, pattern: re.Pattern[str], line: str, stream: _Stream) -> str | None:
        if not (every := list(pattern.finditer(line))):
            return None
        found = every[-1]
        is_plain = found["number"] and not _RUNS_ON.match(line, found.start("number"))
        number = found["number"] if is_plain else None
        stream.named = number, line.strip()
        self._reporting = self._reporting or (stream if number else None)
        return number

    def final(self) -> float:
        """Return the last named score, or else the number that ends stdout."""
        if not self._named:
            return self._last_number()
        if not (named := self._stdout.named or self._stderr.named):
            raise RunError(f"the command must print `{self._name}: NUMBER`, but {self._ending()}")
        if (number := named[0]) is None:
            problem = f"`{clipped(named[1])}` has no plain number, such as 1234.5"
            raise RunError(f"the command must print `{self._name}: NUMBER`, but {problem}")
        return float(number)

    def _ending(self) -> str:
        if self._stdout.last_line:
            return f"its last line is {clipped(self._stdout.last_line)}"
        if not self._stderr.last_line:
            return "it printed nothing"
        remedy = "" if self._name else ". To read a score there, name it, as in env.objective.score=loss"
        return f"it printed only to stderr, lastly {clipped(self._stderr.last_line, 120)}{remedy}"

    def _last_number(self) -> PrintedScore:
        line, score = self._stdout.last_line, None
        before, _, number = re.split(r"[\s=]", line)[-1].rpartition(":")
        with suppress(ValueError):
            if ":" not in before and not before[:1].isdigit():  # That would be a time.
                score = PrintedScore(number)
        if score is None:
            raise RunError(f"the command must print a number last, but {self._ending()}")
        *others, score.label = [label for label, _ in _labels(line)] or [""]
        if others:
            raise AmbiguousScore(f"the command's last line, `{clipped(line)}`, has several numbers.")
        if score.label and (rivals := self._rivals_of(score.label)):
            raise several_labels(rivals[0], score.label)
        return score

    def _rivals_of(self, label: str) -> list[str]:
        """List the labels of the other numbers that could be the score. Beside a duration, any could."""
        if _DURATION.search(label):
            labels = [*self._stdout.labels, *self._stderr.labels]
        else:
            labels = [each for each, is_count in self._stdout.labels.items() if not is_count]
        return [each for each in labels if each != label]


def several_labels(*labels: str) -> AmbiguousScore:
    listed = " and ".join(f"`{clipped(label)}`" if label else "none" for label in labels)
    return AmbiguousScore(f"the command prints numbers under several labels: {listed}.")
