"""The exported form of a policy without memory, which maps its inputs to Q values."""

from typing import Any

import numpy as np
from torch import nn

from ...agents.networks.q_network import QNetwork
from ...agents.networks.q_values import QValues
from ...engine.control import ControlKind
from ...engine.policy import Policy
from .observations import Arrays, Inputs


class PlainExport:
    """The module to export, with sample inputs and the outputs that the policy gives for them."""

    def __init__(
        self, network: QNetwork, kind: ControlKind, policy: Policy, inputs: Inputs, samples: Arrays
    ) -> None:
        self._policy, self._inputs = policy, inputs
        self.module = nn.Sequential(inputs.encoding(), kind.export_module(QValues(network)))
        self.samples = samples
        self.further_inputs: dict[str, str] = {}
        self.further_outputs: list[str] = []

    def expected(self) -> list[np.ndarray]:
        count = len(next(iter(self.samples.values())))
        rows = [self._inputs.observations(self.samples, row) for row in range(count)]
        return [np.stack([self._q_values(observations) for observations in rows])]

    def _q_values(self, observations: list[Any]) -> np.ndarray:
        """Return the Q values of the last observation, with the others as its history."""
        policy = self._policy
        policy.reset()
        for observation in observations[:-1]:
            policy.act(observation, np.ones_like(policy.q_values(observation), bool))
        return policy.q_values(observations[-1])
