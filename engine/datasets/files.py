"""The files of a Minari data set: opening them without running their code, and their checksum."""

import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from gymnasium import spaces

from ...core.errors import needs_extra
from ...core.wording import size_text

with needs_extra("minari", "buffer.dataset", "recorded data"):
    import h5py
    import PIL  # noqa: F401 (Minari imports it only once it opens a file)
    from minari.dataset.minari_storage import METADATA_FILE_NAME, MinariStorage, is_image_space

DESCRIPTION = METADATA_FILE_NAME
MAX_DESCRIPTION_BYTES = 100_000_000
"""The limit for `metadata.json`, which lists two bounds for every pixel of a picture."""
_MAIN_FILE = "main_data.hdf5"
_ARROW_FILE = re.compile(r"\d+/[^/]+\.(arrow|parquet)")
_CHUNK_EPISODES = 64
"""How many episodes are read before the file is closed. Until then, HDF5 keeps about 50 kB for each."""


class DatasetFiles:
    """Minari's storage in one folder. Its methods raise errors of many types for a damaged file."""

    def __init__(self, folder: Path) -> None:
        self._folder, description = folder, _description(folder)
        storage = MinariStorage.read(folder)
        self.episodes, self.steps = int(storage.total_episodes), int(storage.total_steps)
        if min(self.episodes, self.steps) < 1:
            raise ValueError("it has no steps")
        self.observation_space = storage.observation_space
        self.action_space = _as_written(storage.action_space, json.loads(description["action_space"]))

        def opened(jpeg: bool) -> MinariStorage:
            return type(storage)(folder, self.observation_space, self.action_space, jpeg_encoding=jpeg)

        self.holds_jpeg = _holds_jpeg(opened(jpeg=False))
        self._storage = opened(self.holds_jpeg)

    def read(self) -> Iterator[dict[str, Any]]:
        """Yield the episodes as Minari decodes them."""
        numbers = range(self.episodes)
        for start in numbers[::_CHUNK_EPISODES]:
            yield from self._storage.get_episodes(numbers[start : start + _CHUNK_EPISODES])

    def seeds(self, count: int) -> list[int | None]:
        """Return the seeds of the first episodes, where they were recorded."""
        return [each.get("seed") for each in self._storage.get_episode_metadata(range(self.episodes)[:count])]

    def checksum(self, of_every_file: bool = False) -> str:
        """Return a digest of the files that hold episodes. Minari may rewrite the description alone."""
        found = [file for file in self._folder.rglob("*") if file.is_file()]
        files = [file for file in found if file.name != DESCRIPTION and not file.name.startswith(".")]
        digest = hashlib.sha256(f"{self.episodes} {self.steps + self.episodes}".encode())
        for file in sorted(files if of_every_file else self._with_episodes(files)):
            with file.open("rb") as stream:
                digest.update(hashlib.file_digest(stream, "sha256").digest())
        return digest.hexdigest()

    def _with_episodes(self, files: list[Path]) -> list[Path]:
        if self._storage.FORMAT != "hdf5":
            return [
                each for each in files if _ARROW_FILE.fullmatch(each.relative_to(self._folder).as_posix())
            ]
        with h5py.File(self._folder / _MAIN_FILE, "r") as main:
            links = (main.get(name, getlink=True) for name in main)
            linked = {self._folder / link.filename for link in links if isinstance(link, h5py.ExternalLink)}
        return [file for file in files if file in {self._folder / _MAIN_FILE, *linked}]


def _description(folder: Path) -> dict[str, Any]:
    """Read `metadata.json`, and raise `ValueError` for one that Minari should not be given."""
    if (folder / DESCRIPTION).stat().st_size > MAX_DESCRIPTION_BYTES:
        raise ValueError(f"{DESCRIPTION} is larger than the limit of {size_text(MAX_DESCRIPTION_BYTES)}")
    try:
        description = MinariStorage.read_raw_metadata(folder)
    except ValueError as error:
        raise ValueError(f"{DESCRIPTION} must be JSON, in UTF-8 with no byte-order mark: {error}") from error
    # Without the spaces, Minari would build the environment that the file names, and so run its code.
    if not {"observation_space", "action_space"} <= description.keys():
        raise ValueError("it does not give both spaces")
    return description


def _as_written(space: spaces.Space, written: dict[str, Any]) -> spaces.Space:
    """Put each Dict's keys back in the order that recorded masks follow. Minari 0.5.4 sorts them."""
    if isinstance(space, spaces.Dict):
        return spaces.Dict(
            [(key, _as_written(space[key], each)) for key, each in written["subspaces"].items()]
        )
    if isinstance(space, spaces.Tuple):
        return spaces.Tuple(map(_as_written, space.spaces, written["subspaces"]))
    return space


def _holds_jpeg(raw: MinariStorage) -> bool:
    """Tell by the first episode whether pictures are JPEG. Older descriptions do not say, for either form."""
    if not (paths := list(_pictures(raw.observation_space, ()))):
        return False
    try:
        observations = next(iter(raw.get_episodes(range(1))))["observations"]
    except Exception:  # Arrow cannot read JPEG as an array at all. Any damage is met again in reading.
        return raw.FORMAT != "hdf5"
    for key in paths[0]:
        observations = observations[key]
    return np.ndim(observations[0]) == 1


def _pictures(space: spaces.Space, path: tuple[Any, ...]) -> Iterator[tuple[Any, ...]]:
    """Yield the path of each part of a space that Minari would store as JPEG."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            yield from _pictures(inner, (*path, key))
    elif is_image_space(space):
        yield path
