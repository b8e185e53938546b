"""Joins the logs that are parts of one run of another tool, so that the run counts as one sample."""

from collections.abc import Sequence
from copy import deepcopy
from os.path import commonprefix

from ...core.errors import InputError
from .event_logs import EventLog
from .groups import listed

_REMEDY = "Put the event files of each run into one folder of its own."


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
