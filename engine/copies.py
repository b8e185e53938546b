"""Copies of a task that resume by replaying their episodes, in this process or in workers."""

from abc import ABC, abstractmethod
from array import array
from collections.abc import Sequence

import numpy as np

from ..core.types import Episode, EpisodeStart, Metrics, Spaces, State, Step


class Copies(ABC):
    """The part of the `Envs` protocol that does not depend on where the copies run."""

    def __init__(self, spaces: Spaces, count: int) -> None:
        self.spaces = spaces
        self.observations = np.zeros((count, *spaces.shape), spaces.dtype)
        self.masks = np.ones((count, spaces.actions), bool) if spaces.masked else None
        self.scores = [0.0] * count
        self.latest_step = Step(
            self.observations, self.masks, np.zeros(count), np.ones(count), np.zeros(count, bool)
        )
        """What every `step` returns. Its arrays are filled in place."""
        self._seeds = [0] * count
        self._actions = [array("q") for _ in range(count)]
        """Each running episode's actions. With its seed, they bring the episode back."""

    @abstractmethod
    def reset(self, env: int, seed: int, number: int = 0) -> None: ...

    @abstractmethod
    def step(self, actions: np.ndarray) -> tuple[Step, list[Episode]]: ...

    @abstractmethod
    def measures(self, env: int) -> Metrics:
        """Return what a copy's latest `info` says of its episode, such as its success."""

    @abstractmethod
    def fingerprints(self, env: int) -> dict[str, int]:
        """Return a checksum of each attribute of a copy's custom classes."""

    @abstractmethod
    def task_states(self) -> list[State]:
        """Return what each copy keeps from episode to episode, as JSON values.

        Each has its layers' states at the episode's `start` and `now`, and its attributes' `fingerprints`.
        """

    @abstractmethod
    def load_task_states(self, states: list[dict[str, str]]) -> None:
        """Give each copy the states of its layers."""

    @abstractmethod
    def close(self) -> None: ...

    def reset_together(self, starts: Sequence[EpisodeStart]) -> None:
        for start in starts:
            self.reset(*start)

    def summarize(self, scores: Sequence[float], lengths: Sequence[int]) -> Metrics:
        return {}

    def _begin(self, env: int, seed: int) -> None:
        self._seeds[env], self.scores[env], self._actions[env] = seed, 0.0, array("q")

    def state(self) -> State:
        tasks = self.task_states()
        return {
            "seeds": list(self._seeds),
            "scores": list(self.scores),
            "lengths": [len(actions) for actions in self._actions],
            "actions": np.concatenate([np.array(actions, np.int64) for actions in self._actions]),
            "observations": self.observations.copy(),
            "masks": None if self.masks is None else self.masks.copy(),
            **({"tasks": tasks} if any(any(task.values()) for task in tasks) else {}),
        }

    def restore(self, state: State) -> list[int]:
        """Replay each running episode from its seed, and return the copies that did not reach their state.

        Pickling is no alternative: it can succeed and still lose an environment's state.
        """
        episodes = np.split(state["actions"], np.cumsum(state["lengths"])[:-1])
        self._load_tasks(state, "start")
        self.reset_together([EpisodeStart(env, seed) for env, seed in enumerate(state["seeds"])])
        failed: set[int] = set()
        for time in range(max(state["lengths"])):
            actions = np.full(len(episodes), -1)
            for env, episode in enumerate(episodes):
                if time < len(episode) and env not in failed:
                    if self.masks is None or self.masks[env, episode[time]]:
                        actions[env] = episode[time]
                    else:
                        failed.add(env)
            failed.update(ended.env for ended in self.step(actions)[1])
        self._load_tasks(state, "now")
        return [env for env in range(len(episodes)) if env in failed or not self._stands_at(env, state)]

    def unrestored(self, state: State) -> list[str]:
        """Name the tasks' attributes that are not as they were at `state`, which was just restored."""
        pairs = zip(state["tasks"], self.task_states(), strict=True) if "tasks" in state else ()
        return sorted(
            {
                name
                for then, now in pairs
                for name, value in now["fingerprints"].items()
                if then["fingerprints"].get(name, value) != value
            }
        )

    def _load_tasks(self, state: State, moment: str) -> None:
        if "tasks" in state:
            self.load_task_states([task[moment] for task in state["tasks"]])

    def _stands_at(self, env: int, state: State) -> bool:
        return (
            self.scores[env] == state["scores"][env]
            and np.array_equal(self.observations[env], state["observations"][env])
            and (self.masks is None or np.array_equal(self.masks[env], state["masks"][env]))
        )
