"""The module that is exported, which wraps a Q network and its head."""

from torch import Tensor, nn

from .q_network import QNetwork


class QValues(nn.Module):
    """Maps normalised observations [batch, *stack] to Q values [batch, actions] in the task's units."""

    def __init__(self, network: QNetwork) -> None:
        super().__init__()
        self.network = network

    def forward(self, stacks: Tensor) -> Tensor:
        values = self.network.values(self.network.encoder.prepare(stacks, 1.0))
        return values * self.network.units.value_scale
