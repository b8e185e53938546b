"""A user's loss for the compiled learner, which holds what a resume could lose."""

import torch
from torch import Tensor

from rlrun.agents.backups import Transitions


class NoisyPenalty:
    """It counts its calls and draws from torch's global generator, and has no `state()` for either."""

    def __init__(self) -> None:
        self.calls = 0

    def __call__(self, batch: Transitions, q_values: Tensor, network: object) -> Tensor:
        self.calls += 1
        return q_values.square().mean(1) * torch.rand(len(q_values)) / (10 + self.calls)
