"""The interface of an auxiliary loss."""

from typing import NamedTuple, Protocol

from torch import Tensor

from ..backups import Transitions
from ..networks.q_network import QNetwork


class Loss(Protocol):
    def __call__(self, batch: Transitions, q_values: Tensor, network: QNetwork) -> Tensor:
        """Return each transition's loss [batch]. `q_values` is [batch, actions], and has gradients."""
        ...


class WeightedLoss(NamedTuple):
    weight: float
    loss: Loss
