"""All that an agent, a stored policy or a worker needs to know of a task without making it."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import numpy as np

from ..types import Spaces
from .actions import ActionCodec, FactoredActions, JointActions, as_flags
from .observations import MASK_KEY, ObservationCodec


@dataclass(frozen=True)
class Interface:
    """How a task's observations and actions become an agent's."""

    spaces: Spaces
    encoder: ObservationCodec
    first_action: int
    """The task's number for the agent's action 0, since a Discrete space may start anywhere."""
    action_codec: ActionCodec | None = None
    """For any action space but a Discrete one, how the agent's actions become the task's."""
    mask_entry: str | None = None
    """The entry of a Dict observation that is the mask of legal actions, if its name is not `action_mask`."""
    global_generators: tuple[str, ...] = ()
    """The modules, such as `numpy.random`, from whose global generator the task may draw."""
    time_limit: int | None = None
    """The step at which the task's `TimeLimit` wrappers truncate an episode of evaluation."""
    learns_other_rewards: bool = False
    """Whether a wrapper may give training other rewards than evaluation, so that Q is in other units."""
    shares_state: bool = False
    """Whether copies of the task in one process were found to disturb each other."""
    team: dict[str, Any] | None = None
    """For a team, of which the other fields describe one agent's view: its members, as JSON values."""
    is_vector: bool = field(default=False, compare=False)
    """Whether a probe found a vector environment. It is never stored, since the config then says so."""

    @property
    def mask_key(self) -> str | None:
        """The key under which a Dict observation holds the mask of legal actions, if it holds one."""
        return MASK_KEY if self.encoder.holds_mask else self.mask_entry

    def with_codec(self, codec: ActionCodec) -> "Interface":
        spaces = replace(self.spaces, actions=codec.count, choices=codec.choices)
        return replace(self, spaces=spaces, action_codec=codec)

    def with_actions_like(self, trained: "Interface") -> "Interface":
        """Make a probed task's actions joint or factored as a run's are, if they have the same space."""
        own, wanted = self.action_codec, trained.action_codec
        return self.with_codec(wanted) if own and wanted and own.layout == wanted.layout else self

    def action(self, chosen: Any) -> Any:
        """Return one of the agent's actions, or an array of them, as the task takes it."""
        return self.action_codec.action(chosen) if self.action_codec else chosen + self.first_action

    def index(self, action: Any) -> Any:
        """Return which of the agent's actions one of the task's is, or raise `ValueError`."""
        if self.action_codec:
            return self.action_codec.index(action)
        index = np.asarray(action).item() - self.first_action
        if index not in range(self.spaces.actions):
            raise ValueError(f"the action {action} is outside the task's action space")
        return int(index)

    def legal(self, mask: Any) -> np.ndarray:
        """Return a task's mask as one flag for each Q value, or raise `ValueError`."""
        if self.action_codec:
            return self.action_codec.legal(mask)
        if np.shape(mask) != (self.spaces.actions,):
            raise ValueError(
                f"the action mask has shape {np.shape(mask)}. It must have {self.spaces.actions} entries, "
                "one flag for each action"
            )
        return as_flags(mask)

    def describe(self) -> dict[str, Any]:
        """Return the JSON values that a stored run or a worker process rebuilds the interface from."""
        return {
            "spaces": asdict(self.spaces),
            "encoder": self.encoder.describe(),
            "first_action": self.first_action,
            "action_layout": self.action_codec.layout if self.action_codec else None,
            "mask_entry": self.mask_entry,
            "global_generators": list(self.global_generators),
            "time_limit": self.time_limit,
            "learns_other_rewards": self.learns_other_rewards,
            "shares_state": self.shares_state,
            "team": self.team,
        }

    @classmethod
    def from_description(cls, stored: dict[str, Any]) -> "Interface":
        spaces, layout = Spaces.from_dict(stored["spaces"]), stored["action_layout"]
        return cls(
            spaces,
            ObservationCodec.from_description(stored["encoder"]),
            stored["first_action"],
            layout and (FactoredActions if spaces.choices else JointActions)(layout),
            stored["mask_entry"],
            tuple(stored["global_generators"]),
            stored["time_limit"],
            stored["learns_other_rewards"],
            stored["shares_state"],
            stored["team"],
        )
