"""Writes the episodes that copies of a task play into a Minari data set."""

import errno
import os
import re
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, contextmanager
from copy import deepcopy
from pathlib import Path
from threading import Event
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium import spaces

from ...core.errors import InputError, needs_extra
from ...core.spaces.actions import JointActions
from ...core.spaces.interface import Interface
from ...core.spaces.observations import MASK_KEY, is_text

with needs_extra("minari", "collect", "recording episodes"):
    import h5py  # noqa: F401 (Minari imports these two only once it opens a file)
    import minari
    import PIL  # noqa: F401
    from minari.data_collector import EpisodeBuffer
    from minari.dataset.minari_storage import MinariStorage

_SPARE_BYTES = 2**18
"""Room for what HDF5 adds to its index of episodes."""

Writing = Callable[[], AbstractContextManager[None]]
"""Opens a context that reports a failure to write."""
FindMask = Callable[[Any, dict[str, Any]], Any]
"""Gives a task's mask of legal actions, or None, from an observation and its `info`."""


class EpisodeWriter:
    """Wraps each copy of a task that it is called with. Pictures are stored without loss."""

    def __init__(
        self, folder: Path, name: str, interface: Interface, policy: str, writing: Writing, stop: Event
    ) -> None:
        self._folder, self._interface, self._writing, self._stop = folder, interface, writing, stop
        label = re.sub(r"[^-\w]", "_", name, flags=re.ASCII)
        self._metadata = {
            "dataset_id": label if re.search(r".-v\d+$", label) else f"{label}-v0",
            "minari_version": minari.__version__,
            "algorithm_name": policy,
        }
        self._storage: MinariStorage | None = None
        self._copies: list[_Recorded] = []

    def __call__(self, task: gym.Env, find_mask: FindMask = lambda observation, info: None) -> gym.Env:
        if self._storage is None:
            observations, actions = _storable(task.observation_space), _storable(task.action_space)
            with self._writing_files():
                self._storage = MinariStorage.new(
                    self._folder / "data", observations, actions, jpeg_encoding=False
                )
                self._storage.update_metadata(self._metadata)
        self._copies.append(_Recorded(task, self._storage, self._interface, find_mask, self._writing_files))
        return self._copies[-1]

    def finish(self) -> None:
        """Write each copy's last episode."""
        for copy in self._copies:
            copy.write()

    @contextmanager
    def _writing_files(self) -> Generator[None]:
        with self._writing():
            try:
                yield
            except (OSError, RuntimeError) as error:  # HDF5 buries the cause in a dump of its arguments.
                if found := re.search(r"errno = (\d+)", f"{error} {error.__context__}"):
                    raise OSError(int(found[1]), os.strerror(int(found[1]))) from error
                raise
        if self._stop.is_set():  # Python drops an interrupt that arrives while h5py frees an object.
            raise KeyboardInterrupt


class _Recorded(gym.Wrapper):
    """Writes each episode once the next begins. One that was cut off counts as truncated."""

    def __init__(
        self,
        env: gym.Env,
        storage: MinariStorage,
        interface: Interface,
        find_mask: FindMask,
        writing: Writing,
    ) -> None:
        super().__init__(env)
        self._storage, self._interface, self._find_mask = storage, interface, find_mask
        self._writing = writing
        self._seed: int | None = None
        self._observations: list[Any] = []
        self._infos: list[dict[str, Any]] = []
        self._steps: list[tuple[Any, float, bool]] = []

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> Any:
        self.write()
        self._seed, result = seed, self.env.reset(seed=seed, options=options)
        self._see(*result)
        return result

    def step(self, action: Any) -> Any:
        observation, reward, terminated, _, info = result = self.env.step(action)
        self._steps.append((action, float(np.asarray(reward).item()), bool(terminated)))
        self._see(observation, info)
        return result

    def _see(self, observation: Any, info: dict[str, Any]) -> None:
        numbers = {key: value for key, value in info.items() if _is_name(key) and _is_number(value)}
        if self._interface.spaces.masked:
            mask, codec = self._find_mask(observation, info), self._interface.action_codec
            legal = (
                np.ones(self._interface.spaces.actions, bool) if mask is None else self._interface.legal(mask)
            )
            numbers[MASK_KEY] = legal.reshape(codec.sizes if isinstance(codec, JointActions) else -1).copy()
        self._observations.append(deepcopy(observation))  # A task may reuse its arrays.
        self._infos.append(numbers)

    def write(self) -> None:
        observations, infos, steps = self._observations, self._infos, self._steps
        self._observations, self._infos, self._steps = [], [], []
        if not steps:
            return
        actions, rewards, terminations = zip(*steps, strict=True)
        always = [key for key in infos[0] if all(key in info for info in infos)]
        episode = EpisodeBuffer(
            seed=self._seed,
            observations=_stacked(self._storage.observation_space, observations),
            actions=_stacked(self._storage.action_space, actions),
            rewards=list(rewards),
            terminations=list(terminations),
            truncations=[False] * (len(steps) - 1) + [not terminations[-1]],
            infos={key: np.array([info[key] for info in infos]) for key in always},
        )
        arrays = episode.observations, episode.actions, episode.infos, np.zeros((3, len(steps)))
        with self._writing():
            _try_room(self._storage.data_path / "main_data.hdf5", _SPARE_BYTES + _most_bytes(arrays))
            self._storage.update_episodes([episode])


def _most_bytes(arrays: Any) -> int:
    """Bound the room that a nest of arrays takes in HDF5, with each one's index and half-empty chunks."""
    if isinstance(arrays, dict | tuple):
        return sum(map(_most_bytes, arrays.values() if isinstance(arrays, dict) else arrays))
    return 8192 + 3 * np.asarray(arrays).nbytes


def _try_room(path: Path, size: int) -> None:
    """Raise `OSError` unless a file can grow by `size`. HDF5 may crash the process if a write fails."""
    if not hasattr(os, "posix_fallocate"):
        return
    with path.open("r+b") as file:
        end = file.seek(0, os.SEEK_END)
        try:
            os.posix_fallocate(file.fileno(), end, size)
        except OSError as error:
            if error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):  # Some mounts cannot tell.
                raise
        finally:
            file.truncate(end)


def _is_name(key: Any) -> bool:
    """Whether HDF5 can keep an array under this key."""
    return isinstance(key, str) and key not in ("", ".") and "/" not in key


def _is_number(value: Any) -> bool:
    return np.isscalar(value) and np.asarray(value).dtype.kind in "biuf"


def _storable(space: spaces.Space) -> spaces.Space:
    """Leave out a Dict's entries of text, which no network reads, and refuse keys that cannot be stored."""
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_storable, space.spaces))
    if not isinstance(space, spaces.Dict):
        return space
    for key in space.spaces:
        if not _is_name(key):
            raise InputError(
                f"Minari cannot store the task's key {key!r}. Rename it to text without a slash."
            )
    return spaces.Dict([(key, _storable(inner)) for key, inner in space.spaces.items() if not is_text(inner)])


def _stacked(space: spaces.Space, values: Any) -> Any:
    if isinstance(space, spaces.Dict):
        return {key: _stacked(inner, [each[key] for each in values]) for key, inner in space.spaces.items()}
    if isinstance(space, spaces.Tuple):
        return tuple(
            _stacked(inner, [each[place] for each in values]) for place, inner in enumerate(space.spaces)
        )
    if is_text(space):
        return list(values)
    return np.array(values, space.dtype).reshape(len(values), *space.shape or ())
