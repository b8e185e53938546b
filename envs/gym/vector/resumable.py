"""Bringing a vector environment back to where a run stood.

Its copies share their generator, so no episode follows from a seed of its own. Either the task saves all of
its state, or all its steps are replayed.
"""

import logging
from time import monotonic
from zlib import crc32

import numpy as np

from ....core.spaces.interface import Interface
from ....core.types import Episode, State, Step
from ....core.wording import clipped
from ..section import GymEnv
from ..task_state import TaskState
from .envs import VectorEnvs
from .one_copy import OneCopy

log = logging.getLogger(__name__)

MOST_ACTIONS, MOST_SECONDS = 20_000_000, 300
"""The longest replay. Every checkpoint holds its actions."""
_TIMING_SECONDS = 5
"""How long a replay runs before its length is estimated."""
_TRIAL_STEPS = 8


class ResumableEnvs(VectorEnvs):
    """The copies of training, which keep their seed and all their actions."""

    def __init__(self, made: OneCopy, config: GymEnv, interface: Interface) -> None:
        super().__init__(made, config, interface)
        self._layers, self._seed = TaskState(made), 0
        self._action_type = np.min_scalar_type(self.spaces.actions - 1)
        self._actions: bytearray | None = bytearray()
        """The actions since the seed, or None once they are too many."""
        self._checksum = 0
        """The checksum of all observations and rewards since the seed."""

    def start_all(self, seed: int) -> None:
        self._layers.before_reset()
        super().start_all(seed)
        self._seed, self._actions, self._checksum = seed, bytearray(), crc32(self.observations.data)

    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]:
        step, episodes = super().step(actions)
        if self._actions is not None:
            self._actions += actions.astype(self._action_type).data
            self._checksum = crc32(step.rewards.data, crc32(self.observations.data, self._checksum))
            if len(self._actions) > MOST_ACTIONS * self._action_type.itemsize:
                self._actions = None
        return step, episodes

    def _arrays(self) -> dict[str, np.ndarray]:
        arrays = {"observations": self.observations, "scores": self._returns, "lengths": self._lengths}
        arrays["ends"] = self.latest_step.ends
        return arrays if self.masks is None else arrays | {"masks": self.masks}

    def state(self) -> State:
        actions = None if self._actions is None else np.frombuffer(bytes(self._actions), self._action_type)
        return self._arrays() | {
            "seed": self._seed,
            "actions": actions,
            "checksum": self._checksum,
            "idle": list(self.idle),
            "task": self._layers.describe(),
        }

    def restore(self, state: State) -> list[int]:
        if (self._layers.saves_vector and self._load(state)) or self._replay(state):
            return []
        self._layers.load(state["task"]["now"])
        self._ready = []
        return list(range(self._task.count))

    def unrestored(self, state: State) -> list[str]:
        then, now = state["task"]["fingerprints"], self._layers.describe()["fingerprints"]
        return sorted(name for name, value in now.items() if then.get(name, value) != value)

    def _load(self, state: State) -> bool:
        """Load what the task saved, and return whether that is all of its state."""
        self._put_back(state, state["seed"])
        if lost := self.unrestored(state):
            log.info("The task's state() leaves out %s.", clipped(", ".join(lost)))
            return False
        # What lies in a library, or in a global generator, has no fingerprint, and would follow the seed.
        trial = self._trial()
        self._put_back(state, state["seed"] ^ 1)
        if self._trial() != trial:
            log.info("The task's state() leaves out something that its steps depend on.")
            return False
        self._put_back(state, state["seed"])
        return True

    def _put_back(self, state: State, seed: int) -> None:
        self._layers.load(state["task"]["start"])
        self.start_all(seed)
        self._layers.load(state["task"]["now"])
        for name, array in self._arrays().items():
            array[...] = state[name]
        self._actions = None if state["actions"] is None else bytearray(state["actions"].tobytes())
        self.idle, self._checksum = state["idle"], state["checksum"]

    def _trial(self) -> int:
        """Take a few steps, and return a checksum of what they show."""
        checksum = 0
        for _ in range(_TRIAL_STEPS):
            step, _ = self.step(self.first_legal_actions())
            self.go_on()
            checksum = crc32(step.rewards.data, crc32(self.observations.data, checksum))
        return checksum

    def _replay(self, state: State) -> bool:
        """Repeat all steps since the seed, and return whether they showed the same again."""
        if state["actions"] is None:
            log.info(
                "The vector environment is not replayed, since it has taken over %s steps.",
                f"{MOST_ACTIONS:,}",
            )
            return False
        self._layers.load(state["task"]["start"])
        self.start_all(state["seed"])
        steps, began = state["actions"].reshape(-1, self._task.count, *self.spaces.action_shape), monotonic()
        copies = np.arange(self._task.count)
        for done, actions in enumerate(steps, 1):
            if self.masks is not None and not self.masks[copies, actions.T].all():
                return False
            self.step(actions.astype(np.int64))
            self.go_on()
            if (spent := monotonic() - began) > _TIMING_SECONDS and spent * len(steps) / done > MOST_SECONDS:
                log.info(
                    "The vector environment is not replayed, since that would take over %s s.", MOST_SECONDS
                )
                return False
        self._layers.load(state["task"]["now"])
        return self._checksum == state["checksum"] and np.array_equal(
            self.observations, state["observations"]
        )
