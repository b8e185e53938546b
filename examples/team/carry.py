"""Porters on a line must all reach a crate and lift it at once. Each sees its distance, and the largest."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box, Discrete
from pettingzoo import ParallelEnv

LEFT, RIGHT, LIFT = range(3)


class Carry(ParallelEnv):
    def __init__(self, porters: int = 2, length: int = 7) -> None:
        self.possible_agents, self.length = [f"porter_{number}" for number in range(porters)], length

    def observation_space(self, agent: str) -> Box:
        return Box(-self.length, self.length, (2,))

    def action_space(self, agent: str) -> Discrete:
        return Discrete(3)

    def state(self) -> np.ndarray:
        """What a mixer may read in training, and no porter sees."""
        return self.offsets.copy()

    def reset(self, seed: int | None = None, options: Any = None) -> tuple[dict, dict]:
        crate, *places = np.random.default_rng(seed).integers(self.length, size=1 + len(self.possible_agents))
        self.agents, self.offsets, self.time = list(self.possible_agents), np.array(places) - crate, 0
        return self._observations(), self._for_all({})

    def step(self, actions: dict[str, int]) -> tuple[dict, ...]:
        moves = np.array([actions[agent] for agent in self.agents])
        is_lifted = bool(((moves == LIFT) & (self.offsets == 0)).all())
        self.offsets = np.clip(self.offsets + (moves == RIGHT) - (moves == LEFT), -self.length, self.length)
        self.time += 1
        is_late = self.time == 3 * self.length
        results = map(self._for_all, (float(is_lifted), is_lifted, is_late, {"is_success": is_lifted}))
        self.agents = [] if is_lifted or is_late else self.agents
        return self._observations(), *results

    def _observations(self) -> dict[str, np.ndarray]:
        farthest = np.abs(self.offsets).max()
        return {
            agent: np.float32([own, farthest])
            for agent, own in zip(self.possible_agents, self.offsets, strict=True)
        }

    def _for_all(self, value: Any) -> dict[str, Any]:
        return dict.fromkeys(self.possible_agents, value)
