"""Bellman backups. Each gives the policy that the target bootstraps from, and may add to the reward.

Values and masks are [batch, actions]. Each row of a mask has at least one legal action. With factored
actions, a backup treats each choice as an action of its own, and gives each an equal share of the weight.
"""

from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import torch
from torch import Tensor

from ..core.config.parts import SoftBackup
from ..core.errors import RunError


class Transitions(NamedTuple):
    """A `Batch` on the learner's device."""

    observations: Tensor
    actions: Tensor
    rewards: Tensor
    discounts: Tensor
    next_observations: Tensor
    weights: Tensor
    masks: Tensor | None
    next_masks: Tensor | None
    recorded: Tensor | None = None
    """[batch]: true where a transition comes from `buffer.dataset`. It is None if none does."""
    shares: Tensor | None = None
    """[batch]: each transition's weight in a mean in which all sequences count the same, if there are any."""
    choices: tuple[int, ...] = ()
    """If actions are factored, how many options each choice has. `actions` is then [batch, choices]."""

    @property
    def options(self) -> Tensor:
        """The actions as [batch, choices], in which one that is not factored is a single choice."""
        return self.actions.view(len(self.actions), -1)


class Backup(Protocol):
    def __call__(
        self, batch: Transitions, next_values: Tensor, target_values: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        """Return the weights over next actions [batch, actions] and the rewards [batch] of the target.

        `next_values` come from the online network under double Q-learning (van Hasselt et al. 2016), and
        otherwise from the target network. `target_values` gives the target network's Q of any observations.
        """
        ...


def legal_values(values: Tensor, masks: Tensor | None) -> Tensor:
    """Return `values` with minus infinity for each illegal action."""
    return values if masks is None else values.masked_fill(~masks, -torch.inf)


def within_choices(function: Callable[[Tensor], Tensor], values: Tensor, choices: tuple[int, ...]) -> Tensor:
    """Apply a function of the last axis to each choice's part of `values` [batch, actions], and join them."""
    if not choices:
        return function(values)
    if len(set(choices)) == 1:
        return function(values.unflatten(1, (len(choices), -1))).flatten(1)
    return torch.cat([function(part) for part in values.split(list(choices), 1)], 1)


def best_only(values: Tensor) -> Tensor:
    """Return 1 for the highest value along the last axis, and 0 for the others. The first wins a tie."""
    return torch.zeros_like(values).scatter_(-1, values.argmax(-1, keepdim=True), 1.0)


def require_legal(backup: object, policy: Tensor, masks: Tensor | None) -> None:
    """Fail if a backup has given weight to an illegal action."""
    if masks is not None and (policy.masked_fill(masks, 0).abs() > 1e-6).any():
        raise RunError(
            f"{type(backup).__name__} gives weight to illegal actions, whose values are never trained. "
            "Leave out those that batch.next_masks forbids."
        )


class Greedy:
    """Q-learning: all the weight goes to the best legal action."""

    def __call__(
        self, batch: Transitions, next_values: Tensor, target_values: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        best = within_choices(best_only, legal_values(next_values, batch.next_masks), batch.choices)
        return best / len(batch.choices) if batch.choices else best, batch.rewards


class Soft:
    """Vieillard et al. 2020, "Munchausen Reinforcement Learning", with pi = softmax(Q / temperature)."""

    def __init__(self, **keys: Any) -> None:
        super().__init__()
        self._config = SoftBackup(**keys)
        self._temperature, self._alpha, self._clip = self._config.scaled(1.0)

    def set_reward_scale(self, scale: float) -> None:
        self._temperature, self._alpha, self._clip = self._config.scaled(scale)

    def __call__(
        self, batch: Transitions, next_values: Tensor, target_values: Callable[[Tensor], Tensor]
    ) -> tuple[Tensor, Tensor]:
        policy = self._log_policy(next_values, batch.next_masks, batch.choices).exp()
        rewards = batch.rewards - batch.discounts * self._temperature * torch.xlogy(policy, policy).sum(1)
        if self._alpha:
            log_policy = self._log_policy(target_values(batch.observations), batch.masks, batch.choices)
            taken = log_policy.gather(1, batch.options).sum(1)
            rewards = rewards + self._alpha * (self._temperature * taken).clamp(min=self._clip)
        return policy / (len(batch.choices) or 1), rewards

    def _log_policy(self, values: Tensor, masks: Tensor | None, choices: tuple[int, ...]) -> Tensor:
        """The softmax of a mean of values is the product of one softmax for each choice."""
        logits = legal_values(values, masks) / (self._temperature * (len(choices) or 1))
        return within_choices(lambda own: own.log_softmax(-1), logits, choices)
