"""Finds recorded observations that stand still where the task's own move.

A recorder that keeps the arrays of a task that reuses them ends up with one value, many times over.
"""

from collections.abc import Iterable, Iterator

import numpy as np

from ...agents.exploration.base import first_legal
from ...core.protocols import Envs
from ...core.spaces.interface import Interface
from ...core.spaces.observations import Leaf

_LATER, _FIRST, _BETWEEN = range(3)
"""The kinds of pair: across a later step, across an episode's first, and between two episodes' starts."""
_FEWEST_MISSED = 5
"""How many changes the data must lack, at the task's own rate, before that is taken for no chance."""
_MOST_STEPS = 50


class Changes:
    """Counts how often each part of the observations changes from one to the next.

    An episode's last observation is left out. Nothing is chosen there, so tasks and recorders put anything.
    """

    def __init__(self, interface: Interface) -> None:
        encoder = interface.encoder
        self.parts = [Leaf(**part) for part in encoder.describe()["parts"]]
        sizes = [part.segment.nbytes if encoder.segments else part.segment.size for part in self.parts]
        self.starts = np.cumsum([0, *sizes])
        """Where each part begins in a flat observation, and where the last ends."""
        self.pairs, self.whole = np.zeros((2, 3), np.int64)
        self.by_part = np.zeros((3, len(sizes)), np.int64)
        self._latest_start: np.ndarray | None = None

    def add(self, observations: np.ndarray) -> None:
        """Count an episode's observations [T + 1, *shape]."""
        seen = observations.reshape(len(observations), -1)[:-1]
        differs = seen[1:] != seen[:-1]
        self._count(_FIRST, differs[:1])
        self._count(_LATER, differs[1:])
        if self._latest_start is not None:
            self._count(_BETWEEN, seen[:1] != self._latest_start)
        self._latest_start = seen[0].copy()

    def _count(self, kind: int, differs: np.ndarray) -> None:
        if len(differs):
            changed = np.logical_or.reduceat(differs, self.starts[:-1], 1)
            self.pairs[kind] += len(changed)
            self.whole[kind] += np.count_nonzero(changed.any(1))
            self.by_part[kind] += changed.sum(0)

    @property
    def telling(self) -> int:
        """The kind of pair that shows a reused array best. A task's `reset` may return a new one."""
        return int((self.pairs > 0).argmax())

    @property
    def any_part_is_still(self) -> bool:
        return self.pairs[self.telling] >= _FEWEST_MISSED and not self.by_part[self.telling].all()


def still_observations(recorded: Changes, interface: Interface, played: Iterable[np.ndarray]) -> str | None:
    """Name what never changes in the data, though it does in the episodes that were `played` on the task."""
    live, kind, episodes = Changes(interface), recorded.telling, list(played)
    for observations in episodes:
        live.add(observations)
    pairs, live_pairs = recorded.pairs[kind], max(live.pairs[kind], 1)
    if not recorded.whole[kind] and live.whole[kind] / live_pairs >= max(0.1, _FEWEST_MISSED / pairs):
        return "observations never change"
    # A good player may keep one entry still, such as a flag for collisions. So an entry needs more evidence.
    seen = np.concatenate([each[:-1].reshape(len(each) - 1, -1) for each in episodes])
    for number, part in enumerate(recorded.parts if kind != _BETWEEN else ()):
        values = seen[:, recorded.starts[number] : recorded.starts[number + 1]]
        if (
            part.shape
            and not recorded.by_part[[_LATER, _FIRST], number].any()
            and live.by_part[kind, number] / live_pairs >= max(0.25, _FEWEST_MISSED / pairs)
            and len({each.tobytes() for each in values}) > 2
        ):
            return f"observations' entry {'.'.join(map(str, part.path))} never changes"
    return None


def played_again(envs: Envs, episodes: Iterable[tuple[int | None, np.ndarray]]) -> Iterator[np.ndarray]:
    """Play the start of each episode, given as its seed and its actions, and yield its observations."""
    for number, (seed, actions) in enumerate(episodes):
        envs.reset(0, number if seed is None else seed)
        observations = [envs.observations[0].copy()]
        for action in actions[:_MOST_STEPS]:
            if envs.masks is not None and not envs.masks[0, action].all():
                action = first_legal(envs.spaces, envs.masks, 1)[0]
            step, has_ended = envs.step(np.array([action]))
            observations.append(step.observations[0].copy())
            if has_ended:
                break
        yield np.stack(observations)
