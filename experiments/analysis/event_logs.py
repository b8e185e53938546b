"""Reads the scalars in another tool's TensorBoard events, and joins the logs that are parts of one run."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass, field
from itertools import pairwise
from mmap import ACCESS_READ, mmap
from os.path import commonprefix
from pathlib import Path
from typing import Any, cast

import numpy as np
from tensorboard.util.tensor_util import make_ndarray

from ...core.errors import DamagedFileError, InputError
from ...core.wording import listed
from ...engine.storage.tensorboard import events
from .metrics import finite

_TABLE_ROW = re.compile(r"^\|(?!param\|)(\w+)\|(.*)\|$", re.MULTILINE)
_REMEDY = "Put the event files of each run into one folder of its own."


@dataclass
class EventLog:
    """The scalars and hyperparameters that one run has logged."""

    path: Path
    started: float
    points: dict[str, list[tuple[int, float, float]]] = field(default_factory=lambda: defaultdict(list))
    """The step, the wall time and the value of each point, by tag."""
    arguments: dict[str, str] = field(default_factory=dict)
    """The table of hyperparameters that CleanRL logs as text."""
    writer: str = ""
    """The host and the process that wrote the latest file, as its name gives them."""

    @property
    def steps(self) -> int:
        return max((step for points in self.points.values() for step, _, _ in points), default=0)

    def curve(self, tag: str) -> np.ndarray:
        """Return [3, points], with the seconds counted from the start of the run."""
        curve = finite(np.array(self.points.get(tag, []), float).reshape(-1, 3).T)
        curve[1] -= self.started
        curve[2] = curve[2].astype(np.float32).astype(str).astype(float)  # A logged 0.95 reaches that target.
        return curve[:, np.argsort(curve[0], kind="stable")]

    @property
    def ended(self) -> float:
        return max((points[-1][1] for points in self.points.values()), default=self.started)

    def goes_back(self, tag: str) -> bool:
        """Whether the steps of a tag ever fall, so that its points are not one series."""
        return any(then < now for (now, _, _), (then, _, _) in pairwise(self.points.get(tag, ())))

    def is_continued_by(self, later: "EventLog") -> bool:
        """Whether `later` goes on from this run, as after loading a model, and does not start again."""
        tags = [tag for tag in self.points if tag in later.points]
        if not tags or any(
            later.points[tag][0][0] <= max(self.points[tag][0][0], self.steps / 2) for tag in tags
        ):
            return False
        if later.path == self.path:
            return True
        # A new run's first point may be late too, but then by no more than the gaps between its points.
        tag = min(tags, key=lambda tag: later.points[tag][0][0])
        own, then = ([step for step, _, _ in log.points[tag]] for log in (self, later))
        gap = float(np.diff(then).max() if len(then) > 1 else np.median(np.diff([0, *own])))
        began = then[0] - gap
        return later.started >= self.ended and began >= max(own[0], 0.75 * gap) and began > self.steps / 4

    def extend(self, later: "EventLog") -> None:
        """Append a later file's points. They replace any at the steps that were taken again."""
        self.writer = later.writer
        for tag, points in later.points.items():
            self.points[tag] = [point for point in self.points[tag] if point[0] < points[0][0]] + points


def read_event_logs(folder: Path) -> list[EventLog]:
    """Read a folder's event files. Each is a run of its own, unless it continues the one before."""
    files = [_read_file(path) for path in sorted(folder.glob("*tfevents*")) if path.is_file()]
    runs: list[EventLog] = []
    for log in sorted((log for log in files if log.points), key=lambda log: log.started):
        if runs and runs[-1].is_continued_by(log):
            runs[-1].extend(log)
        else:
            runs.append(log)
    return runs or [EventLog(folder, 0.0)]


def _read_file(path: Path) -> EventLog:
    log = EventLog(path.parent, 0.0, writer=re.sub(r"^.*tfevents\.\d+\.|\.\d+(\.v2)?$", "", path.name))
    try:
        for event in _events_in(path):
            log.started = log.started or event.wall_time
            for value in event.summary.value:
                if value.HasField("simple_value"):
                    log.points[value.tag].append((event.step, event.wall_time, value.simple_value))
                elif value.tensor.float_val or value.tensor.double_val or value.tensor.tensor_content:
                    if (array := make_ndarray(value.tensor)).ndim == 0:
                        log.points[value.tag].append((event.step, event.wall_time, float(array)))
                elif value.tag.startswith("hyperparameters") and value.tensor.string_val:
                    log.arguments = dict(_TABLE_ROW.findall(value.tensor.string_val[0].decode()))
    except OSError as error:
        raise DamagedFileError(f"{path} cannot be read: {error.strerror}.") from error
    except ValueError as error:
        raise DamagedFileError(f"{path} is damaged: {error}.") from error
    return log


def _events_in(path: Path) -> Iterator[Any]:
    """Yield a file's events from a memory map, since a log with videos may be larger than the memory."""
    if path.stat().st_size:  # An empty file cannot be mapped.
        with path.open("rb") as file, mmap(file.fileno(), 0, access=ACCESS_READ) as data:
            yield from events(cast(bytes, data))


def joined(logs: Sequence[EventLog]) -> list[EventLog]:
    """Return one log for each run, from logs of one method on one task. A copy of a log is dropped."""
    runs: list[EventLog] = []
    continued: list[EventLog] = []
    """The runs as they stood before each of their later parts."""
    ordered = sorted(logs, key=lambda log: log.started)
    for index, log in enumerate(ordered):
        if log.points and any(
            (each.started, each.points) == (log.started, log.points) for each in ordered[:index]
        ):
            continue
        if run := _run_before(log, runs):
            continued.append(deepcopy(run))
            run.extend(log)
        elif origin := next((each for each in continued if _goes_on(each, log)), None):
            raise InputError(
                f"{log.path} goes on from {origin.path}, and so does another log. Branches of one run are "
                "not separate samples. Give only one of them."
            )
        else:
            runs.append(deepcopy(log))
    return runs


def _goes_on(run: EventLog, log: EventLog) -> bool:
    # The logs of one folder were joined as they were read.
    is_of_same_seed = run.arguments.get("seed") == log.arguments.get("seed")
    return run.path != log.path and is_of_same_seed and run.is_continued_by(log)


def _run_before(log: EventLog, runs: Sequence[EventLog]) -> EventLog | None:
    """Find the run that a log goes on from. Among several, the step, the process and the path decide."""

    def likeness(run: EventLog) -> tuple[bool, bool, int, int]:
        first = min(points[0][0] for points in log.points.values())
        paths = [str(run.path), str(log.path)]
        start, end = commonprefix(paths), commonprefix([path[::-1] for path in paths])  # noqa: RUF071
        return run.steps <= first, run.writer == log.writer, len(start), len(end)

    candidates = [run for run in runs if _goes_on(run, log)]
    best = [run for run in candidates if likeness(run) == max(map(likeness, candidates))]
    if len(best) > 1:
        raise InputError(
            f"{log.path} goes on from an earlier log, which could be any of "
            f"{listed([run.path for run in best], 3)}. {_REMEDY}"
        )
    return best[0] if best else None
