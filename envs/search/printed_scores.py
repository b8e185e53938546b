"""Reads scores from what a program prints."""

import re
from contextlib import suppress

from ...core.errors import RunError
from ...core.wording import clipped

_NUMBER = r"[-+]?(?:(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?|nan\b|inf(?:inity)?\b)"
_ANY_NUMBER = re.compile(rf"(?<![\w.]){_NUMBER}(?!\w)", re.IGNORECASE)
_LONE_SCORE = re.compile(
    rf"\s*(?:(?P<label>[^\W\d][\w/-]*)\s*[:=]\s*)?(?P<number>{_NUMBER})\s*", re.IGNORECASE
)
_RUNS_ON = re.compile(r"[-+]?(\d{1,3}\s\d{3}(?!\d)|\d+(\.\d+)?(?:[:/,_']|[a-df-z]+)\d|\d+\.\d+\.\d)")
"""A number that does not end where a plain one would, such as 1,234.5, 1:23 or 1m30s."""
_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_NAME_IT = "Name the score, as in env.objective.score: loss."


class PrintedScore(float):
    """A score whose `doubt` says why it may not be the number that the program meant."""

    doubt: str | None = None


class PrintedScores:
    """Reads one trial's output. `name` is the word that a score follows, if the config gives one."""

    def __init__(self, name: str | None) -> None:
        self._name = name
        self._labels: set[str | None] = set()
        word = rf"(?<![\w/-]){re.escape(name or '')}[\"']?"
        pattern = rf"{word}(?:(?:\s*[:=]\s*|\s+)(?:[\w.]+\()?(?P<number>{_NUMBER})|\s*[:=])"
        self._named = re.compile(pattern, re.IGNORECASE) if name else None
        self._latest: float | None = None
        self._last_line = ""

    def read(self, line: str, as_report: bool) -> float | None:
        """Take in a line, and return the score that it holds. Without a name, only reports are looked for."""
        line = _COLOUR.sub("", line)
        self._last_line = line.strip() or self._last_line
        if self._named:
            if every := list(self._named.finditer(line)):
                found = every[-1]
                if found["number"] and _RUNS_ON.match(line, found.start("number")):
                    raise RunError(
                        f"the score in `{clipped(line.strip())}` is no plain number, such as 1234.5"
                    )
                self._latest = float(found["number"]) if found["number"] else None
                return self._latest
        elif as_report and (found := _LONE_SCORE.fullmatch(line)):
            self._labels.add(found["label"])
            if len(self._labels) > 1:
                raise RunError(f"the command prints numbers under several labels. {_NAME_IT}")
            return float(found["number"])
        return None

    def final(self) -> float:
        """Return the last named score, or else the number that ends the output, unless that is a time."""
        line = self._last_line
        last = f"its last line is {clipped(line)}" if line else "it printed nothing"
        if self._named:
            if self._latest is None:
                raise RunError(f"the command must print `{self._name}: NUMBER`, but {last}")
            return self._latest
        label, _, number = re.split(r"[\s=]", line)[-1].rpartition(":")
        with suppress(ValueError):
            if ":" not in label and not label[:1].isdigit():
                score = PrintedScore(number)
                if len(_ANY_NUMBER.findall(line)) > 1:
                    score.doubt = f"`{clipped(line)}` has several numbers: {number} is taken. {_NAME_IT}"
                return score
        raise RunError(f"the command must print a number last, but {last}")
