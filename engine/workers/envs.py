"""Copies of a task that run in worker processes."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from ...core.config.workers import WithWorkers
from ...core.spaces.interface import Interface
from ...core.types import Episode, EpisodeStart, Metrics, State, Step
from ...core.usercode.code import UserCode
from ..copies import Copies
from .messages import rows_of
from .worker import EnvWorker, close_all, request

Build = Callable[..., Copies]
"""Makes some copies in the process that calls it, as `build(config, code, interface, seeds, training)`."""


class WorkerEnvs(Copies):
    """Spreads the copies over worker processes, each of which runs a consecutive range of them.

    Every order goes out to all workers before any answer is awaited. The constructor does not wait for the
    workers to start, so that the caller can do other work meanwhile.
    """

    def __init__(
        self,
        build: Build,
        config: WithWorkers,
        code: UserCode,
        interface: Interface,
        seeds: Sequence[int],
        training: bool,
    ) -> None:
        super().__init__(interface.spaces, count := len(seeds))
        processes = min(config.workers if training else self._evaluation_workers(config, count), count)
        bounds = [count * index // processes for index in range(processes + 1)]
        self._envs_of: dict[EnvWorker, range] = {}
        self._rows = rows_of(self)
        self._measures: dict[int, Metrics] = {}
        """The measures of the episodes that the latest step ended."""
        said: set[str] = set()
        try:
            for first, stop in pairwise(bounds):
                self._envs_of[EnvWorker(config.timeout, code, said)] = range(first, stop)
            for worker, envs in self._envs_of.items():
                own = [seeds[env] for env in envs]
                order = request(build, config, code, interface, seeds=own, training=training)
                worker.begin_building(order, len(envs))
        except BaseException:
            self.close()
            raise
        self._worker_of = [worker for worker, envs in self._envs_of.items() for _ in envs]

    @classmethod
    def processes(cls, config: WithWorkers, training: int, evaluation: int) -> int:
        """Return how many processes a run starts for so many copies of training and of evaluation."""
        if not config.workers:
            return 0
        return min(config.workers, training) + min(cls._evaluation_workers(config, evaluation), evaluation)

    @staticmethod
    def _evaluation_workers(config: WithWorkers, count: int) -> int:
        """Return the number of processes for `count` copies of evaluation.

        No process holds more copies than in training, so a simulator that allows one copy a process also
        evaluates correctly.
        """
        return math.ceil(count / math.ceil(config.count / config.workers))

    def wait_until_ready(self) -> None:
        for worker in self._envs_of:
            worker.wait_until_built()

    def reset(self, env: int, seed: int, number: int = 0) -> None:
        self.reset_together([EpisodeStart(env, seed, number)])

    def reset_together(self, starts: Sequence[EpisodeStart]) -> None:
        orders: dict[EnvWorker, list[EpisodeStart]] = defaultdict(list)
        for start in starts:
            self._begin(start.env, start.seed)
            orders[self._worker_of[start.env]].append(start)
        for worker, own in orders.items():
            first = self._envs_of[worker].start
            worker.send("reset", [(env - first, int(seed), int(number)) for env, seed, number in own])
        for worker, own in orders.items():
            self._take_observations([start.env for start in own], worker.receive(len(own))[1])

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        return self.begin_step(actions)()

    def begin_step(self, actions: np.ndarray) -> Callable[[], tuple[Step, list[Episode]]]:
        """Send the actions, and return the function that waits for what they led to."""
        chosen = actions.tolist()
        busy = {
            worker: envs for worker, envs in self._envs_of.items() if max(_of(chosen, envs)) != self.no_action
        }
        for worker, envs in busy.items():
            worker.send("step", _of(chosen, envs))
        return partial(self._finish_step, chosen, busy)

    def _finish_step(self, chosen: list[Any], busy: dict[EnvWorker, range]) -> tuple[Step, list[Episode]]:
        count = len(chosen)
        rewards, discounts, ends = [0.0] * count, [1.0] * count, [False] * count
        self._measures = {}
        for worker, envs in busy.items():
            own, moved = slice(envs.start, envs.stop), [env for env in envs if chosen[env] != self.no_action]
            outcome, payload = worker.receive(len(moved))
            rewards[own], discounts[own], ends[own], self.scores[own], measures = outcome
            self._take_observations(moved, payload)
            for env in moved:
                self._note(self._actions[env], chosen[env])
            self._measures.update(zip((env for env in moved if ends[env]), measures, strict=True))
        step = self.latest_step
        step.rewards[:], step.discounts[:], step.ends[:] = rewards, discounts, ends
        return step, [Episode(env, self.scores[env], self._length(env)) for env in self._measures]

    def _take_observations(self, envs: list[int], payload: bytes) -> None:
        """Take in the observation and the mask of each of some copies."""
        offset = 0
        for env in envs:
            for row in self._rows[env]:
                row[:] = payload[offset : offset + len(row)]
                offset += len(row)

    def measures(self, env: int) -> Metrics:
        if env in self._measures:
            return self._measures[env]
        worker = self._worker_of[env]
        worker.send("measures", env - self._envs_of[worker].start)
        return worker.receive()[0]

    def fingerprints(self, env: int) -> dict[str, int]:
        worker = self._worker_of[env]
        worker.send("fingerprints", env - self._envs_of[worker].start)
        return worker.receive()[0]

    def task_states(self) -> list[State]:
        for worker in self._envs_of:
            worker.send("task_states")
        return [each for worker in self._envs_of for each in worker.receive()[0]]

    def load_task_states(self, states: list[dict[str, str]]) -> None:
        for worker, envs in self._envs_of.items():
            worker.send("load_task_states", _of(states, envs))
            worker.receive()

    def render(self, env: int) -> tuple[np.ndarray, float]:
        raise TypeError("workers do not draw. A copy that is filmed runs in the main process.")

    def close(self) -> None:
        close_all(list(self._envs_of))
        self._envs_of.clear()


def _of(values: list[Any], envs: range) -> list[Any]:
    return values[envs.start : envs.stop]
