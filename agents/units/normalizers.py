"""Fitting a network's `Units` to the observations and rewards that training meets.

Each change of units disturbs what the network has learned. So they follow the data until the first update,
and afterwards change only when the data has outgrown them.
"""

import math

import numpy as np

from ...core.config.network import ImageNetwork, NetworkConfig
from ...core.kernels.jit import lean_kernel
from ...core.kernels.program import Call
from ...core.spaces.images import image_of, is_picture
from ...core.types import Spaces, State
from ..networks.images import meets_convolutions
from .units import Units, rows_of

REACH = 10.0
"""A standardised observation beyond this size has outgrown its units."""

_COUNT, _FIRST, _SUM, _SQUARES, _LOW, _HIGH, _FLOOR, _CEILING = range(8)
"""The columns of a feature's statistics. The sums are of differences from its first value, which keeps their
digits. Values from the floor to the ceiling are within reach."""


@lean_kernel
def _track(values: np.ndarray, features: np.ndarray, statistics: np.ndarray, outgrown: bool) -> bool:
    """Add `values` [rows, values] to their features' statistics. Return whether any was out of reach."""
    for row in range(values.shape[0]):
        for i in range(values.shape[1]):
            value, own = np.float64(values[row, i]), statistics[features[i]]
            if own[_COUNT] == 0:
                own[_FIRST] = own[_LOW] = own[_HIGH] = value
            difference = value - own[_FIRST]
            own[_COUNT] += 1
            own[_SUM] += difference
            own[_SQUARES] += difference * difference
            own[_LOW], own[_HIGH] = min(own[_LOW], value), max(own[_HIGH], value)
            outgrown |= not own[_FLOOR] <= value <= own[_CEILING]
    return outgrown


def _features(spaces: Spaces, network: NetworkConfig) -> list[np.ndarray | None]:
    """Number the features of each part's values. A part of booleans has none, since it has no units.

    A picture's pixels share the feature of their channel, so that a convolution sees all places alike.
    """
    found, count = [], 0
    for part in spaces.parts:
        is_convolved = isinstance(network, ImageNetwork) and meets_convolutions(spaces, part)
        image = image_of(part.shape, network.channels if isinstance(network, ImageNetwork) else "auto")
        numbers = np.arange(part.size)
        if image and (is_convolved or is_picture(part.shape, part.dtype)):
            pixels = image.height * image.width
            numbers = numbers % image.channels if image.channels_last else numbers // pixels
        found.append(None if part.dtype == "bool" else count + numbers)
        count += 0 if part.dtype == "bool" else int(numbers.max()) + 1
    return found


class ObservationNormalizer:
    """Centres each feature on its mean, and divides it by its standard deviation.

    The divisor is at least a quarter of the feature's range, so that a rare event is not blown up.
    """

    def __init__(self, spaces: Spaces, network: NetworkConfig, units: Units) -> None:
        self._spaces, self._units, self._features = spaces, units, _features(spaces, network)
        self._is_vector = len(spaces.stack) == 1 and not spaces.segments
        self._feature_of = np.concatenate(
            [
                np.full(part.size, -1) if features is None else features
                for part, features in zip(spaces.parts, self._features, strict=True)
            ]
        )
        self._statistics = np.zeros((self._feature_of.max() + 1, 8))
        self._statistics[:, _FLOOR] = math.inf
        if units.standardizes:
            self._mark_reach()

    def observe(self, stacks: np.ndarray) -> None:
        """Take in observations [envs, *stack], and fit any feature that has outgrown its units."""
        outgrown = False
        for values, features in self._parts(stacks):
            outgrown = _track(values, features, self._statistics, outgrown)
        if outgrown:
            self.refit()

    def record_observe(self, stacks: np.ndarray, outgrown: np.ndarray) -> list[Call]:
        """Record `observe`, but for its `refit`, which is due when the variable `outgrown` becomes true."""
        return [
            Call(_track, *part, self._statistics, outgrown, into=outgrown) for part in self._parts(stacks)
        ]

    def _parts(self, stacks: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        if self._is_vector:
            return [(stacks, self._feature_of)]
        parts = zip(rows_of(self._spaces, stacks), self._features, strict=True)
        return [(values, features) for values, features in parts if features is not None]

    def refit(self) -> None:
        low, high, floor, ceiling = self._statistics[:, _LOW:].T
        self.fit((low < floor) | (high > ceiling))

    def fit(self, chosen: np.ndarray | bool = True) -> None:
        """Fit the `chosen` features to all that was observed. One that has never varied is left out."""
        count, first, total, squares, low, high, *_ = self._statistics.T
        if not count.any():
            return
        mean = total / count
        deviation = np.maximum(np.sqrt(np.maximum(squares / count - mean**2, 0)), (high - low) / 4)
        gain = np.divide(1, deviation, out=np.zeros_like(deviation), where=deviation > 0)
        places = (self._feature_of >= 0) & np.broadcast_to(chosen, count.shape)[self._feature_of]
        self._units.centre[places] = (first + mean)[self._feature_of[places]]
        self._units.gain[places] = gain[self._feature_of[places]]
        self._units.standardizes = True
        self._mark_reach()

    def _mark_reach(self) -> None:
        places = self._feature_of >= 0
        centre, gain = self._units.centre[places], self._units.gain[places]
        reach = np.divide(REACH, gain, out=np.zeros_like(gain), where=gain > 0)
        self._statistics[self._feature_of[places], _FLOOR] = centre - reach
        self._statistics[self._feature_of[places], _CEILING] = centre + reach

    def state(self) -> State:
        return {"statistics": self._statistics}

    def load_state(self, state: State) -> None:
        self._statistics[...] = state["statistics"]


SMALLEST, LARGEST = 0.1, 10.0
"""Ordinary rewards include one of the first size, and have a root mean square within the second."""
SLACK = 1.25
"""A scale is kept until the rewards miss those limits by this factor, or it would go to and fro."""


@lean_kernel
def _scale(sums: np.ndarray, present: float) -> float:
    count, squares, peak = sums[0], sums[1], sums[2]
    if not squares:
        return present
    size = math.sqrt(squares / count)
    if peak >= SMALLEST and size <= LARGEST:
        return 1.0
    return present if peak / present >= SMALLEST / SLACK and size / present <= LARGEST * SLACK else size


@lean_kernel
def _track_rewards(rewards: np.ndarray, sums: np.ndarray, present: float, least: float) -> bool:
    """Add to the count, the sum of squares and the peak. Return whether the scale is then due to change."""
    for reward in rewards:
        if reward:
            sums[0], sums[1], sums[2] = sums[0] + 1, sums[1] + reward * reward, max(sums[2], abs(reward))
    return max(_scale(sums, present), least) != present


class RewardNormalizer:
    """Finds the number by which rewards are divided, which is 1 for rewards of ordinary size.

    Any others are divided by their root mean square. Rewards of 0 say nothing of size, and are passed over.
    """

    def __init__(self) -> None:
        self._sums = np.zeros(3)

    def observe(self, rewards: np.ndarray) -> None:
        _track_rewards(rewards, self._sums, 1.0, 0.0)

    def record_observe(
        self, rewards: np.ndarray, present: np.ndarray, least: np.ndarray, is_due: np.ndarray
    ) -> Call:
        """Record `observe`. It sets `is_due` if the scale, which stays at `least` or above, must change."""
        return Call(_track_rewards, rewards, self._sums, present, least, into=is_due)

    def dwarfs_rewards(self, scale: float) -> bool:
        """Whether rewards have been seen, and all of them would be tiny under this scale."""
        return 0 < self._sums[2] / scale < SMALLEST / SLACK

    def scale(self, present: float = 1.0) -> float:
        """Return the scale to use in place of the `present` one, which is kept for as long as it serves."""
        return _scale(self._sums, present)

    def state(self) -> State:
        count, squares, peak = self._sums.tolist()
        return {"count": int(count), "squares": squares, "peak": peak}

    def load_state(self, state: State) -> None:
        self._sums[:] = state["count"], state["squares"], state["peak"]


@lean_kernel
def _standard_scale(sums: np.ndarray, present: float) -> float:
    count, squares, steps = sums[0], sums[1], sums[3]
    if not squares:
        return present
    wanted = max(math.sqrt(squares / steps), math.sqrt(squares / count) / LARGEST)
    return present if 0.5 < wanted / present < 2 else wanted


@lean_kernel
def _track_all_rewards(rewards: np.ndarray, sums: np.ndarray, present: float, least: float) -> bool:
    _track_rewards(rewards, sums, present, least)
    sums[3] += len(rewards)
    return max(_standard_scale(sums, present), least) != present


class RewardStandardizer(RewardNormalizer):
    """Keeps the root mean square of all rewards, zeros included, within a factor of 2 of 1.

    Rare rewards thus grow, up to about `LARGEST`. Otherwise their values are lost in the updates' noise.
    """

    def __init__(self) -> None:
        self._sums = np.zeros(4)

    def observe(self, rewards: np.ndarray) -> None:
        _track_all_rewards(rewards, self._sums, 1.0, 0.0)

    def record_observe(
        self, rewards: np.ndarray, present: np.ndarray, least: np.ndarray, is_due: np.ndarray
    ) -> Call:
        return Call(_track_all_rewards, rewards, self._sums, present, least, into=is_due)

    def scale(self, present: float = 1.0) -> float:
        return _standard_scale(self._sums, present)

    def state(self) -> State:
        return {"sums": self._sums}

    def load_state(self, state: State) -> None:
        self._sums[:] = state["sums"]
