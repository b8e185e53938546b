"""A user's parts that keep tensors on the learner's device, or fail to."""

import torch

from rlrun.agents.heads import Scalar


class Jittered(Scalar):
    """A head that draws on the device as it prepares."""

    def __init__(self):
        super().__init__()

    def prepare(self, context):
        self.jitter = torch.rand(3, device=context.device)


class Centred:
    """A backup with a running mean on the device and a count on the CPU."""

    def prepare(self, context):
        self.mean, self.calls = torch.zeros(1, device=context.device), torch.zeros(1)

    def __call__(self, batch, next_values, target_values):
        self.mean = 0.9 * self.mean + 0.1 * batch.rewards.mean() * torch.rand_like(self.mean)
        self.calls += torch.ones(1)
        return next_values.softmax(1), batch.rewards - self.mean

    def state(self):
        return {"mean": self.mean, "calls": self.calls}

    def load_state(self, state):
        self.mean, self.calls = state["mean"], state["calls"]


class OnTheCpu:
    def __call__(self, batch, next_values, target_values):
        return next_values.softmax(1), batch.rewards + torch.zeros(len(batch.rewards))
