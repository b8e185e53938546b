"""Where a sweep stands, in words."""

from typing import TYPE_CHECKING

from ...engine.status import Pace, Status, time_left

if TYPE_CHECKING:
    from ...experiments import SweepProgress


class SweepStatus:
    def __init__(self) -> None:
        self._pace = Pace(60)  # Long enough to take in the pauses between runs.

    def __call__(self, progress: "SweepProgress") -> Status:
        steps, total = progress.steps, progress.total_steps
        counts = {"running": progress.running, "failed": progress.failed}
        parts = [
            f"{progress.finished:,}/{progress.runs:,} finished",
            *(f"{count:,} {name}" for name, count in counts.items() if count),
            f"{steps:,}/{total:,} steps",
        ]
        if (speed := self._pace.steps_per_second(steps)) and steps < total:
            parts.append(time_left(total - steps, speed))
        tenth = 10 * (progress.finished + progress.failed) // progress.runs
        return Status("runs", "  ".join(parts), steps, total, tenth)
