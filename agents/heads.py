"""Value heads. A head turns a network's outputs into Q values, and defines the target, loss and priority.

Outputs are [batch, actions, atoms]. A backup's `policy` is [batch, actions], and sums to 1 over actions.
A built-in head takes the keys of its config section as keyword arguments.
"""

import math
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from ..core.config.parts import (
    C51Head,
    CustomHead,
    HlGaussHead,
    IqnHead,
    QuantileHead,
    ScalarHead,
    SupportHead,
)
from ..core.config.rules import with_support
from .parts import Context
from .tensors import tensor
from .units.support import SUPPORT_STATISTICS


class Head(ABC):
    atoms = 1
    """The number of outputs of the last layer for each action."""
    embedding = 0
    """The number of cosines in which the network takes a quantile level (tau), or 0 if it takes none."""
    statistic_names: tuple[str, ...] = ()
    """The names under which the values of `statistics` are logged."""
    value_range: tuple[float, float, float] | None = None
    """The lowest and highest return that the head can represent, and by how much one may exceed them."""
    support_config: SupportHead | None = None
    """The keys that the `value_range` came from, in a head that logs `SUPPORT_STATISTICS`."""

    def fractions(self, batch: int, rng: np.random.Generator | None) -> Tensor | None:
        """Return the taus [batch, atoms] to ask the network for, if any. Without `rng` they are fixed."""
        return None

    def mean(self, outputs: Tensor) -> Tensor:
        """Reduce outputs [..., atoms] to Q values [...]."""
        return outputs.mean(-1)

    def target(self, next_outputs: Tensor, policy: Tensor, rewards: Tensor, discounts: Tensor) -> Tensor:
        """Return the target [batch, atoms], which is reward + discount * next output, atom by atom."""
        following = (policy.unsqueeze(2) * next_outputs).sum(1)
        return torch.addcmul(rewards.unsqueeze(1), discounts.unsqueeze(1), following)

    def target_with_mean(
        self, mean: Tensor, next_outputs: Tensor, policy: Tensor, rewards: Tensor, discounts: Tensor
    ) -> Tensor:
        """Return `target`. Override this to make it from the scalar target, `mean` [batch]."""
        return self.target(next_outputs, policy, rewards, discounts)

    @abstractmethod
    def loss(self, taken: Tensor, target: Tensor, fractions: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return each transition's loss, and its error for priorities, both [batch].

        `taken` is the outputs of the actions that were taken. It and `target` are [batch, atoms].
        """

    def statistics(self, expected: Tensor) -> list[Tensor]:
        """Return the values of `statistic_names` for an update, given the targets' means [batch]."""
        return []


def with_defaults(head: Any) -> Head:
    """Give a head that does not inherit from `Head` the members of `Head` that it lacks."""
    for name, member in vars(Head).items():
        if not name.startswith("_") and not hasattr(head, name):
            setattr(head, name, member.__get__(head) if callable(member) else member)
    return head


class Scalar(Head):
    """DQN's head: one Q value for each action, trained with the Huber or the squared loss."""

    def __init__(self, **keys: Any) -> None:
        super().__init__()
        self._config = ScalarHead(**keys)
        self._huber = self._config.loss == "huber"

    def prepare(self, context: Context) -> None:
        """Use the loss that the config's head has, unless a subclass's kwargs name another."""
        section = context.config.dqn.head
        if "loss" not in self._config.model_fields_set and isinstance(section, ScalarHead | CustomHead):
            self._huber = section.loss == "huber"

    def mean(self, outputs: Tensor) -> Tensor:
        return outputs.squeeze(-1)

    def target_with_mean(
        self, mean: Tensor, next_outputs: Tensor, policy: Tensor, rewards: Tensor, discounts: Tensor
    ) -> Tensor:
        if type(self) is Scalar:  # A subclass may have a `target` or a `mean` of its own.
            return mean.unsqueeze(1)
        return self.target(next_outputs, policy, rewards, discounts)

    def loss(self, taken: Tensor, target: Tensor, fractions: Tensor | None) -> tuple[Tensor, Tensor]:
        q, y = taken.squeeze(1), target.squeeze(1)
        loss = F.huber_loss(q, y, reduction="none") if self._huber else 0.5 * (q - y).square()
        return loss, (q.detach() - y).abs()


class C51(Head):
    """Bellemare et al. 2017, "A Distributional Perspective on Reinforcement Learning". Outputs are logits."""

    statistic_names = SUPPORT_STATISTICS

    def __init__(self, **keys: Any) -> None:
        super().__init__()
        self._config = self.support_config = C51Head(**keys)
        self.atoms = self._config.atoms
        self._place_support(self._config, "cpu")

    def prepare(self, context: Context) -> None:
        self._place_support(with_support(self._config, context.config), context.device)

    def _place_support(self, config: C51Head, device: str) -> None:
        if config.v_min is not None and config.v_max is not None:
            self._low, self._high = config.v_min, config.v_max
            self._gap = (self._high - self._low) / (self.atoms - 1)
            self.support = torch.linspace(self._low, self._high, self.atoms, device=device)
            self.value_range = self._low, self._high, self._gap / 2

    def mean(self, outputs: Tensor) -> Tensor:
        return outputs.softmax(-1) @ self.support

    def target(self, next_outputs: Tensor, policy: Tensor, rewards: Tensor, discounts: Tensor) -> Tensor:
        """Return probabilities: each moved atom is shared between its two neighbours on the support."""
        mass = (policy.unsqueeze(2) * next_outputs.softmax(2)).sum(1)
        moved = torch.addcmul(rewards.unsqueeze(1), discounts.unsqueeze(1), self.support)
        place = ((moved - self._low) / self._gap).clamp(0, self.atoms - 1)
        if place.is_cuda:  # A scatter adds in no fixed order there, so a run would not repeat.
            distance = (place.unsqueeze(2) - torch.arange(self.atoms, device=place.device)).abs()
            return (mass.unsqueeze(2) * (1 - distance).clamp(min=0)).sum(1)
        # A NaN must reach the loss through `mass`, and not crash as an index.
        below = place.nan_to_num().long().clamp(max=self.atoms - 2)
        upper_share = mass * (place - below)
        return (
            torch.zeros_like(mass)
            .scatter_add_(1, below, mass - upper_share)
            .scatter_add_(1, below + 1, upper_share)
        )

    def loss(self, taken: Tensor, target: Tensor, fractions: Tensor | None) -> tuple[Tensor, Tensor]:
        """Return the KL divergence, which is also the priority, as in Rainbow."""
        target = target.clamp(min=0)
        loss = (torch.xlogy(target, target) - target * taken.log_softmax(1)).sum(1)
        return loss, loss.detach().clamp(min=0)

    def statistics(self, expected: Tensor) -> list[Tensor]:
        return support_statistics(expected, self._low, self._high, self._gap / 2)


def support_statistics(values: Tensor, low: float, high: float, slack: float) -> list[Tensor]:
    """Return `SUPPORT_STATISTICS` for these targets. One within `slack` of the support is not outside it."""
    outside = ((values < low - slack) | (values > high + slack)).float().mean()
    return [outside, *((end - low) / (high - low) for end in values.aminmax())]


def midpoints(count: int) -> Tensor:
    """Return the taus in the middle of `count` equal parts of [0, 1]."""
    return (torch.arange(count) + 0.5) / count


def quantile_loss(taken: Tensor, target: Tensor, fractions: Tensor, kappa: float) -> tuple[Tensor, Tensor]:
    """Return the quantile Huber loss, summed over estimates and averaged over targets, and its mean."""
    estimates, targets = torch.broadcast_tensors(taken.unsqueeze(2), target.unsqueeze(1))
    weights = (fractions.unsqueeze(-1) - (targets < estimates).float()).abs()
    huber = F.smooth_l1_loss(estimates, targets, reduction="none", beta=kappa)  # Huber / kappa.
    mean = (weights * huber).mean((1, 2))
    return mean * taken.shape[1], mean.detach()


class Quantile(Head):
    """QR-DQN: Dabney et al. 2018, "Distributional Reinforcement Learning with Quantile Regression"."""

    def __init__(self, **keys: Any) -> None:
        super().__init__()
        config = QuantileHead(**keys)
        self.atoms, self._kappa = config.quantiles, config.kappa
        self._midpoints = midpoints(self.atoms)

    def prepare(self, context: Context) -> None:
        self._midpoints = self._midpoints.to(context.device)

    def loss(self, taken: Tensor, target: Tensor, fractions: Tensor | None) -> tuple[Tensor, Tensor]:
        return quantile_loss(taken, target, self._midpoints, self._kappa)


class Iqn(Head):
    """Dabney et al. 2018, "Implicit Quantile Networks for Distributional Reinforcement Learning"."""

    def __init__(self, **keys: Any) -> None:
        super().__init__()
        config = IqnHead(**keys)
        self.embedding, self._samples, self._kappa = config.embedding, config.samples, config.kappa
        self._midpoints = midpoints(config.quantiles).unsqueeze(0)

    def prepare(self, context: Context) -> None:
        self._midpoints = self._midpoints.to(context.device)

    def fractions(self, batch: int, rng: np.random.Generator | None) -> Tensor:
        if rng is None:
            return self._midpoints
        return tensor(rng.random((batch, self._samples), np.float32), self._midpoints.device)

    def loss(self, taken: Tensor, target: Tensor, fractions: Tensor | None) -> tuple[Tensor, Tensor]:
        assert fractions is not None
        return quantile_loss(taken, target, fractions, self._kappa)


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
