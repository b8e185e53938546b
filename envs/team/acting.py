"""Acting for whole teams with a network that sees one agent at a time."""

import numpy as np

from ...agents.actor import Actor
from ...agents.learners.base import QFunction
from ...core.types import State, Weights
from .rows import Rows


class TeamValues(QFunction):
    """Gives the Q values of all agents end to end, and 0 for those who are absent."""

    def __init__(self, network: QFunction, rows: Rows) -> None:
        self._network, self._rows = network, rows

    @property
    def network(self) -> QFunction:
        return self._network

    def q_values(self, stacks: np.ndarray, states: np.ndarray | None = None) -> np.ndarray:
        """Return the teams' values. `states` holds all agents' hidden units, and then their last actions."""
        rows, inputs = self._rows, self._rows.agent_stacks(stacks)
        if states is None:
            values = self._network.q_values(inputs)
        else:
            units, last_actions = np.split(states, [-rows.spaces.actions], 1)
            own = np.concatenate([each.reshape(len(inputs), -1) for each in (units, last_actions)], 1)
            values = self._network.q_values(inputs, states=own)  # pyright: ignore[reportCallIssue]
            units[...] = own[:, : -rows.agent_spaces.actions].reshape(units.shape)
        return np.where(rows.newest(stacks)["present"].reshape(-1, 1), values, 0).reshape(len(stacks), -1)

    def hidden_activations(self, stacks: np.ndarray) -> list[np.ndarray]:
        return self._network.hidden_activations(self._rows.agent_stacks(stacks))

    def weights(self) -> Weights:
        return self._network.weights()

    def load_weights(self, weights: Weights) -> None:
        self._network.load_weights(weights)


class TeamActor(Actor):
    """Acts for teams through an actor to which each agent is an environment, so that each explores alone."""

    def __init__(self, agents: Actor, rows: Rows, values: TeamValues, envs: int) -> None:
        super().__init__(rows.spaces, envs, values.q_values)
        self._agents, self._rows = agents, rows
        self.states = agents.states.reshape(envs, rows.agents * agents.states.shape[1])

    def start_episode(self, env: int, observation: np.ndarray) -> None:
        super().start_episode(env, observation)
        for agent, inputs in enumerate(self._rows.fields(observation)["inputs"], env * self._rows.agents):
            self._agents.start_episode(agent, inputs)

    def observe(self, observations: np.ndarray, actions: np.ndarray | None = None) -> None:
        super().observe(observations)
        inputs = self._rows.fields(observations)["inputs"]
        own = None if actions is None else (actions - self._rows.firsts).ravel()
        self._agents.observe(inputs.reshape(-1, inputs.shape[2]), own)

    def act(self, masks: np.ndarray | None, step: int = 0) -> np.ndarray:
        assert masks is not None
        own = self._agents.act(masks.reshape(len(masks) * self._rows.agents, -1), step)
        return own.reshape(len(masks), -1) + self._rows.firsts

    def state(self) -> State:
        return super().state() | {"agents": self._agents.state()}

    def load_state(self, state: State) -> None:
        super().load_state(state)
        self._agents.load_state(state["agents"])
