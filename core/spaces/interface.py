"""All that an agent, a stored policy or a worker needs to know of a task without making it."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from ..types import Spaces
from .actions import JointActions, as_flags
from .observations import MASK_KEY, ObservationCodec


@dataclass(frozen=True)
class Interface:
    """How a task's observations and actions become an agent's."""

    spaces: Spaces
    encoder: ObservationCodec
    first_action: int
    """The task's number for the agent's action 0, since a Discrete space may start anywhere."""
    joint: JointActions | None = None
    """For an action space of several choices, which joint action each of the agent's actions is."""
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
    is_vector: bool = field(default=False, compare=False)
    """Whether a probe found a vector environment. It is never stored, since the config then says so."""

    @property
    def mask_key(self) -> str | None:
        """The key under which a Dict observation holds the mask of legal actions, if it holds one."""
        return MASK_KEY if self.encoder.holds_mask else self.mask_entry

    def action(self, index: int) -> Any:
        """Return one of the agent's actions as the task takes it."""
        return self.joint.action(index) if self.joint else index + self.first_action

    def index(self, action: Any) -> int:
        """Return which of the agent's actions one of the task's is, or raise `ValueError`."""
        index = self.joint.index(action) if self.joint else np.asarray(action).item() - self.first_action
        if index not in range(self.spaces.actions):
            raise ValueError(f"the action {action} is outside the task's action space")
        return int(index)

    def legal(self, mask: Any) -> np.ndarray:
        """Return a task's mask as one flag for each of the agent's actions, or raise `ValueError`."""
        if self.joint:
            return self.joint.legal(mask)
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
            "joint_actions": self.joint.layout if self.joint else None,
            "mask_entry": self.mask_entry,
            "global_generators": list(self.global_generators),
            "time_limit": self.time_limit,
            "learns_other_rewards": self.learns_other_rewards,
            "shares_state": self.shares_state,
        }

    @classmethod
    def from_description(cls, stored: dict[str, Any]) -> "Interface":
        return cls(
            Spaces.from_dict(stored["spaces"]),
            ObservationCodec.from_description(stored["encoder"]),
            stored["first_action"],
            JointActions(stored["joint_actions"]) if stored["joint_actions"] else None,
            stored["mask_entry"],
            tuple(stored["global_generators"]),
            stored["time_limit"],
            stored["learns_other_rewards"],
            stored["shares_state"],
        )
