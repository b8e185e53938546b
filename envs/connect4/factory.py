"""What Connect Four adds to a DQN variant: mirrored batches, and the minimax agent."""

from ...agents.augmentation import Augmentation
from ...agents.learners.base import Learner, QFunction
from ...engine.factory.agents import DqnFactory
from .minimax import MinimaxLearner, WorstReply
from .observations import legal_pairs, mirror
from .section import Connect4Env, MinimaxSection


class Connect4Factory(DqnFactory):
    @property
    def _is_minimax(self) -> bool:
        return isinstance(self._config.agent, MinimaxSection)

    def q_function(self, step: int = 0) -> QFunction:
        network = super().q_function(step)
        return WorstReply(network, legal_pairs) if self._is_minimax else network

    def learner(self) -> Learner:
        learner = super().learner()
        return MinimaxLearner(learner, legal_pairs) if self._is_minimax else learner

    def augmentation(self) -> Augmentation | None:
        assert isinstance(self._config.env, Connect4Env)
        return mirror if self._config.env.mirror else None
