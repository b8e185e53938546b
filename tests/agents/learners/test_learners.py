"""The two learners against each other, and their parts against torch's own."""

import copy
import itertools

import numpy as np
import pytest
import torch
from agent_kit import (
    HEADS,
    SPACES,
    assert_same,
    differ,
    make_learner,
    own_network,
    random_batch,
    scramble,
)

from rlrun.agents.learners.optimizers import Adam
from rlrun.core.types import Spaces

BACKENDS = ("compiled", "torch")
HIDDEN = ([], [9], [9, 6], [7, 9, 6])
MASKED = Spaces((5,), "float32", 4, masked=True)


def assert_learners_agree(spaces=MASKED, tau=1.0, sizes=(16,), updates=60, **agent):
    # Adam divides a gradient by its own size, so a tiny eps would turn rounding noise into whole steps.
    ours, reference = (make_learner(spaces, backend=name, adam_eps=1e-4, **agent) for name in BACKENDS)
    first, rng = reference.online.weights(), np.random.default_rng(0)
    assert_same(ours.online.weights(), first)
    for update, size in zip(range(updates), itertools.cycle(sizes)):
        batch, lr = random_batch(rng, spaces, size), 3e-3 * (1 - update / updates)
        for found, expected in zip(ours.update(batch, lr), reference.update(batch, lr), strict=True):
            np.testing.assert_allclose(found, expected, rtol=1e-4, atol=1e-4, equal_nan=False)
        if update % 10 == 0:
            assert_same(ours.gradients(), reference.gradients(), 1e-4)
        if tau < 1 or update % 7 == 6:
            ours.sync_target(tau)
            reference.sync_target(tau)
    assert differ(first, reference.online.weights())
    for part in ("online", "target"):
        assert_same(ours.state()[part], reference.state()[part], 1e-4)


@pytest.mark.parametrize("hidden", HIDDEN, ids=str)
@pytest.mark.parametrize("dueling", [False, True])
@pytest.mark.parametrize("layer_norm", [False, True])
def test_learners_agree_on_every_architecture(hidden, dueling, layer_norm):
    assert_learners_agree(network={"hidden": hidden, "layer_norm": layer_norm}, dueling=dueling)


@pytest.mark.parametrize("double", [False, True])
@pytest.mark.parametrize("loss", ["huber", "squared"])
@pytest.mark.parametrize(("grad_clip", "tau"), [(None, 1.0), (0.2, 0.05)])
def test_learners_agree_on_every_update_rule(double, loss, grad_clip, tau):
    assert_learners_agree(double=double, head={"loss": loss}, grad_clip=grad_clip, tau=tau)


@pytest.mark.parametrize("spaces", [SPACES, MASKED], ids=["all legal", "masked"])
@pytest.mark.parametrize("double", [False, True])
@pytest.mark.parametrize("keys", [{}, {"alpha": 0}, {"temperature": 1, "clip": -0.7}], ids=str)
def test_learners_agree_on_the_soft_backup(spaces, double, keys):
    assert_learners_agree(spaces, double=double, backup={"kind": "soft", **keys})


@pytest.mark.sampled(1)
@pytest.mark.parametrize(
    "spaces",
    [
        SPACES,
        Spaces((2, 3), "uint8", 3, history=2, scale=1 / 255),
        Spaces((6,), "bool", 2),
        Spaces((1,), "int64", 1),
    ],
    ids=lambda spaces: spaces.dtype,
)
def test_learners_agree_on_every_input_as_the_batch_size_changes(spaces):
    assert_learners_agree(spaces, sizes=(16, 1, 33, 33, 4), dueling=True)


def test_learners_agree_over_a_long_run():
    assert_learners_agree(updates=500, tau=0.01, dueling=True)


@pytest.mark.parametrize(("source", "reader"), list(itertools.permutations(BACKENDS)))
def test_each_learner_loads_the_weights_of_the_other(source, reader):
    agent = {"network": {"hidden": [7, 9, 6], "layer_norm": True}, "dueling": True}
    trained, fresh = make_learner(backend=source, **agent), make_learner(backend=reader, seed=1, **agent)
    assert differ(trained.online.weights(), fresh.online.weights())
    scramble(trained)
    fresh.online.load_weights(trained.online.weights())
    x = random_batch(np.random.default_rng(0)).observations
    np.testing.assert_allclose(fresh.online.q_values(x), trained.online.q_values(x), atol=1e-5)


@pytest.mark.parametrize("backend", BACKENDS)
def test_weights_are_a_copy_and_an_update_leaves_its_batch_alone(backend):
    learner, batch = make_learner(MASKED, backend=backend), random_batch(np.random.default_rng(0), MASKED)
    weights = learner.online.weights()
    kept_weights, kept_batch = copy.deepcopy((weights, batch))
    learner.update(batch, 0.1)
    assert_same(weights, kept_weights)
    assert_same(batch._asdict(), kept_batch._asdict())


@pytest.mark.parametrize("backend", BACKENDS)
def test_polyak_moves_the_target_a_fraction_of_the_way(backend):
    learner = make_learner(backend=backend)
    online, target = scramble(learner)
    learner.sync_target(0.25)
    expected = {name: 0.75 * target[name] + 0.25 * online[name] for name in online}
    assert_same(learner.state()["target"], expected, 1e-6)


@pytest.mark.parametrize("clip", [None, 3.0])
def test_adam_matches_torch_optim(clip):
    rng = np.random.default_rng(0)

    def draw(scale):
        matrix, vector = (torch.tensor(rng.normal(0, scale, shape).astype("f")) for shape in [(3, 4), (5,)])
        return [matrix.T, vector]  # A gradient need not be contiguous.

    mine = [value.contiguous() for value in draw(1)]
    theirs = [torch.nn.Parameter(value.clone()) for value in mine]
    adam = Adam(dict(zip("ab", mine, strict=True)), 1e-3, clip)
    reference = torch.optim.Adam(theirs, eps=1e-3)
    for step in range(100):
        gradients, lr = draw(0.1 if step % 3 else 5), 0.1 / (1 + step)
        for parameter, gradient in zip(theirs, gradients, strict=True):
            parameter.grad = gradient.clone()
        norm = torch.nn.utils.clip_grad_norm_(theirs, clip or torch.inf)
        reference.param_groups[0]["lr"] = lr
        reference.step()
        torch.testing.assert_close(adam.step(gradients, lr), norm)
    torch.testing.assert_close(mine, [parameter.detach() for parameter in theirs])


@pytest.mark.parametrize(
    "agent",
    [
        {"backend": "compiled", "dueling": True},
        {"backend": "compiled", "head": HEADS["c51"], "noisy": True},
        {"backend": "torch"},
        {"head": HEADS["iqn"], "noisy": True, "backup": {"kind": "soft"}},
        {"network": own_network("Dropping")},
        {"network": own_network("Normalised")},
    ],
    ids=["compiled", "compiled-noisy", "torch", "iqn-noisy-soft", "dropout", "batch-norm"],
)
def test_a_loaded_state_continues_exactly(agent):
    rng = np.random.default_rng(0)
    batches = [random_batch(rng) for _ in range(20)]

    def go(learner, batches):
        for batch in batches:
            learner.update(batch, 1e-2)
            learner.sync_target(0.1)
        return learner.online.weights() | {"acting": learner.acting_values(batches[0].observations)}

    unbroken, restored = make_learner(**agent), make_learner(seed=1, **agent)
    go(unbroken, batches[:10])
    restored.load_state(copy.deepcopy(unbroken.state()))
    assert_same(go(restored, batches[10:]), go(unbroken, batches[10:]))
