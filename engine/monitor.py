"""What the loop does between its steps: logging, evaluating, saving checkpoints and reporting progress."""

import math
from collections import deque
from collections.abc import Callable, Generator
from contextlib import contextmanager
from statistics import fmean
from threading import Event
from time import perf_counter

import numpy as np

from ..agents.parts import method_of
from ..core.config.schedule import periods_crossed
from ..core.config.schema import Config
from ..core.errors import StopRequested
from ..core.measures import CUT_EPISODES, SUCCESS, mean_measures
from ..core.protocols import Envs
from ..core.types import Episode, Metrics, State
from .callbacks import Callbacks
from .lending import is_occupied, lending
from .loop_state import Progress
from .protocols import Checkpointed, EvalResult, Evaluate, Recorder, Retests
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
        """The score and length of each episode since the last point of `train.log_every`."""
        self._measures: list[Metrics] = []
        """What the task reported of each of those episodes."""
        self._written = 0
        """How many of those episodes are in the log already, each as a point of its own."""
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
            self._measures.append(measures := self._envs.measures(episode.env))
            self._reports_success |= SUCCESS in measures
            self._recent.append(episode.score)
        if self._config.train.log_episodes and len(self._unlogged) > self._written:
            # Each environment's step has a number of its own, so two episodes never share a point.
            self._write(before + episode.env + 1, self._seconds(), self._episode_metrics(self._written))
            self._written = len(self._unlogged)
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
        if self._is_due(self._config.eval.every, counters.evaluated_at):  # It waits for the episode's end.
            due.append(steps + 1)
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
        may_evaluate = self._at_end() or not is_occupied(self._envs)
        if may_evaluate and self._is_due(self._config.eval.every, counters.evaluated_at):
            self._evaluate()
        if self._is_due(self._config.train.log_every, counters.logged_at):
            self._log()
        if self._at_end() and counters.evaluated_at == counters.steps != counters.retested_at:
            self._retest()

    @contextmanager
    def _evaluating(self) -> Generator[None]:
        began = self._seconds()
        try:
            with lending(self._envs, self._loop.start_episodes):
                yield
        finally:
            self._loop.counters.eval_seconds += self._seconds() - began
            self._watch.skip()

    def _evaluate(self) -> None:
        counters, agent, train = self._loop.counters, self._loop.agent, self._config.train
        if set_step := method_of(self._evaluator, "set_step"):
            set_step(counters.steps)
        with self._evaluating():
            evaluation = self._evaluator(agent.q_function.q_values, self.poll)
        metrics, is_first = self._metrics_of(evaluation), counters.best_step is None
        counters.evaluated_at, counters.eval_return = counters.steps, evaluation.mean_return
        self._reports_success |= f"eval/{SUCCESS}" in metrics
        counters.cut_episodes = int(metrics.get(f"eval/{CUT_EPISODES}", 0))
        agent.check_returns(*evaluation.discounted_range())
        if evaluation.beats(counters.best_merit):
            counters.best_merit, counters.best_return = evaluation.merit, evaluation.mean_return
            counters.best_step = counters.steps
            self._recorder.save_best(agent.q_function.weights(), counters.steps)
        if isinstance(self._evaluator, Retests):
            # An evaluation at the planned end did not choose the last policy, nor the best if it is alone.
            unchosen = ["last", "best"] if is_first else ["last"]
            # On recorded data, an evaluation also chooses how closely to follow that data.
            is_unchosen = counters.steps >= train.steps and not self._config.env.IS_OFFLINE
            counters.retests = dict.fromkeys(unchosen, metrics) if is_unchosen else {}
            counters.best_return = None
        counters.reached_goal |= train.stop_at is not None and evaluation.reaches(train.stop_at)
        self._write(counters.steps, counters.seconds, self._call("on_evaluation", metrics) | metrics)

    def _retest(self) -> None:
        """Score each policy that an evaluation chose on new episodes, since luck helped to choose it."""
        counters, evaluator = self._loop.counters, self._evaluator
        if isinstance(evaluator, Retests) and counters.best_step is not None:
            retests = dict(counters.retests)
            with self._evaluating():
                if "best" not in retests:
                    best = evaluator.retest(self._recorder.best_weights(), counters.best_step, self.poll)
                    retests["best"] = self._metrics_of(best)
                if "last" not in retests and counters.best_step == counters.steps:
                    retests["last"] = retests["best"]
                elif "last" not in retests:
                    last = evaluator.retest(self._loop.agent.q_function.weights(), counters.steps, self.poll)
                    retests["last"] = self._metrics_of(last)
            counters.retests, counters.best_return = retests, retests["best"]["eval/return"]
        counters.retested_at = counters.steps

    def _metrics_of(self, evaluation: EvalResult) -> Metrics:
        metrics = evaluation.metrics()
        if self._reports_success or self._config.eval.measure == SUCCESS:  # A failure may go unreported.
            metrics.setdefault(f"eval/{SUCCESS}", 0.0)
        return metrics

    def _log(self) -> None:
        counters, now = self._loop.counters, self._seconds()
        elapsed = max(counters.train_seconds - counters.logged_seconds, 1e-9)
        metrics = {
            **self._loop.agent.metrics(counters.steps),
            **self._episode_metrics(self._written),
            **self._callbacks.metrics(),
            "time/steps_per_second": (counters.steps - counters.logged_at) / elapsed,
            "time/checkpoint_share": counters.checkpoint_seconds / now,
            **self._watch.shares(),
        }
        with_episodes = metrics | self._episode_metrics(0)
        self._unlogged, self._measures, self._written = [], [], 0
        counters.logged_at, counters.logged_seconds = counters.steps, counters.train_seconds
        self._write(counters.steps, now, self._call("on_log", with_episodes) | metrics)

    def _episode_metrics(self, first: int) -> Metrics:
        """Return the means of the collected episodes, from the one at the index `first`."""
        if not (episodes := self._unlogged[first:]):
            return {}
        scores, lengths = zip(*episodes, strict=True)
        found = {"return": fmean(scores), "length": fmean(lengths), **self._envs.summarize(scores, lengths)}
        found |= mean_measures(self._measures[first:], self._reports_success)
        return {f"episode/{name}": value for name, value in found.items()}

    def _write(self, step: int, seconds: float, metrics: Metrics) -> None:
        self._recorder.log(step, seconds, metrics)
        self._callbacks.on_metrics(step, self._loop.counters, metrics)

    def _call(self, method: str, metrics: Metrics | None = None) -> Metrics:
        return self._callbacks.call(method, self._loop.counters, metrics)

    def _log_if_any(self, metrics: Metrics) -> None:
        if metrics:
            self._write(self._loop.counters.steps, self._seconds(), metrics)

    def _seconds(self) -> float:
        self._loop.counters.seconds = seconds = perf_counter() - self._origin
        return seconds

    def state(self) -> State:
        save = method_of(self._evaluator, "state")
        return {
            "unlogged": np.array(self._unlogged, float).reshape(-1, 2),
            "written": self._written,
            "measures": self._measures if any(self._measures) else None,
            "reports_success": self._reports_success,
            "callbacks": self._callbacks.state(),
            "evaluator": save() if save else None,
        }

    def load_state(self, state: State) -> None:
        self._unlogged = [(score, length) for score, length in state["unlogged"].tolist()]
        self._measures = state["measures"] or [{} for _ in self._unlogged]
        self._written, self._reports_success = state["written"], state["reports_success"]
        self._callbacks.load_state(state["callbacks"])
        if state["evaluator"] and (load := method_of(self._evaluator, "load_state")):
            load(state["evaluator"])
