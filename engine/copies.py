"""Copies of a task that resume by replaying their episodes, in this process or in workers."""

from abc import abstractmethod
from array import array
from typing import Any

import numpy as np

from ..core.protocols import Envs
from ..core.types import EpisodeStart, Spaces, State, Step


class Copies(Envs):
    """Copies that keep each running episode's seed and actions. A subclass decides where they run."""

    def __init__(self, spaces: Spaces, count: int) -> None:
        super().__init__(spaces, count)
        self.latest_step = Step(
            self.observations, self.masks, np.zeros(count), np.ones(count), np.zeros(count, bool)
        )
        self._seeds = [0] * count
        self._actions = [array("q") for _ in range(count)]
        """Each running episode's actions. With its seed, they bring the episode back."""
        self.no_action = np.full(spaces.action_shape, -1).tolist()
        """The row of `actions.tolist()` for a copy that takes no step."""
        self._note: Any = array.extend if spaces.choices else array.append
        """Adds such a row to an episode's actions."""

    @abstractmethod
    def task_states(self) -> list[State]:
        """Return what each copy keeps from episode to episode, as JSON values.

        Each has its layers' states at the episode's `start` and `now`, and its attributes' `fingerprints`.
        """

    @abstractmethod
    def load_task_states(self, states: list[dict[str, str]]) -> None:
        """Give each copy the states of its layers."""

    def reused_step(self) -> Step:
        return self.latest_step

    def _begin(self, env: int, seed: int) -> None:
        self._seeds[env], self.scores[env], self._actions[env] = seed, 0.0, array("q")

    def _length(self, env: int) -> int:
        return len(self._actions[env]) // (len(self.spaces.choices) or 1)

    def state(self) -> State:
        tasks = self.task_states()
        return {
            "seeds": list(self._seeds),
            "scores": list(self.scores),
            "lengths": [self._length(env) for env in range(len(self._actions))],
            "actions": np.concatenate([np.array(actions, np.int64) for actions in self._actions]),
            "observations": self.observations.copy(),
            "masks": None if self.masks is None else self.masks.copy(),
            "tasks": tasks if any(any(task.values()) for task in tasks) else None,
        }

    def restore(self, state: State) -> list[int]:
        """Replay each running episode from its seed, and return the copies that did not reach their state.

        Pickling is no alternative: it can succeed and still lose an environment's state.
        """
        shape = self.spaces.action_shape
        episodes = np.split(state["actions"].reshape(-1, *shape), np.cumsum(state["lengths"])[:-1])
        self._load_tasks(state, "start")
        self.reset_together([EpisodeStart(env, seed) for env, seed in enumerate(state["seeds"])])
        failed: set[int] = set()
        for time in range(max(state["lengths"])):
            actions = np.full((len(episodes), *shape), -1)
            for env, episode in enumerate(episodes):
                if time < len(episode) and env not in failed:
                    if self.masks is None or self.masks[env, episode[time]].all():
                        actions[env] = episode[time]
                    else:
                        failed.add(env)
            failed.update(ended.env for ended in self.step(actions)[1])
        self._load_tasks(state, "now")
        return [env for env in range(len(episodes)) if env in failed or not self._stands_at(env, state)]

    def unrestored(self, state: State) -> list[str]:
        pairs = zip(state["tasks"], self.task_states(), strict=True) if state["tasks"] else ()
        return sorted(
            {
                name
                for then, now in pairs
                for name, value in now["fingerprints"].items()
                if then["fingerprints"].get(name, value) != value
            }
        )

    def _load_tasks(self, state: State, moment: str) -> None:
        if state["tasks"]:
            self.load_task_states([task[moment] for task in state["tasks"]])

    def _stands_at(self, env: int, state: State) -> bool:
        return (
            self.scores[env] == state["scores"][env]
            and np.array_equal(self.observations[env], state["observations"][env])
            and (self.masks is None or np.array_equal(self.masks[env], state["masks"][env]))
        )
