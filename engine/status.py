"""Where a run or a search stands, in words."""

from collections import deque
from datetime import timedelta
from time import monotonic
from typing import NamedTuple

from .loop_state import Progress

_FEWEST_MARKS = 100


class Status(NamedTuple):
    unit: str
    text: str
    steps: int
    total_steps: int
    tenth: int


class Pace:
    """Measures the recent speed only, since a run's warm-up is much faster than the rest."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._marks: deque[tuple[float, int]] = deque()

    def steps_per_second(self, steps: int) -> float:
        """Note the step count, and return the speed, which is 0 until two counts are known."""
        marks, now = self._marks, monotonic()
        marks.append((now, steps))
        while len(marks) > _FEWEST_MARKS and now - marks[0][0] > self._seconds:
            marks.popleft()
        then, before = marks[0]
        return max(steps - before, 0) / (now - then) if now > then else 0.0


def time_left(steps: int, speed: float) -> str:
    return f"{timedelta(seconds=min(round(max(steps, 0) / speed), 10**9))} left"


class RunStatus:
    def __init__(self) -> None:
        self._pace = Pace(10)

    def __call__(self, progress: Progress) -> Status:
        steps, total = progress.steps, progress.total_steps
        speed = self._pace.steps_per_second(steps)
        (unit, done, wanted), scores = progress.counted(), progress.scores()
        count, pace = f"{done:,}/{wanted:,}", [f"{speed:,.0f} steps/s"] if unit == "step" else []
        parts = [count, *(f"{name} {value:.4g}" for name, value in scores.items() if value is not None)]
        if speed:
            parts += [*pace, time_left(total - steps, speed)]
        return Status(unit, "  ".join(parts), steps, total, 10 * steps // total)
