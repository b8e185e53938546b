"""The compiled learner's kernels against autograd, on seeded random architectures and batches."""

import copy

import numpy as np
import pytest
from agent_kit import assert_same, make_learner, random_batch, scramble

from rlrun.agents.learners.compiled import matmul as products
from rlrun.agents.learners.compiled.heads import _softmax_rows
from rlrun.core.kernels.program import Program
from rlrun.core.kernels.simd import aligned
from rlrun.core.types import Segment, Spaces


def random_case(rng):
    """Sizes lie on both sides of a vector's and a tile's, so that each kernel has ends to handle."""

    def size(most):
        return int(rng.integers(1, most + 1))

    def pick(*choices):
        return choices[rng.integers(len(choices))]

    network = {"hidden": [size(40) + 2 for _ in range(size(4) - 1)], "layer_norm": pick(False, True)}
    shape, dtype = (size(20),), pick("float32", "uint8", "bool")
    if pick(False, True):
        sides, channels = (8 + size(5), 8 + size(5)), size(5)
        shape = pick(sides, (channels, *sides), (*sides, channels))
        layers = [{"channels": size(20), "kernel": size(3), "stride": size(3)} for _ in range(size(2))]
        network |= {"kind": "conv", "layers": layers, "standardize": pick(False, False, True)}
        network["conv_norm"] = pick(False, True) and min(layer["channels"] for layer in layers) > 2
    agent = {
        "network": network,
        "head": pick(
            {"loss": pick("huber", "squared")},
            {"kind": "c51", "atoms": 1 + size(40), "v_min": -size(3), "v_max": size(6)},
            {
                "kind": "hl_gauss",
                "atoms": 1 + size(40),
                "v_min": -size(3),
                "v_max": size(6),
                "sigma": pick(0.2, 0.75),
            },
            {"kind": "quantile", "quantiles": size(40), "kappa": pick(0, 0.3, 1)},
        ),
        "backup": pick({}, {"kind": "soft", "temperature": pick(0.3, 1), "alpha": pick(0, 0.9)}),
        "grad_clip": pick(None, 0.05),
        **{key: pick(False, True) for key in ("double", "dueling", "noisy")},
    }
    scale = 1 / 255 if dtype == "uint8" else 1.0
    spaces, batch_size = Spaces(shape, dtype, size(10), pick(False, True), size(3), scale), size(35)
    if "layers" in network and spaces.history > 1:
        network["frame_differences"] = pick(False, True)
    return spaces, agent, batch_size


def sparse_batch(rng, spaces, size):
    batch = random_batch(rng, spaces, size)
    if spaces.dtype != "bool":
        return batch
    observations, next_observations = rng.random((2, size, *spaces.stack)) < rng.choice([0, 0.05, 0.1, 0.6])
    return batch._replace(observations=observations, next_observations=next_observations)


def assert_update_agrees(spaces, agent, size, rng, make_batch=sparse_batch):
    ours, reference = (
        make_learner(spaces, backend=name, adam_eps=1e-3, **agent) for name in ("compiled", "torch")
    )
    assert_same(ours.online.weights(), reference.online.weights())
    for _ in range(3):
        batch = make_batch(rng, spaces, size)
        for found, expected in zip(ours.update(batch, 0.01), reference.update(batch, 0.01), strict=True):
            np.testing.assert_allclose(found, expected, rtol=2e-4, atol=2e-5, equal_nan=False)
        found, expected = ours.gradients(), reference.gradients()
        assert found.keys() == expected.keys()
        largest = max(abs(gradient).max() for gradient in expected.values())
        for name, gradient in expected.items():
            assert abs(found[name] - gradient).max() <= 1e-3 * abs(gradient).max() + 1e-6 * largest + 1e-8, (
                name
            )
        assert_same(ours.online.weights(), reference.online.weights(), 1e-4)
        for act in (lambda each: each.acting_values, lambda each: each.online.q_values):
            x = batch.observations[: rng.integers(1, 4)]
            np.testing.assert_allclose(act(ours)(x), act(reference)(x), atol=1e-4, equal_nan=False)
        layers = (each.online.hidden_activations(batch.observations) for each in (ours, reference))
        for found, expected in zip(*layers, strict=True):
            np.testing.assert_allclose(found, expected, atol=1e-3)
        ours.online.load_weights(reference.online.weights())


@pytest.mark.sampled(5)
@pytest.mark.parametrize("seed", range(80))
def test_an_update_agrees_with_autograd(seed):
    rng = np.random.default_rng(seed)
    assert_update_agrees(*random_case(rng), rng)


@pytest.mark.parametrize(("kind", "side"), [("nature", 44), ("data_efficient", 30)])
def test_the_named_networks_agree_with_autograd(kind, side):
    spaces = Spaces((side, side), "uint8", 4, history=4, scale=1 / 255)
    assert_update_agrees(spaces, {"network": {"kind": kind, "hidden": [32]}}, 5, np.random.default_rng(0))


def test_a_packed_observation_agrees_with_autograd():
    segments = Segment((3,), "uint8", 1 / 255), Segment((2,), "float32"), Segment((2,), "bool")
    spaces = Spaces((13,), "uint8", 3, history=2, segments=segments)

    def make_batch(rng, spaces, size):
        parts = [(rng.random((2, size, 2, *part.shape)) * 2).round(1) for part in segments]
        packed = np.concatenate(
            [x.astype(part.dtype).view(np.uint8) for x, part in zip(parts, segments, strict=True)], -1
        )
        return random_batch(rng, spaces, size)._replace(observations=packed[0], next_observations=packed[1])

    assert_update_agrees(spaces, {}, 7, np.random.default_rng(0), make_batch)


@pytest.mark.parametrize("seed", range(100))
def test_a_product_is_numpys_and_writes_nowhere_else(seed, monkeypatch):
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(products, "LARGE", 1 if seed % 6 == 0 else np.inf)
    rows, terms, columns = np.exp(rng.uniform(0, np.log([40, 400, 200]))).astype(int)

    def matrix(*shape):
        array = aligned(shape) if rng.random() < 0.5 else aligned(shape[::-1]).T
        array[...] = rng.normal(size=shape)
        return array

    a, b, guarded = matrix(rows, terms), matrix(terms, columns), np.full((rows + 8, columns), 7, np.float32)
    a[:, rng.random(terms) < rng.choice([0, 0.6, 1])] = 0
    Program(products.matmul(a, b, guarded[1 : rows + 1]))()
    np.testing.assert_allclose(guarded[1 : rows + 1], a.astype(float) @ b, atol=1e-4)
    assert (guarded[0] == 7).all() and (guarded[rows + 1 :] == 7).all()


def test_softmax_keeps_the_digits_of_small_probabilities():
    logits = np.linspace(-50, 9, 1001, dtype=np.float32)[None]
    found, log_total = np.empty_like(logits), np.empty(1, np.float32)
    _softmax_rows(logits, found, log_total)
    powers = np.exp(logits.astype(float))
    np.testing.assert_allclose(found, powers / powers.sum(), rtol=5e-6)
    np.testing.assert_allclose(log_total, np.log(powers.sum()), rtol=1e-6)


@pytest.mark.parametrize("backup", ["greedy", "soft"])
@pytest.mark.parametrize(
    "head",
    [
        {},
        {"kind": "c51", "v_min": 0, "v_max": 1},
        {"kind": "quantile"},
        {"kind": "hl_gauss", "v_min": 0, "v_max": 1},
    ],
    ids=str,
)
@pytest.mark.parametrize("part", ["online", "target"])
def test_a_nan_in_either_network_reaches_the_statistics(part, head, backup):
    learner = make_learner(backend="compiled", head=head, backup={"kind": backup})
    state = learner.state()
    state[part]["trunk.0.weight"][0, 0] = np.nan
    learner.load_state(state)
    assert np.isnan(learner.update(random_batch(np.random.default_rng(0)), 0.1)[1][0])


def test_a_copy_of_a_network_has_weights_of_its_own():
    learner, x = make_learner(backend="compiled"), random_batch(np.random.default_rng(0)).observations
    before, other = learner.online.q_values(x), copy.deepcopy(learner.online)
    scramble(learner)
    np.testing.assert_array_equal(other.q_values(x), before)
    assert other.q_values(x[:0]).shape == (0, 3)


@pytest.mark.parametrize("dtype", ["bool", "uint8"])
@pytest.mark.parametrize("has_units", [False, True])
def test_q_values_take_any_numbers_and_any_units_as_torch_does(dtype, has_units):
    rng, spaces = np.random.default_rng(0), Spaces((40,), dtype, 3)
    ours, reference = (make_learner(spaces, backend=name).online for name in ("compiled", "torch"))
    units = {"units.centre": rng.random(40), "units.gain": rng.random(40)} if has_units else {}
    for x in (np.eye(40, dtype=dtype)[:21], rng.normal(size=(3, 40)), np.eye(40, dtype=dtype)[:17]):
        np.testing.assert_allclose(ours.q_values(x), reference.q_values(x), atol=1e-5)
        for network in (ours, reference):
            network.load_weights(reference.weights() | units)


def test_the_errors_of_an_update_outlast_the_next():
    learner, rng = make_learner(backend="compiled"), np.random.default_rng(0)
    errors = learner.update(random_batch(rng), 0.1)[0]
    kept = errors.copy()
    learner.update(random_batch(rng), 0.1)
    np.testing.assert_array_equal(errors, kept)
