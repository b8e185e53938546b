"""Runs one trial, in whichever process, and says how it went."""

import traceback
from collections.abc import Callable, Sequence
from pathlib import Path
from time import perf_counter
from typing import NamedTuple

from ....core.errors import ChangedFileError, CutOff, RlrunError, WriteError
from ....core.usercode.stored import Addition
from ..objectives.printed_scores import AmbiguousScore, PrintedScore
from ..space import Params
from .pruning import Bars, Pruned

Report = Callable[[float], None]
"""Takes a score on the way. It raises `Pruned` if the trial is to end."""
Objective = Callable[[Params, Report], float]

_MOST_REPORTS = 10_000


class Order(NamedTuple):
    params: Params
    bars: Bars


class TrialOutcome(NamedTuple):
    seconds: float
    score: float | None = None
    reports: Sequence[float] = ()
    """The scores on the way, which end with `score`."""
    is_pruned: bool = False
    error: str | None = None
    traceback: str | None = None
    has_died: bool = False
    """Whether the trial's process ended with it."""
    label: str | None = None
    """What a command's score followed, if the config does not name it."""
    refusal: str | None = None
    """What is wrong with the search itself, and not with this trial's parameters. It ends the search."""
    additions: list[Addition] | None = None
    """What the trial's process has added to the run's copy of the code and its data."""


def attempt(objective: Objective, order: Order) -> TrialOutcome:
    """Run a trial. Whatever goes wrong through the trial's own fault becomes its outcome."""
    reports, began = [], perf_counter()

    def report(score: float) -> None:
        if len(reports) < _MOST_REPORTS:
            reports.append(score)
            if order.bars.prune(reports):
                raise Pruned

    def outcome(**fields: object) -> TrialOutcome:
        return TrialOutcome(round(perf_counter() - began, 3))._replace(**fields)

    try:
        score = objective(order.params, report)
    except Pruned:
        return outcome(score=reports[-1], reports=reports, is_pruned=True)
    except (CutOff, WriteError, KeyboardInterrupt):
        raise
    except AmbiguousScore as error:
        return outcome(refusal=error.refusal)
    except ChangedFileError as error:
        return outcome(refusal=str(error))
    except RlrunError as error:
        return outcome(error=str(error))
    except BaseException as error:  # `SystemExit` and asyncio's `CancelledError` are no `Exception`.
        cause = f"{type(error).__name__}: {error}".removesuffix(": ")
        return outcome(error=cause, traceback=_users_traceback(error))
    reports += [] if reports[-1:] == [score] else [float(score)]
    label = score.label if isinstance(score, PrintedScore) else None
    return outcome(score=float(score), reports=reports, label=label)


def _users_traceback(error: BaseException) -> str:
    """Format a traceback without the frames that lead to the objective."""
    frames = traceback.TracebackException.from_exception(error)
    while frames.stack and Path(__file__).parents[1] in Path(frames.stack[0].filename).parents:
        del frames.stack[0]
    return "".join(frames.format()).strip()
