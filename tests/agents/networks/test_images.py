"""The named conv networks, random shifts and bfloat16."""

import itertools

import numpy as np
import pytest
import torch
from agent_kit import (
    HEADS,
    assert_same,
    config_and_code,
    differ,
    make_learner,
    own_network,
    random_batch,
    scramble,
)
from torch import nn

from rlrun.agents.augmentation import RandomBrightness, RandomShift
from rlrun.agents.networks.layers import Dense
from rlrun.core.config.fields import with_value
from rlrun.core.errors import ConfigError
from rlrun.core.types import Spaces
from rlrun.engine.factory.agents import DqnFactory
from rlrun.engine.factory.cost import network_cost

ATARI = Spaces((84, 84), "uint8", 6, history=4, scale=1 / 255)
SMALL = Spaces((9, 8), "uint8", 3, history=2, scale=1 / 255)


class Residual(nn.Sequential):
    def __init__(self, width):
        super().__init__(
            nn.ReLU(), nn.Conv2d(width, width, 3, 1, 1), nn.ReLU(), nn.Conv2d(width, width, 3, 1, 1)
        )

    def forward(self, x):
        return x + super().forward(x)


def plain(*layers):
    return [module for layer in layers for module in (nn.Conv2d(*layer), nn.ReLU())]


def stage(inputs, width):
    return [nn.Conv2d(inputs, width, 3, 1, 1), nn.MaxPool2d(3, 2, 1), Residual(width), Residual(width)]


PAPERS = {
    "nature": lambda: (plain((4, 32, 8, 4), (32, 64, 4, 2), (64, 64, 3, 1)), 3136, 512),
    "data_efficient": lambda: (plain((4, 32, 5, 5), (32, 64, 5, 5)), 576, 256),
    "impala": lambda: ([*stage(4, 16), *stage(16, 32), *stage(32, 32), nn.ReLU()], 3872, 256),
}


@pytest.mark.parametrize("kind", PAPERS)
def test_a_named_network_and_its_update_are_those_of_plain_torch(kind):
    torch.manual_seed(0)
    body, features, width = PAPERS[kind]()
    body, top = (
        nn.Sequential(*body),
        nn.Sequential(nn.Linear(features, width), nn.ReLU(), nn.Linear(width, 6)),
    )
    learner = make_learner(ATARI, network={"kind": kind}, head={"loss": "squared"}, grad_clip=1e-3)
    convs = [module for module in body.modules() if isinstance(module, nn.Conv2d)]
    twins = {
        f"encoder.{part}.{i}": getattr(conv, part)
        for i, conv in enumerate(convs)
        for part in ("weight", "bias")
    }
    twins |= {
        f"action.{i}.{part}": getattr(top[2 * i], part) for i in range(2) for part in ("weight", "bias")
    }

    def ours(tensor):
        return (tensor.permute(0, 2, 3, 1) if tensor.ndim == 4 else tensor).detach().numpy()

    learner.online.load_weights({name: ours(twin) for name, twin in twins.items()})
    batch = random_batch(np.random.default_rng(0), ATARI, 3)._replace(discounts=np.zeros(3, np.float32))
    q = top(body(torch.tensor(batch.observations) / 255).permute(0, 2, 3, 1).flatten(1))
    np.testing.assert_allclose(learner.online.q_values(batch.observations), q.detach(), atol=1e-5)

    errors = q[range(3), batch.actions] - torch.tensor(batch.rewards)
    (torch.tensor(batch.weights) * errors**2 / 2).mean().backward()
    _, statistics = learner.update(batch, 1e-3)
    for name, gradient in learner.gradients().items():
        # Among so many units, rounding can put one on the other side of its ReLU's kink.
        assert np.linalg.norm(gradient - ours(twins[name].grad)) < 0.1 * np.linalg.norm(gradient), name
        ours(twins[name].grad)[...] = gradient
    assert statistics[3] == pytest.approx(nn.utils.clip_grad_norm_(twins.values(), 1e-3).item(), rel=1e-3)
    torch.optim.Adam(twins.values(), 1e-3).step()
    for name, weight in learner.online.weights().items():
        np.testing.assert_allclose(weight, ours(twins[name]), atol=1e-4, err_msg=name)
    counted = network_cost(config_and_code(network={"kind": kind})[0], ATARI).parameters
    assert counted == pytest.approx(sum(twin.numel() for twin in twins.values()), rel=0.001)


def test_a_named_network_that_does_not_fit_is_refused():
    with pytest.raises(ConfigError, match=r"agent\.network\.kind: a kernel of 4 does not fit"):
        make_learner(SMALL, network={"kind": "nature"})


@pytest.mark.parametrize("standardize", [True, False])
def test_standardizing_removes_brightness_and_contrast(standardize):
    network = make_learner(SMALL, network={"kind": "conv", "standardize": standardize}).online
    stacks = random_batch(np.random.default_rng(0), SMALL, 2).observations // 4
    assert np.allclose(network.q_values(stacks), network.q_values(2 * stacks + 50), atol=1e-3) == standardize


@pytest.mark.parametrize("shape", [(9, 8), (9, 8, 3), (3, 9, 8)])
@pytest.mark.parametrize("is_fitted", [False, True])
@pytest.mark.parametrize("backend", ["torch", "compiled"])
def test_frame_differences_equal_a_plain_network_given_the_changes(shape, is_fitted, backend):
    spaces = Spaces(shape, "uint8", 3, False, 3, 1 / 255)
    floats = Spaces(shape, "float32", 3, False, 3)
    network = {"kind": "conv", "standardize": True, "frame_differences": True}
    ours = make_learner(spaces, network=network, backend=backend).online
    plain = make_learner(floats, network={"kind": "conv"}, backend=backend).online
    stacks = random_batch(np.random.default_rng(0), spaces, 4).observations
    x = stacks.reshape(4, 3, -1) / 255
    ours.q_values(stacks)  # Units that come after this must still count.
    if is_fitted:
        centre, gain = np.random.default_rng(1).random((2, x.shape[2]))
        ours.load_weights(ours.weights() | {"units.centre": centre, "units.gain": gain / 255})
        x = (x - centre / 255) * gain
    x = (x - x.mean((1, 2), keepdims=True)) / np.sqrt(x.var((1, 2), keepdims=True) + 1e-5)
    changes = np.concatenate([4 * np.diff(x, axis=1), x[:, -1:]], 1).reshape(stacks.shape)
    np.testing.assert_allclose(ours.q_values(stacks), plain.q_values(changes.astype("f4")), atol=1e-5)


def test_frame_differences_of_one_frame_are_refused():
    with pytest.raises(ConfigError, match=r"frame_differences: needs several frames"):
        make_learner(
            Spaces((9, 8), "uint8", 3, False, 1), network={"kind": "conv", "frame_differences": True}
        )


@pytest.mark.parametrize(("shape", "axes"), [((9, 8), (1, 2)), ((9, 8, 3), (1, 2)), ((3, 9, 8), (2, 3))])
def test_a_shift_moves_a_whole_stack_and_repeats_its_edge(shape, axes):
    spaces, rng = Spaces(shape, "uint8", 3, history=2), np.random.default_rng(0)
    batch = random_batch(rng, spaces, 200)
    shifted = RandomShift(config_and_code(random_shift=2)[0].agent, spaces)(batch, rng)

    def offset(before, after):
        for offsets in itertools.product(range(-3, 4), repeat=2):
            moved = before
            for axis, by in zip(axes, offsets, strict=True):
                moved = moved.take(np.arange(before.shape[axis]) + by, axis, mode="clip")
            if np.array_equal(moved, after):
                return offsets

    first = list(map(offset, batch.observations, shifted.observations))
    second = list(map(offset, batch.next_observations, shifted.next_observations))
    assert set(first) == set(second) == set(itertools.product(range(-2, 3), repeat=2))
    assert first != second


def test_the_agent_learns_from_shifted_images():
    batch, weights = random_batch(np.random.default_rng(0), SMALL), []
    for shift in (0, 1):
        agent = DqnFactory(*config_and_code(random_shift=shift), SMALL).algorithm()
        agent.learn(batch, 0)
        weights.append(agent.q_function.weights())
    assert differ(*weights)


@pytest.mark.parametrize("spaces", [Spaces((5,), "float32", 2), SMALL])
def test_a_shift_needs_an_image_larger_than_itself(spaces):
    with pytest.raises(ConfigError, match=r"agent\.random_shift"):
        RandomShift(config_and_code(random_shift=8)[0].agent, spaces)


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize(
    "network", [{"kind": "conv", "layer_norm": True}, own_network("Plain")], ids=["conv", "own"]
)
def test_bfloat16_gives_nearly_the_gradient_of_float32_and_the_same_policy(head, network):
    config, code = config_and_code(network=network, head=HEADS[head], noisy=True, dueling=True, double=False)
    batch = random_batch(np.random.default_rng(0), SMALL, 64)
    values, gradients = [], []
    for precision in ("float32", "bfloat16"):
        learner = DqnFactory(with_value(config, "train.precision", precision), code, SMALL).learner()
        values.append(learner.online.q_values(batch.observations))
        learner.update(batch, 1e-3)
        gradients.append(np.concatenate([part.ravel() for part in learner.gradients().values()]))
    np.testing.assert_array_equal(*values)
    assert 0 < np.linalg.norm(gradients[1] - gradients[0]) < 0.2 * np.linalg.norm(gradients[0])


@pytest.mark.parametrize(("shape", "history"), [((9, 7), 4), ((2, 9, 7), 2), ((4, 9, 7), 1)])
def test_four_planes_of_bytes_are_prepared_as_plain_torch_would(shape, history):
    spaces = Spaces(shape, "uint8", 3, history=history, scale=1 / 255)
    stacks = random_batch(np.random.default_rng(0), spaces, 6).observations[::2]
    expected = torch.tensor(stacks).view(3, 4, 9, 7).permute(0, 2, 3, 1).float() * spaces.scale
    assert torch.equal(make_learner(spaces, network={"kind": "conv"}).online.inputs(stacks), expected)


def test_the_targets_rounded_weights_follow_every_change(monkeypatch):
    config, code = config_and_code(network={"kind": "conv", "hidden": [8, 8]})

    def weights():
        learner = DqnFactory(with_value(config, "train.precision", "bfloat16"), code, SMALL).learner()
        batch, first = random_batch(np.random.default_rng(0), SMALL), learner.state()
        changes = [
            lambda: None,
            lambda: scramble(learner),
            lambda: learner.sync_target(0.5),
            lambda: learner.load_state(learner.state() | {"target": first["target"]}),
        ]
        for change in changes:
            change()
            learner.update(batch, 1e-2)
            learner.update(batch, 1e-2)
        return learner.online.weights()

    kept = weights()
    monkeypatch.setattr(Dense, "_frozen_weight", lambda dense, x: dense.weight)
    assert_same(kept, weights())


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_brightness_scales_each_stack_by_a_clipped_normal_factor(dtype):
    spaces, rng = Spaces((1, 3), dtype, 2, history=2), np.random.default_rng(0)
    stacks = np.broadcast_to(np.array([0, 100, 250], dtype), (5000, 2, 1, 3)).copy()
    batch = random_batch(rng, spaces, 5000)._replace(observations=stacks, next_observations=stacks)
    result = RandomBrightness(config_and_code(random_brightness=0.2)[0].agent, spaces)(batch, rng)
    found = result.observations
    assert found.dtype == dtype and (found[:, 0] == found[:, 1]).all() and not found[..., 0].any()
    factors, others = found[:, 0, 0, 1] / 100, result.next_observations[:, 0, 0, 1] / 100
    # Clipping a standard normal at 2 leaves a deviation of 0.959.
    summary = [factors.min(), factors.max(), factors.mean(), factors.std()]
    np.testing.assert_allclose(summary, [0.6, 1.4, 1, 0.2 * 0.959], atol=0.006)
    assert abs(np.corrcoef(factors, others)[0, 1]) < 0.05
    highest = 255 if dtype == "uint8" else np.inf
    np.testing.assert_allclose(found[:, 0, 0, 2], np.minimum(250 * factors, highest), atol=1.8)
    assert (stacks[..., 1] == 100).all()


@pytest.mark.parametrize("spaces", [Spaces((4,), "float32", 2), Spaces((8, 8, 2), "bool", 2)])
def test_brightness_needs_a_picture_that_has_some(spaces):
    with pytest.raises(ConfigError, match="one picture of bytes or floats"):
        RandomBrightness(config_and_code(random_brightness=0.05)[0].agent, spaces)


def test_conv_norm_standardises_the_channels_at_each_place():
    spaces, network = Spaces((6, 6, 2), "float32", 2), {"kind": "conv", "layers": [{"channels": 5}]}
    plain, normed = (make_learner(spaces, network=network | {"conv_norm": on}).online for on in (False, True))
    x = random_batch(np.random.default_rng(0), spaces).observations
    weights, windows = plain.weights(), np.lib.stride_tricks.sliding_window_view(x, (3, 3), (1, 2))
    y = np.einsum("bhwcij,oijc->bhwo", windows, weights["encoder.weight.0"]) + weights["encoder.bias.0"]
    expected = np.maximum((y - y.mean(3, keepdims=True)) / np.sqrt(y.var(3, keepdims=True) + 1e-5), 0)
    np.testing.assert_allclose(normed.encoder(normed.inputs(x)).detach(), expected.reshape(16, -1), atol=1e-5)
