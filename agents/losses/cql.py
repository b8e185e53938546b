"""Kumar et al. 2020, "Conservative Q-Learning for Offline Reinforcement Learning" (CQL)."""

from torch import Tensor

from ..backups import Transitions, legal_values, within_choices
from ..networks.q_network import QNetwork


class Cql:
    """The loss `logsumexp_b Q(s, b) - Q(s, a)`, over the legal actions b, or its mean over choices."""

    def __call__(self, batch: Transitions, q_values: Tensor, network: QNetwork) -> Tensor:
        legal = legal_values(q_values, batch.masks)
        highest = within_choices(lambda own: own.logsumexp(-1, keepdim=True), legal, batch.choices)
        return (highest - q_values.gather(1, batch.options)).mean(1)
