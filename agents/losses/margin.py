"""The large-margin loss of Hester et al. 2018, "Deep Q-learning from Demonstrations" (DQfD)."""

import torch
from torch import Tensor

from ..backups import Transitions, legal_values, within_choices
from ..networks.q_network import QNetwork

_PAPER_MARGIN = 0.8


class Margin:
    """The loss `max_b(Q(s, b) + margin * [b != a]) - Q(s, a)` over legal b, on recorded transitions only."""

    def __init__(self, margin: float | None = None) -> None:
        self._given = margin
        self.set_reward_scale(1.0)

    def set_reward_scale(self, scale: float) -> None:
        self._margin = _PAPER_MARGIN if self._given is None else self._given / scale

    def __call__(self, batch: Transitions, q_values: Tensor, network: QNetwork) -> Tensor:
        margins = torch.full_like(q_values, self._margin).scatter_(1, batch.options, 0.0)
        legal = legal_values(q_values + margins, batch.masks)
        best = within_choices(lambda own: own.amax(-1, keepdim=True), legal, batch.choices)
        is_recorded = 0 if batch.recorded is None else batch.recorded
        return (best - q_values.gather(1, batch.options)).mean(1) * is_recorded
