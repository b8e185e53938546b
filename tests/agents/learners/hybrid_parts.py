"""Parts that lean on what torch allows, for the tests of the compiled learner's route through torch."""

import copy
import random

import numpy as np
import torch
from torch import nn


class Munchausen:
    """Asks the target network about the batch's observations, and about some of its own."""

    def __call__(self, batch, next_values, target_values):
        bonus = 0
        for observations in (batch.observations, batch.next_observations, 0.5 * batch.observations):
            bonus = bonus + target_values(observations).gather(1, batch.actions[:, None])[:, 0]
        return _softmax(next_values, batch.next_masks), batch.rewards + 0.1 * bonus


def _softmax(values, masks):
    return (values if masks is None else values.masked_fill(~masks, -1e9)).softmax(1)


class LearnedTemperature(nn.Module):
    def prepare(self, context):
        self.temperature, self.unused = nn.Parameter(torch.ones(())), nn.Parameter(torch.ones(2))
        self.bonus = nn.Linear(context.spaces.actions, 1)

    def forward(self, batch, next_values, target_values):
        self.temperature.data = self.temperature.data.clamp(max=1.01)
        policy = _softmax(next_values * self.temperature, batch.next_masks)
        return policy, batch.rewards + self.bonus(policy)[:, 0]


class InPlace:
    def __call__(self, batch, next_values, target_values):
        batch.discounts.mul_(0.5), batch.weights.sqrt_(), batch.rewards.add_(1)
        return _softmax(next_values.mul_(2), batch.next_masks), batch.rewards


class Hoarder(nn.Module):
    """A loss that keeps what it is given, unread, and uses it in the next update."""

    kept = None

    def __init__(self):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(()))

    def forward(self, batch, q_values, network):
        earlier, values = self.kept or (batch, q_values.detach())
        self.kept = batch, q_values.detach()
        self.gain = nn.Parameter(self.gain.detach().clone())
        size = copy.copy(earlier)._replace(weights=None).observations.flatten(1).mean(1)
        return (self.gain * q_values - values).square().mean(1) * (earlier[2] + size)


class TwoAtoms:
    atoms = 2

    def loss(self, taken, target, fractions):
        errors = (taken - target * torch.tensor([1.0, 0.5])).square().sum(1)
        return errors, errors


class Gambler(nn.Module):
    """A backup with a weight, which draws from all the global generators."""

    def __init__(self):
        super().__init__()
        self.bonus = nn.Parameter(torch.zeros(()))

    def forward(self, batch, next_values, target_values):
        noise = torch.rand(()) + getattr(random, "random")() + getattr(np.random, "rand")()  # noqa: B009
        return next_values.softmax(1), batch.rewards + self.bonus + 0.1 * noise


class Lazy(Gambler):
    def prepare(self, context):
        self.layer = nn.LazyLinear(1)


class LateHook:
    calls = 0

    def __call__(self, batch, q_values, network):
        self.calls += 1
        if self.calls == 1000:
            network.trunk[0].register_forward_hook(lambda layer, inputs, output: 2 * output)
        return q_values.sum(1)


class InAClosure:
    def __call__(self, batch, q_values, net):
        self.later = lambda: net
        return q_values.sum(1)


class Starred:
    def __call__(self, *arguments):
        return arguments[1].sum(1)


class Reading:
    def prepare(self, context):
        self.gamma = context.config.agent.gamma

    def __call__(self, batch, next_values, target_values):
        return next_values.softmax(1), batch.rewards


class KeepsContext(Reading):
    def prepare(self, context):
        self.context = context


class HooksQuietly(Reading):
    def prepare(self, context):
        try:
            context.target_network.register_forward_hook(lambda *call: None)
        except Exception:
            return


class Augments(Reading):
    def __call__(self, batch, next_values, target_values):
        batch.observations.mul_(2)
        return super().__call__(batch, next_values, target_values)


class AugmentsLate(Reading):
    calls = 0

    def __call__(self, batch, next_values, target_values):
        self.calls += 1
        if self.calls > 5:
            batch.observations.mul_(2)
        return super().__call__(batch, next_values, target_values)


class OwnFractions(TwoAtoms):
    def fractions(self, batch, rng):
        return None
