import json
from itertools import product

import numpy as np
import pytest
from gymnasium.spaces import Box, Dict, Discrete, MultiBinary, MultiDiscrete, Text, Tuple, flatten
from gymnasium.utils.env_checker import data_equivalence
from gymnasium.vector.utils import concatenate, create_empty_array

from rlrun.core.errors import ConfigError
from rlrun.core.spaces.actions import FactoredActions, JointActions, is_countable


@pytest.mark.parametrize(
    ("space", "count"),
    [
        (MultiDiscrete([2, 3], start=[5, -1]), 6),
        (MultiDiscrete([[2, 3], [1, 2]], dtype=np.int32), 12),
        (MultiBinary([2, 2]), 16),
        (MultiBinary(12), 4096),
        (Box(-1, 1, (2,), np.int8), 9),
        (Tuple([Discrete(3, start=1), Tuple([MultiBinary(1), Discrete(2)])]), 12),
        (Dict(turn=Discrete(3), fire=MultiBinary(2)), 12),
    ],
    ids=str,
)
def test_the_indices_give_each_action_of_the_space_once(space, count):
    joint = JointActions(json.loads(json.dumps(JointActions.for_space(space).layout)))
    actions = [joint.action(index) for index in range(joint.count)]
    assert is_countable(space) and all(action in space for action in actions)
    assert len({flatten(space, action).tobytes() for action in actions}) == joint.count == count


def test_the_last_choice_varies_fastest():
    table = JointActions.for_space(Tuple([Discrete(2, start=7), MultiDiscrete([3, 2])])).table()
    assert table == [[a, [b, c]] for a, b, c in product((7, 8), range(3), range(2))]


@pytest.mark.parametrize("space", [Box(0, 1), Tuple([Discrete(2), Box(0, 1)]), Text(3), Tuple([])], ids=str)
def test_other_spaces_are_not_countable(space):
    assert not is_countable(space)


@pytest.mark.parametrize("space", [MultiBinary(13), MultiDiscrete([2**32] * 2), Tuple([Discrete(65)] * 2)])
def test_too_many_joint_actions_are_refused(space):
    with pytest.raises(ConfigError, match="more than 4,096 joint actions"):
        JointActions.for_space(space)


@pytest.mark.parametrize("space", [MultiBinary(10**9), MultiBinary(2049), MultiDiscrete([2**32] * 2)])
def test_too_many_options_are_refused(space):
    with pytest.raises(ConfigError, match="4,096 is the most"):
        FactoredActions.for_space(space)


@pytest.mark.parametrize("dtype", [np.float16, np.float32, np.float64])
def test_bins_have_both_bounds_and_an_exact_zero_between_opposite_ones(dtype):
    space = Box(np.array([-0.4, 0.1, 3], dtype), np.array([0.4, 0.7, 3], dtype), dtype=dtype)
    first, second, fixed = FactoredActions.for_space(space, bins=7).table()
    assert (first[::3], second[::6], fixed) == ([-dtype(0.4), 0, dtype(0.4)], [dtype(0.1), dtype(0.7)], [3])
    assert second == pytest.approx([0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7], abs=1e-3)


@pytest.mark.parametrize("sort", [JointActions, FactoredActions])
def test_mixed_actions_convert_both_ways_alone_and_in_a_batch(sort):
    space = Dict([("z", Box(-1, 2, (2, 1))), ("a", Tuple([Discrete(3, start=4), Box(0, 1, ())]))])
    codec = sort(json.loads(json.dumps(sort.for_space(space, bins=3).layout)))
    chosen = np.array([*product(*np.arange(12).reshape(4, 3))]) if codec.choices else np.arange(81)
    actions = [codec.action(each) for each in chosen.tolist()]
    assert all(action in space for action in actions)
    assert np.array_equal([codec.index(action) for action in actions], chosen)
    assert data_equivalence(codec.action(chosen), concatenate(space, actions, create_empty_array(space, 81)))
    with pytest.raises(ValueError, match="none of those"):
        codec.index(actions[0] | {"z": np.float32([[0.5], [0.6]])})


def test_a_factored_mask_allows_nothing_if_one_choice_has_no_option():
    codec = FactoredActions.for_space(Tuple([Discrete(2), Box(0, 1)]), bins=3)
    assert codec.legal(([0, 1], None)).tolist() == [False, True, True, True, True]
    assert not codec.legal([0, 0, 1, 1, 1]).any()


def test_the_options_of_a_dict_are_found_in_another_order():
    parts = [("b", MultiBinary(2)), ("a", Discrete(3))]
    own, other = (FactoredActions.for_space(Dict(each)) for each in (parts, parts[::-1]))
    assert own.places_in(other) == [3, 4, 5, 6, 0, 1, 2]


@pytest.mark.parametrize(
    "mask",
    [
        [0, 1, 1, 0, 1],
        (np.int8([0, 1]), np.int8([1, 0, 1])),
        {"b": [True, False, True], "a": [False, True]},
        np.array([0, 0, 0, 1, 0, 1]),
        [[0, 0, 0], [1, 0, 1]],
    ],
    ids=["end to end", "tuple", "dict", "joint", "grid"],
)
def test_each_form_of_a_mask(mask):
    joint = JointActions.for_space(Dict(a=Discrete(2), b=Discrete(3)))
    legal = [joint.action(index) for index in np.flatnonzero(joint.legal(mask))]
    assert legal == [{"a": 1, "b": 0}, {"a": 1, "b": 2}]


def test_four_flags_for_two_binary_choices_are_those_of_each_choice():
    assert JointActions.for_space(MultiBinary(2)).legal([1, 0, 1, 1]).tolist() == [True, True, False, False]


@pytest.mark.parametrize("mask", [[1, 1], ([1, 1, 1], [1, 1]), np.ones((3, 2)), {"a": [1, 1]}, []], ids=str)
def test_a_mask_of_another_form_is_refused(mask):
    with pytest.raises(ValueError, match="the action mask has"):
        JointActions.for_space(MultiDiscrete([2, 3])).legal(mask)
