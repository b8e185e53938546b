"""Kumar et al. 2020, "Conservative Q-Learning for Offline Reinforcement Learning" (CQL)."""

from torch import Tensor

from ..backups import Transitions, legal_values
from ..networks.q_network import QNetwork


class Cql:
    """The loss `logsumexp_b Q(s, b) - Q(s, a)`, over the legal actions b."""

    def __call__(self, batch: Transitions, q_values: Tensor, network: QNetwork) -> Tensor:
        taken = q_values.gather(1, batch.actions.unsqueeze(1)).squeeze(1)
        return legal_values(q_values, batch.masks).logsumexp(1) - taken
