"""Heads, backups, losses, explorations and callbacks that the tests' configs name as a user would."""

from collections import defaultdict
from copy import deepcopy

import numpy as np
import torch
from torch import nn

from rlrun.agents.heads import C51, Scalar


class TenTimes(Scalar):
    def loss(self, taken, target, fractions):
        losses, errors = super().loss(taken, target, fractions)
        return 10 * losses, errors


class PlusOne(Scalar):
    def target(self, next_outputs, policy, rewards, discounts):
        return super().target(next_outputs, policy, rewards + 1, discounts)


class SameC51(C51):
    pass


class LearnedScale(nn.Module):
    """A head with a weight of its own."""

    def __init__(self):
        super().__init__()
        self.scale = nn.Parameter(torch.ones(()))

    def mean(self, outputs):
        return outputs.squeeze(-1) * self.scale

    def loss(self, taken, target, fractions):
        errors = self.mean(taken) - target.squeeze(1)
        return errors.square(), errors.abs()


class QPenalty:
    def __call__(self, batch, q_values, network):
        return q_values.gather(1, batch.actions.unsqueeze(1)).squeeze(1)


class Jittery(nn.Module):
    """A backup that uses torch's global generator, the step count, a buffer, a state and a log."""

    def __init__(self):
        super().__init__()
        self.register_buffer("total", torch.zeros(()))
        self.calls = {(0, "n"): 0}

    def set_step(self, step):
        self.step = step

    def forward(self, batch, next_values, target_values):
        self.total += batch.rewards.sum()
        self.calls[0, "n"] += 1
        bonus = 1e-3 * (self.step + self.calls[0, "n"] + self.total) * torch.rand(len(batch.rewards))
        return next_values.softmax(1), batch.rewards + bonus

    def metrics(self):
        return {"step": self.step, "own/calls": self.calls[0, "n"]}

    def state(self):
        return self.calls

    def load_state(self, state):
        self.calls = state


class Diary:
    def on_log(self, run, metrics):
        return {"twice_lr": 2 * metrics["train/lr"]}

    def on_checkpoint(self, run):
        run.save_policy(run.folder / f"at-{run.step}.safetensors")

    def on_evaluation(self, run, metrics):
        if run.step >= 180:
            run.stop()

    def on_end(self, run):
        return {"updates": run.updates}


class NoCall:
    pass


class TooFewArguments:
    def __call__(self, batch):
        return batch


class OneTensor:
    def __call__(self, batch, next_values, target_values):
        return next_values


class ColumnOfRewards:
    def __call__(self, batch, next_values, target_values):
        return next_values.softmax(1), batch.rewards.unsqueeze(1)


class MeanLoss:
    def __call__(self, batch, q_values, network):
        return q_values.mean()


class Detached:
    def __call__(self, batch, q_values, network):
        return q_values.detach().sum(1)


class Broken:
    def __call__(self, batch, q_values, network):
        return batch.reward


class FloatActions:
    def __call__(self, q_values, masks, step, rng):
        return q_values.max(1)


class Forgetful:
    def __call__(self, q_values, masks, step, rng):
        return q_values.argmax(1)

    def state(self):
        return {}


class Unsavable(Forgetful):
    def state(self):
        return np.random.default_rng()

    def load_state(self, state):
        pass


class Misspelt:
    def on_eval(self, run, metrics):
        pass


def a_function(batch, q_values, network):
    return q_values.sum(1)


class Centered:
    """A backup whose running mean has no state. Its cache and its note of the last batch need none."""

    def __init__(self):
        self.mean, self.last, self.cache = np.zeros(1), None, {}

    def __call__(self, batch, next_values, target_values):
        self.last = batch.rewards
        self.cache.setdefault(len(next_values), torch.ones(len(next_values)))
        self.mean += 0.1 * (batch.rewards.mean().item() - self.mean)
        return next_values.softmax(1), batch.rewards - self.mean.item()


class SavedCentered(Centered):
    def state(self):
        return self.mean

    def load_state(self, state):
        self.mean = state


class HalfSaved(SavedCentered):
    calls = 0

    def __call__(self, batch, next_values, target_values):
        self.calls += 1
        return super().__call__(batch, next_values, target_values)


class Tally:
    total = 0


class Undeclared:
    """An exploration with all sorts of state, and no `state()`."""

    def __init__(self):
        self.counts, self.rng, self.tally = defaultdict(int), np.random.default_rng(0), Tally()

    def __call__(self, q_values, masks, step, rng):
        self.counts[step % 9 + step // 50] += 1
        self.tally.total += sum(self.counts.values()) + self.rng.integers(2)
        draw = getattr(np.random, "randint")  # noqa: B009  A plain call would count as the task's.
        return (draw(2, size=len(q_values)) + self.tally.total + torch.randint(2, ()).item()) % 2


class Decay:
    """A loss that holds on to the network's weights."""

    def prepare(self, context):
        self.weights = list(context.network.parameters())

    def __call__(self, batch, q_values, network):
        return sum(weight.square().sum() for weight in self.weights).expand(len(q_values))


class OwnMaximum(Scalar):
    def target(self, next_outputs, policy, rewards, discounts):
        return rewards.unsqueeze(1) + discounts.unsqueeze(1) * next_outputs.amax(1)


class LooseLayer:
    def prepare(self, context):
        self.network, self.layers = context.network, [nn.Linear(context.network.feature_size, 1)]

    def __call__(self, batch, q_values, network):
        return self.layers[0](network.features(batch.observations)).squeeze(1)


class Shifting(Scalar):
    """A head whose Q values depend on its state."""

    shift = 0.0

    def mean(self, outputs):
        return super().mean(outputs) + self.shift

    def loss(self, taken, target, fractions):
        self.shift += 0.01
        return super().loss(taken, target, fractions)

    def state(self):
        return self.shift

    def load_state(self, state):
        self.shift = state


class BufferedShifting(LearnedScale):
    def __init__(self):
        super().__init__()
        self.register_buffer("shift", torch.zeros(()))

    def mean(self, outputs):
        return super().mean(outputs) + self.shift

    def loss(self, taken, target, fractions):
        self.shift += 0.01
        return super().loss(taken, target, fractions)


class ScaleAware(Scalar):
    """A head whose Q values depend on the rewards' scale."""

    scale = 1.0

    def set_reward_scale(self, scale):
        self.scale = scale

    def mean(self, outputs):
        return super().mean(outputs) + 1 / self.scale


class MeanTeacher:
    """Keeps Q near that of a frozen copy of the network, which follows it slowly."""

    def prepare(self, context):
        self.teacher = deepcopy(context.network).requires_grad_(False)
        self.target = context.target_network

    def __call__(self, batch, q_values, network):
        for slow, fast in zip(self.teacher.parameters(), network.parameters(), strict=True):
            slow.lerp_(fast.detach(), 0.1)
        return (q_values - self.teacher.values(batch.observations)).square().mean(1)


class LateTeacher:
    teacher = None

    def __call__(self, batch, q_values, network):
        self.teacher = self.teacher or deepcopy(network).requires_grad_(False)
        return (q_values - self.teacher.values(batch.observations)).square().mean(1)
