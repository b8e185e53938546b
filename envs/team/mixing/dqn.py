"""DQN on teams' transitions, around a learner that mixes its agents' values."""

from abc import abstractmethod
from typing import Any

import numpy as np

from ....agents.dqn import Dqn
from ....agents.learners.base import Learner
from ....core.config.agent import DqnSection
from ....core.types import Batch, State
from ..acting import TeamActor, TeamValues
from ..rows import Rows
from .batches import Situation, States, by_agent, ends_of


class MixingLearner(Learner):
    """Fits mix(Q_1, ..., Q_n) to reward + discount * mix'(V'_1, ..., V'_n), with the target's mixer mix'.

    V' is what the backup makes of an agent's next values, and an absent agent counts as 0. The learner's
    batches are those of `by_agent`, and every agent of a team gets that team's error.
    """

    @abstractmethod
    def expect(self, now: Situation, later: Situation) -> None:
        """Take the situations at both ends of the transitions that the next update gets."""


class MixedDqn(Dqn):
    """Takes rows, actions and batches of teams, and hands those of their agents to the parts of a `Dqn`."""

    def __init__(
        self, rows: Rows, states: States, config: DqnSection, learner: MixingLearner, *arguments: Any
    ) -> None:
        super().__init__(config, rows.agent_spaces, learner, *arguments)
        self._rows, self._states, self._mixing = rows, states, learner
        self._values = TeamValues(learner.online, rows)

    @property
    def q_function(self) -> TeamValues:
        return self._values

    @property
    def can_record(self) -> bool:
        return False

    def make_actor(self, envs: int) -> TeamActor:
        return TeamActor(super().make_actor(envs * self._rows.agents), self._rows, self._values, envs)

    def observe(self, stacks: np.ndarray, rewards: np.ndarray) -> None:
        super().observe(np.ascontiguousarray(self._rows.agent_stacks(stacks)), rewards)
        self._states.observe(stacks)

    def learn(self, batch: Batch, step: int) -> np.ndarray:
        self._mixing.expect(*map(self._states.situation, ends_of(batch)))
        return super().learn(by_agent(batch, self._rows), step)[: len(batch.actions)]

    def state(self) -> State:
        return super().state() | {"states": self._states.state()}

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self._states.load_state(state["states"])
