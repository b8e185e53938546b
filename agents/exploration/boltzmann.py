"""Boltzmann exploration, which draws each action with probability softmax(Q / temperature)."""

from typing import Any

import numpy as np

from ...core.config.parts import BoltzmannExploration
from ...core.config.schedule import value_at
from ...core.types import Metrics
from ..parts import Context
from .base import greedy


class Boltzmann:
    def __init__(self, **keys: Any) -> None:
        self._temperature, self._step = BoltzmannExploration(**keys).temperature, 0
        self._choices: tuple[int, ...] = ()

    def prepare(self, context: Context) -> None:
        self._choices = context.spaces.choices

    def __call__(
        self, q_values: np.ndarray, masks: np.ndarray | None, step: int, rng: np.random.Generator
    ) -> np.ndarray:
        # The best action under Gumbel noise has exactly that distribution, and nothing can overflow.
        noise = value_at(self._temperature, step) * rng.gumbel(size=q_values.shape)
        return greedy(q_values + noise, masks, self._choices)

    def set_step(self, step: int) -> None:
        self._step = step

    def metrics(self) -> Metrics:
        return {"temperature": value_at(self._temperature, self._step)}
