"""Sampling a fixed data set beside the steps of live play."""

from typing import Any

import numpy as np

from ..core.types import Metrics, State
from .replay import Replay


class WithRecorded:
    """Two buffers with the interface of one `Replay`: one for live steps, and one for a fixed data set.

    A batch ends with `share` of recorded transitions, whose ids are negative. It has only those until the
    live buffer has taken more than `warmup` steps.
    """

    def __init__(self, live: Replay, recorded: Replay, share: float, warmup: int) -> None:
        self._live, self._recorded, self._share, self._warmup = live, recorded, share, warmup
        self.start, self.extend = live.start, live.extend

    def __len__(self) -> int:
        return len(self._live) + len(self._recorded)

    def sample(self, batch_size: int) -> Any:
        self._keep_time()
        is_warm = len(self._live) and self._live.steps > self._warmup
        count = max(round(self._share * batch_size), int(self._share > 0)) if is_warm else batch_size
        batches = [self._live.sample(batch_size - count)] if count < batch_size else []
        if count:
            batch = self._recorded.sample(count)
            batches.append(batch._replace(ids=~batch.ids))
        fields = zip(*batches, strict=True)
        return batches[0]._make(None if parts[0] is None else np.concatenate(parts) for parts in fields)

    def _keep_time(self) -> None:
        """Give the data set's sampler the run's steps and episodes. Offline, a step is an update."""
        clock, live = self._recorded.clock, self._live.clock
        clock.steps, clock.episodes = live.steps if self._live.rows else clock.updates, live.episodes

    def update(self, ids: np.ndarray, errors: np.ndarray) -> None:
        for replay, own_ids in ((self._live, ids), (self._recorded, ~ids)):
            if (is_own := own_ids >= 0).any():
                replay.update(own_ids[is_own], errors[is_own])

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
