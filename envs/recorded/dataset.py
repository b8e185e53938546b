"""Reads a Minari data set as the steps that a task would have given an agent."""

import hashlib
import logging
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from os.path import isfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from gymnasium import spaces

from ...core.errors import ConfigError
from ...core.extras import needs_extra
from ...core.wording import clipped, size_text
from ..actions import JointActions
from ..interface import Interface
from ..observations import MASK_KEY, Encoder

_KEY = "buffer.dataset"
MAX_DESCRIPTION_BYTES = 100_000_000
"""The limit for `metadata.json`, which lists two bounds for every pixel of a picture."""

with needs_extra("minari", _KEY, "recorded data"):
    import h5py  # noqa: F401 (Minari imports these two only once it opens a file)
    import PIL  # noqa: F401
    from minari.dataset.minari_storage import METADATA_FILE_NAME, MinariStorage

log = logging.getLogger(__name__)


class Recording(NamedTuple):
    """One episode of T steps, encoded as an agent stores it."""

    observations: np.ndarray
    """[T + 1, *shape]"""
    masks: np.ndarray | None
    """[T + 1, actions]"""
    actions: np.ndarray
    """[T], as are the rewards and the discounts."""
    rewards: np.ndarray
    discounts: np.ndarray
    infos: dict[str, Any]


class Dataset:
    """A data set whose spaces match a task's.

    `as_learned` gives an episode the rewards and discounts that training would have stored.
    """

    def __init__(
        self, path: Path, interface: Interface, as_learned: Callable[[Recording], Recording]
    ) -> None:
        self._interface, self._as_learned, self._path = interface, as_learned, path
        self._folder = path if isfile(path / METADATA_FILE_NAME) else path / "data"  # noqa: PTH113 (never raises)
        if not isfile(self._folder / METADATA_FILE_NAME):  # noqa: PTH113
            problem = f"{clipped(str(path), 400)} is no Minari data set: it has no data/{METADATA_FILE_NAME}."
            raise ConfigError(_KEY, f"{problem} Give the folder that `rl collect` or Minari wrote.")
        with self._reading("its description"):
            _check_description(self._folder)
            self._storage = storage = MinariStorage.read(self._folder)
            self._episodes, steps = int(storage.total_episodes), int(storage.total_steps)
            if min(self._episodes, steps) < 1:
                raise ValueError("it has no steps")
        self.rows = steps + self._episodes
        """The number of observations."""
        self._check_spaces(storage.observation_space, storage.action_space)

    def checksum(self) -> str:
        """Return a digest of the episodes' files. Minari may rewrite the description alone."""
        digest = hashlib.sha256(f"{self._episodes} {self.rows}".encode())
        with self._reading("its files"):
            for file in sorted(self._folder.rglob("*")):
                if file.is_file() and file.name != METADATA_FILE_NAME and not file.name.startswith("."):
                    with file.open("rb") as stream:
                        digest.update(hashlib.file_digest(stream, "sha256").digest())
        return digest.hexdigest()

    def check(self) -> None:
        """Read every episode, and refuse the first that does not fit.

        Training decodes the episodes again. Kept from here, they would lie uncompressed beside the buffer.
        """
        rows, lacks_masks = 0, False
        for episode in self.episodes():
            rows += len(episode.observations)
            lacks_masks |= self._interface.spaces.masked and episode.masks is None
        if rows != self.rows:
            raise ConfigError(
                _KEY, f"{self._path} has {rows:,} observations, but its description says {self.rows:,}."
            )
        if lacks_masks:
            log.warning("The task has masks and the data set has none, so all actions count as legal in it.")

    def episodes(self) -> Iterator[Recording]:
        """Yield the episodes, with only one in memory at a time."""
        stored = iter(self._storage.get_episodes(range(self._episodes)))
        for number in range(self._episodes):
            with self._reading(f"episode {number}"):
                episode = self._encoded(next(stored))
            yield self._as_learned(episode)

    def _check_spaces(self, observations: spaces.Space, actions: spaces.Space) -> None:
        interface, remedy = self._interface, "Record it on a task with the same spaces, wrappers included."
        try:
            observations_fit = Encoder.for_space(observations).layout() == interface.encoder.layout()
            if isinstance(actions, spaces.Discrete):
                own = interface.joint, interface.first_action, interface.spaces.actions
                actions_fit = own == (None, actions.start, actions.n)
            else:
                actions_fit = JointActions.for_space(actions) == interface.joint
        except ConfigError as error:
            raise ConfigError(_KEY, f"{self._path} cannot be learned from: {error.problem}") from error
        for what, space, fits in (
            ("observations", observations, observations_fit),
            ("actions", actions, actions_fit),
        ):
            if not fits:
                stored = interface.spaces
                task = f"{stored.dtype}{list(stored.shape)}, and it has {stored.actions} actions"
                problem = f"from episode 0 on, the {what} in {self._path} are of {clipped(str(space), 200)}."
                raise ConfigError(_KEY, f"{problem} The task's observations are {task}. {remedy}")

    def _encoded(self, episode: dict[str, Any]) -> Recording:
        interface, infos = self._interface, episode["infos"] or {}
        rewards = np.asarray(episode["rewards"], np.float64)
        terminations = np.asarray(episode["terminations"], bool)
        steps = len(rewards)
        if not steps or rewards.shape != (steps,) or terminations.shape != (steps,):
            raise ValueError(
                f"it has rewards of shape {rewards.shape}, and terminations of {terminations.shape}"
            )
        if (terminations | np.asarray(episode["truncations"], bool))[:-1].any():
            raise ValueError("it goes on after its end")
        given = _unstacked(episode["observations"], steps + 1, "observations")
        observations = np.stack([interface.encoder.encode(each) for each in given])
        if not (np.isfinite(observations).all() and (np.abs(rewards) <= np.finfo(np.float32).max).all()):
            raise ValueError("an observation or a reward is non-finite (NaN, infinity, or beyond float32)")
        actions = np.array(
            [interface.index(each) for each in _unstacked(episode["actions"], steps, "actions")]
        )
        masks = self._masks(episode["observations"], infos, steps + 1)
        if masks is not None and not (legal := masks[np.arange(steps), actions]).all():
            raise ValueError(f"the action of step {legal.argmin()} is illegal by its mask")
        return Recording(observations, masks, actions, rewards, 1.0 - terminations, infos)

    def _masks(self, observations: Any, infos: dict[str, Any], count: int) -> np.ndarray | None:
        interface = self._interface
        entry = interface.mask_key
        masks = observations.get(entry) if entry else infos.get(MASK_KEY, infos.get("action_masks"))
        if masks is None or not interface.spaces.masked:
            return None
        if interface.joint and not entry and np.shape(masks) == (count, *interface.joint.sizes):
            # These masks have one flag for each joint action, as `rl collect` writes them.
            return np.reshape(masks, (count, -1)) != 0
        return np.stack([interface.legal(mask) for mask in _unstacked(masks, count, "masks")])

    @contextmanager
    def _reading(self, what: str) -> Generator[None]:
        try:
            yield
        except Exception as error:  # Minari and h5py raise many types for a damaged file.
            cause = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
            raise ConfigError(_KEY, f"{self._path}, {what}: {clipped(cause, 400).rstrip('.')}.") from error


def _check_description(folder: Path) -> None:
    """Raise `ValueError` for a `metadata.json` that Minari should not be given."""
    path = folder / METADATA_FILE_NAME
    if path.stat().st_size > MAX_DESCRIPTION_BYTES:
        raise ValueError(f"{path.name} is larger than the limit of {size_text(MAX_DESCRIPTION_BYTES)}")
    try:
        description = MinariStorage.read_raw_metadata(folder)
    except ValueError as error:
        raise ValueError(f"{path.name} must be JSON, in UTF-8 with no byte-order mark: {error}") from error
    # Without the spaces, Minari would build the environment that the file names, and so run its code.
    if not {"observation_space", "action_space"} <= description.keys():
        raise ValueError("it does not give both spaces")


def _unstacked(stacked: Any, count: int, what: str) -> list[Any]:
    """Turn arrays over time, which may lie in dicts and tuples, into one value for each time."""
    if isinstance(stacked, dict):
        return [
            dict(zip(stacked, row, strict=True)) for row in _unstacked(tuple(stacked.values()), count, what)
        ]
    if isinstance(stacked, tuple):
        return list(zip(*(_unstacked(part, count, what) for part in stacked), strict=True))
    if len(stacked) != count:
        raise ValueError(f"it has {len(stacked):,} {what}, where its rewards call for {count:,}")
    return list(stacked)
