"""The values that pass between environments, buffers and agents."""

import math
from dataclasses import dataclass, replace
from itertools import accumulate, pairwise, starmap
from typing import Any, NamedTuple

import numpy as np

State = dict[str, Any]
"""What a part needs to continue: a tree of dicts whose leaves are arrays or JSON values."""

Weights = dict[str, np.ndarray]
"""A network's parameters and statistics, by name."""

Metrics = dict[str, float]
"""Values to log, by TensorBoard tag."""


@dataclass(frozen=True)
class Segment:
    """One array within an observation."""

    shape: tuple[int, ...]
    dtype: str
    scale: float = 1.0
    """The factor that brings bytes into [0, 1]."""

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * np.dtype(self.dtype).itemsize


@dataclass(frozen=True)
class Spaces:
    """What an agent and a buffer need to know of an environment."""

    shape: tuple[int, ...]
    """The shape of one observation, as it is stored."""
    dtype: str
    actions: int
    """The number of Q values, or 0 where an action is a value in [0, 1]."""
    masked: bool = False
    """Whether observations come with a mask of legal actions."""
    history: int = 1
    scale: float = 1.0
    """The factor that the network applies to its input, which brings bytes into [0, 1]."""
    segments: tuple[Segment, ...] = ()
    """The parts of a packed observation, which is their bytes end to end, so that each keeps its type."""
    choices: tuple[int, ...] = ()
    """If actions are factored, how many options each choice has. Q values and masks have all options end to
    end, and an action [choices] holds the places of its options there. Its Q value is the mean of theirs.
    A mask allows an option of every choice, or none at all."""

    @classmethod
    def from_dict(cls, stored: dict[str, Any]) -> "Spaces":
        """Read what `dataclasses.asdict` gave, after a trip through JSON."""
        segments = [Segment(**each | {"shape": tuple(each["shape"])}) for each in stored["segments"]]
        tuples: dict[str, Any] = {name: tuple(stored[name]) for name in ("shape", "choices")}
        return replace(cls(**stored | tuples), segments=tuple(segments))

    @property
    def parts(self) -> tuple[Segment, ...]:
        """The arrays of an observation. There is one, unless the observation is packed."""
        return self.segments or (Segment(self.shape, self.dtype, self.scale),)

    @property
    def unpacked(self) -> "Spaces":
        """The spaces as a network sees them, in which a packed observation is one vector of its values."""
        if not self.segments:
            return self
        return replace(self, shape=(sum(part.size for part in self.segments),), dtype="float32", segments=())

    @property
    def stack(self) -> tuple[int, ...]:
        """The shape of one input of the network. It has a leading history axis only if there is history."""
        return self.shape if self.history == 1 else (self.history, *self.shape)

    @property
    def action_dtype(self) -> str:
        return "int64" if self.actions else "float64"

    @property
    def action_shape(self) -> tuple[int, ...]:
        return (len(self.choices),) if self.choices else ()

    @property
    def spans(self) -> list[range]:
        """The places of each choice's options among the Q values. An action that is not factored is one."""
        return list(starmap(range, pairwise(accumulate(self.choices or (self.actions,), initial=0))))


class Episode(NamedTuple):
    env: int
    score: float
    """The undiscounted return, or NaN if there is none, as for a failed trial."""
    length: int


class EpisodeStart(NamedTuple):
    """The arguments of one `Envs.reset`."""

    env: int
    seed: int
    number: int = 0


class Step(NamedTuple):
    """What one action in each of several environments led to. The arrays may be reused by the next step."""

    observations: np.ndarray
    """[envs, *shape]. Where an episode ended, its final observation."""
    masks: np.ndarray | None
    """[envs, actions], true where an action is legal."""
    rewards: np.ndarray
    """[envs]"""
    discounts: np.ndarray
    """[envs]: 0 on termination, 1 on an ordinary step or a truncation, -1 when the turn passes."""
    ends: np.ndarray
    """[envs], true where the episode ended, for whatever reason."""
    skipped: np.ndarray | None = None
    """[envs], true where a copy was between two episodes. Such a row is no step, and is never stored."""


class Sequences(NamedTuple):
    """How a batch's transitions lie in sequences, whose rows are end to end, with no padding.

    Each sequence has its burn-in rows, then its transitions' rows, then further rows to bootstrap from.
    """

    lengths: np.ndarray
    """[sequences, 3]: each sequence's numbers of burn-in rows, of transitions and of further rows."""
    states: np.ndarray
    """[sequences, state]: the actor's state at each sequence's first row."""
    taken: np.ndarray
    """The action that was taken from each row. It is undefined in a sequence's last row."""
    spans: np.ndarray
    """[batch]: how many rows after its own each transition bootstraps from."""


class Batch(NamedTuple):
    """Transitions. The target of each is `reward + discount * value(next_observation)`."""

    ids: np.ndarray
    """[batch]. A buffer never reuses an id."""
    observations: np.ndarray
    """[batch, *stack]"""
    actions: np.ndarray
    """[batch], or [batch, choices] if they are factored."""
    rewards: np.ndarray
    """[batch]: the discounted sum over up to n steps."""
    discounts: np.ndarray
    """[batch]: the product of gamma and the environment's discount over those steps."""
    next_observations: np.ndarray
    """[batch, *stack]: the observation after those steps."""
    weights: np.ndarray
    """[batch]: importance weights."""
    masks: np.ndarray | None = None
    """[batch, actions]"""
    next_masks: np.ndarray | None = None
    """[batch, actions]"""
    replies: np.ndarray | None = None
    """[batch]: the action that followed, which in a game is the opponent's. -1 if the episode had ended."""
    recorded: np.ndarray | None = None
    """[batch]: true where a transition comes from a data set. It is None if none does."""
    sequences: Sequences | None = None
    """For a recurrent network. `observations` then holds all the rows, and `next_observations` is empty."""


def smallest_capacity(envs: int, n_step: int, history: int) -> int:
    """Return the rows that a buffer needs for each environment to hold one whole transition.

    That is its stack and its n next observations. While it waits for them, every other environment may
    write two rows a step: the end of an episode and the start of the next.
    """
    return (2 * envs - 1) * (n_step + history) + 1
