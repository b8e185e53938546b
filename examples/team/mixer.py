"""A mixer of your own: a weighted mean of the agents' values, plus a value of the state."""

from torch import Tensor, nn


class WeightedMean(nn.Module):
    def __init__(self, agents: int, state_size: int, hidden: int = 32) -> None:
        super().__init__()
        self.layers = nn.Sequential(nn.Linear(state_size, hidden), nn.ReLU(), nn.Linear(hidden, agents + 1))

    def forward(self, values: Tensor, states: Tensor) -> Tensor:
        outputs = self.layers(states)
        return (outputs[:, 1:].softmax(1) * values).sum(1) + outputs[:, 0]
