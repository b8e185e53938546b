import numpy as np
import pytest
from agent_kit import HEADS, config_and_code, random_batch

from rlrun.agents.networks.layout import with_scaled_outputs
from rlrun.agents.units.normalizers import REACH, ObservationNormalizer, RewardNormalizer, RewardStandardizer
from rlrun.agents.units.units import Units
from rlrun.core.config.network import ConvNetwork, MlpNetwork
from rlrun.core.types import Segment, Spaces
from rlrun.engine.factory.agents import DqnFactory


def fitted(spaces, observations, network=None):
    units = Units(spaces)
    normalizer = ObservationNormalizer(spaces, network or MlpNetwork(), units)
    for observation in observations:
        normalizer.observe(observation[None])
    normalizer.fit()
    return units, normalizer


@pytest.mark.parametrize(("dtype", "offset"), [("float32", 1e3), ("float64", 1e12), ("int64", 10**14)])
def test_inputs_are_standard_scores_whatever_the_offset(dtype, offset):
    values = np.array([[1, 0], [3, 0], [1, 0], [3, 0], [1, 0], [3, 0], [1, 0], [3, 0]])
    units, _ = fitted(Spaces((2,), dtype, 2), (values + offset).astype(dtype))
    # The first value has mean 2 and deviation 1. The second never varied.
    assert units.inputs((np.array([[4, 0], [1, 9]]) + offset).astype(dtype)).tolist() == [[2, 0], [-1, 0]]


def test_a_rare_event_is_scaled_by_its_range():
    values = np.zeros((1000, 1), np.float32)
    values[500] = 8
    units, _ = fitted(Spaces((1,), "float32", 2), values)
    assert units.inputs(values[500:501])[0, 0] == pytest.approx((8 - 0.008) / 2)


def test_only_a_value_that_outgrows_its_units_changes_them():
    values = np.float32([[-1, -1, 5], [1, 1, 5]] * 50)
    units, normalizer = fitted(Spaces((3,), "float32", 2), values)
    normalizer.observe(np.float32([[REACH, -REACH, 5]]))
    assert (units.centre.tolist(), units.gain.tolist()) == ([0, 0, 5], [1, 1, 0])
    normalizer.observe(np.float32([[399, 0, 7]]))
    assert units.gain.tolist() == pytest.approx([4 / 400, 1, 4 / 2])
    assert units.centre.tolist() == pytest.approx([(399 + REACH) / 102, 0, 5 + 2 / 102])


@pytest.mark.parametrize("shape", [(6, 7, 2), (2, 6, 7)])
def test_a_picture_is_standardised_channel_by_channel(shape):
    axis = 1 + shape.index(2)
    pictures = np.random.default_rng(0).integers(2, size=(40, *shape))
    pictures = np.moveaxis(np.moveaxis(pictures, axis, -1) * [1, 100] + [9, 20], -1, axis).astype(np.uint8)
    units, _ = fitted(Spaces(shape, "uint8", 2, scale=1 / 255), pictures, ConvNetwork())
    others = tuple({0, 1, 2, 3} - {axis})
    expected = (pictures - pictures.mean(others, keepdims=True)) / pictures.std(others, keepdims=True)
    np.testing.assert_allclose(units.inputs(pictures), expected, rtol=1e-6)


def test_a_packed_history_is_unpacked_and_its_booleans_are_left_alone():
    segments = (Segment((2,), "bool"), Segment((1,), "float64"), Segment((1,), "uint8", 0.25))
    spaces = Spaces((11,), "uint8", 2, history=2, segments=segments)

    def packed(flags, number, byte):
        return np.concatenate([np.uint8(flags), np.float64([number]).view(np.uint8), np.uint8([byte])])

    stack = np.stack([packed([1, 0], 1e10 + 1, 4), packed([0, 1], 1e10 + 3, 2)])
    assert Units(spaces).inputs(stack[None]).tolist() == [[[1, 0, 1e10, 1], [0, 1, 1e10, 0.5]]]
    assert fitted(spaces, [stack])[0].inputs(stack[None]).tolist() == [[[1, 0, -1, 1], [0, 1, 1, -1]]]


@pytest.mark.parametrize(
    ("rewards", "present", "scale"),
    [
        ([0, 0], 1, 1),
        ([0, 0], 50, 50),
        ([0.1, 0], 1, 1),
        ([10, -10], 1, 1),
        ([-0.001] * 999 + [1], 1, 1),
        ([1] * 999 + [100], 1, 1),
        ([0] * 999 + [3000], 1, 3000),
        ([1e-5, -7e-5], 1, 5e-5),
        ([12], 1, 1),
        ([12], 100, 100),
        ([10], 100, 1),
        ([2000], 100, 2000),
        ([20], 1000, 20),
    ],
)
def test_rewards_are_scaled_only_if_their_size_is_not_ordinary(rewards, present, scale):
    normalizer = RewardNormalizer()
    normalizer.observe(np.array(rewards, float))
    assert normalizer.scale(present) == pytest.approx(scale)


@pytest.mark.parametrize(
    ("rewards", "present", "scale"),
    [([0, 0], 1, 1), ([5, -5], 1, 5), ([5, -5], 3, 3), ([0.6, 0, 0, 0], 1, 0.3), ([2] + [0] * 9_999, 1, 0.2)],
)
def test_standardized_rewards_have_a_size_near_1_unless_they_are_very_rare(rewards, present, scale):
    standardizer = RewardStandardizer()
    standardizer.observe(np.array(rewards, float))
    assert standardizer.scale(present) == pytest.approx(scale)


@pytest.mark.parametrize("head", ["scalar", "quantile", "iqn"])
@pytest.mark.parametrize("hidden", [[8], [8, 8, 8]])
def test_scaling_the_outputs_scales_every_q_value(head, hidden):
    spaces = Spaces((5,), "float32", 3)
    keys = {"head": HEADS[head], "network": {"hidden": hidden}, "dueling": True, "noisy": True}
    network = DqnFactory(*config_and_code(**keys), spaces).learner().online
    stacks = random_batch(np.random.default_rng(0)).observations
    before = network.q_values(stacks, np.random.default_rng(1))
    network.load_weights(with_scaled_outputs(network.weights(), 0.25))
    np.testing.assert_allclose(network.q_values(stacks, np.random.default_rng(1)), before / 4, rtol=1e-6)


@pytest.mark.parametrize("backend", ["compiled", "torch"])
def test_q_keeps_its_values_when_larger_rewards_appear(backend):
    spaces, batch = Spaces((5,), "float32", 3), random_batch(np.random.default_rng(0))
    dqn = DqnFactory(*config_and_code(backend=backend, normalize_rewards=True, lr=1e-12), spaces).algorithm()
    dqn.observe(batch.observations, np.ones(1))
    dqn.learn(batch, 0)
    before = dqn.q_function.q_values(batch.observations)
    dqn.observe(batch.observations, np.array([7000.0] * 7))
    dqn.metrics(1)
    dqn.learn(batch, 1)
    metrics = dqn.metrics(2)
    assert metrics["train/reward_scale"] == pytest.approx(7000 * (7 / 8) ** 0.5)
    np.testing.assert_allclose(dqn.q_function.q_values(batch.observations), before, atol=1e-6)
    assert metrics["train/q_mean"] == pytest.approx(before[np.arange(16), batch.actions].mean(), abs=1e-5)
