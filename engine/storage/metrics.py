"""A run's logs: `metrics.jsonl`, and the TensorBoard events, which hold the same points."""

import json
import logging
import time
from collections.abc import Iterator
from contextlib import suppress
from io import FileIO
from itertools import chain
from pathlib import Path

import numpy as np

from ...core.config.schema import Config
from ...core.types import Metrics, State
from . import files as storage
from . import tensorboard
from .spans import Span, write_span

log = logging.getLogger(__name__)

METRICS_FILE = "metrics.jsonl"
SECONDS = "time/seconds"
"""A key of each line: the time since the run began, less the time when it was not running."""
BACKUP = "checkpoints/metrics.backup"
_MOST_IN_A_STATE = 2**16
"""The bytes of recent lines at which they move from memory, and so from later states, to the backup."""

_to_json = json.JSONEncoder(default=float).encode  # A sampler may give NumPy's numbers.


class MetricsLog:
    """Appends points to both logs. Opening it with a state puts them back as they were at that checkpoint.

    After a kill, the points logged past the checkpoint are thus gone and none is logged twice, which
    TensorBoard's `purge_step` does not ensure.

    A state holds only the most recent lines, so that its size does not grow with the log. The earlier ones
    are appended to a backup, whose length and checksum the state holds. A damaged log is written again from
    the backup, and a damaged backup from `metrics.jsonl`.
    """

    def __init__(self, folder: Path, config: Config, state: State | None) -> None:
        state = state or {"started": time.time(), "lines": b"", "backed_up": Span(), "events": None}
        self._started, self._recent = state["started"], bytearray(state["lines"])
        self._lines_path, self._backup_path = folder / METRICS_FILE, folder / BACKUP
        with storage.writing(folder):
            self._backed_up = self._restore_backup(Span(*state["backed_up"]))
            self._restore_lines()
            header = tensorboard.header(config, self._started)
            stored = Span(*state["events"]) if state["events"] else None
            events_path, self._events = self._restore_events(folder, header, stored)
            self._files = [path.open("ab", buffering=0) for path in (self._lines_path, events_path)]

    def write(self, step: int, seconds: float, metrics: Metrics) -> None:
        record = {"step": step, SECONDS: round(seconds, 3), **metrics}
        line, event = _to_json(record).encode() + b"\n", self._event(record)
        _append(self._files[0], line)
        _append(self._files[1], event)
        self._recent += line
        self._events = self._events.extended(event)
        if len(self._recent) >= _MOST_IN_A_STATE:
            self._back_up()

    def state(self) -> State:
        if self._backed_up.size:
            with storage.writing(self._backup_path):
                storage.sync(self._backup_path)  # It must reach the disk before a state that refers to it.
        return {
            "started": self._started,
            "lines": np.frombuffer(bytes(self._recent), np.uint8),
            "backed_up": self._backed_up,
            "events": self._events,
        }

    def close(self) -> None:
        for file in self._files:
            file.close()

    def _event(self, record: State) -> bytes:
        metrics = {tag: value for tag, value in record.items() if tag not in ("step", SECONDS)}
        return tensorboard.scalars(record["step"], self._started + record[SECONDS], metrics)

    def _back_up(self) -> None:
        with storage.writing(self._backup_path):
            self._backup_path.parent.mkdir(exist_ok=True)
            with self._backup_path.open("ab") as file:
                file.write(self._recent)
        self._backed_up, self._recent = self._backed_up.extended(self._recent), bytearray()

    def _restore_backup(self, span: Span) -> Span:
        if span.is_in(self._backup_path):
            span.cut_after(self._backup_path)
            return span
        if span.is_in(self._lines_path):
            return write_span(self._backup_path, span.read(self._lines_path))
        log.warning(
            "%s and its backup are both missing or damaged, so earlier points may be lost from the logs. "
            "Training is not affected.",
            self._lines_path,
        )
        return write_span(self._backup_path, self._readable_lines(span.end))

    def _readable_lines(self, end: int) -> Iterator[bytes]:
        """Yield the lines of a damaged `metrics.jsonl` that are still points, up to the offset `end`."""
        with suppress(FileNotFoundError), self._lines_path.open("rb") as file:
            while (line := file.readline(end - file.tell())).endswith(b"\n"):
                with suppress(ValueError, KeyError, TypeError, AttributeError):
                    self._event(json.loads(line))
                    yield line

    def _restore_lines(self) -> None:
        span = self._backed_up.extended(self._recent)
        if span.is_in(self._lines_path):
            span.cut_after(self._lines_path)
        else:
            write_span(self._lines_path, chain(self._backed_up.read(self._backup_path), [self._recent]))

    def _restore_events(self, folder: Path, header: bytes, span: Span | None) -> tuple[Path, Span]:
        """Leave one event file, with `header` and the points. A new name tells live readers of a change."""
        old = sorted(folder.glob("events.out.tfevents.*.rlrun"))
        whole = next((path for path in old if span and span.is_in(path)), None)
        if span and whole:
            has_header = span.start == len(header) and Span().extended(header).is_in(whole)
            if has_header and old == [whole] and whole.stat().st_size == span.end:
                return whole, span
        # TensorBoard reads any file with "tfevents" in its name, so the new one is written under another.
        path, staged = folder / f"events.out.tfevents.{time.time_ns() // 1000}.rlrun", folder / "events"
        span = write_span(staged, span.read(whole) if span and whole else self._events_of_lines(), header)
        for stale in old:
            stale.unlink()
        return staged.replace(path), span

    def _events_of_lines(self) -> Iterator[bytes]:
        with suppress(FileNotFoundError), self._lines_path.open("rb") as file:
            yield from (self._event(json.loads(line)) for line in file)


def _append(file: FileIO, data: bytes) -> None:
    try:
        while data:  # A full disk takes part of it first, and only then fails.
            data = data[file.write(data) :]
    except OSError as error:
        raise storage.write_error(Path(str(file.name)), error) from error
