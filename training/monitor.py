"""What the loop does between its steps: logging, evaluating, saving checkpoints and reporting progress."""

import math
from collections import deque
from collections.abc import Callable
from statistics import fmean
from threading import Event
from time import perf_counter

import numpy as np

from ..agents.parts import method_of
from ..core.config.schedule import periods_crossed
from ..core.config.schema import Config
from ..core.errors import StopRequested
from ..core.measures import SUCCESS, mean_measures
from ..core.protocols import Envs, measures_of
from ..core.types import Episode, Metrics, State
from .callbacks import Callbacks
from .loop_state import Progress
from .protocols import Checkpointed, Evaluate, Recorder
from .stopwatch import LOGGING, Stopwatch

_REPORT_SECONDS = 0.1


class Monitor:
    """Runs the loop's periodic tasks when they fall due, and collects its episodes for the log."""

    def __init__(
        self,
        config: Config,
        loop: Checkpointed,
        envs: Envs,
        evaluate: Evaluate,
        callbacks: Callbacks,
        watch: Stopwatch,
    ) -> None:
        self._config, self._loop, self._envs, self._evaluator = config, loop, envs, evaluate
        self._callbacks, self._watch = callbacks, watch
        self._unlogged: list[tuple[float, float]] = []
        """The score and length of each episode since the last logged point."""
        self._measures: list[Metrics] = []
        """What the task reported of each of those episodes."""
        self._reports_success = False
        self._recent: deque[float] = deque(maxlen=20)

    def open(self, recorder: Recorder, stop: Event, on_progress: Callable[[Progress], None]) -> None:
        """Start the clock, and say where the results go."""
        self._recorder, self._stop, self._on_progress = recorder, stop, on_progress
        self._origin, self._next_report = perf_counter() - self._loop.counters.seconds, 0.0
        self._watch.restart()

    def poll(self) -> None:
        """Raise `StopRequested` if the run is to stop, and report its progress now and then."""
        if self._stop.is_set():
            raise StopRequested
        if perf_counter() >= self._next_report:
            self._next_report = perf_counter() + _REPORT_SECONDS
            self._on_progress(self.progress())

    def progress(self) -> Progress:
        counters, recent = self._loop.counters, fmean(self._recent) if self._recent else None
        return Progress(counters.steps, self._config.train.steps, recent, counters.eval_return)

    def log_episode(self, episode: Episode, before: int) -> None:
        if not math.isnan(episode.score):
            self._unlogged.append((episode.score, episode.length))
            self._measures.append(measures := measures_of(self._envs, episode.env))
            self._reports_success |= SUCCESS in measures
            self._recent.append(episode.score)
        if self._config.train.log_episodes and self._unlogged:
            # Each environment's step has a number of its own, so two episodes never share a point.
            self._recorder.log(before + episode.env + 1, self._seconds(), self._episode_metrics())
        self._watch.lap(LOGGING)

    def run_due_tasks(self) -> int | None:
        """Evaluate, log and save as far as each is due. Return when the next is due, or None at the end.

        Each task notes when it was done, so one that a stop cut short is still owed after resuming.
        """
        counters, train = self._loop.counters, self._config.train
        was_finished = counters.is_finished(train.steps)
        checkpoint_is_due = counters.saved_at >= 0 and self._is_due(train.checkpoint_every, counters.saved_at)
        self._evaluate_and_log()
        if checkpoint_is_due or (self._at_end() and not was_finished):
            self._log_if_any(self._call("on_checkpoint"))
        self._evaluate_and_log()  # A callback may have ended the run, which then owes both.
        has_ended = self._at_end() and not was_finished
        if has_ended:
            self._log_if_any(self._call("on_end"))
        if checkpoint_is_due or has_ended or counters.saved_at < 0:
            self.save_checkpoint()
        self._watch.lap(LOGGING)
        periods, steps = (self._config.eval.every, train.log_every, train.checkpoint_every), counters.steps
        due = [steps - steps % period + period for period in periods if period]
        return None if self._at_end() else min(train.steps, *due)

    def save_checkpoint(self) -> None:
        counters, began = self._loop.counters, self._seconds()
        counters.saved_at = counters.steps
        self._recorder.save_checkpoint(self._loop)
        counters.checkpoint_seconds += self._seconds() - began

    def _at_end(self) -> bool:
        return self._loop.counters.is_at_end(self._config.train.steps)

    def _is_due(self, period: int | None, done_at: int) -> bool:
        steps = self._loop.counters.steps
        on_schedule = period is not None and periods_crossed(period, done_at, steps) > 0
        return on_schedule or (self._at_end() and done_at != steps)

    def _evaluate_and_log(self) -> None:
        counters = self._loop.counters
        if self._is_due(self._config.eval.every, counters.evaluated_at):
            self._evaluate()
        if self._is_due(self._config.train.log_every, counters.logged_at):
            self._log()

    def _evaluate(self) -> None:
        counters, agent, began = self._loop.counters, self._loop.agent, self._seconds()
        if set_step := method_of(self._evaluator, "set_step"):
            set_step(counters.steps)
        try:
            evaluation = self._evaluator(agent.q_function.q_values, self.poll)
        finally:
            counters.eval_seconds += self._seconds() - began
            self._watch.skip()
        counters.evaluated_at, counters.eval_return = counters.steps, evaluation.mean_return
        agent.check_returns(*evaluation.discounted_range())
        if evaluation.beats(counters.best_merit):
            counters.best_merit, counters.best_return = evaluation.merit, counters.eval_return
            counters.best_step = counters.steps
            self._recorder.save_best(agent.q_function.weights(), counters.steps)
        stop_at, metrics = self._config.train.stop_at, evaluation.metrics()
        if self._reports_success:  # The task may say nothing of a failure.
            metrics.setdefault(f"eval/{SUCCESS}", 0.0)
        counters.reached_goal |= stop_at is not None and evaluation.reaches(stop_at)
        self._recorder.log(counters.steps, counters.seconds, self._call("on_evaluation", metrics) | metrics)

    def _log(self) -> None:
        counters, now = self._loop.counters, self._seconds()
        elapsed = max(counters.train_seconds - counters.logged_seconds, 1e-9)
        metrics = {
            **self._loop.agent.metrics(counters.steps),
            **self._episode_metrics(),
            **self._callbacks.metrics(),
            "time/steps_per_second": (counters.steps - counters.logged_at) / elapsed,
            "time/checkpoint_share": counters.checkpoint_seconds / now,
            **self._watch.shares(),
        }
        counters.logged_at, counters.logged_seconds = counters.steps, counters.train_seconds
        self._recorder.log(counters.steps, now, self._call("on_log", metrics) | metrics)

    def _episode_metrics(self) -> Metrics:
        if not self._unlogged:
            return {}
        scores, lengths = zip(*self._unlogged, strict=True)
        found = {"return": fmean(scores), "length": fmean(lengths), **self._envs.summarize(scores, lengths)}
        found |= mean_measures(self._measures, self._reports_success)
        self._unlogged, self._measures = [], []
        return {f"episode/{name}": value for name, value in found.items()}

    def _call(self, method: str, metrics: Metrics | None = None) -> Metrics:
        return self._callbacks.call(method, self._loop.counters, metrics)

    def _log_if_any(self, metrics: Metrics) -> None:
        if metrics:
            self._recorder.log(self._loop.counters.steps, self._seconds(), metrics)

    def _seconds(self) -> float:
        self._loop.counters.seconds = seconds = perf_counter() - self._origin
        return seconds

    def state(self) -> State:
        unlogged = np.array(self._unlogged, float).reshape(-1, 2)
        state = {"unlogged": unlogged, "callbacks": self._callbacks.state()}
        if save := method_of(self._evaluator, "state"):
            state["evaluator"] = save()
        if self._reports_success or any(self._measures):
            state |= {"measures": self._measures, "reports_success": self._reports_success}
        return state

    def load_state(self, state: State) -> None:
        self._unlogged = [(score, length) for score, length in state["unlogged"].tolist()]
        self._measures = state.get("measures", [{} for _ in self._unlogged])
        self._reports_success = state.get("reports_success", False)
        self._callbacks.load_state(state.get("callbacks", {}))
        if "evaluator" in state and (load := method_of(self._evaluator, "load_state")):
            load(state["evaluator"])
