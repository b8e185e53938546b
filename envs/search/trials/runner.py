"""Keeps `env.count` trials running, and numbers them as they end. One that goes wrong fails alone."""

import logging
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import Empty, SimpleQueue
from threading import Event, Lock

import numpy as np

from ....core.errors import CutOff, InputError, RunError
from ....core.system.executors import POLL_SECONDS, ClusterFailure
from ....core.usercode.code import UserCode
from ....core.usercode.stored import Addition
from ....core.wording import clipped
from ..objectives.printed_scores import several_labels
from ..section.env import SearchEnv
from ..space import Space
from . import pruning
from .executors import TrialExecutor
from .outcomes import Order, TrialOutcome
from .store import TrialStore
from .trial import Trial

log = logging.getLogger(__name__)

_ERROR_LENGTH = 1200
_SIGNAL_SECONDS = 0.2
"""How long a signal that has ended a trial's process may take to reach the search too."""


class TrialRunner:
    """Starts the trials that the agent chooses, and gives it their results.

    A trial is stored by the thread that sees it end, so that a kill loses none while the agent thinks.
    """

    def __init__(
        self, config: SearchEnv, executor: TrialExecutor, store: TrialStore, code: UserCode, stop: Event
    ) -> None:
        self._config, self._space, self._executor = config, Space(config.space), executor
        self._store, self._stop, self._lock = store, stop, Lock()
        self._code, self._additions = code, SimpleQueue[list[Addition] | None]()
        """What trials have read. The loop's thread merges it, since that thread also saves the code."""
        self._running: list[list[float]] = []
        self._news: SimpleQueue[BaseException | None] = SimpleQueue()
        """Gets an item whenever a trial ends, which is an error if the search cannot go on."""
        self._failures: int | None = 0
        """The failures since the start or the resume, or None once a trial has worked."""
        self._notices: set[str] = set()
        self._labels: dict[str, None] = {}
        """What a command's scores have followed, if the config does not name them."""

    def next_point(self, number: int, choose: Callable[[np.ndarray], list[float]]) -> list[float]:
        """Return the point of the trial of this number. `choose` takes those that are pending."""
        config, trials = self._config, self._store.trials
        if config.count == 1:  # The agent chooses for a stored trial too, so that it draws the same numbers.
            point = choose(np.empty((0, len(self._space))))
            return trials[number].point if number in trials else point
        while True:
            with self._lock:
                if number in trials:
                    return trials[number].point
                pending = [
                    *self._running,
                    *(trial.point for later, trial in trials.items() if later > number),
                ]
                room = min(config.count, config.trials - len(trials)) - len(self._running)
                is_wanted = (room > 0 and not self._is_failing()) or not self._running
            self._read_news(0)
            if is_wanted:
                self._start(choose(np.reshape(pending, (-1, len(self._space)))))
            else:
                self._read_news(POLL_SECONDS)

    def result(self, number: int, point: list[float]) -> Trial:
        """Return the trial of this number, and run it at this point if it has not run before."""
        trials = self._store.trials
        if number not in trials:
            self._start(point)
        while number not in trials:
            self._read_news(POLL_SECONDS)
        self._read_news(0)
        if number >= self._config.trials and all(each.error for each in trials.values()):
            remedy = "To go on, resume with more env.trials."
            raise _giving_up(f"the first {number} trials", self._store.cause_of(number), remedy)
        return trials[number]

    def _start(self, point: list[float]) -> None:
        config = self._config
        with self._lock:
            trials = [*self._store.trials.values()]
            if any(point == trial.point for trial in trials):
                self._notify(
                    "The search finds no untried parameters, so trials now repeat. Lower env.trials."
                )
            self._running.append(point)
        bars = pruning.bars(trials, config.sign) if config.prune else pruning.Bars()
        future = self._executor.submit(Order(self._space.decode(point), bars))
        future.add_done_callback(partial(self._end, point))

    def _is_failing(self) -> bool:
        """Whether the search will give up, unless one of the running trials works."""
        return self._failures is not None and self._failures >= self._config.give_up_after

    def _notify(self, text: str) -> None:
        if text not in self._notices:
            self._notices.add(text)
            log.warning("%s", text)

    def _read_news(self, seconds: float) -> None:
        while not self._additions.empty():
            self._code.merge(self._additions.get())
        with suppress(Empty):
            while True:
                if error := self._news.get(timeout=seconds):
                    raise error
                seconds = 0
        if seconds:
            self._executor.check()
            if self._stop.is_set():
                raise CutOff

    def _end(self, point: list[float], future: Future[TrialOutcome]) -> None:
        try:
            outcome = _outcome_of(future)
            if outcome.has_died and self._stop.wait(_SIGNAL_SECONDS):  # A batch system signals every process.
                raise CutOff
            if not self._config.cluster:  # The paths of another machine would mean nothing here.
                self._additions.put(outcome.additions)
            with self._lock:
                self._check(outcome)
                number = self._store.add_next(self._trial(point, outcome), outcome.traceback)
                self._running.remove(point)
                self._tell_of(number, outcome)
        except BaseException as error:
            self._news.put(error)
        else:
            self._news.put(None)

    def _check(self, outcome: TrialOutcome) -> None:
        """Pass on a trial's refusal, and refuse a command whose score has another label than before."""
        if outcome.refusal:
            raise InputError(outcome.refusal)
        if outcome.label is not None:
            self._labels[outcome.label] = None
            if len(self._labels) > 1:
                raise InputError(several_labels(*self._labels).refusal)

    def _trial(self, point: list[float], outcome: TrialOutcome) -> Trial:
        config, error, forecast = self._config, outcome.error and outcome.error[:_ERROR_LENGTH], None
        if outcome.is_pruned:
            forecast = pruning.forecast(outcome.reports, [*self._store.trials.values()], config.sign)
        reports = outcome.reports if config.prune else ()
        return Trial(
            point, self._space.decode(point), outcome.score, error, outcome.seconds, reports, forecast
        )

    def _tell_of(self, number: int, outcome: TrialOutcome) -> None:
        """Pass on what is amiss with a trial, and give up if no trial works."""
        if self._config.prune and len(outcome.reports) == 1 and not outcome.is_pruned:
            self._notify("A trial reported no score on the way, and such trials cannot be pruned.")
        if outcome.error is None:
            self._failures = None
            return
        log.warning("Trial %d failed: %s", number, clipped(outcome.error, 300))
        if self._failures is not None:
            self._failures += 1
            if self._is_failing() and not self._running:
                since = " since resuming" if self._failures < number else ""
                which = f"the first {self._failures} trials{since}"
                remedy = "Raise env.give_up_after if much of the space cannot work."
                self._news.put(_giving_up(which, self._store.cause_of(number), remedy))


def _outcome_of(future: Future[TrialOutcome]) -> TrialOutcome:
    try:
        return future.result()
    except ClusterFailure as failure:
        return TrialOutcome(0.0, error=str(failure))


def _giving_up(which: str, cause: str | None, remedy: str) -> RunError:
    return RunError(
        f"{which} all failed. The last: {cause}\n{remedy} A resume runs your code as it was stored, "
        "unless you add --use-edits. A new search with env.burn_in=RUN keeps the trials that worked."
    )
