"""The observation of a whole team: one row of bytes, with named fields."""

from dataclasses import replace
from typing import Any

import numpy as np

from ...core.spaces.actions import FactoredActions
from ...core.spaces.interface import Interface
from ...core.spaces.observations import Leaf, ObservationCodec
from ...core.types import Spaces
from .roster import Roster


class Rows:
    """The layout of a team's rows. To environments and buffers, each agent is one choice of an action.

    These fields have an entry for each agent:

    - `inputs`: what the network sees. An absent agent keeps its last.
    - `present`: whether it moves next, or would have but for a time limit that ended the whole episode.
    - `acted`, `rewards`, `ended` and `terminated`: its own part in the step that led to the row.

    `state` holds the task's in training, if the mixer reads it.
    """

    def __init__(self, interface: Interface, with_state: bool) -> None:
        self.roster = roster = Roster.of(interface)
        self.agent_spaces = own = interface.spaces
        self.agents, self.agent_interface, self.with_state = len(roster), interface, with_state
        flags = [(name, bool, (self.agents,)) for name in ("present", "acted", "ended", "terminated")]
        self.dtype = np.dtype(
            [
                ("rewards", np.float64, (self.agents,)),
                ("state", np.float64, (roster.state_size * with_state,)),
                ("inputs", own.dtype, (self.agents, *own.shape)),
                *flags,
            ],
            align=True,
        )
        self.firsts = own.actions * np.arange(self.agents)
        """The place of each agent's first option among the team's Q values."""
        choices = (own.actions,) * self.agents
        self.spaces = Spaces(
            (self.dtype.itemsize,), "uint8", sum(choices), True, own.history, choices=choices
        )

    def interface(self, team: dict[str, Any] | None = None) -> Interface:
        """Return the interface of the task whose observations are these rows."""
        encoder = ObservationCodec([Leaf([], list(self.spaces.shape), "uint8")], holds_mask=False)
        options = {"sizes": list(self.spaces.choices), "starts": [0] * self.agents}
        codec = FactoredActions(options | {"shape": [self.agents], "dtype": "int64"})
        return replace(
            self.agent_interface, spaces=self.spaces, encoder=encoder, action_codec=codec, team=team
        )

    def fields(self, rows: np.ndarray) -> np.ndarray:
        """View rows [..., bytes] as records [...]."""
        return rows.view(self.dtype)[..., 0]

    def newest(self, stacks: np.ndarray) -> np.ndarray:
        """Return the record [teams] of the latest row in each of `stacks` [teams, *stack]."""
        return self.fields(stacks if self.spaces.history == 1 else stacks[:, -1])

    def stacks_by_agent(self, stacks: np.ndarray) -> np.ndarray:
        """View the stacks of teams as those of their agents, [teams, agents, *stack]."""
        inputs = self.fields(stacks)["inputs"]
        return inputs if self.spaces.history == 1 else inputs.swapaxes(1, 2)

    def agent_stacks(self, stacks: np.ndarray) -> np.ndarray:
        """Return the network's inputs [teams * agents, *stack], in which a team's agents are together."""
        return self.stacks_by_agent(stacks).reshape(-1, *self.agent_spaces.stack)
