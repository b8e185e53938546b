"""The inside of a tracker's process, which sends a run's log as far as its parent allows."""

import json
import time
from collections import deque
from collections.abc import Iterator
from itertools import chain, count, islice
from pathlib import Path
from pkgutil import resolve_name

from ...core.system.serving import Parent, outlast_signals
from ..storage.metrics import METRICS_FILE, SECONDS
from ..storage.spans import Span
from .base import Line, Record, Status, TrackedRun
from .receipt import Receipt, receipt_to_continue

_LINES_AT_ONCE = 1_000


def serve(parent: Parent) -> None:
    """Take a run and then its orders, each a size of the log and, at the last, how the run ended."""
    outlast_signals()
    orders = parent.orders()
    try:
        _follow(parent, TrackedRun.model_validate(next(orders)), orders)
    except Exception as error:
        parent.send({"failed": f"{type(error).__name__}: {error}"})


def _follow(parent: Parent, run: TrackedRun, orders: Iterator[tuple[int, Status | None]]) -> None:
    first, log = next(orders), run.folder / METRICS_FILE
    record, receipt = _open(run, size=first[0])
    parent.send({"place": record.place})
    read, numbers = Span(), count()
    for size, status in chain([first], orders):
        texts = _texts(log, read.end, size)
        while batch := list(islice(texts, _LINES_AT_ONCE)):
            if (read := read.extended(b"".join(batch))).end > receipt.sent.end:
                receipt.sent = read
                receipt.write(run)
            record.add([_line(next(numbers), text, receipt.started) for text in batch])
            parent.send({})  # A sign of life.
        if status:
            record.close(status)
        parent.send({"done": True})


def _open(run: TrackedRun, size: int) -> tuple[Record, Receipt]:
    earlier = receipt_to_continue(run, size)
    record_class = resolve_name(f"{__package__}.{run.kind}_record:{run.kind.title()}Record")
    record = record_class(run, earlier and earlier.id)
    if earlier:
        started, sent = earlier.started, earlier.sent
    else:
        last = deque(_texts(run.folder / METRICS_FILE, 0, size), maxlen=1)
        started, sent = time.time() - (json.loads(last[0])[SECONDS] if last else 0), Span()
    receipt = Receipt(id=record.id, options=run.options, folder=run.folder, started=started, sent=sent)
    receipt.write(run)
    return record, receipt


def _texts(log: Path, start: int, end: int) -> Iterator[bytes]:
    with log.open("rb") as file:
        file.seek(start)
        while text := file.readline(end - file.tell()):
            yield text


def _line(number: int, text: bytes, started: float) -> Line:
    metrics = json.loads(text)
    return Line(number, metrics.pop("step"), started + metrics.pop(SECONDS), metrics)
