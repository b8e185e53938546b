"""What a job reports to its sweep: its progress, its warnings and, at the end, its outcome."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from ...core.types import State


@dataclass(frozen=True)
class JobOutcome:
    status: Literal["finished", "failed", "stopped"]
    record: State = field(default_factory=dict)
    """The run's record as the worker saw it. On shared storage, other machines may see it only later."""
    error: str | None = None
    traceback: str | None = None
    in_user_code: bool = False


@dataclass(frozen=True)
class JobProgress:
    share: float
    """The share of the run that is done."""


@dataclass(frozen=True)
class Notice:
    text: str


Message = JobProgress | Notice | JobOutcome
Report = Callable[[str, Message], None]
"""Takes a job's name and a message from it. Messages after its `JobOutcome` are ignored."""


def encode(message: Message) -> State:
    return {"type": type(message).__name__, **vars(message)}


def decode(data: State) -> Message:
    fields = dict(data)
    return {kind.__name__: kind for kind in (JobProgress, Notice, JobOutcome)}[fields.pop("type")](**fields)
