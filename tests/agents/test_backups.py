"""The target of an update: whose values it reads, which actions it may use, and Munchausen's terms."""

import math

import numpy as np
import pytest
import torch
from agent_kit import HEADS, assert_same, make_learner, random_batch, scramble, set_weights
from scipy.special import log_softmax, logsumexp

from rlrun.agents.backups import Soft, Transitions
from rlrun.core.types import Batch, Spaces

MASKED = Spaces((5,), "float32", 3, masked=True)
LEARNERS = {"compiled": {"backend": "compiled"}} | {name: {"head": head} for name, head in HEADS.items()}
AGENTS = {
    f"{name}-{backup}": keys | {"backup": {"kind": backup}}
    for name, keys in LEARNERS.items()
    for backup in ("greedy", "soft")
}


@pytest.mark.parametrize("backend", ["compiled", "torch"])
@pytest.mark.parametrize(
    ("double", "mask", "next_value"),
    [
        (False, [1, 1, 1], 8),
        (True, [1, 1, 1], 2),
        (False, [1, 1, 0], 4),
        (True, [0, 1, 1], 4),
        (True, [0] * 3, 0),
    ],
)
def test_double_chooses_with_the_online_network_and_values_with_the_target(backend, double, mask, next_value):
    learner = make_learner(MASKED, backend=backend, double=double, network={"hidden": []})
    online, target = (
        {"action.0.weight": np.zeros((3, 5), "f"), "action.0.bias": np.array(values, "f")}
        for values in ([3, 1, 0], [2, 4, 8])
    )
    set_weights(learner, online, target)
    x, legal = np.zeros((1, 5), "f"), np.array([mask], bool)
    reward, discount, weight = np.array([[3], [0.5], [0.25]], "f")
    batch = Batch(np.array([0]), x, np.array([1]), reward, discount, x, weight, legal | True, legal)
    errors, (loss, q, td_error, grad_norm) = learner.update(batch, 0.0)
    error = 3 + 0.5 * next_value - 1
    assert [*errors, loss, q, td_error, grad_norm] == pytest.approx(
        [error, (error - 0.5) / 4, 1, error, 0.25]
    )


@pytest.mark.parametrize("name", HEADS)
def test_importance_weights_scale_each_loss_and_no_error(name):
    batch = random_batch(np.random.default_rng(0), size=2)
    results = [
        make_learner(head=HEADS[name]).update(batch._replace(weights=np.array(weights, "f")), 0.0)
        for weights in ([1, 0], [0, 1], [0.25, 2])
    ]
    first, second, mixed = (statistics[0] for _, statistics in results)
    assert first != second and mixed == pytest.approx(0.25 * first + 2 * second)
    np.testing.assert_array_equal(results[0][0], results[2][0])


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize("double", [False, True])
def test_an_illegal_action_with_the_highest_value_is_never_bootstrapped_from(name, double):
    legal = np.tile([True, True, False], (16, 1))
    batch = random_batch(np.random.default_rng(0), MASKED)
    batch = batch._replace(actions=batch.actions % 2, masks=legal, next_masks=legal)

    def outcome(batch, boost):
        learner = make_learner(MASKED, double=double, **AGENTS[name])
        weights = scramble(learner)
        for each in weights:
            each["action.1.bias"].reshape(3, -1)[2, -1] += boost  # The last action's top atom.
        set_weights(learner, *weights)
        assert not boost or (learner.online.q_values(batch.next_observations).argmax(1) == 2).all()
        errors, _ = learner.update(batch, 0.0)
        return {"errors": errors, **learner.gradients()}

    assert_same(outcome(batch, 1000), outcome(batch, 0))
    unmasked = batch._replace(next_masks=legal | True)
    assert not np.allclose(outcome(unmasked, 1000)["errors"], outcome(batch, 1000)["errors"])


@pytest.mark.parametrize("name", AGENTS)
@pytest.mark.parametrize("double", [False, True])
@pytest.mark.parametrize("discount", [0.0, 0.9])
def test_a_state_with_no_legal_action_is_worth_nothing(name, double, discount):
    batch = random_batch(np.random.default_rng(0), MASKED)

    def outcome(discount, legal):
        learner = make_learner(MASKED, double=double, **AGENTS[name])
        changed = batch._replace(discounts=np.full(16, discount, "f"), next_masks=np.full((16, 3), legal))
        errors, statistics = learner.update(changed, 0.01)
        assert np.isfinite(statistics).all()
        return {"errors": errors, **learner.online.weights()}

    assert_same(outcome(discount, False), outcome(0.0, True))


@pytest.mark.parametrize(
    ("alpha", "clip", "bonus"), [(0.5, -10, 0.5 * 2 * math.log(0.25)), (0.5, -1, -0.5), (0, -1, 0)]
)
def test_munchausen_by_hand(alpha, clip, bonus):
    """At temperature 2, the legal values give the policy (1/4, 3/4) now and (1/2, 1/2) next."""
    now, following = torch.tensor([[0, 2 * math.log(3), 50]]), torch.tensor([[50.0, 7, 7]])
    masks, next_masks = torch.tensor([[[True, True, False]], [[False, True, True]]])
    action, reward, discount = torch.tensor([0]), torch.tensor([1.0]), torch.tensor([0.5])
    batch = Transitions(now, action, reward, discount, following, torch.ones(1), masks, next_masks)
    backup = Soft(temperature=2, alpha=alpha, clip=clip)
    policy, rewards = backup(batch, following, lambda observations: observations)
    np.testing.assert_allclose(policy, [[0, 0.5, 0.5]], atol=1e-6)
    assert rewards.item() == pytest.approx(1 + bonus + 0.5 * 2 * math.log(2), abs=1e-6)


@pytest.mark.parametrize("temperature", [1e-6, 0.03, 1.0])
@pytest.mark.parametrize("double", [False, True])
@pytest.mark.parametrize("backend", ["compiled", "torch"])
def test_a_munchausen_update_matches_numpy(temperature, double, backend):
    backup = {"kind": "soft", "temperature": temperature, "alpha": 0.9, "clip": -0.7}
    learner = make_learner(MASKED, backend=backend, backup=backup, double=double, network={"hidden": []})
    online, target = scramble(learner)
    batch = random_batch(np.random.default_rng(0), MASKED, 64)
    batch.next_masks[~batch.next_masks.any(1), 0] = True

    def q(weights, x, mask):
        return (weights["action.0.weight"].astype(float) @ x + weights["action.0.bias"])[mask]

    expected = []
    for _, x, action, reward, discount, next_x, _, mask, next_mask in zip(*batch[:9], strict=True):
        taken = np.count_nonzero(mask[:action])
        bonus = 0.9 * max(temperature * log_softmax(q(target, x, mask) / temperature)[taken], -0.7)
        value = temperature * logsumexp(q(target, next_x, next_mask) / temperature)
        if double:
            log_policy = log_softmax(q(online, next_x, next_mask) / temperature)
            value = np.exp(log_policy) @ (q(target, next_x, next_mask) - temperature * log_policy)
        expected.append(abs(reward + bonus + discount * value - q(online, x, mask)[taken]))
    np.testing.assert_allclose(learner.update(batch, 0.0)[0], expected, atol=1e-5)
