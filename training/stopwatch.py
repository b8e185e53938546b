"""Where a run's time goes."""

from time import perf_counter

from ..core.types import Metrics

PARTS = ("environment", "acting", "sampling", "update", "logging")
ENVIRONMENT, ACTING, SAMPLING, UPDATE, LOGGING = range(len(PARTS))


class Stopwatch:
    def __init__(self) -> None:
        self._seconds, self._mark = [0.0] * len(PARTS), perf_counter()

    def lap(self, part: int) -> None:
        """The time since the last lap went into this part."""
        now = perf_counter()
        self._seconds[part] += now - self._mark
        self._mark = now

    def skip(self) -> None:
        """The time since the last lap went into none."""
        self._mark = perf_counter()

    def shares(self) -> Metrics:
        """Of the time since the last call."""
        seconds, self._seconds = self._seconds, [0.0] * len(PARTS)
        return {f"time/{part}": each / (sum(seconds) or 1) for part, each in zip(PARTS, seconds, strict=True)}
