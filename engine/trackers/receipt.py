"""The file in a run's folder that says which of a tracker's records is the run's."""

from pathlib import Path

from pydantic import BaseModel, Field, ValidationError

from ...core.types import State
from ..storage.files import write_bytes
from ..storage.metrics import METRICS_FILE
from ..storage.spans import Span
from .base import TrackedRun

_DESTINATION = ("project", "entity", "experiment", "tracking_uri")
"""The options that say where a record is."""


class Receipt(BaseModel):
    id: str = Field(pattern=r"^\w+$")
    options: State
    folder: Path
    started: float
    """The Unix time from which the log's seconds count."""
    sent: Span = Span()
    """The part of the log that the record may hold. It is noted before it is sent."""

    def write(self, run: TrackedRun) -> None:
        write_bytes(_path(run.folder, run.kind), self.model_dump_json().encode())


def receipt_to_continue(run: TrackedRun, size: int) -> Receipt | None:
    """Return the receipt of a run whose log has `size` bytes, or None if the run needs a new record.

    It does if it has lost points that were sent, as by going back to an older checkpoint, and if it is a
    copy of a run that may go on otherwise.
    """
    receipt = _read(run.folder, run.kind)
    if not receipt or any(receipt.options.get(key) != run.options.get(key) for key in _DESTINATION):
        return None
    original = None if receipt.folder == run.folder else _read(receipt.folder, run.kind)
    is_whole = receipt.sent.end <= size and receipt.sent.is_in(run.folder / METRICS_FILE)
    return receipt if is_whole and not (original and original.id == receipt.id) else None


def _path(folder: Path, kind: str) -> Path:
    return folder / "trackers" / f"{kind}.json"


def _read(folder: Path, kind: str) -> Receipt | None:
    try:
        return Receipt.model_validate_json(_path(folder, kind).read_bytes())
    except (OSError, ValidationError):
        return None
