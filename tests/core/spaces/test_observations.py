import json

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Sequence, Text, Tuple

from rlrun.core.errors import ConfigError
from rlrun.core.spaces.observations import ObservationCodec

NESTED = Dict(a=Tuple([Discrete(2), Dict(b=Box(0, 255, (1, 2), np.uint8))]), c=Box(-9, 9, ()))
CASES = {
    "vector": (Box(-9, 9, (2,)), [1.5, -2], [1.5, -2], "float32"),
    "float64": (Box(-9, 9, (1,), np.float64), np.array([0.5]), [0.5], "float32"),
    "integers": (Box(-9, 9, (2,), np.int16), [3, -4], [3, -4], "int16"),
    "image": (Box(0, 255, (1, 2, 1), np.uint8), [[[0], [255]]], [[[0], [255]]], "uint8"),
    "scalar": (Box(-9, 9, ()), 2.5, [2.5], "float32"),
    "discrete": (Discrete(3), np.int64(0), [1, 0, 0], "bool"),
    "start": (Discrete(3, start=-1), 1, [0, 0, 1], "bool"),
    "multidiscrete": (MultiDiscrete([2, 3], start=[5, 0]), np.array([6, 0]), [0, 1, 1, 0, 0], "bool"),
    "multidiscrete grid": (MultiDiscrete([[2], [2]]), [[0], [1]], [1, 0, 0, 1], "bool"),
    "multibinary": (MultiBinary([1, 2]), np.array([[1, 0]], np.int8), [[1, 0]], "bool"),
    "tuple": (Tuple([Discrete(2), Discrete(2)]), (1, False), [0, 1, 1, 0], "bool"),
    "dict": (Dict(a=Discrete(2), b=Box(-9, 9, (1,))), {"b": [7], "a": 0}, [1, 0, 7], "float32"),
    "nested": (NESTED, {"a": (1, {"b": [[0, 255]]}), "c": 3}, [0, 1, 0, 1, 3], "float32"),
    "mask": (Dict(action_mask=MultiBinary(2), x=Box(0, 9, (1, 1))), {"x": [[4]]}, [[4]], "float32"),
}


def through_json(encoder):
    return ObservationCodec.from_description(json.loads(json.dumps(encoder.describe(), allow_nan=False)))


@pytest.mark.parametrize("name", CASES)
def test_each_space_is_encoded_alike_with_and_without_its_environment(name):
    space, observation, expected, dtype = CASES[name]
    original = ObservationCodec.for_space(space)
    for encoder in (original, through_json(original)):
        encoded = encoder.encode(observation)
        assert encoded.tolist() == expected
        assert (encoded.shape, encoded.dtype.name) == (encoder.shape, encoder.dtype) == (encoded.shape, dtype)
        assert encoder.holds_mask == (name == "mask")
        assert encoder.scale == (1 / 255 if name == "image" else 1)


def test_bytes_are_scaled_by_their_own_bound():
    assert ObservationCodec.for_space(Box(0, 4, (2,), np.uint8)).scale == 0.25


def test_rescale_maps_bounded_values_and_leaves_the_others():
    low = np.array([0, -np.inf, 0, 3, np.finfo(np.float32).min], np.float32)
    high = np.array([10, np.inf, np.inf, 3, np.finfo(np.float32).max], np.float32)
    encoder = through_json(ObservationCodec.for_space(Box(low, high), rescale=True))
    assert encoder.encode(np.array([7.5, 7, 7, 3, 7], np.float32)).tolist() == [0.5, 7, 7, 3, 7]


def test_rescale_keeps_the_precision_of_float64():
    encoder = ObservationCodec.for_space(Box(1e9, 1e9 + 4, (), np.float64), rescale=True)
    assert encoder.encode(1e9 + 3).tolist() == [0.5]


@pytest.mark.parametrize(
    ("space", "observation", "message"),
    [
        (Box(0, 1, (2,)), [1], r"shape \(1,\), not \(2,\)"),
        (Box(0, 1, (2,)), [1, [2]], "does not fit"),
        (Box(0, 1, ()), None, "other than numbers"),
        (Box(0, 255, (1,), np.uint8), [0.5], "0.5, which is no uint8"),
        (Box(0, 255, (1,), np.uint8), [300], "300, which is no uint8"),
        (Box(0, 9, (1,), np.int64), [np.nan], "nan, which is no int64"),
        (MultiBinary(1), [2], "2, which is no bool"),
        (Discrete(3, start=1), 0, r"outside 1\.\.3"),
        (Discrete(3), 1.5, "is 1.5"),
        (Dict(a=Discrete(2)), {"b": 0}, r"at \['a'\]"),
    ],
)
def test_an_observation_that_does_not_fit_is_never_bent_to_fit(space, observation, message):
    with pytest.raises(ValueError, match=message):
        ObservationCodec.for_space(space).encode(observation)


@pytest.mark.parametrize(
    "space",
    [
        Text(3),
        Tuple([Sequence(Discrete(2))]),
        Dict(),
        Box(0, 1, (0,)),
        Discrete(10**12),
        Dict({(1,): Discrete(2)}),
    ],
)
def test_unsupported_spaces_are_refused(space):
    with pytest.raises(ConfigError, match=r"^env\.id: "):
        ObservationCodec.for_space(space)
