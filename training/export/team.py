"""The exported form of a team's policy, which takes one agent's observation and that agent's number."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from ...agents.units.units import Units
from ...core.spaces.actions import JointActions
from ...core.spaces.interface import Interface
from ...core.spaces.observations import MASK_KEY
from ...envs.team.roster import Roster
from .observations import Arrays, Inputs
from .plain import PlainExport
from .recurrent import RecurrentExport

_AGENT = "agent"


class TeamInputs(Inputs):
    """The inputs of a team's model, which are `agent`, and `observation` with any keys within it."""

    def __init__(self, interface: Interface, units: Units) -> None:
        super().__init__(interface, units)
        self._inputs = {name.removeprefix("observation."): each for name, each in self._inputs.items()}


def with_common_actions(interface: Interface) -> Interface:
    """Give the interface its agents' own actions, if those are the same for all."""
    first, *others = (role.interface for role in Roster.of(interface).roles)
    if any(_table(other) != _table(first) for other in others):
        return interface
    return replace(interface, first_action=first.first_action, action_codec=first.action_codec)


def describe_agents(interface: Interface, inputs: Inputs) -> list[dict[str, Any]]:
    """Return each agent's name, the inputs that are its observation, and its action for each Q value."""
    roster = Roster.of(interface)
    roles = dict(zip(inputs.describe(), (role for role, *_ in roster.slots()), strict=False))
    return [
        {
            "name": name,
            "inputs": [each for each, role in roles.items() if role == roster.role_of[agent]],
            "actions": _table(roster.role(agent).interface),
        }
        for agent, name in enumerate(roster.names)
    ]


def _table(own: Interface) -> list[Any]:
    if isinstance(own.action_codec, JointActions):
        return own.action_codec.table()
    return list(map(own.action, range(own.spaces.actions)))


class TeamExport(nn.Module):
    """Wraps the export of the shared network, so that an agent needs nothing of the other roles.

    Their inputs are ignored, and the values of actions that it lacks lie below all of its own.
    """

    def __init__(self, form: PlainExport | RecurrentExport, interface: Interface) -> None:
        super().__init__()
        self._form, self.inner, self._roster = form, form.module, Roster.of(interface)
        self.further_inputs, self.further_outputs = form.further_inputs, form.further_outputs
        samples: Arrays = form.samples
        self._agents = samples[_AGENT].reshape(len(samples[_AGENT]), -1)[:, 0].copy()
        samples[_AGENT].T[...] = self._agents  # A row is of one agent throughout its history.
        if MASK_KEY in samples:
            samples[MASK_KEY][:, 0] = True
        self.samples = {name: array.copy() for name, array in samples.items()}
        with torch.no_grad():  # The form works out what to expect from the inputs as they reach the network.
            tensors, _ = self._own([torch.tensor(array) for array in samples.values()])
            for array, tensor in zip(samples.values(), tensors, strict=True):
                array[...] = tensor.numpy()

    @property
    def module(self) -> nn.Module:
        return self

    def _own(self, tensors: list[Tensor]) -> tuple[list[Tensor], Tensor]:
        """Return the inputs with blanks for other roles, and flags for the actions of each row's agent."""
        roster, names, tensors = self._roster, list(self.samples), list(tensors)
        agents = tensors[names.index(_AGENT)].reshape(tensors[0].shape[0], -1)[:, 0]
        roles, options = torch.tensor(roster.role_of)[agents], torch.tensor(roster.options)[agents]
        for place, (role, _, _, blank) in enumerate(roster.slots() if len(roster.roles) > 1 else ()):
            x = tensors[place]
            is_own = (roles == role).reshape(-1, *[1] * (x.ndim - 1))
            tensors[place] = torch.where(is_own, x, torch.tensor(blank, dtype=x.dtype))
        if MASK_KEY in names:
            tensors[names.index(MASK_KEY)] = tensors[names.index(MASK_KEY)] & options
        return tensors, options

    def forward(self, tensors: list[Tensor]) -> tuple[Tensor, ...]:
        tensors, options = self._own(tensors)
        outputs = self.inner(tensors)
        values, *others = outputs if isinstance(outputs, tuple) else (outputs,)
        return self._lowered(values, options), *others

    def _lowered(self, values: Tensor, options: Tensor) -> Tensor:
        if self._roster.options.all():
            return values
        lowest = torch.where(options, values, values[:, :1]).amin(1, keepdim=True)
        return torch.where(options, values, lowest - lowest.abs() - 1)

    def expected(self) -> list[np.ndarray]:
        values, *others = self._form.expected()
        options = torch.tensor(self._roster.options[self._agents])
        return [self._lowered(torch.tensor(values), options).numpy(), *others]
