"""Who is in a team, and how one agent's observation becomes an input of the network that all share."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ...core.spaces.batches import nested
from ...core.spaces.interface import Interface
from ...core.spaces.observations import MASK_KEY, Leaf, ObservationCodec
from ...core.types import Spaces
from ...core.wording import clipped, did_you_mean
from ..gym.masks import mask_in_info

Name = str | int


def stored_name(agent: Any) -> Name:
    """Return an agent's name as a JSON value."""
    return int(agent) if isinstance(agent, int | np.integer) else str(agent)


def _actions_of(interface: Interface) -> tuple[int, int, str]:
    """Return what two interfaces must share for their actions to mean the same."""
    return interface.first_action, interface.spaces.actions, str(interface.action_codec)


class Role(NamedTuple):
    """What the agents with the same spaces have in common."""

    interface: Interface
    """That of one such agent, if it were alone."""
    blank: list[Any]
    """A typical value of each array in its observation, which stands in where there is none. Zeros might lie
    far from all real values, and so spoil their normalisation."""

    @property
    def parts(self) -> list[Leaf]:
        return [Leaf(**part) for part in self.interface.encoder.describe()["parts"]]

    def mask_in(self, observation: Any, info: Mapping[str, Any]) -> Any:
        if self.interface.encoder.holds_mask:
            return observation[MASK_KEY]
        return mask_in_info(info)


@dataclass(frozen=True)
class Roster:
    """A team's agents. A network's input has a slot for each role's observation, then the agent, one-hot."""

    names: list[Name]
    role_of: list[int]
    roles: list[Role]
    state_size: int
    """The number of values in the task's `state()`, or 0 if it has none that a mixer can read."""

    @classmethod
    def of(cls, interface: Interface) -> "Roster":
        stored: Any = interface.team
        roles = [Role(Interface.from_description(own), blank) for own, blank in stored["roles"]]
        return cls(stored["names"], stored["role_of"], roles, stored["state_size"])

    def describe(self) -> dict[str, Any]:
        roles = [[role.interface.describe(), role.blank] for role in self.roles]
        return {"names": self.names, "role_of": self.role_of, "roles": roles, "state_size": self.state_size}

    def __len__(self) -> int:
        return len(self.names)

    def role(self, agent: int) -> Role:
        return self.roles[self.role_of[agent]]

    def has(self, name: Any) -> bool:
        return stored_name(name) in self.names

    def number(self, name: Any) -> int:
        """Return an agent's place in the team, or raise `ValueError`."""
        if not self.has(name):
            hint = (
                did_you_mean(str(name), map(str, self.names)) or f" It has {clipped(str(self.names), 200)}."
            )
            raise ValueError(f"the team has no agent {name!r}.{hint}")
        return self.names.index(stored_name(name))

    def difference(self, other: "Roster") -> str | None:
        """Name what keeps a policy of this team from playing in another, if anything does."""
        if other.names != self.names:
            return "agents"
        pairs = ((self.role(agent).interface, other.role(agent).interface) for agent in range(len(self)))
        for own, theirs in pairs:
            if own.encoder.layout() != theirs.encoder.layout():
                return "observations"
            if _actions_of(own) != _actions_of(theirs):
                return "actions"
        return None

    @cached_property
    def options(self) -> np.ndarray:
        """Flags [agents, Q values]: true for the actions that each agent has, which are the first ones."""
        counts = np.array([self.role(agent).interface.spaces.actions for agent in range(len(self))])
        return np.arange(counts.max()) < counts[:, None]

    @cached_property
    def encoder(self) -> ObservationCodec:
        """The encoder of what `view` gives."""
        slots = [replace(part, path=path) for _, path, part, _ in self.slots()]
        agent = Leaf(["agent"], [], "bool", sizes=[len(self)], starts=[0])
        return ObservationCodec([*slots, agent], holds_mask=False, keep_types=True)

    def slots(self) -> Iterator[tuple[int, list[Any], Leaf, np.ndarray]]:
        """Yield each array of each role: the role's number, the path in a `view`, the array and its blank."""
        for number, role in enumerate(self.roles):
            for part, blank in zip(role.parts, role.blank, strict=True):
                yield number, [*self._path(number), *part.path], part, np.broadcast_to(blank, part.shape)

    def places(self) -> list[list[tuple[Leaf, slice]]]:
        """Return each agent's arrays, with their places in an encoded input."""
        found = [[] for _ in self.roles]
        for (role, _, part, _), (_, place) in zip(self.slots(), self.encoder.places(), strict=False):
            found[role].append((part, place))
        return [found[role] for role in self.role_of]

    def _path(self, role: int) -> list[Any]:
        """Return a role's keys in a `view`. Several roles are told apart by their first agents' names."""
        first = self.names[self.role_of.index(role)]
        return ["observation", first] if len(self.roles) > 1 else ["observation"]

    def view(self, agent: int, observation: Any = None) -> dict[str, Any]:
        """Return what the network sees for an agent. Without an observation, its own slot is blank too."""
        places = [(path, blank) for _, path, _, blank in self.slots()]
        if observation is not None:
            places.append((self._path(self.role_of[agent]), observation))
        return {"agent": agent} | nested(places)

    def interface(self, history: int, masked: bool) -> Interface:
        """Return the interface of the shared network, which is the run's."""
        encoder, masked = self.encoder, masked or not self.options.all()
        actions = self.options.shape[1]
        spaces = Spaces(encoder.shape, encoder.dtype, actions, masked, history, 1.0, encoder.segments)
        return Interface(spaces, encoder, first_action=0, team=self.describe())
