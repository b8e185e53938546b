"""Farebrother et al. 2024, "Stop Regressing: Training Value Functions via Classification" (HL-Gauss)."""

import math
from typing import Any

import torch
from torch import Tensor

from ..core.config.parts import HlGaussHead
from ..core.config.rules import with_support
from .heads import Head, support_statistics
from .parts import Context
from .support_guard import SUPPORT_STATISTICS


class HlGauss(Head):
    """A head whose outputs are the logits of equal bins, trained on a Gaussian around the scalar target."""

    statistic_names = SUPPORT_STATISTICS

    def __init__(self, **keys: Any) -> None:
        super().__init__()
        self._config = self.support_config = HlGaussHead(**keys)
        self.atoms = self._config.atoms

    def prepare(self, context: Context) -> None:
        config = with_support(self._config, context.config)
        assert config.v_min is not None and config.v_max is not None
        self._low, self._high = config.v_min, config.v_max
        self._width = (self._high - self._low) / self.atoms
        self._edges = torch.linspace(self._low, self._high, self.atoms + 1, device=context.device)
        self._centres = (self._edges[:-1] + self._edges[1:]) / 2
        self.value_range = self._low, self._high, self._width / 2

    def mean(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(-1) @ self._centres

    def target_with_mean(
        self, mean: Tensor, next_outputs: Tensor, policy: Tensor, rewards: Tensor, discounts: Tensor
    ) -> Tensor:
        distances = self._edges - mean.clamp(self._low, self._high).unsqueeze(1)
        cumulative = torch.erf(distances / (math.sqrt(2) * self._config.sigma * self._width))
        return cumulative.diff(dim=1) / (cumulative[:, -1:] - cumulative[:, :1])

    def loss(self, taken: Tensor, target: Tensor, fractions: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the cross-entropy, and as the error the distance between the two histograms' means."""
        errors = (self.mean(taken.detach()) - target @ self._centres).abs()
        return -(target * taken.log_softmax(1)).sum(1), errors

    def statistics(self, expected: Tensor) -> list[Tensor]:
        return support_statistics(expected, self._low, self._high, self._width / 2)
