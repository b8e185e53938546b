"""From an observation as Gymnasium gives it to the one array that is stored and fed to the network."""

import math
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import accumulate, pairwise, starmap
from typing import Any

import numpy as np
from gymnasium import spaces

from ..errors import ConfigError
from ..types import Segment
from .images import is_picture

MASK_KEY = "action_mask"
_LARGEST_BOUND = 1e30
"""A bound beyond this counts as none, since some tasks write the largest float for infinity."""
_FLOAT32_MAX = np.finfo(np.float32).max
MAX_ONE_HOT = 1_000_000


@dataclass
class Leaf:
    """One Box, MultiBinary, Discrete or MultiDiscrete within an observation."""

    path: list[Any]
    """The keys and indices that lead to it."""
    shape: list[int]
    dtype: str
    scale: float = 1.0
    """The factor that brings bytes into [0, 1]."""
    sizes: list[int] | None = None
    """For discrete values, which become one-hot: how many each can take, from its entry in `starts`."""
    starts: list[int] | None = None
    centre: list[float] | None = None
    """For `env.rescale`: the value becomes (value - centre) / radius."""
    radius: list[float] | None = None

    @property
    def encoded_shape(self) -> tuple[int, ...]:
        return (sum(self.sizes),) if self.sizes else tuple(self.shape) or (1,)

    @property
    def segment(self) -> Segment:
        return Segment(self.encoded_shape, self.dtype, self.scale)

    @cached_property
    def _expected(self) -> tuple[tuple[int, ...], np.dtype, bool]:
        """The shape and the type, and whether an array that has both is already encoded."""
        is_plain = bool(self.shape) and not (self.path or self.sizes or self.centre)
        return tuple(self.shape), np.dtype(self.dtype), is_plain

    @cached_property
    def _affine(self) -> tuple[np.ndarray, np.ndarray]:
        return np.array(self.centre).reshape(self.shape), np.array(self.radius).reshape(self.shape)

    def encode(self, observation: Any) -> np.ndarray:
        """Return this part of an observation, perhaps uncopied, or raise `ValueError` if it does not fit."""
        shape, dtype, is_plain = self._expected
        if (
            is_plain
            and type(observation) is np.ndarray
            and observation.dtype is dtype
            and observation.shape == shape
        ):
            return observation
        value = self._within(observation)
        if value.shape != shape and value.size == math.prod(shape) == 1:  # A bare number, or a needless list.
            value = value.reshape(shape)
        if value.shape != shape:
            raise ValueError(f"the observation{self._where} has shape {value.shape}, not {shape}")
        if self.sizes and self.starts:
            return self._one_hot(value.ravel().tolist(), self.sizes, self.starts)
        if self.centre or (value.dtype is not dtype and value.dtype != dtype):
            value = self._converted(value, dtype)
        return value if shape else value.reshape(1)

    def encode_batch(self, observations: Any, count: int) -> np.ndarray:
        """As `encode`, for `count` observations that are batched as a vector environment gives them."""
        shape, dtype, _ = self._expected
        values = self._within(observations)
        if values.shape != (count, *shape) and values.size == count and math.prod(shape) == 1:
            values = values.reshape(count, *shape)
        if values.shape != (count, *shape):
            raise ValueError(
                f"the observations{self._where} have shape {values.shape}, not {(count, *shape)}"
            )
        if self.sizes and self.starts:
            return self._one_hot_rows(values.reshape(count, -1), self.sizes, self.starts)
        if self.centre or values.dtype != dtype:
            values = self._converted(values, dtype)
        return values if shape else values.reshape(count, 1)

    def _within(self, observation: Any) -> np.ndarray:
        try:
            for key in self.path:
                observation = observation[key]
            return np.asarray(observation)
        except (KeyError, IndexError, TypeError, ValueError) as error:
            raise ValueError(f"the observation does not fit its space{self._where}: {error!r}") from error

    def decode(self, encoded: np.ndarray) -> np.ndarray:
        """Turn flat encoded values [batch, size] back into the task's, [batch, *shape]."""
        if self.sizes:
            pieces = np.split(encoded, np.cumsum(self.sizes)[:-1], 1)
            encoded = np.stack([piece.argmax(1) for piece in pieces], 1) + self.starts
        elif self.centre:
            encoded = encoded * self.radius + self.centre
        return encoded.reshape(len(encoded), *self.shape)

    def _converted(self, value: np.ndarray, dtype: np.dtype) -> np.ndarray:
        if value.dtype.kind not in "biuf":
            raise ValueError(f"the observation{self._where} holds something other than numbers")
        if self.centre:
            centre, radius = self._affine
            value = np.asarray((value - centre) / radius)
        with np.errstate(over="ignore", invalid="ignore"):  # Reported below, or as a non-finite observation.
            converted = value.astype(dtype)
        if dtype.kind != "f" and np.count_nonzero(converted != value):
            wrong = value[converted != value].flat[0]
            raise ValueError(f"the observation{self._where} holds {wrong}, which is no {dtype}")
        return converted

    def _one_hot(self, values: list[Any], sizes: list[int], starts: list[int]) -> np.ndarray:
        encoded, offset = np.zeros(sum(sizes), bool), 0
        for value, size, start in zip(values, sizes, starts, strict=True):
            if not isinstance(value, int | float) or not start <= value < start + size or value != int(value):
                raise ValueError(
                    f"the observation{self._where} is {value}, outside {start}..{start + size - 1}"
                )
            encoded[offset + int(value) - start] = True
            offset += size
        return encoded

    def _one_hot_rows(self, rows: np.ndarray, sizes: list[int], starts: list[int]) -> np.ndarray:
        places = rows - np.array(starts) if rows.dtype.kind in "biuf" else None
        if places is None or not ((places >= 0) & (places < sizes) & (places == np.floor(places))).all():
            # One at a time, the error says which value is wrong.
            return np.array([self._one_hot(row, sizes, starts) for row in rows.tolist()])
        encoded = np.zeros((len(rows), sum(sizes)), bool)
        encoded[np.arange(len(rows))[:, None], places.astype(int) + np.cumsum([0, *sizes[:-1]])] = True
        return encoded

    @property
    def _where(self) -> str:
        return f" at {self.path}" if self.path else ""


class ObservationCodec:
    """Turns an observation into one array.

    A single part keeps its shape, and several are flattened and joined into one vector. With `keep_types`,
    that vector is float64 if a part needs it, and is packed as bytes if a part is a picture. The
    `action_mask` of a Dict is no part of the input, and neither is text.
    """

    def __init__(self, parts: list[Leaf], holds_mask: bool, keep_types: bool = False) -> None:
        self._parts, self.holds_mask, self._keep_types = parts, holds_mask, keep_types
        self.segments: tuple[Segment, ...] = ()
        self.left_out: list[list[Any]] = []
        """The paths of the entries that hold text."""
        if len(parts) == 1:
            self.shape, self.dtype, self.scale = parts[0].encoded_shape, parts[0].dtype, parts[0].scale
            self.encode = parts[0].encode
        elif keep_types and any(is_picture(part.encoded_shape, part.dtype) for part in parts):
            self.segments = tuple(part.segment for part in parts)
            self.shape, self.dtype, self.scale = (sum(each.nbytes for each in self.segments),), "uint8", 1.0
            self.encode = self._pack
        else:
            self.shape = (sum(math.prod(part.encoded_shape) for part in parts),)
            widest = np.result_type("float32", *(part.dtype for part in parts if keep_types)).name
            self.dtype, self.scale = "bool" if all(part.dtype == "bool" for part in parts) else widest, 1.0
            self.encode = self._join

    @classmethod
    def for_space(
        cls, space: spaces.Space, rescale: bool = False, keep_types: bool = False
    ) -> "ObservationCodec":
        holds_mask = isinstance(space, spaces.Dict) and MASK_KEY in space.spaces
        leaves = list(_leaves(space, []))
        parts = [_part(leaf, path, rescale, keep_types) for path, leaf in leaves if not is_text(leaf)]
        if not parts or not all(math.prod(part.encoded_shape) for part in parts):
            raise ConfigError("env.id", f"the observation space {space} has no numbers, or an empty part.")
        if (values := sum(sum(part.sizes or ()) for part in parts)) > MAX_ONE_HOT:
            raise ConfigError(
                "env.id",
                f"its discrete observations take {values:,} values, and one-hot encoding is limited to "
                f"{MAX_ONE_HOT:,}. Add a wrapper that gives them as a Box.",
            )
        encoder = cls(parts, holds_mask, keep_types)
        encoder.left_out = [path for path, leaf in leaves if is_text(leaf)]
        return encoder

    @classmethod
    def from_description(cls, description: dict[str, Any]) -> "ObservationCodec":
        parts = [Leaf(**part) for part in description["parts"]]
        encoder = cls(parts, description["holds_mask"], description["keep_types"])
        encoder.left_out = description["left_out"]
        return encoder

    def describe(self) -> dict[str, Any]:
        """Return the JSON values from which a policy encodes observations without the environment."""
        return {
            "parts": [asdict(part) for part in self._parts],
            "holds_mask": self.holds_mask,
            "keep_types": self._keep_types,
            "left_out": self.left_out,
        }

    def encode_batch(self, observations: Any, count: int) -> np.ndarray:
        """Encode the batch of `count` observations that a vector environment gives, as [count, *shape]."""
        if len(self._parts) == 1:
            return self._parts[0].encode_batch(observations, count)
        values = [part.encode_batch(observations, count).reshape(count, -1) for part in self._parts]
        return self._packed(values) if self.segments else self._joined(values)

    def places(self) -> list[tuple[Leaf, slice]]:
        """Return each part, with its place in the encoded vector."""
        sizes = (part.segment.nbytes if self.segments else part.segment.size for part in self._parts)
        places = starmap(slice, pairwise(accumulate(sizes, initial=0)))
        return list(zip(self._parts, places, strict=True))

    def entry(self, key: str) -> tuple[Leaf, slice] | None:
        """Return an array of a Dict observation, and its place in the encoded vector."""
        return next(((part, place) for part, place in self.places() if part.path == [key]), None)

    def decode(self, part: Leaf, encoded: np.ndarray) -> np.ndarray:
        """Turn the `entry` of several encoded vectors, [batch, size], back into the task's values."""
        if self.segments:
            return part.decode(np.ascontiguousarray(encoded).view(part.dtype))
        return part.decode(encoded if part.scale == 1 else np.rint(encoded / part.scale))

    def decode_parts(self, encoded: np.ndarray) -> Iterator[tuple[Leaf, np.ndarray]]:
        """Turn several encoded observations back into the task's values, [batch, *shape] for each part."""
        flat = encoded.reshape(len(encoded), -1)
        for part, place in self.places():
            values = self.decode(part, flat[:, place]) if len(self._parts) > 1 else part.decode(flat)
            yield part, values if part.sizes else values.astype(part.dtype)

    def layout(self) -> list[tuple[Any, ...]]:
        """Return what two spaces must share for the observations of one to fit the other."""
        return [
            (part.path, part.shape, part.sizes, part.starts, part.dtype.replace("float64", "float32"))
            for part in self._parts
        ]

    def scalings(self) -> list[Any]:
        """Return how each part that is scaled on its way to the network is scaled."""
        return [
            (part.scale, part.centre, part.radius) for part in self._parts if part.scale != 1 or part.centre
        ]

    def _join(self, observation: Any) -> np.ndarray:
        return self._joined([part.encode(observation).ravel() for part in self._parts])

    def _pack(self, observation: Any) -> np.ndarray:
        return self._packed([part.encode(observation).ravel() for part in self._parts])

    def _joined(self, values: list[np.ndarray]) -> np.ndarray:
        scaled = [each * part.scale for each, part in zip(values, self._parts, strict=True)]
        return np.concatenate(scaled, -1).astype(self.dtype)

    def _packed(self, values: list[np.ndarray]) -> np.ndarray:
        if not all(np.abs(each).max() <= _FLOAT32_MAX for each in values if each.dtype.kind == "f"):
            raise ValueError("the observation is non-finite (NaN, infinity, or beyond float32)")
        return np.concatenate([np.ascontiguousarray(each).view(np.uint8) for each in values], -1)


def _leaves(space: spaces.Space, path: list[Any]) -> Iterator[tuple[list[Any], spaces.Space]]:
    if isinstance(space, spaces.Dict | spaces.Tuple):
        for key, inner in space.spaces.items() if isinstance(space, spaces.Dict) else enumerate(space.spaces):
            if not isinstance(key, str | int):  # A policy file holds the path as JSON.
                raise ConfigError("env.id", f"its observations have the key {key!r}. Use text or an int.")
            if path or key != MASK_KEY:
                yield from _leaves(inner, [*path, key])
    else:
        yield path, space


def is_text(space: spaces.Space) -> bool:
    return space.dtype is not None and space.dtype.kind in "US"


def _part(space: spaces.Space, path: list[Any], rescale: bool, keep_types: bool) -> Leaf:
    shape = [int(side) for side in space.shape or ()]
    if isinstance(space, spaces.Discrete):
        return Leaf(path, shape, "bool", sizes=[int(space.n)], starts=[int(space.start)])
    if isinstance(space, spaces.MultiDiscrete):
        return Leaf(
            path, shape, "bool", sizes=space.nvec.ravel().tolist(), starts=space.start.ravel().tolist()
        )
    if isinstance(space, spaces.MultiBinary):
        return Leaf(path, shape, "bool")
    if not isinstance(space, spaces.Box):
        raise ConfigError(
            "env.id",
            f"observations of the space {type(space).__name__} are not supported. Add a wrapper that gives "
            "Box, Discrete, MultiDiscrete, MultiBinary, Dict or Tuple observations.",
        )
    part = Leaf(path, shape, "float32" if space.low.dtype.kind == "f" else space.low.dtype.name)
    if part.dtype == "uint8":
        part.scale = 1 / int(space.high.max(initial=1))
    elif rescale and part.dtype == "float32":
        low, high = space.low.ravel().astype(float), space.high.ravel().astype(float)
        bounded = (low > -_LARGEST_BOUND) & (high < _LARGEST_BOUND) & (low < high)
        low, high = np.where(bounded, low, -1), np.where(bounded, high, 1)
        part.centre, part.radius = ((low + high) / 2).tolist(), ((high - low) / 2).tolist()
    if keep_types and space.dtype == np.float64 and not is_picture(part.encoded_shape, part.dtype):
        part.dtype = "float64"  # A narrow range far from 0 would lose its digits in float32.
    return part
