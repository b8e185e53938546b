"""What a tracker is told of a run, and what each tracker's file implements."""

from abc import ABC, abstractmethod
from pathlib import Path
from typing import Literal, NamedTuple

from pydantic import BaseModel

from ...core.types import Metrics, State

Status = Literal["finished", "interrupted", "failed"]


class TrackedRun(BaseModel):
    kind: str
    options: State
    """The tracker's `kwargs`."""
    folder: Path
    config: State
    """The run's config, as far as it may leave this machine."""
    sweep: Path | None
    """The folder of the sweep that the run belongs to."""

    @property
    def name(self) -> str:
        """The run's name in the tracker, which within a sweep is its path."""
        own = self.folder.relative_to(self.sweep or self.folder.parent).as_posix()
        return self.options["name"] or own

    @property
    def variant(self) -> str | None:
        """What the seeds of one config of a sweep share."""
        between = self.folder.relative_to(self.sweep).parts[:-1] if self.sweep else ()
        return "/".join(between) or None


class Line(NamedTuple):
    """One line of `metrics.jsonl`."""

    number: int
    step: int
    time: float
    """The Unix time of the line, had the run never paused."""
    metrics: Metrics


class Record(ABC):
    """A run as one tracker holds it. Opening it continues the record with an id, or else starts one."""

    id: str
    place: str
    """Where the user finds it."""

    @abstractmethod
    def __init__(self, run: TrackedRun, id: str | None) -> None: ...

    @abstractmethod
    def add(self, lines: list[Line]) -> None:
        """Send the points that the tracker lacks. Each opening goes through the log from its first line.

        The tracker itself is asked what it has, since a kill may have come at any moment of sending.
        """

    @abstractmethod
    def close(self, status: Status) -> None:
        """Wait until all points have arrived, and note how the run ended."""
