"""Atari games in worker processes, as the parent sees them. The workers do not import this file."""

from collections.abc import Sequence

from ..core.config.kinds.atari import AtariEnv
from ..core.config.kinds.workers import WithWorkers
from ..core.machine import cores
from ..core.types import Metrics
from ..core.user_code import UserCode
from .atari import make_games, summarizer
from .interface import Interface
from .workers.envs import WorkerEnvs


class AtariWorkers(WorkerEnvs):
    def __init__(self, config: AtariEnv, interface: Interface, count: int, training: bool) -> None:
        self._summarize = summarizer(config)
        super().__init__(make_games, config, UserCode(), interface, range(count), training)

    @staticmethod
    def _evaluation_workers(config: WithWorkers, count: int) -> int:
        """Add a worker for the learner's core, which evaluation leaves idle. Games can share any process."""
        return config.workers + (cores() > config.workers)

    def summarize(self, scores: Sequence[float], lengths: Sequence[int]) -> Metrics:
        return self._summarize(scores)
