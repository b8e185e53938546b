"""Atari games in worker processes, as the parent sees them. The workers do not import this file."""

from collections.abc import Sequence

from ...core.config.workers import WithWorkers
from ...core.spaces.interface import Interface
from ...core.system.machine import cores
from ...core.types import Metrics
from ...core.usercode.code import UserCode
from ...engine.workers.envs import WorkerEnvs
from .game import make_games, summarizer
from .section import AtariEnv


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
