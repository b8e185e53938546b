"""Independent Q-learning (Tan 1993), in which each agent learns from its own rewards."""

from collections.abc import Sequence

import numpy as np

from ...core.config.fields import with_value
from ...core.config.rules import folded_steps
from ...core.config.schema import Config
from ...core.types import Metrics, State, Step, smallest_capacity
from ...engine.protocols import Agent
from ...engine.stopwatch import Stopwatch
from .acting import TeamValues
from .rows import Rows


def for_each_agent(config: Config, agents: int) -> Config:
    """Return the config of an agent whose environments are the teams' agents. Its sizes grow to match."""
    sizes = {"env.count": config.env.count * agents, "train.batch_size": config.train.batch_size * agents}
    if capacity := config.buffer.capacity:
        least = smallest_capacity(sizes["env.count"], folded_steps(config), config.env.history)
        sizes["buffer.capacity"] = max(capacity * agents, least)
    for key, size in sizes.items():
        config = with_value(config, key, size)
    return config


class IndependentAgent:
    """Presents each agent of each team to an ordinary `Agent` as an environment with episodes of its own."""

    def __init__(self, inner: Agent, rows: Rows) -> None:
        self._inner, self._rows = inner, rows
        self._values = TeamValues(inner.q_function, rows)

    @property
    def q_function(self) -> TeamValues:
        return self._values

    def start_episodes(self, envs: Sequence[int], observations: np.ndarray, masks: np.ndarray | None) -> None:
        agents, teams = self._rows.agents, self._rows.fields(observations)
        numbers = agents * np.array(envs)[:, None] + np.arange(agents)
        self._start(numbers.ravel(), teams["present"].ravel(), self._inputs(teams), self._masks(masks))

    def _start(
        self, numbers: np.ndarray, starts: np.ndarray, inputs: np.ndarray, masks: np.ndarray | None
    ) -> None:
        own_masks = None if masks is None else masks[starts]
        self._inner.start_episodes(numbers[starts].tolist(), inputs[starts], own_masks)

    def act(self, masks: np.ndarray | None, step: int) -> np.ndarray:
        rows = self._rows
        assert masks is not None
        own = self._inner.act(masks.reshape(-1, rows.agent_spaces.actions), step)
        return own.reshape(-1, rows.agents) + rows.firsts

    def observe(self, actions: np.ndarray, step: Step) -> None:
        teams = self._rows.fields(step.observations)
        inputs, masks, absent = self._inputs(teams), self._masks(step.masks), ~teams["acted"].ravel()
        rewards, discounts = teams["rewards"].ravel() * ~absent, 1.0 - teams["terminated"].ravel()
        own = Step(inputs, masks, rewards, discounts, teams["ended"].ravel(), absent)
        self._inner.observe((actions - self._rows.firsts).ravel(), own)
        if (joins := absent & teams["present"].ravel()).any():
            self._start(np.arange(len(joins)), joins, inputs, masks)

    def _inputs(self, teams: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(teams["inputs"]).reshape(-1, *self._rows.agent_spaces.shape)

    def _masks(self, masks: np.ndarray | None) -> np.ndarray | None:
        spaces = self._rows.agent_spaces
        return masks.reshape(-1, spaces.actions) if spaces.masked and masks is not None else None

    def pretrain(self, watch: Stopwatch) -> int:
        return self._inner.pretrain(watch)

    def learn(self, before: int, step: int, watch: Stopwatch) -> int:
        return self._inner.learn(before, step, watch)

    def check_returns(self, low: float, high: float) -> None:
        """Do nothing, since the team's returns say little of the agents' own."""

    def metrics(self, step: int) -> Metrics:
        return self._inner.metrics(step)

    def state(self) -> State:
        return self._inner.state()

    def load_state(self, state: State) -> None:
        self._inner.load_state(state)
