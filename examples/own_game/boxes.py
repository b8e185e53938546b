"""Dots and Boxes: players take turns to draw an edge, and whoever closes a box scores it and moves again."""

from typing import Any, ClassVar

import numpy as np
from gymnasium import spaces
from pettingzoo import AECEnv


class Boxes(AECEnv):
    metadata: ClassVar[dict[str, Any]] = {"render_modes": ["ansi"]}

    def __init__(self, rows: int = 1, columns: int = 3) -> None:
        super().__init__()
        self.possible_agents = ["first", "second"]
        # On a grid with a cell for each dot, edge and box, an edge has one odd coordinate and a box has two.
        self.shape = (2 * rows + 1, 2 * columns + 1)
        self.edges = [(y, x) for y, x in np.ndindex(self.shape) if (y + x) % 2]
        self.boxes = [
            [self.edges.index(edge) for edge in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1))]
            for y, x in np.ndindex(self.shape)
            if y % 2 and x % 2
        ]

    def observation_space(self, agent: str) -> spaces.Space:
        flags = spaces.MultiBinary(len(self.edges))
        return spaces.Dict(observation=flags, action_mask=flags)

    def action_space(self, agent: str) -> spaces.Space:
        return spaces.Discrete(len(self.edges))

    def reset(self, seed: int | None = None, options: dict | None = None) -> None:
        self.agents, self.agent_selection = list(self.possible_agents), "first"
        self.drawn = [False] * len(self.edges)
        self.rewards = dict.fromkeys(self.agents, 0)
        self._cumulative_rewards = dict.fromkeys(self.agents, 0)
        self.terminations = dict.fromkeys(self.agents, False)
        self.truncations = dict.fromkeys(self.agents, False)
        self.infos = {agent: {} for agent in self.agents}

    def observe(self, agent: str) -> dict[str, np.ndarray]:
        drawn = np.array(self.drawn, np.int8)  # What is left to gain depends on the edges alone.
        return {"observation": drawn, "action_mask": 1 - drawn}

    def step(self, action: int | None) -> None:
        mover = self.agent_selection
        if action is None:
            return self._was_dead_step(action)
        other = self.agents[1 - self.agents.index(mover)]
        self.drawn[action] = True
        closed = sum(action in box and all(self.drawn[edge] for edge in box) for box in self.boxes)
        self.rewards, self._cumulative_rewards[mover] = {mover: closed, other: -closed}, 0
        self.terminations = dict.fromkeys(self.agents, all(self.drawn))
        self.agent_selection = mover if closed else other
        self._accumulate_rewards()

    def render(self) -> str:
        """Draw the board, with the number of each edge that is still free."""
        cells = [["   " if y % 2 else " + "] * self.shape[1] for y in range(self.shape[0])]
        for number, (y, x) in enumerate(self.edges):
            cells[y][x] = (" | " if y % 2 else "---") if self.drawn[number] else f"{number:^3}"
        return "\n".join("".join(row) for row in cells)
