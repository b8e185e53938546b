"""Reads a Minari data set as the steps that a task would have given an agent."""

from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from os.path import isfile
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from ...core.errors import ConfigError
from ...core.protocols import Envs
from ...core.spaces.actions import ActionCodec, ActionLayout, JointActions
from ...core.spaces.interface import Interface
from ...core.spaces.observations import MASK_KEY, ObservationCodec
from ...core.wording import clipped
from .decoded import DecodedEpisodes, Recording
from .files import DESCRIPTION, DatasetFiles
from .stillness import Changes, played_again, still_observations

_KEY = "buffer.dataset"
_EPISODES_PLAYED_AGAIN = 20


class Dataset:
    """A data set whose spaces match a task's.

    `as_learned` gives an episode the rewards and discounts that training would have stored.
    """

    def __init__(
        self, path: Path, interface: Interface, as_learned: Callable[[Recording], Recording]
    ) -> None:
        self._interface, self._as_learned, self._path = interface, as_learned, path
        folder = path if isfile(path / DESCRIPTION) else path / "data"  # noqa: PTH113 (never raises)
        if not isfile(folder / DESCRIPTION):  # noqa: PTH113
            problem = f"{clipped(str(path), 400)} is no Minari data set: it has no data/{DESCRIPTION}."
            raise ConfigError(_KEY, f"{problem} Give the folder that `rl collect` or Minari wrote.")
        with self._reading("its description"):
            self._files = files = DatasetFiles(folder)
        self.rows = files.steps + files.episodes
        """The number of observations."""
        self.count = files.episodes
        """The number of episodes."""
        self._check_spaces(files.observation_space, files.action_space)
        own = interface.action_codec
        self._codec = own and _recorded_codec(own, files.action_space)
        """The actions as the recorded masks number them, which follows the order of a Dict's keys."""
        self._mask_order = own and self._codec and own.places_in(self._codec)
        self._decoded: DecodedEpisodes | None = None

    def checksum(self) -> str:
        with self._reading("its files"):
            return self._files.checksum()

    def has_checksum(self, stored: str | None) -> bool:
        """Whether this is a run's data. Up to format 3, a checksum also covered the folder's other files."""
        with self._reading("its files"):
            return stored == self._files.checksum() or stored == self._files.checksum(of_every_file=True)

    def check(self, accept_jpeg: bool = False, make_envs: Callable[[], Envs] | None = None) -> None:
        """Decode every episode for the next call of `episodes`, and refuse data that would teach wrongly.

        `make_envs` gives one copy of the task, to compare with if some observations never change.
        """
        decoded, changes = DecodedEpisodes(self._interface.spaces), Changes(self._interface)
        rows, first_actions = 0, []
        for number, episode in enumerate(self.episodes()):
            if self._files.holds_jpeg and not accept_jpeg:
                raise ConfigError(
                    _KEY,
                    f"the pictures in {self._path} are JPEG, as Minari stores them by default, so they "
                    "differ from the task's own. Record them with jpeg_encoding=False, or with `rl collect`. "
                    "To learn from them as they are, add buffer.accept_jpeg=true.",
                )
            if self._interface.spaces.masked and episode.masks is None:
                raise ConfigError(
                    _KEY,
                    f"{self._path}, episode {number}: it has no masks, and the task has, so targets would "
                    f"count illegal actions. Record {MASK_KEY} in its infos, as `rl collect` does. "
                    "If the task bears any action, add env.masks=false.",
                )
            rows += len(episode.observations)
            first_actions += [episode.actions] if number < _EPISODES_PLAYED_AGAIN else []
            changes.add(episode.observations)
            decoded.append(episode)
        if rows != self.rows:
            raise ConfigError(
                _KEY, f"{self._path} has {rows:,} observations, but its description says {self.rows:,}."
            )
        if make_envs and changes.any_part_is_still:
            self._check_stillness(changes, first_actions, make_envs)
        self._decoded = decoded

    def episodes(self) -> Iterator[Recording]:
        """Yield the episodes, with only a few uncompressed at a time."""
        decoded, self._decoded = self._decoded, None
        if decoded:
            yield from decoded.drain()
            return
        stored = self._files.read()
        for number in range(self._files.episodes):
            with self._reading(f"episode {number}"):
                episode = self._encoded(next(stored))
            yield self._as_learned(episode)

    def _check_stillness(
        self, changes: Changes, actions: list[np.ndarray], make_envs: Callable[[], Envs]
    ) -> None:
        with self._reading("its seeds"):
            episodes = zip(self._files.seeds(len(actions)), actions, strict=True)
        with closing(make_envs()) as envs:
            still = still_observations(changes, self._interface, played_again(envs, episodes))
        if still:
            raise ConfigError(
                _KEY,
                f"in {self._path}, the {still}, unlike the task's under the same actions. That happens when "
                "a task reuses one array, and the recorder keeps it without a copy. Record again, with a "
                "copy of each observation, as `rl collect` does.",
            )

    def _check_spaces(self, observations: spaces.Space, actions: spaces.Space) -> None:
        interface, remedy = self._interface, "Record it on a task with the same spaces, wrappers included."
        try:
            layouts = ObservationCodec.for_space(observations).layout(), interface.encoder.layout()
            observations_fit = sorted(layouts[0], key=str) == sorted(layouts[1], key=str)
            if isinstance(actions, spaces.Discrete):
                own = interface.action_codec, interface.first_action, interface.spaces.actions
                actions_fit = own == (None, actions.start, actions.n)
            else:
                codec = interface.action_codec
                recorded = codec and _recorded_codec(codec, actions)
                actions_fit = codec and recorded and _by_key(recorded.layout) == _by_key(codec.layout)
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
        if masks is not None:
            legal = np.take_along_axis(masks[:-1], actions.reshape(steps, -1), 1).all(1)
            if not legal.all():
                raise ValueError(f"the action of step {legal.argmin()} is illegal by its mask")
        return Recording(observations, masks, actions, rewards, 1.0 - terminations, infos)

    def _masks(self, observations: Any, infos: dict[str, Any], count: int) -> np.ndarray | None:
        interface = self._interface
        entry = interface.mask_key
        masks = observations.get(entry) if entry else infos.get(MASK_KEY, infos.get("action_masks"))
        if masks is None or not interface.spaces.masked:
            return None
        if not (codec := self._codec):
            return np.stack([interface.legal(mask) for mask in _unstacked(masks, count, "masks")])
        is_grid = isinstance(masks, np.ndarray) and masks.shape == (count, *codec.sizes)
        if is_grid and not entry and isinstance(codec, JointActions):
            # These masks have one flag for each joint action, as `rl collect` writes them.
            legal = masks.reshape(count, -1) != 0
        else:
            legal = np.stack([codec.legal(mask) for mask in _unstacked(masks, count, "masks")])
        return np.ascontiguousarray(legal[:, self._mask_order])

    @contextmanager
    def _reading(self, what: str) -> Generator[None]:
        try:
            yield
        except Exception as error:  # Minari and h5py raise many types for a damaged file.
            cause = str(error) if type(error) is ValueError else f"{type(error).__name__}: {error}"
            raise ConfigError(_KEY, f"{self._path}, {what}: {clipped(cause, 400).rstrip('.')}.") from error


def _recorded_codec(own: ActionCodec, space: spaces.Space) -> ActionCodec:
    return type(own).for_space(space, own.bins or 2)


def _by_key(layout: ActionLayout) -> Any:
    """Return an action space's layout in a form that the order of a Dict's keys does not change."""
    if "parts" not in layout:
        return layout
    parts = [_by_key(part) for part in layout["parts"]]
    return parts if layout["keys"] is None else dict(zip(layout["keys"], parts, strict=True))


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
