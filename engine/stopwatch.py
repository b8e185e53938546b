"""Where a run's time goes."""

from time import perf_counter

from ..core.types import Metrics

PARTS = ("environment", "acting", "sampling", "update", "logging")
ENVIRONMENT, ACTING, SAMPLING, UPDATE, LOGGING = range(len(PARTS))


class Stopwatch:
    """Adds up the seconds that the loop spends in each of `PARTS`."""

    def __init__(self) -> None:
        self.restart()

    def restart(self) -> None:
        self._seconds, self._mark = [0.0] * len(PARTS), perf_counter()

    def lap(self, part: int) -> None:
        """Count the time since the last lap towards this part."""
        now = perf_counter()
        self._seconds[part] += now - self._mark
        self._mark = now

    def skip(self) -> None:
        """Count the time since the last lap towards no part."""
        self._mark = perf_counter()

    def shares(self) -> Metrics:
        """Return each part's share of the time since the last call."""
        seconds, self._seconds = self._seconds, [0.0] * len(PARTS)
        return {f"time/{part}": each / (sum(seconds) or 1) for part, each in zip(PARTS, seconds, strict=True)}
