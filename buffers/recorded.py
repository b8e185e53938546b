"""Sampling a fixed data set beside the steps of live play."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..core.types import Batch, Metrics, State, Step
from .replay import Replay


class WithRecorded:
    """Two buffers with the interface of one `Replay`: one for live steps, and one for a fixed data set.

    A batch ends with `share` of recorded transitions. It has only those until the live
    buffer has taken more than `warmup` steps.
    """

    def __init__(self, live: Replay, recorded: Replay, share: float, warmup: int) -> None:
        self._live, self._recorded, self._share, self._warmup = live, recorded, share, warmup
        self._sampled_live = 0
        """How many transitions of the latest batch are live ones."""

    def __len__(self) -> int:
        return len(self._live) + len(self._recorded)

    def start_together(self, envs: Sequence[int], observations: np.ndarray, masks: np.ndarray | None) -> None:
        self._live.start_together(envs, observations, masks)

    def extend(self, actions: np.ndarray, step: Step) -> None:
        self._live.extend(actions, step)

    def sample(self, batch_size: int) -> Batch:
        self._keep_time()
        is_warm = len(self._live) and self._live.steps > self._warmup
        count = max(round(self._share * batch_size), int(self._share > 0)) if is_warm else batch_size
        batches = [self._live.sample(batch_size - count)] if count < batch_size else []
        self._sampled_live = len(batches[0].ids) if batches else 0
        if not count:
            return batches[0]
        batch = _joined([*batches, self._recorded.sample(count)])
        return batch._replace(recorded=np.arange(len(batch.ids)) >= self._sampled_live)

    def _keep_time(self) -> None:
        """Give the data set's sampler the run's steps and episodes. Offline, a step is an update."""
        clock, live = self._recorded.clock, self._live.clock
        clock.steps, clock.episodes = live.steps if self._live.rows else clock.updates, live.episodes

    def update(self, ids: np.ndarray, errors: np.ndarray) -> None:
        """Report the latest batch's errors, each to the buffer that its transition came from."""
        first_recorded = self._sampled_live
        for replay, own in ((self._live, np.s_[:first_recorded]), (self._recorded, np.s_[first_recorded:])):
            if len(ids[own]):
                replay.update(ids[own], errors[own])

    def set_horizon(self, n_step: int, gamma: float) -> None:
        self._live.set_horizon(n_step, gamma)
        self._recorded.set_horizon(n_step, gamma)

    def peek(self, count: int) -> np.ndarray:
        return (self._live if len(self._live) else self._recorded).peek(count)

    def metrics(self) -> Metrics:
        self._keep_time()
        recorded = {
            tag.replace("buffer/", "dataset/"): value for tag, value in self._recorded.metrics().items()
        }
        return recorded | (self._live.metrics() if self._live.rows else {})

    def state(self) -> State:
        """Return a state without the data set's rows, which are read again."""
        return self._live.state() | {"recorded": self._recorded.sampling_state()}

    def load_state(self, state: State) -> None:
        self._live.load_state(state)
        self._recorded.load_sampling_state(state["recorded"])


def _joined(parts: Sequence[Any]) -> Any:
    """Lay arrays end to end, or named tuples of them field by field."""
    if isinstance(parts[0], tuple):
        return type(parts[0])(*map(_joined, zip(*parts, strict=True)))
    return None if parts[0] is None else np.concatenate(parts)
